package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/mask"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/internal/streamzip"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

// writtenPeriod is what export says of a period's file.
type writtenPeriod struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	// Runs is nil if the file cannot be read back, as a pipe cannot.
	Runs *int `json:"runs,omitzero"`
}

func (a *app) exportPeriod(ctx context.Context, s session, query url.Values, request apiv1.ExportRequest, out string) (err error) {
	result := writtenPeriod{File: out}
	if result.Bytes, err = a.download(ctx, s, client.Path(query, "export"), request, out); err != nil || out == "-" {
		return err
	}
	if info, err := os.Stat(out); err == nil && info.Mode().IsRegular() {
		if result.Runs, err = countRuns(out, info.Size()); err != nil {
			return fmt.Errorf("reading %s back: %w", out, err)
		}
	}
	return a.print(result, func() {
		what := "the period"
		if result.Runs != nil {
			what = report.Count(*result.Runs, "run")
		}
		a.printExported(what, out, result.Bytes)
		a.out.Line("A run is in the period by when the ledger received its records, not by the times in its events.")
	})
}

func countRuns(path string, size int64) (*int, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	runs, err := bundle.CountRuns(file, size)
	return &runs, err
}

// download writes the evidence that a route answers with.
func (a *app) download(ctx context.Context, s session, path string, request apiv1.ExportRequest, out string) (int64, error) {
	body, err := s.Open(ctx, http.MethodPost, path, request)
	if client.Refused(err, http.StatusConflict) {
		return 0, a.fail(err)
	} else if err != nil {
		return 0, err
	}
	defer body.Close()
	return a.writeOut(out, a.tracked(ctx, body, "Wrote"))
}

// verifyPeriod checks a period's evidence, which in reads from its start. Of a file that passed, it returns the worst finding
// and whether a run is undecided.
func (a *app) verifyPeriod(ctx context.Context, path string, in io.Reader, against verify.BundleOptions) (worst projections.Severity, undecided bool, _ error) {
	file, size, dispose, err := seekable(path, a.tracked(ctx, in, "Read"))
	if err != nil {
		return "", false, err
	}
	defer dispose()
	// No run is shown until the whole file has passed, and there may be too many to hold in memory.
	listed, disposeList, err := datadir.Scratch()
	if err != nil {
		return "", false, err
	}
	defer disposeList()
	runs, done := report.NewPeriodRuns(listed), 0
	verdict, err := verify.Period(interruptible{ctx, file}, size, against, func(run *verify.PeriodRun) (err error) {
		done, worst = done+1, projections.Worse(worst, withNewest(run.Severity, run.Newest))
		undecided = undecided || run.Undecided > 0
		a.status.Progress("Verified %s", report.Count(done, "run"))
		if run, err = mask.Copy(run); err != nil { // the bundles hold what was sent, and a verdict ends up in logs
			return err
		}
		return runs.Add(run)
	})
	if fault, failed := errors.AsType[*verify.Fault](err); failed {
		return "", false, a.printCheck(bundleResult{Fault: fault}, false, func() { report.Failed(a.out, fault.Cause, fault.Error()) })
	} else if err != nil {
		return "", false, err
	}
	if a.status.Done(); a.wantsText() {
		return worst, undecided, report.Period(a.out, verdict, runs)
	}
	head, err := report.Marshal(verdict)
	if err != nil {
		return "", false, err
	}
	list, err := runs.JSON()
	if err != nil {
		return "", false, err
	}
	return worst, undecided, a.printData(io.MultiReader(strings.NewReader(`{"ok":true,"period":`), head, strings.NewReader(`,"runs":`), list, strings.NewReader("}")))
}

// seekable opens a file for reading at any offset, as a zip file needs. Of a pipe, it copies content to a scratch file.
func seekable(path string, content io.Reader) (file *os.File, size int64, dispose func(), err error) {
	if info, err := os.Stat(path); path != "-" && err == nil && info.Mode().IsRegular() {
		file, err := os.Open(path)
		return file, info.Size(), func() { _ = file.Close() }, err
	}
	if file, dispose, err = datadir.Scratch(); err != nil {
		return nil, 0, nil, err
	}
	if size, err = io.Copy(file, content); err != nil {
		dispose()
	}
	return file, size, dispose, err
}

// interruptible is a file whose reads fail after an interrupt.
type interruptible struct {
	ctx  context.Context
	file io.ReaderAt
}

func (i interruptible) ReadAt(b []byte, offset int64) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.file.ReadAt(b, offset)
}

// isPeriod reports whether evidence is a period's, and not one run's.
func isPeriod(evidence *bufio.Reader) bool {
	start, _ := evidence.Peek(len(streamzip.Magic)) // the next read meets the error again
	return string(start) == streamzip.Magic
}
