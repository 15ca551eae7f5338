package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// PlanErasure says what erasing the run with this full name would remove, or with no name erasing the strays.
func (s *Service) PlanErasure(ctx context.Context, run string) (e apiv1.Erasure, err error) {
	s.awaitHooks(ctx)
	if err := s.Sealed(ctx); err != nil {
		return e, err
	}
	if err := s.Settle(ctx); err != nil {
		return e, err
	}
	if run == "" {
		e, err = s.drawUpStrays(func(time.Time) bool { return true })
	} else {
		e, err = s.drawUp(run)
	}
	if err == nil {
		e.Copies, err = s.options.Dir.Copies()
	}
	if err != nil {
		return e, err
	}
	if e.Position != 0 {
		return e, s.noteScrubbed(&e)
	}
	e.Hold, err = s.holdAgainst(run)
	return e, err
}

func (s *Service) drawUp(name string) (e apiv1.Erasure, err error) {
	err = Reader{service: s}.View(name, func(run *projections.Run) {
		summary := run.Summary()
		e = apiv1.Erasure{Run: name, Phase: summary.Phase, Records: summary.Records, ChainRecords: summary.Records, LastReceived: summary.LastReceived}
		for _, f := range run.Findings() {
			e.Findings = append(e.Findings, record.ErasedFinding{ID: f.ID, Type: string(f.Type), Severity: string(f.Severity), Count: f.Count})
		}
		if run.Erasure() != nil {
			e.Position, e.Records = run.Erasure().Position, e.Records-1
		}
	})
	return e, err
}

// drawUpStrays covers the strays up to the first whose time is not due. If none of them is left to erase,
// Position is that of their last erasure.
func (s *Service) drawUpStrays(due func(received time.Time) bool) (e apiv1.Erasure, _ error) {
	var covered, last uint64 // by the erasures so far
	var whole []uint64       // the indexes of the strays that are due and have their bodies
	young := false
	for raw, err := range s.Ledger.RunRecords(record.StrayChain(), 0) {
		var leaf record.Leaf
		if err == nil {
			leaf, err = record.ParseLeaf(raw.Leaf)
		}
		if err != nil {
			return e, err
		}
		if leaf.Kind == record.KindSystem {
			r, err := record.Decode(raw)
			if err != nil || r.Erased {
				return e, fmt.Errorf("the erasure at position %d is unreadable; run `hbledger verify`", leaf.Position)
			}
			covered, last = max(covered, min(r.Act.Erasure.Records, leaf.Index)), leaf.Position
		} else if young = young || !due(time.Unix(0, leaf.Received)); !young && raw.Body != nil {
			whole, e.ChainRecords = append(whole, leaf.Index), leaf.Index+1
		}
	}
	for _, index := range whole {
		if index >= covered {
			e.Records++
		}
	}
	if e.Records == 0 {
		e.Position = last
	}
	return e, nil
}

func erasureAct(e *apiv1.Erasure, reason string) record.Act {
	// With no ID, two who draw up the same erasure make one record.
	return record.Act{Run: e.Run, Erasure: &record.Erasure{Reason: reason, Records: e.ChainRecords, Findings: e.Findings}}
}

// Erase erases the run with this full name, or with no name the strays, and waits a while for the content to be
// scrubbed. For what is erased already it only waits.
func (s *Service) Erase(ctx context.Context, sender events.Sender, run, reason string) (apiv1.Erasure, error) {
	if err := checkReason(reason); err != nil {
		return apiv1.Erasure{}, err
	}
	e, err := s.PlanErasure(ctx, run)
	switch {
	case err != nil, e.Position == 0 && e.Records == 0:
		return e, err
	case e.Hold != nil:
		return e, invalid("%s; see `hbledger hold release --help`", describeHold(e.Hold))
	case e.Position == 0:
		if e.Position, err = s.Act(ctx, sender, erasureAct(&e, reason)); errors.Is(err, ErrInvalid) {
			// Retention, or another admin, may have come first.
			if now, planErr := s.PlanErasure(ctx, run); planErr == nil && now.Position != 0 {
				e, err = now, nil
			}
		}
		if err != nil {
			return e, err
		}
	}
	if run != "" {
		e.Phase = projections.PhaseErased
	}
	return e, s.awaitScrubbed(ctx, &e)
}

// refuseErased keeps a command from adding a record that would have no body and no force.
func (r Reader) refuseErased(name string) error {
	erased := false
	err := r.View(name, func(run *projections.Run) { erased = run.Erasure() != nil })
	if erased {
		return invalid("the run %q is erased, and takes no more signatures or acknowledgements", name)
	}
	return err
}

func checkReason(reason string) error {
	const maxReasonBytes = 1024
	switch {
	case strings.TrimSpace(reason) == "":
		return invalid("give a reason, which is recorded for ever")
	case len(reason) > maxReasonBytes:
		return invalid("a reason may have at most %d bytes, and this has %d", maxReasonBytes, len(reason))
	}
	return nil
}
