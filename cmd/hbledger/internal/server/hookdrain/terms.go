package hookdrain

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Terms returns what the run with this full name is judged by, unless more than that bears on its next call.
func (d *Drainer) Terms(run string) (terms hookspool.Terms, ok bool) {
	summary, ok := d.isCurrent(run)
	rules, err := d.Projections.Rules(summary.Rules)
	if !ok || err != nil {
		return terms, false
	}
	for r, err := range d.Projections.Replay(summary) {
		if err != nil {
			break
		} else if started, ok := r.Event.Data.(*events.RunStarted); ok {
			return hookspool.Terms{Run: run, Rules: rules.Objects(), Logic: rules.Logic(), Started: started}, true
		}
	}
	return terms, false
}

// isCurrent reports whether a run exists, is neither aborted nor erased, and has the newest rules.
func (d *Drainer) isCurrent(run string) (summary projections.Summary, ok bool) {
	found, err := d.Projections.View(run, func(run *projections.Run) { summary = run.Summary() })
	return summary, found && err == nil && summary.Rules == d.Ledger.Rules() &&
		summary.Phase != projections.PhaseAborted && summary.Phase != projections.PhaseErased
}

// dropStaleTerms runs as the service closes, after which hooks go by the terms that are left.
func (d *Drainer) dropStaleTerms() error {
	return hookspool.For(d.Dir, "").DropTerms(func(run string) bool {
		_, ok := d.isCurrent(run)
		return ok && d.Projections.Cursor() >= d.Ledger.Size()
	})
}
