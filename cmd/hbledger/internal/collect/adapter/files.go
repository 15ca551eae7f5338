package adapter

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
)

// IsLinesFile reports whether a file's name says that it has JSON Lines, compressed or not.
func IsLinesFile(path string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(path)), ".jsonl")
}

// ErrDamagedStream is the error of a reader whose data is damaged from there on. What came before is kept.
var ErrDamagedStream = errors.New("the compressed data is damaged or cut short")

// maxWindowBytes bounds the memory that a zstd file can ask for. It is what `zstd --long` uses.
const maxWindowBytes = 128 << 20

// Decompress returns what a stream of gzip or zstd holds, and any other stream as it is.
func Decompress(r io.Reader) (plain io.Reader, compressed bool, err error) {
	buffered := bufio.NewReaderSize(r, 16)
	switch start, _ := buffered.Peek(2); { // an error comes again with the first read
	case bytes.Equal(start, []byte("\x1f\x8b")):
		plain, err = gzip.NewReader(buffered)
	case bytes.Equal(start, []byte("\x28\xb5")):
		// With one decoder it starts no goroutine, and needs no closing.
		plain, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
	default:
		return buffered, false, nil
	}
	if err != nil {
		return nil, true, ErrDamagedStream
	}
	return decompressed{plain}, true, nil
}

// decompressed tells damage from a file that cannot be read.
type decompressed struct{ io.Reader }

func (d decompressed) Read(into []byte) (int, error) {
	n, err := d.Reader.Read(into)
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !errors.Is(err, io.EOF) && !unreadable {
		err = ErrDamagedStream
	}
	return n, err
}

// ReadFile calls use with the text of a transcript that the user did not name, and so has no use for errors.
func ReadFile(path string, use func(text io.Reader)) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if plain, _, err := Decompress(file); err == nil {
		use(textfile.NewReader(plain))
	}
}

// ReadStart returns what [ReadFile] can read of the first bytes of a transcript.
func ReadStart(path string, maxBytes int64) (start []byte) {
	ReadFile(path, func(text io.Reader) { start, _ = io.ReadAll(io.LimitReader(text, maxBytes)) })
	return start
}

// Glob returns the paths below a folder that match a pattern. The folder's own name is no pattern.
func Glob(folder, pattern string) (paths []string) {
	matches, _ := fs.Glob(os.DirFS(folder), pattern) // only a malformed pattern is an error
	for _, match := range matches {
		paths = append(paths, filepath.Join(folder, match))
	}
	return paths
}

// EachFile visits the regular files below root, and the links that lead nowhere. It follows links, and enters each
// folder once. Root may be a file itself.
func EachFile(root string, visit func(path string) error) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return visit(root)
	}
	entered := map[string]bool{}
	var walk func(folder string) error
	walk = func(folder string) error {
		resolved, err := filepath.EvalSymlinks(folder)
		if err == nil {
			resolved, err = filepath.Abs(resolved)
		}
		if err != nil || entered[resolved] {
			return err
		}
		entered[resolved] = true
		entries, err := os.ReadDir(folder)
		for _, entry := range entries {
			path, mode := filepath.Join(folder, entry.Name()), entry.Type()
			if !mode.IsRegular() && !mode.IsDir() {
				if info, err := os.Stat(path); err == nil {
					mode = info.Mode()
				}
			}
			switch {
			case err != nil:
			case mode.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules":
				err = walk(path)
			case mode.IsRegular(), mode&fs.ModeSymlink != 0:
				err = visit(path)
			}
		}
		return err
	}
	return walk(root)
}

// FilesBelow lists the files that [EachFile] visits and that keep accepts. There are none if there is no such folder.
func FilesBelow(folder string, keep func(path string) bool) (files []string, err error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil, nil
	}
	err = EachFile(folder, func(path string) error {
		if keep(path) {
			files = append(files, path)
		}
		return nil
	})
	return files, err
}
