// Package textfile reads small text files, such as keys, heads and settings, however a shell or an editor saved them.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/huoban-ledger/hbledger/internal/utf8text"
)

// Read returns a file's bytes, and its text as UTF-8 without a byte order mark. A file of over maxBytes is an error,
// which stops at a wrong file or a device.
func Read(path string, maxBytes int) (raw, text []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if raw, err = io.ReadAll(io.LimitReader(file, int64(maxBytes)+1)); err != nil {
		return nil, nil, err
	} else if len(raw) > maxBytes {
		return nil, nil, fmt.Errorf("%s is too large: over %d KiB", path, maxBytes>>10)
	}
	if text, err = io.ReadAll(utf8text.Reader(bytes.NewReader(raw))); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return raw, text, nil
}

// Lines returns a file's text with no space around it or its lines, and a line feed after each, as PEM and signed
// notes need it.
func Lines(path string, maxBytes int) (lines []byte, err error) {
	_, text, err := Read(path, maxBytes)
	text = bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\r\n"), []byte("\n"))
	for line := range bytes.Lines(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))) {
		lines = append(append(lines, bytes.TrimSpace(line)...), '\n')
	}
	return lines, err
}
