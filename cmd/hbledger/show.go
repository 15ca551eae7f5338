package main

import (
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/console"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) showCommand() *cobra.Command {
	var low bool
	cmd := &cobra.Command{
		Use: "show RUN", GroupID: groupAudit, Args: arguments(1, 1),
		Short: "Show a run: declared against observed, and its findings",
		Long: `Shows one run. RUN is its full name, its subject, or the start of either.
With -o json or -o yaml it prints a Huoban Run, with every effect. With -o html it prints the console's page of the run,
as one file to pass on.`,
		Annotations: map[string]string{moreFormats: "html"},
		Example: `  hbledger show docs-42
  hbledger show my-runtime/docs-42 -o yaml
  hbledger show docs-42 -o html > docs-42.html`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			name, err := s.resolve(ctx, args[0])
			if err != nil {
				return err
			}
			if a.output == "html" {
				a.status.Done()
				return console.WriteRun(ctx, a.stdout, s.Client, name)
			} else if !a.wantsText() {
				return a.relay(ctx, s.Client, client.Path(nil, "runs", name))
			}
			var run projections.Document
			if err := s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewRun}}, "runs", name), &run); err != nil {
				return err
			}
			return a.printRun(ctx, s, &run, low)
		}),
	}
	lowFlag(cmd, &low)
	return cmd
}

func (a *app) printRun(ctx context.Context, s session, run *projections.Document, low bool) error {
	rows, err := s.rows(ctx, run, low)
	if err != nil {
		return err
	}
	report.Run(a.out, run, rows)
	report.Signatures(a.out, &run.Status)
	return nil
}
