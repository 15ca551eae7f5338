package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) findingsCommand() *cobra.Command {
	var low bool
	cmd := &cobra.Command{
		Use: "findings [RUN]", GroupID: groupAudit, Args: arguments(0, 1),
		Short:       "List findings, the worst first",
		Long:        "Lists findings, the worst first. " + findingFormatsHelp,
		Annotations: findingFormats,
		Example: `  hbledger findings --state open --severity high
  hbledger findings docs-42 -o json
  hbledger findings --since 7d -o ocsf`,
	}
	filter := newPagedFilter(cmd, "runtime", "phase", "severity", "type", "state", "since", "until")
	lowFlag(cmd, &low)
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, args []string) error {
		query := filter.query(a.wantsText())
		if err := s.selectRun(ctx, query, args); err != nil {
			return err
		}
		if a.wantsFindings() {
			return a.printFindings(ctx, s, s.findings(ctx, query, nil), "")
		} else if !a.wantsText() {
			return a.relay(ctx, s.Client, client.Path(query, "findings"))
		}
		listLow := low || query.Get("severity") == string(projections.Low) || query.Get("type") != ""
		page, erased, err := readPage(ctx, s, "findings", query, func(f apiv1.Finding) bool { return f.State == projections.StateErased })
		if err != nil {
			return err
		}
		hidden := report.Findings(a.out, page.Items, listLow, page.Next != "")
		if len(page.Items) == 0 {
			a.explainNone(query)
		}
		if erased > 0 {
			a.out.Line("Not shown: %s of erased runs; see --state erased.", report.Count(erased, "finding"))
		}
		if hidden == 0 {
			a.printNext(page.Next)
		}
		return nil
	})
	return cmd
}

func (a *app) ackCommand() *cobra.Command {
	var word events.FindingAcknowledged
	cmd := &cobra.Command{
		Use: "ack FINDING...", GroupID: groupAudit, Args: arguments(1, many),
		Short: "Acknowledge findings",
		Long: `Records that an auditor has seen findings, named by their ids. That covers the targets listed so far;
another target reopens the finding.`,
		Example: `  hbledger ack 3f9a1c07d2b64e85 --disposition expected --note "agreed with the docs team"`,
		RunE: a.connected(reads, func(ctx context.Context, s session, ids []string) error {
			var done apiv1.List[apiv1.Finding]
			for _, word.Finding = range ids {
				var finding apiv1.Finding
				if err := s.personal().Call(ctx, http.MethodPost, client.Path(nil, "findings", word.Finding, "acknowledgement"), word, &finding); err != nil {
					return err
				}
				if done.Items = append(done.Items, finding); a.wantsText() {
					a.out.Line("Acknowledged %s: %s in %s.", finding.ID, finding.Reason, finding.Run)
				}
			}
			return a.print(done, func() {})
		}),
	}
	cmd.Flags().StringVar(&word.Disposition, "disposition", "", "the `word` for what the finding turned out to be: expected, falseAlarm or incident")
	cmd.Flags().StringVar(&word.Note, "note", "", "`text` to keep with it")
	return cmd
}
