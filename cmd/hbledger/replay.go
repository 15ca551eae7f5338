package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) replayCommand() *cobra.Command {
	var until, rules string
	var low bool
	cmd := &cobra.Command{
		Use: "replay RUN | replay [RUN...] --rules FILE", GroupID: groupAudit,
		Short: "List a run's events in order, or try other rules on past runs",
		Long: `Lists a run's events in ledger order: each effect with its verdict, the rule that fired and the checkpoint that covered it.

With --rules it shows which findings would appear or go under those rules, in the runs named, or else in all that the
filters select. Nothing that is stored changes.`,
		Example: `  hbledger replay docs-42
  hbledger replay docs-42 --until 17
  hbledger replay --rules strict.yaml --since 7d`,
	}
	cmd.Flags().StringVar(&until, "until", "", "stop at this `position or time`, and show the run as it stood then")
	cmd.Flags().StringVar(&rules, "rules", "", "a `file` of rules to try")
	lowFlag(cmd, &low)
	filter := newFilter(cmd, "runtime", "phase", "since")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if rules == "" && len(args) != 1 {
			return usageError(cmd, errors.New("name one run, or give --rules to try them on several"))
		} else if rules == "" && filter.given() {
			return usageError(cmd, errors.New("--runtime, --phase, --since and --label select the runs that --rules is tried on"))
		}
		return nil
	}
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, args []string) error {
		query := filter.query(false)
		query.Set("until", until)
		for _, arg := range args {
			name, err := a.resolveOrList(ctx, s, arg)
			if err != nil {
				return err
			}
			query.Add("run", name)
		}
		if rules != "" {
			return a.whatIf(ctx, s, rules, query, low)
		}
		return a.replay(ctx, s, query.Get("run"), until, low)
	})
	return cmd
}

func (a *app) replay(ctx context.Context, s session, name, until string, low bool) error {
	path := client.Path(url.Values{"until": {until}}, "runs", name, "replay")
	if !a.wantsText() {
		return a.relay(ctx, s.Client, path)
	}
	var end struct {
		Run *projections.Document `json:"run"`
	}
	run, err := s.Run(ctx, name)
	if err != nil {
		return err
	}
	a.out.Titled(report.RunTitle(run), name)
	timeline := report.Replay{Printer: a.out}
	for moment, err := range client.Items[apiv1.Moment](ctx, s.Client, path, nil, &end) {
		if err == nil {
			err = timeline.Print(moment)
		}
		if err != nil {
			return err
		}
	}
	if end.Run == nil {
		a.out.Line("The run had not begun by then; `hbledger show` gives its positions and times.")
		return nil
	}
	rows, err := s.rows(ctx, end.Run, low)
	if err != nil {
		return err
	}
	if a.out.Blank(); until == "" {
		rows.Print(a.out, report.InFull)
	} else {
		a.out.Line("As it stood at position %d:", end.Run.Status.LastPosition)
		report.Run(a.out, end.Run, rows)
	}
	return nil
}

func (a *app) whatIf(ctx context.Context, s session, file string, query url.Values, low bool) error {
	rules, err := a.readRules(file)
	if err != nil {
		return err
	}
	path := client.Path(query, "whatif")
	if !a.wantsText() {
		return a.relayCall(ctx, s.Client, http.MethodPost, path, rules)
	}
	changes := report.WhatIf{Low: low}
	for difference, err := range client.Items[apiv1.Difference](ctx, s.Client, path, rules, nil) {
		if err != nil {
			return err
		}
		changes.Add(difference)
	}
	a.status.Done()
	changes.Print(a.out, fileName(file))
	return nil
}
