package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/report"
)

// openFile opens a file, or standard input for "-".
func (a *app) openFile(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	return os.Open(path)
}

// fileName says in a message what [app.openFile] opened.
func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func outFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "the `file` to write; - is standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
}

// writeOut replaces a file only once all of its new content has come, so that no half of it is taken for evidence.
func (a *app) writeOut(path string, content io.Reader) (int64, error) {
	if path == "-" {
		return io.Copy(a.stdout, content)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a pipe, a device or a link must stay one
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return 0, err
		}
		n, err := io.Copy(file, content)
		return n, errors.Join(err, file.Close())
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return 0, fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	n, err := io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return 0, errors.Join(err, os.Remove(file.Name()))
	}
	return n, nil
}

// tracked returns a reader that shows its progress, and stops at an interrupt.
func (a *app) tracked(ctx context.Context, in io.Reader, verb string) io.Reader {
	done := 0
	return readerFunc(func(b []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := in.Read(b)
		if done += n; done>>20 != (done-n)>>20 {
			a.status.Progress("%s %s MiB", verb, report.Number(done>>20))
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }
