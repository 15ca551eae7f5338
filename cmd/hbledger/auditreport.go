package main

import (
	"context"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

func lowFlag(cmd *cobra.Command, low *bool) {
	cmd.Flags().BoolVar(low, "low", false, "list low findings, and do not only count them")
}

// printAudit writes the report on all runs of a ledger.
func (a *app) printAudit(ctx context.Context, s session, low bool) error {
	var audit report.Audit
	for run, err := range client.Items[projections.Document](ctx, s.Client, client.Path(url.Values{"view": {apiv1.ViewRun}}, "runs"), nil, nil) {
		if err != nil {
			return err
		}
		rows, err := s.rows(ctx, &run, low)
		if err != nil {
			return err
		}
		audit.Add(&run, rows)
	}
	a.status.Done()
	audit.Print(a.out)
	return nil
}

// rows groups a run's findings, and fetches the effect that first raised each, to say where it came from.
func (s session) rows(ctx context.Context, run *projections.Document, low bool) (report.Rows, error) {
	rows := report.NewRows(run.Status.Findings, low)
	query := url.Values{}
	for _, position := range rows.Positions() {
		query.Add("position", strconv.FormatUint(position, 10))
	}
	if len(query) == 0 {
		return rows, nil
	}
	for moment, err := range client.Items[apiv1.Moment](ctx, s.Client, client.Path(query, "runs", run.Metadata.Name, "replay"), nil, nil) {
		if err != nil {
			return rows, err
		}
		if moment.Effect != nil {
			rows.Illustrate(*moment.Effect)
		}
	}
	return rows, nil
}
