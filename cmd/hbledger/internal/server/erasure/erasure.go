// Package erasure erases runs. The [Eraser] records an erasure, on request or when the retention period is over, unless a
// legal hold stops it. The [Scrubber] then removes the content from every file.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Eraser records erasures and legal holds.
type Eraser struct {
	Tasks       *task.Group
	Dir         datadir.Dir
	Guard       *ingest.Guard
	Ledger      *ledger.Ledger
	Submitter   *ingest.Submitter
	Projector   *projector.Projector
	Projections *store.Store
	Runs        *query.Runs
	Scrubber    *Scrubber
	// Leads reports whether this service is the one that applies the retention period.
	Leads func() bool
}

// Plan says what erasing the run with this full name would remove, or with no name erasing the strays.
func (s *Eraser) Plan(ctx context.Context, run string) (e apiv1.Erasure, err error) {
	if _, err := s.Runs.ReadSealed(ctx, apiv1.Operator, run); err != nil {
		return e, err
	}
	if err := s.Projector.WaitProjected(ctx); err != nil {
		return e, err
	}
	if run == "" {
		e, err = s.planStrays(func(time.Time) bool { return true })
	} else {
		e, err = s.planRun(run)
	}
	if err == nil {
		e.Copies, err = s.Dir.Copies()
	}
	if err != nil {
		return e, err
	}
	if e.Position == 0 {
		e.Hold, err = s.holdAgainst(run)
	} else if err = s.Scrubber.fillProgress(&e); err == nil && e.Scrubbed {
		err = s.Scrubber.checkCopies(ctx, &e)
	}
	if err == nil {
		err = s.checkStrays(&e)
	}
	return e, err
}

func (s *Eraser) planRun(name string) (e apiv1.Erasure, err error) {
	err = s.Runs.ReadNow(apiv1.Operator).View(name, func(run *projections.Run) {
		summary := run.Summary()
		e = apiv1.Erasure{Run: name, Phase: summary.Phase, Records: summary.Records, ChainRecords: summary.Records, LastReceived: summary.LastReceived}
		for _, f := range run.Findings() {
			if f.State != projections.StateWithdrawn {
				e.Findings = append(e.Findings, record.ErasedFinding{ID: f.ID, Type: string(f.Type), Severity: string(f.Severity), Count: f.Count - f.Withdrawn})
			}
		}
		if run.Erasure() != nil {
			e.Position, e.Records = run.Erasure().Position, e.Records-1
		}
	})
	return e, err
}

// planStrays covers the strays up to the first whose time is not due. If none of them is left to erase,
// Position is that of their last erasure.
func (s *Eraser) planStrays(due func(received time.Time) bool) (e apiv1.Erasure, _ error) {
	var covered, last uint64 // by the erasures so far
	var intact []uint64      // the indexes of the strays that are due and have their bodies
	notDue := false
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
		} else if notDue = notDue || !due(time.Unix(0, leaf.Received)); !notDue && raw.Body != nil {
			intact, e.ChainRecords = append(intact, leaf.Index), leaf.Index+1
		}
	}
	for _, index := range intact {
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
	// With no ID, two who plan the same erasure make one record.
	return record.Act{Run: e.Run, Erasure: &record.Erasure{Reason: reason, Records: e.ChainRecords, Findings: e.Findings}}
}

// Erase erases the run with this full name, or with no name the strays, and waits a while for the content to be
// scrubbed. For what is erased already it only waits.
func (s *Eraser) Erase(ctx context.Context, sender events.Sender, run, reason string) (apiv1.Erasure, error) {
	if err := checkReason(reason); err != nil {
		return apiv1.Erasure{}, err
	}
	e, err := s.Plan(ctx, run)
	switch {
	case err != nil, e.Position == 0 && e.Records == 0:
		return e, err
	case e.Hold != nil:
		return e, apiv1.Invalid("%s; see `hbledger hold release --help`", describeHold(e.Hold))
	case e.Position == 0:
		if e.Position, err = s.Submitter.Act(ctx, sender, erasureAct(&e, reason)); errors.Is(err, apiv1.ErrInvalid) {
			// Retention, or another admin, may have come first.
			if now, planErr := s.Plan(ctx, run); planErr == nil && now.Position != 0 {
				e, err = now, nil
			}
		}
		if err != nil {
			return e, err
		}
	}
	last := apiv1.Erasure{Position: e.Position} // erasures are scrubbed in order
	if run != "" {
		position, err := s.eraseStraysOf(ctx, sender, run, reason)
		if err != nil {
			return e, err
		}
		e.Phase, last.Position = projections.PhaseErased, max(e.Position, position)
	}
	if err := s.Scrubber.wait(ctx, &last); err != nil {
		return e, err
	}
	if e.Scrubbed, e.Waiting = last.Scrubbed, last.Waiting; e.Scrubbed {
		if err := s.Scrubber.checkCopies(ctx, &e); err != nil {
			return e, err
		}
	}
	err = s.checkStrays(&e)
	return e, err
}

func checkReason(reason string) error {
	const maxReasonBytes = 1024
	switch {
	case strings.TrimSpace(reason) == "":
		return apiv1.Invalid("give a reason, which is recorded for ever")
	case len(reason) > maxReasonBytes:
		return apiv1.Invalid("a reason may have at most %d bytes, and this has %d", maxReasonBytes, len(reason))
	}
	return nil
}
