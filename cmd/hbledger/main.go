// Command hbledger records what AI-agent runs did, compares that with what they declared, and lets a stranger check
// both.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// The exit statuses.
const (
	exitFine        = 0
	exitCheckFailed = 1
	exitCouldNotRun = 2
)

// errCheckFailed ends a command that has reported a failed check or rejected input.
var errCheckFailed = errors.New("a check failed")

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe is then a write error, so that a command under `| head` still closes its ledger.
	signal.Ignore(syscall.SIGPIPE)

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, out: report.NewPrinter(os.Stdout), status: report.NewStatus(os.Stderr)}
	a.interrupted = ctx.Done()
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	a.status.Done()
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	switch {
	case err == nil:
		return exitFine
	case errors.Is(err, errCheckFailed):
		return exitCheckFailed
	case errors.Is(err, syscall.EPIPE):
	case ctx.Err() != nil:
		a.status.Note("hbledger: interrupted")
	default:
		for line := range strings.Lines("hbledger: " + err.Error()) {
			a.status.Note("%s", strings.Trim(line, "\t\n"))
		}
	}
	return exitCouldNotRun
}
