package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// sendBudget is how long a hook may spend on a server before it leaves the rest to a process of its own.
const sendBudget = 12 * time.Millisecond

type hookFlags struct {
	runtime, declare string
	enforce          bool
}

func (f *hookFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.enforce, "enforce", false, "refuse what policy denies, and ask for approval where policy requires it")
	cmd.Flags().StringVar(&f.declare, "declare", "", "a `file` that says what the agent's runs may do")
}

func (a *app) hookCommand() *cobra.Command {
	var flags hookFlags
	cmd := &cobra.Command{
		Use: "hook", GroupID: groupRecord, Args: noSuchCommand,
		Short: "Record the calls of Claude Code and Codex as they happen",
		Long: `Reads what Claude Code or Codex gives a hook on standard input, records the call, and prints nothing.
"hook install" has the agent run it. While no service runs, calls wait in a spool for the next command.

A failure has the exit status 1, which lets the call proceed. With --enforce it has the status 2, which refuses it.`,
		Example: `  hbledger hook install
  hbledger hook install claude-code --enforce`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if file, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
				return cmd.Help()
			}
			refuses, err := a.hook(cmd.Context(), flags)
			switch {
			case err == nil:
				return nil
			case refuses:
				return errors.Join(errors.New("the call is refused, because it could not be checked or recorded"), err)
			}
			return a.hookFailed(err)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.runtime, "runtime", "", "the agent's `name`, claude-code or codex (default: told from the input)")
	cmd.AddCommand(a.hookInstallCommand(), a.hookUninstallCommand(), a.hookFlushCommand())
	return cmd
}

// hookFailed avoids the exit status 2, which a runtime takes as a refusal, or as an order not to stop.
func (a *app) hookFailed(err error) error {
	a.status.Note("hbledger: %v", err)
	return errCheckFailed
}

// hook handles one event of a runtime's. It also says whether its failure must refuse a call.
func (a *app) hook(ctx context.Context, flags hookFlags) (refuses bool, err error) {
	hook, err := input.ReadHook(a.stdin, flags.runtime, time.Now().UTC())
	if err != nil || hook == nil {
		return flags.enforce, err
	}
	refuses = flags.enforce && hook.Proposed != nil
	if !refuses && (hook.Proposed != nil || hook.Session.Open && len(hook.Session.Calls) == 0) {
		return false, nil // nothing has happened
	}
	for _, call := range hook.Session.Calls {
		call.ID = cmp.Or(call.ID, "hook-"+rand.Text())
	}
	entry := hookspool.Entry{Session: hook.Session}
	var declareErr error
	if entry.Declaration, declareErr = readDeclaration(flags.declare); refuses {
		if declareErr != nil {
			return true, declareErr
		}
		return true, a.enforce(ctx, entry, hook.Proposed)
	}
	// The call is recorded even so: a run under the default declaration is better than none.
	return false, errors.Join(declareErr, a.record(ctx, entry))
}

// spool returns the hooks' spool for the ledger that the flags name.
func (a *app) spool() (hookspool.Spool, error) {
	dir, err := a.dir()
	return hookspool.For(dir, a.serverURL()), err
}

// record puts an entry in the spool, from where the directory's service or its next command takes it.
func (a *app) record(ctx context.Context, entry hookspool.Entry) error {
	spool, err := a.spool()
	if err == nil {
		err = spool.Put(entry)
	}
	if err != nil {
		return err
	}
	remote, err := a.remote()
	switch {
	case err != nil:
		return err
	case remote != nil:
		return a.sendSoon(ctx, remote, spool)
	}
	return a.createQuietly(ctx)
}

// createQuietly makes the ledger if there is none, so that commands that only read find the call.
func (a *app) createQuietly(ctx context.Context) error {
	dir, err := a.dir()
	if err != nil || dir.Begun() {
		return err
	}
	return a.quietly().connect(ctx, creates, func(session) error { return nil })
}

// sendSoon drains the spool to a server, without holding the agent up. If the server is down, a later hook does.
func (a *app) sendSoon(ctx context.Context, remote *client.Client, spool hookspool.Spool) error {
	ctx, cancel := context.WithTimeout(ctx, sendBudget)
	defer cancel()
	r, err := asRuntime(ctx, remote)
	if err == nil {
		err = spool.Drain(a.drainTo(ctx, r))
	}
	switch refusal := new(client.Error); {
	case errors.As(err, &refusal) && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests:
		return fmt.Errorf("the call waits in %s: %w", spool, err)
	case err == nil || ctx.Err() == nil:
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// It shares no pipe with the runtime, which therefore does not wait for it.
	flush := exec.Command(self, "hook", "flush", "--server", a.serverURL(), "--background")
	if err := flush.Start(); err != nil {
		return err
	}
	return flush.Process.Release()
}

func (a *app) hookFlushCommand() *cobra.Command {
	var background bool
	cmd := &cobra.Command{
		Use: "flush", Args: arguments(0, 0),
		Short:   "Move the calls that wait in the spool into the ledger",
		Example: `  hbledger hook flush`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			spool, err := a.spool()
			if err != nil {
				return err
			}
			waiting := spool.Len()
			if background {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, time.Minute)
				defer cancel()
			}
			return a.connect(ctx, creates, func(s session) error {
				r, err := asRuntime(ctx, s.Client)
				if err != nil {
					return err
				}
				if background { // if another is at work, this one need not wait for it
					return spool.Drain(a.drainTo(ctx, r))
				}
				if err := spool.Flush(ctx, a.drainTo(ctx, r)); err != nil {
					return err
				}
				return a.print(map[string]int{"flushed": waiting}, func() { a.out.Line("%s taken from the spool.", report.Count(waiting, "hook report")) })
			})
		},
	}
	cmd.Flags().BoolVar(&background, "background", false, "give up after a minute, and print nothing")
	cmd.Flag("background").Hidden = true
	return cmd
}
