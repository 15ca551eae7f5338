package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/githistory"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/formats"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

const shallowClone = "the range goes on beyond what this shallow clone has; run `git fetch --unshallow`, or check out with fetch-depth: 0"

func (a *app) commitsCommand() *cobra.Command {
	var limit uint16
	cmd := &cobra.Command{
		Use: "commits [RANGE...]", GroupID: groupAudit, Args: arguments(0, many),
		Short: "List a git repository's commits, with the runs that made them",
		Long: `Lists the commits of a range, as git log takes it, each with the runs that made or pushed it and their worst finding.
A commit that was amended, rebased, squashed or picked keeps the runs of its earlier forms, as far as this clone knows them.

With --fail-on it is a gate: the exit status is 1 if one of those runs has a finding that bad which is open, or was
acknowledged as an incident. A commit with no run does not fail. -o jsonl, csv, ocsf and sarif write the runs' findings.`,
		Annotations: findingFormats,
		Example: `  hbledger commits
  hbledger commits main..HEAD --fail-on high
  hbledger commits origin/main..HEAD -o sarif > hbledger.sarif`,
	}
	filter, failOn := newFilter(cmd, "sender", "runtime"), failOnFlag(cmd, "a commit's run has an unresolved finding")
	cmd.Flags().Uint16Var(&limit, "limit", 0, "take at most this `number` of commits (default: all, but 50 as text with no RANGE or --fail-on)")
	cmd.RunE = func(cmd *cobra.Command, revisions []string) error {
		paged := limit == 0 && len(revisions) == 0 && a.wantsText() && !failOn.isSet()
		if paged {
			limit = pageLines
		}
		history, err := githistory.Read(cmd.Context(), "", revisions, int(limit))
		if err != nil {
			return err
		} else if history.Cut && failOn.isSet() { // the gate would pass commits that it has not seen
			return errors.New(shallowClone)
		} else if history.Cut {
			a.status.Note("Some commits are not listed: %s.", shallowClone)
		}
		return a.connect(cmd.Context(), reads, func(s session) error {
			commits, err := s.commits(cmd.Context(), filter.query(false), history.Commits)
			if err == nil {
				err = a.printCommits(cmd.Context(), s, commits)
			}
			if err != nil {
				return err
			} else if paged && len(commits) == pageLines {
				a.out.Line("These are the latest %d. For others, name a range such as main..HEAD.", pageLines)
			}
			if err := a.noteRuntimeToken(cmd.Context(), s, commits); err != nil {
				return err
			}
			var worst projections.Severity
			var undecided bool
			for _, commit := range commits {
				worst, undecided = projections.Worse(worst, commit.Unresolved), undecided || commit.Undecided
			}
			return cmp.Or(a.failOnFinding(*failOn, worst, "the worst unresolved finding"), failOn.refuseUndecided(undecided))
		})
	}
	return cmd
}

// noteRuntimeToken says why commits may have no run, so that a gate with the wrong token does not pass unnoticed.
func (a *app) noteRuntimeToken(ctx context.Context, s session, commits []apiv1.Commit) error {
	if !slices.ContainsFunc(commits, func(c apiv1.Commit) bool { return len(c.Runs) == 0 }) {
		return nil
	}
	sender, err := s.WhoAmI(ctx)
	if sender.Role == events.Runtime {
		a.status.Note("The token is that of the runtime %s, which finds only its own runs. An auditor's finds all.", sender.Name)
	}
	return err
}

// commits asks for the runs of commits, as many at a time as a question may hold.
func (s session) commits(ctx context.Context, query url.Values, listed []githistory.Commit) ([]apiv1.Commit, error) {
	commits := make([]apiv1.Commit, 0, len(listed))
	for len(commits) < len(listed) {
		var question apiv1.CommitsQuestion
		ids := 0
		for _, commit := range listed[len(commits):] {
			if ids += 1 + len(commit.Earlier); ids > apiv1.MaxCommits && question.Commits != nil {
				break
			}
			question.Commits = append(question.Commits, apiv1.CommitIDs{Commit: commit.ID, Earlier: commit.Earlier})
		}
		var answer apiv1.List[apiv1.Commit]
		if err := s.Call(ctx, http.MethodPost, client.Path(query, "commits"), question, &answer); err != nil {
			return nil, err
		} else if len(answer.Items) != len(question.Commits) {
			return nil, errors.New("the service did not answer for each commit")
		}
		for _, commit := range answer.Items {
			commit.Title = listed[len(commits)].Title
			commits = append(commits, commit)
		}
	}
	return commits, nil
}

func (a *app) printCommits(ctx context.Context, s session, commits []apiv1.Commit) error {
	if !a.wantsFindings() {
		return a.print(apiv1.List[apiv1.Commit]{Items: commits}, func() { report.Commits(a.out, commits) })
	}
	var runs []string
	for _, commit := range commits {
		runs = append(runs, commit.Runs...)
	}
	runs = slices.Compact(slices.Sorted(slices.Values(runs)))
	return a.printFindings(func(yield func(formats.Row, error) bool) {
		for _, run := range runs {
			for row, err := range s.findings(ctx, a.describing(url.Values{"run": {run}}), nil, "") {
				if !yield(row, err) {
					return
				}
			}
		}
	})
}
