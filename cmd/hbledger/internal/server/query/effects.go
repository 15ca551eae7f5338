package query

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/search"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/projections"
)

// Effects yields the effects that match a query, in the runs and the period that a filter selects.
func (r Reader) Effects(ctx context.Context, filter store.Filter, q search.Query) iter.Seq2[store.Row[apiv1.Effect], error] {
	return visible(r, filter, func(filter store.Filter) iter.Seq2[store.Row[apiv1.Effect], error] {
		return r.runs.Projections.Effects(ctx, filter, q)
	})
}

// Describer returns a function that says in plain words what a hit did, and in which run.
func (r Reader) Describer() func(*apiv1.Effect) error {
	var name string
	var run apiv1.RunContext
	return func(hit *apiv1.Effect) (err error) {
		if hit.Run != name {
			if run, err = r.Context(hit.Run); err != nil {
				return err
			}
			name = hit.Run
		}
		call := describe.Call{Workspace: run.Workspace, Home: run.Home}
		hit.Summary, hit.RunTitle = call.Judged(&hit.Effect, &hit.Verdict), run.Title
		return nil
	}
}

// Commits says which of the runs that a filter selects made or pushed each commit. Ids must have the right shape.
func (r Reader) Commits(ctx context.Context, filter store.Filter, asked []apiv1.CommitIDs) ([]apiv1.Commit, error) {
	type form struct {
		commit  *apiv1.Commit
		id      string
		earlier bool
	}
	commits, forms := make([]apiv1.Commit, len(asked)), map[string][]form{}
	var q search.Query
	for i, ids := range asked {
		commits[i] = apiv1.Commit{Commit: ids.Commit, Runs: []string{}, Effects: []apiv1.CommitEffect{}}
		for j, id := range slices.Concat([]string{ids.Commit}, ids.Earlier) {
			start := strings.ToLower(id[:search.CommitDigits])
			forms[start], q.Commits = append(forms[start], form{&commits[i], id, j > 0}), append(q.Commits, id)
		}
	}
	if len(asked) == 0 {
		return commits, nil
	}
	// places has the index of each commit's effect of a run and type, which is replaced by ever earlier ones.
	type link struct {
		commit *apiv1.Commit
		apiv1.CommitEffect
	}
	places := map[link]int{}
	for row, err := range r.Effects(ctx, filter, q) {
		if err != nil {
			return nil, err
		}
		hit := &row.Value
		for _, f := range forms[strings.ToLower(hit.Commit[:search.CommitDigits])] {
			if !hit.Happened() || !search.SameCommit(f.id, hit.Commit) {
				continue
			}
			key := link{f.commit, apiv1.CommitEffect{Run: hit.Run, Type: hit.Type, Earlier: f.earlier}}
			if _, seen := places[key]; !seen {
				places[key], f.commit.Effects = len(f.commit.Effects), append(f.commit.Effects, key.CommitEffect)
			}
			effect := &f.commit.Effects[places[key]]
			effect.Position, effect.Commit = hit.Position, hit.Commit
		}
	}
	return commits, r.rateCommits(commits)
}

// rateCommits puts each commit's effects in ledger order, and gives it their runs and the worst findings of those.
func (r Reader) rateCommits(commits []apiv1.Commit) error {
	rated := map[string]*runRating{}
	for i := range commits {
		c, listed := &commits[i], map[string]bool{}
		slices.SortFunc(c.Effects, func(a, b apiv1.CommitEffect) int { return cmp.Compare(a.Position, b.Position) })
		for _, effect := range c.Effects {
			if rated[effect.Run] == nil {
				if err := r.View(effect.Run, func(run *projections.Run) { rated[effect.Run] = rate(run) }); err != nil {
					return err
				}
			}
			if rating := rated[effect.Run]; !listed[effect.Run] {
				listed[effect.Run], c.Runs = true, append(c.Runs, effect.Run)
				c.Severity, c.Unresolved = projections.Worse(c.Severity, rating.worst), projections.Worse(c.Unresolved, rating.unresolved)
				c.Undecided = c.Undecided || rating.undecided
			}
		}
	}
	return nil
}

type runRating struct {
	worst, unresolved projections.Severity
	undecided         bool
}

func rate(run *projections.Run) *runRating {
	summary := run.Summary()
	rating := &runRating{worst: summary.Severity, undecided: summary.Undecided > 0}
	for _, f := range run.Findings() {
		if f.State == projections.StateOpen || f.State == projections.StateAcknowledged && f.Acknowledgement.Disposition == apiv1.Incident {
			rating.unresolved = projections.Worse(rating.unresolved, f.Severity)
		}
	}
	return rating
}
