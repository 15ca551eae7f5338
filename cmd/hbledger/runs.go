package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/console"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs [NAME]", GroupID: groupAudit, Args: arguments(0, 1),
		Short: "List runs, the worst first",
		Long: `Lists runs, the worst first and then the latest. As text only open findings count for that order.
NAME keeps the runs whose subject or full name starts so.`,
		Example: `  hbledger runs --severity high --since 7d
  hbledger runs --runtime ci-bot --label repo=docs -o json`,
	}
	filter := newPagedFilter(cmd, "sender", "runtime", "phase", "severity", "type", "state", "since", "until")
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, args []string) error {
		query := filter.query(a.wantsText())
		query["name"] = args
		if !a.wantsText() {
			return a.relay(ctx, s.Client, client.Path(query, "runs"))
		}
		query.Set("view", apiv1.ViewSummary)
		query.Set("byOpen", "true")
		page, erased, err := client.Page(ctx, s.Client, "runs", query, func(run projections.Summary) bool {
			return !asksForErased(query) && run.Phase == projections.PhaseErased
		})
		if err != nil {
			return err
		}
		report.Runs(a.out, page.Items)
		if erased > 0 {
			a.out.Line("Not shown: %s; see --phase Erased.", report.Count(erased, "erased run"))
		}
		a.printNext(page.Next)
		return nil
	})
	return cmd
}

// resolveOrList is [session.resolve] that lists the runs to choose from, as text, where a name fits several.
func (a *app) resolveOrList(ctx context.Context, s session, name string) (string, error) {
	run, err := s.resolve(ctx, name)
	if client.Refused(err, http.StatusBadRequest) && a.wantsText() {
		var page apiv1.List[projections.Summary]
		query := url.Values{"name": {name}, "view": {apiv1.ViewSummary}, "byOpen": {"true"}, "limit": {strconv.Itoa(pageLines)}}
		if s.Get(ctx, client.Path(query, "runs"), &page) == nil && len(page.Items) > 0 {
			report.Runs(a.out, page.Items)
		}
	}
	return run, err
}

func (a *app) showCommand() *cobra.Command {
	var checkpoint string
	var low bool
	cmd := &cobra.Command{
		Use: "show RUN", GroupID: groupAudit, Args: arguments(1, 1),
		Short: "Show a run: declared against observed, and its findings",
		Long: `Shows one run. RUN is its full name, its subject, or the start of either.
With -o json or -o yaml it prints a Huoban Run, with every effect. With -o html it prints the console's page of the run,
as one file to pass on. With --checkpoint it prints one of the run's checkpoints as a Huoban Checkpoint, with its decision.`,
		Annotations: map[string]string{moreFormats: "html"},
		Example: `  hbledger show docs-42
  hbledger show my-runtime/docs-42 -o yaml
  hbledger show release-7 --checkpoint publish
  hbledger show docs-42 -o html > docs-42.html`,
	}
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "print the checkpoint of this `name` as a Huoban Checkpoint, in YAML or with -o json")
	lowFlag(cmd, &low)
	failOn := failOnFlag(cmd, "the run has an open finding")
	cmd.RunE = a.onRun(func(ctx context.Context, s session, args []string) (err error) {
		if checkpoint != "" {
			err = a.showCheckpoint(ctx, s, args[0], checkpoint)
		} else {
			err = a.showRun(ctx, s, args[0], low)
		}
		if err != nil || !failOn.isSet() {
			return err
		}
		// The summary comes first, so that a finding which is raised between the two reads is not missed by both.
		summary, err := s.Summary(ctx, args[0])
		if err != nil {
			return err
		}
		return cmp.Or(a.failOnOpen(ctx, s, *failOn, url.Values{"run": args}), failOn.refuseUndecided(summary.Undecided > 0))
	})
	return cmd
}

func (a *app) showRun(ctx context.Context, s session, name string, low bool) error {
	if a.output == "html" {
		a.status.Done()
		return console.WriteRun(ctx, a.stdout, s.Client, name)
	} else if !a.wantsText() {
		return a.relay(ctx, s.Client, client.Path(nil, "runs", name))
	}
	run, err := s.Run(ctx, name)
	if err != nil {
		return err
	}
	rows, err := s.rows(ctx, run, low)
	if err == nil {
		report.Run(a.out, run, rows)
		report.Signatures(a.out, &run.Status)
	}
	return err
}

func (a *app) showCheckpoint(ctx context.Context, s session, runName, name string) error {
	run, err := s.Run(ctx, runName)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(run.Status.Checkpoints, func(c projections.Checkpoint) bool { return c.Name == name })
	if i < 0 {
		return fmt.Errorf("the run %s has no checkpoint %q; `hbledger show` lists its checkpoints", runName, name)
	} else if a.output != "json" {
		a.output = "yaml"
	}
	return a.print(run.Status.Checkpoints[i].Document(run.Metadata.Subject, time.Now()), nil)
}
