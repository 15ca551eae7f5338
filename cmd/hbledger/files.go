package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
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
	var n int64
	err := datadir.WriteWith(path, func(file *os.File) (err error) {
		n, err = io.Copy(file, content)
		return err
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // which names a temporary file
		return 0, fmt.Errorf("writing %s: %w", path, failed.Err)
	}
	return n, err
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
