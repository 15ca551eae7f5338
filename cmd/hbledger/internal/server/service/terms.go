package service

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Terms returns what the run with this full name is judged by, unless more than that bears on its next call.
func (s *Service) Terms(run string) (terms hookspool.Terms, ok bool) {
	summary, ok := s.goesOn(run)
	rules, err := s.Projections.Rules(summary.Rules)
	if !ok || err != nil {
		return terms, false
	}
	for r, err := range s.Projections.Replay(summary) {
		if err != nil {
			break
		} else if started, ok := r.Event.Data.(*events.RunStarted); ok {
			return hookspool.Terms{Run: run, Rules: rules.Objects(), Started: started}, true
		}
	}
	return terms, false
}

// goesOn reports whether a run exists, is neither aborted nor erased, and has the newest rules.
func (s *Service) goesOn(run string) (summary projections.Summary, ok bool) {
	found, err := s.Projections.View(run, func(run *projections.Run) { summary = run.Summary() })
	return summary, found && err == nil && summary.Rules == s.Ledger.Rules() &&
		summary.Phase != projections.PhaseAborted && summary.Phase != projections.PhaseErased
}

// dropStaleTerms runs as the service closes, after which hooks go by the terms that are left.
func (s *Service) dropStaleTerms() error {
	return hookspool.For(s.options.Dir, "").DropTerms(func(run string) bool {
		_, ok := s.goesOn(run)
		return ok && s.Projections.Cursor() >= s.Ledger.Size()
	})
}
