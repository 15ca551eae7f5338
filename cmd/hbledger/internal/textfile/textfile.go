// Package textfile turns files and streams into UTF-8 text, and reads small ones such as keys, heads and settings.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8 without a byte order mark. Input that has no mark passes unchanged, invalid UTF-8
// included, so that its parser can name the line.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
}

// CheckEncoding explains text that [NewReader] could not decode, for an error message. It looks at the start only.
func CheckEncoding(text []byte) error {
	if bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0 {
		return errors.New("the text has zero bytes, like UTF-32 or like UTF-16 without a byte order mark; save it as UTF-8")
	}
	return nil
}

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
	if text, err = io.ReadAll(NewReader(bytes.NewReader(raw))); err == nil {
		err = CheckEncoding(text)
	}
	if err != nil {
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

// ReadEnd returns what can be read of the last bytes of a file that another program may be writing.
func ReadEnd(path string, maxBytes int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-maxBytes, io.SeekEnd) // a shorter file is read from its start
	end, _ := io.ReadAll(io.LimitReader(file, 2*maxBytes))
	return end
}
