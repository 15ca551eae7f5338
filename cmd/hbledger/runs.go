package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs", GroupID: groupAudit, Args: arguments(0, 0),
		Short: "List runs, the worst first",
		Example: `  hbledger runs --severity high --since 7d
  hbledger runs --runtime ci-bot --label repo=docs -o json`,
	}
	filter := newPagedFilter(cmd, "runtime", "phase", "severity", "type", "state", "since", "until")
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, _ []string) error {
		query := filter.query(a.wantsText())
		if !a.wantsText() {
			return a.relay(ctx, s.Client, client.Path(query, "runs"))
		}
		query.Set("view", apiv1.ViewSummary)
		page, erased, err := readPage(ctx, s, "runs", query, func(run projections.Summary) bool { return run.Phase == projections.PhaseErased })
		if err != nil {
			return err
		}
		if report.Runs(a.out, page.Items); len(page.Items) == 0 {
			a.explainNone(query)
		}
		if erased > 0 {
			a.out.Line("Not shown: %s; see --phase Erased.", report.Count(erased, "erased run"))
		}
		a.printNext(page.Next)
		return nil
	})
	return cmd
}
