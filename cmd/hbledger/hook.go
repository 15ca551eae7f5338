package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/hook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

func hookFlags(cmd *cobra.Command, options *hook.Options) {
	cmd.Flags().BoolVar(&options.Enforce, "enforce", false, "refuse what policy denies, and ask for approval where policy requires it")
	cmd.Flags().StringVar(&options.Declare, "declare", "", "a `file` that says what the agent's runs may do")
}

func (a *app) hookCommand() *cobra.Command {
	var options hook.Options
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
			ledger, err := a.hookLedger()
			refuses := options.Enforce
			if err == nil {
				refuses, err = hook.Run(cmd.Context(), options, ledger, a.stdin, a.stdout)
			}
			switch {
			case err == nil:
				return nil
			case refuses:
				return errors.Join(errors.New("the call is refused, because it could not be checked or recorded"), err)
			}
			// An agent takes the exit status 2 as a refusal, or as an order not to stop.
			a.status.Note("hbledger: %v", err)
			return errCheckFailed
		},
	}
	hookFlags(cmd, &options)
	cmd.Flags().StringVar(&options.Runtime, "runtime", "", "the agent's `name`, "+agentWords.String()+" (default: told from the input)")
	cmd.AddCommand(a.hookInstallCommand(), a.hookUninstallCommand(), a.hookFlushCommand())
	return cmd
}

// spool returns the hooks' spool for the ledger that the flags name.
func (a *app) spool() (hookspool.Spool, error) {
	dir, err := a.dir()
	return hookspool.For(dir, a.serverURL()), err
}

// hookLedger wires a hook to the ledger that the flags name.
func (a *app) hookLedger() (hook.Ledger, error) {
	dir, err := a.dir()
	_, served := dir.Service()
	var opened session
	return hook.Ledger{
		Spool: hookspool.For(dir, a.serverURL()), Remote: a.serverURL() != "", Idle: !served && dir.HasLedger(),
		Connect: func(ctx context.Context, use func(*client.Client) error) error {
			return a.connect(ctx, reads, func(s session) error {
				opened = s
				return use(s.Client)
			})
		},
		Terms: func(id string) (hookspool.Terms, bool) {
			if opened.service == nil {
				return hookspool.Terms{}, false
			}
			return opened.service.Hooks.Terms(apiv1.Local.Run(id))
		},
		Create: func(ctx context.Context) error {
			if dir.Begun() {
				return nil
			}
			return a.quietly().connect(ctx, creates, func(session) error { return nil })
		},
		FlushInBackground: a.flushInBackground, Note: a.status.Note,
	}, err
}

func (a *app) flushInBackground() error {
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
				r, err := sender.New(ctx, s.Client)
				if err != nil {
					return err
				}
				if background { // if another is at work, this one need not wait for it
					return spool.Drain(r.Ledger(ctx, a.status.Note))
				}
				if err := spool.Flush(ctx, r.Ledger(ctx, a.status.Note)); err != nil {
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
