package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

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
What is past the retention period is then erased at the service's next look.`,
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
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, args []string) (err error) {
		if !all {
			if change.Run, err = s.resolve(ctx, args[0]); err != nil {
				return err
			}
		}
		var hold apiv1.Hold
		if err := s.personal().Call(ctx, http.MethodPost, client.Path(nil, route...), change, &hold); err != nil {
			return err
		}
		return a.print(hold, func() { a.out.Line(done, hold.Covers(), hold.Position) })
	})
	return cmd
}

func (a *app) holdListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: arguments(0, 0),
		Short:   "List the legal holds in force",
		Example: `  hbledger hold list`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var holds apiv1.List[*apiv1.Hold]
			if err := s.Get(ctx, client.Path(nil, "holds"), &holds); err != nil {
				return err
			}
			return a.print(holds, func() { report.Holds(a.out, holds.Items) })
		}),
	}
}
