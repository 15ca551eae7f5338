package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/tiles"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// bundleResult holds either a verdict or a fault.
type bundleResult struct {
	OK     bool                  `json:"ok"`
	Bundle *verify.BundleVerdict `json:"bundle,omitzero"`
	Fault  *verify.Fault         `json:"fault,omitzero"`
}

func (a *app) verifyBundle(ctx context.Context, path string, against verify.BundleOptions, tilesDir string, low bool) (err error) {
	if tilesDir != "" {
		if against.Leaves, err = a.leavesIn(ctx, tilesDir); err != nil {
			return err
		}
	}
	in, err := a.openFile(path)
	if err != nil {
		return err
	}
	defer in.Close()
	var result bundleResult
	result.Bundle, err = verify.Bundle(a.tracked(ctx, in, "Verified"), against)
	if result.OK = err == nil; err != nil && !errors.As(err, &result.Fault) {
		return err
	}
	return a.printCheck(result, result.OK, func() {
		if result.OK {
			report.Bundle(a.out, result.Bundle, low)
		} else {
			report.Failed(a.out, result.Fault.Cause, result.Fault.Error())
		}
	})
}

// leavesIn takes from the folder's head only how many leaves to read. They are held against the bundle's head.
func (a *app) leavesIn(ctx context.Context, dir string) (iter.Seq2[[]byte, error], error) {
	signed, err := readHead(filepath.Join(dir, tiles.HeadPath))
	if err != nil {
		return nil, fmt.Errorf("%s is not a folder that `hbledger tiles` wrote: %w", dir, err)
	}
	head, err := record.ParseHead([]byte(signed))
	return func(yield func([]byte, error) bool) {
		done := 0
		for leaves, err := range tiles.Leaves(os.DirFS(dir), head.Size) {
			done += len(leaves) / record.LeafSize
			a.status.Progress("Read %s of %s leaves", report.Number(done), report.Number(head.Size))
			if !yield(leaves, errors.Join(err, ctx.Err())) {
				return
			}
		}
	}, err
}
