package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/runstates"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

func (a *app) eraseCommand() *cobra.Command {
	var reason string
	var yes, strays bool
	cmd := &cobra.Command{
		Use: "erase RUN", GroupID: groupOperate,
		Short: "Erase a run's content, and keep every proof",
		Long: `Removes a run's content from the ledger, the stream, the projections, the kept alerts, the hooks' spool, and the
ledgers that a restore has left in the data directory. That cannot be undone.
The run's name, the reason, and the types, severities and counts of its findings stay for ever.
It cannot reach backups, bundles already exported or alerts already delivered.

Without --yes it only says what would go. With --yes, RUN must be a full name or a whole subject. The exit status is 1
if the erasure is recorded but some file still holds content; the output says which, and why.`,
		Example: `  hbledger erase release-7
  hbledger erase release-7 --reason "request 2026-114" --yes
  hbledger erase --strays --reason "a sender posted a key file" --yes`,
		Args: runOr("strays", &strays),
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) (err error) {
			path := client.Path(nil, "strays", "erasure")
			if !strays {
				name, err := s.resolve(ctx, args[0])
				if err != nil {
					return err
				}
				if _, subject, _ := strings.Cut(name, "/"); yes && args[0] != name && args[0] != subject {
					return fmt.Errorf("%q is only the start of %q; to erase a run, give its whole name", args[0], name)
				}
				path = client.Path(nil, "runs", name, "erasure")
			}
			var erasure apiv1.Erasure
			if yes {
				a.status.Progress("Erasing")
				datadir.RemoveAbandoned()
				err = s.personal().Call(ctx, http.MethodPost, path, apiv1.NewErasure{Reason: reason}, &erasure)
			} else {
				err = s.personal().Get(ctx, path, &erasure)
			}
			if err == nil && yes && !strays {
				err = a.eraseFromSpools(ctx, erasure.Run)
			}
			if err != nil {
				return err
			}
			if !strays {
				a.noteOtherPart(ctx, s, erasure.Run)
			}
			return a.printErasure(erasure)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&reason, "reason", "", "`text` for the record, which is never erased, so keep the content out of it")
	flags.BoolVar(&yes, "yes", false, "erase; without it, only say what would go")
	flags.BoolVar(&strays, "strays", false, "erase the rejected records that belong to no run, and no run")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if yes {
			return needReason(cmd, reason)
		}
		return nil
	}
	return cmd
}

// noteOtherPart names the run that holds more of the same Huoban Run. An erasure cannot be undone, so it takes only what was named.
func (a *app) noteOtherPart(ctx context.Context, s session, run string) {
	var other apiv1.Erasure
	name := runstates.OtherPart(run)
	if s.personal().Get(ctx, client.Path(nil, "runs", name, "erasure"), &other) == nil && other.Run == name && other.Position == 0 {
		a.status.Note("The run %s holds other states of the same Run, with a copy of its objects and checkpoints. Erase that one too.", name)
	}
}

func (a *app) printErasure(erasure apiv1.Erasure) error {
	planned := erasure.Position == 0 && erasure.Records > 0
	err := a.print(erasure, func() {
		if planned {
			report.PlannedErasure(a.out, erasure)
		} else {
			report.Erasure(a.out, erasure)
		}
	})
	switch {
	case err != nil:
		return err
	case planned && erasure.Hold != nil:
		return errors.New("nothing was erased, and nothing can be until the hold is released")
	case planned:
		return errors.New("nothing was erased; to erase, add --reason and --yes")
	case erasure.Position != 0 && !erasure.Scrubbed:
		return errCheckFailed
	}
	return nil
}

// runOr takes the name of a run, or else a flag that stands in for it.
func runOr(flag string, set *bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if *set && len(args) == 0 || !*set && len(args) == 1 {
			return nil
		}
		return usageError(cmd, fmt.Errorf("name one run, or give --%s", flag))
	}
}

func needReason(cmd *cobra.Command, reason string) error {
	if strings.TrimSpace(reason) == "" {
		return usageError(cmd, errors.New("give a --reason, which is recorded for ever"))
	}
	return nil
}

func (a *app) holdCommand() *cobra.Command {
	return family("hold", groupOperate, "Place and release legal holds, which stop erasure", a.holdPlaceCommand(), a.holdReleaseCommand(), a.holdListCommand())
}

func (a *app) holdPlaceCommand() *cobra.Command {
	return a.changesHold(&cobra.Command{
		Use:   "place RUN",
		Short: "Stop the erasure of a run, or of anything",
		Long:  `Records a legal hold. Until it is released, the ledger refuses to erase what it covers, by command or by retention.`,
		Example: `  hbledger hold place release-7 --reason "matter 2026-31"
  hbledger hold place --all --reason "audit of 2026"`,
	}, "Placed a legal hold on %s, at position %d.", "holds")
}

func (a *app) holdReleaseCommand() *cobra.Command {
	return a.changesHold(&cobra.Command{
		Use:   "release RUN",
		Short: "Release a legal hold",
		Long: `Records the release of a run's hold, or with --all of the hold on the whole ledger, which leaves those on single runs.
What is past the retention period is then erased at the service's next check.`,
		Example: `  hbledger hold release release-7 --reason "matter 2026-31 is closed"`,
	}, "Released the legal hold on %s, at position %d.", "holds", "release")
}

func (a *app) changesHold(cmd *cobra.Command, done string, route ...string) *cobra.Command {
	var change apiv1.HoldChange
	var all bool
	cmd.Flags().StringVar(&change.Reason, "reason", "", "`text` for the record, which is never erased")
	cmd.Flags().BoolVar(&all, "all", false, "the hold on the whole ledger, with the runs yet to come")
	cmd.Args = runOr("all", &all)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return needReason(cmd, change.Reason) }
	cmd.RunE = a.onRun(func(ctx context.Context, s session, args []string) error {
		if !all {
			change.Run = args[0]
		}
		return ask(ctx, a, s.personal(), post(change, route...), func(p *report.Printer, hold apiv1.Hold) { p.Line(done, hold.Covers(), hold.Position) })
	})
	return cmd
}

func (a *app) holdListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: arguments(0, 0),
		Short:   "List the legal holds in force",
		Example: `  hbledger hold list`,
		RunE:    forward(a, http.MethodGet, "holds", report.Holds),
	}
}
