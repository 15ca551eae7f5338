package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/hook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/job"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

type observeFlags struct {
	subject, declare string
	failOn           *threshold
	// asObserver makes this process the one that traces.
	asObserver bool
}

func (a *app) observeCommand() *cobra.Command {
	var flags observeFlags
	cmd := &cobra.Command{
		Use: "observe [flags] -- COMMAND...", GroupID: groupRecord, Args: arguments(1, many),
		Short: "Run a command, and record what its processes really do",
		Long: `Runs a command, and records the programs, files, secrets and hosts that it and its descendants use. For a coding
agent each effect goes under its tool call, in the session's run, and what a call's report leaves out is a finding.
It needs Linux, but not root. Setuid programs such as sudo, and debuggers, do not work under it.

The exit status is the command's, or 1 if that is 0 and --fail-on is met.`,
		Example: `  hbledger observe -- claude
  hbledger observe --subject nightly --fail-on high -- make check`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ledger, err := a.hookLedger()
			if err = cmp.Or(job.ErrUnsupported, err); err != nil {
				return err
			} else if flags.asObserver {
				return observe.RunObserver(cmd.Context(), a.stdin, a.stdout, ledger)
			}
			return a.observe(cmd.Context(), args, flags, ledger)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&flags.subject, "subject", "", "the run's `name`; not for an agent with hooks (default: the agent's session, or the command and the time)")
	cmd.Flags().StringVar(&flags.declare, "declare", "", "a `file` that says what the run may do")
	flags.failOn = failOnFlag(cmd, "the command succeeds and the run has a finding")
	cmd.Flags().BoolVar(&flags.asObserver, "as-observer", false, "trace the command that another process has started")
	cmd.Flag("as-observer").Hidden = true
	return cmd
}

func (a *app) observe(ctx context.Context, command []string, flags observeFlags, ledger hook.Ledger) error {
	settings := observe.Settings{Subject: cmp.Or(flags.subject, observe.NewSubject(command[0])), Named: flags.subject != ""}
	ledgerFlags, flagsErr := a.installedFlags("")
	_, remoteErr := a.remote()
	dir, _ := a.dir()
	var declareErr, dirErr error
	settings.Declaration, declareErr = input.ReadDeclaration(flags.declare)
	if settings.DataDir, dirErr = filepath.Abs(string(dir)); dirErr == nil && !ledger.Remote {
		dirErr = dir.Prepare()
	}
	if err := cmp.Or(flagsErr, remoteErr, declareErr, settings.Check(command[0], ledgerFlags[1]), dirErr); err != nil {
		return err
	}
	result, err := observe.Run(ctx, command, append(append([]string{"observe", "--as-observer"}, ledgerFlags...), "-"), settings, ledger)
	if notStarted, ok := errors.AsType[*job.NotStartedError](err); ok {
		a.status.Note("hbledger: %v", err)
		return exitStatus(notStarted.Status)
	} else if err != nil {
		return err
	}

	if settings.Named && len(result.Runs) > 0 && !slices.ContainsFunc(result.Runs, func(run observe.RunName) bool { return run.Subject == settings.Subject }) {
		a.status.Note("hbledger: --subject was not used, because the agent's hooks have named the run %s", result.Runs[0].Subject)
	}

	// The signal that ended the command may have come here too.
	ctx, checks := context.WithoutCancel(ctx), flags.failOn.isSet() && result.Status.Succeeded()
	worst, err := a.deliverObserved(ctx, result, checks, ledger)
	switch err = errors.Join(result.Incomplete, err); {
	case err != nil && checks:
		return fmt.Errorf("the command succeeded, but its findings could not be checked: %w", err)
	case err != nil:
		a.status.Note("hbledger: %v", err)
	case checks && flags.failOn.reachedBy(worst.Severity):
		return a.failOnFinding(*flags.failOn, worst.Severity, "the worst finding of `hbledger show "+worst.Subject+"`")
	}
	a.noteObserved(result)
	return exitStatus(result.Status.Imitate())
}

// deliverObserved gives a server a moment to take the record. With checks it waits for that, and returns the worst run.
func (a *app) deliverObserved(ctx context.Context, result observe.Result, checks bool, ledger hook.Ledger) (worst projections.Summary, err error) {
	timeout := observe.LedgerTimeout
	if checks {
		timeout = time.Minute
	} else if !ledger.Remote {
		return worst, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("the ledger did not answer in time"))
	defer cancel()
	err = a.quietly().connect(ctx, creates, func(s session) error {
		sender, err := ledger.Send(ctx, s.Client)
		for _, run := range result.Runs {
			var summary projections.Summary
			if err == nil && checks {
				summary, err = s.Summary(ctx, sender.Runtime.Run(run.Subject))
			}
			if summary.Severity.Rank() > worst.Severity.Rank() {
				worst = summary
			}
		}
		return err
	})
	if err != nil {
		err = fmt.Errorf("the record waits in %s: %w", ledger.Spool, err)
	}
	return worst, err
}

// noteObserved speaks only to a person, since a program may be reading the command's standard error.
func (a *app) noteObserved(result observe.Result) {
	if file, ok := a.stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return
	}
	if len(result.Runs) > 0 {
		a.status.Note("hbledger: recorded; see `hbledger show %s`", result.Runs[0].Subject)
	}
	if result.Left > 0 {
		a.status.Note("hbledger: processes that the command left running are still observed: %s", report.Number(result.Left))
	}
}
