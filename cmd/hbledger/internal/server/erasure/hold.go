package erasure

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func describeHold(h *apiv1.Hold) string {
	return fmt.Sprintf("%s is under a legal hold, placed by %s at position %d for the reason %q", h.Covers(), h.By, h.Position, h.Reason)
}

// PlaceHold stops the erasure of the run with this full name, or with no name of anything.
func (s *Eraser) PlaceHold(ctx context.Context, sender events.Sender, run, reason string) (*apiv1.Hold, error) {
	return s.changeHold(ctx, sender, record.Act{Hold: &record.Hold{Run: run, Reason: reason}})
}

// ReleaseHold ends the hold that [Eraser.PlaceHold] placed with the same name, and returns the record of the release.
func (s *Eraser) ReleaseHold(ctx context.Context, sender events.Sender, run, reason string) (*apiv1.Hold, error) {
	return s.changeHold(ctx, sender, record.Act{Release: &record.Hold{Run: run, Reason: reason}})
}

func (s *Eraser) changeHold(ctx context.Context, sender events.Sender, act record.Act) (*apiv1.Hold, error) {
	if err := s.checkHold(ctx, &act); err != nil {
		return nil, err
	}
	act.ID = rand.Text() // the same hold may be placed again after its release
	position, err := s.Submitter.Act(ctx, sender, act)
	if err != nil {
		return nil, err
	}
	return s.holdAt(position)
}

// checkHold refuses what the ledger would, so that a slip leaves no rejected record.
func (s *Eraser) checkHold(ctx context.Context, act *record.Act) error {
	wanted := holdOf(act)
	if err := checkReason(wanted.Reason); err != nil {
		return err
	}
	holds, err := s.Holds(ctx)
	if err != nil {
		return err
	}
	for _, hold := range holds {
		if hold.Run == wanted.Run && act.Hold != nil {
			return apiv1.Invalid("%s", describeHold(hold))
		} else if hold.Run == wanted.Run {
			return nil
		}
	}
	if act.Release != nil {
		return apiv1.NotFound("%s has no legal hold of its own; see `hbledger hold list`", (&apiv1.Hold{Run: wanted.Run}).Covers())
	} else if wanted.Run == "" {
		return nil
	}
	e, err := s.Plan(ctx, wanted.Run)
	if err == nil && e.Position != 0 {
		return apiv1.Invalid("%s was erased at position %d, so there is nothing left to hold", e.Run, e.Position)
	}
	return err
}

func holdOf(act *record.Act) *record.Hold {
	if act == nil {
		return nil
	} else if act.Hold != nil {
		return act.Hold
	}
	return act.Release
}

// Holds returns the legal holds in force, the oldest first.
func (s *Eraser) Holds(ctx context.Context) ([]*apiv1.Hold, error) {
	if err := s.Projector.Consumer.WaitCommitted(ctx); err != nil {
		return nil, err
	}
	positions, err := s.Ledger.Holds()
	if err != nil {
		return nil, err
	}
	holds := make([]*apiv1.Hold, len(positions))
	for i, position := range positions {
		if holds[i], err = s.holdAt(position); err != nil {
			return nil, err
		}
	}
	return holds, nil
}

func (s *Eraser) holdAgainst(run string) (*apiv1.Hold, error) {
	position, held, err := s.Ledger.HoldAgainst(run)
	if !held {
		return nil, err
	}
	return s.holdAt(position)
}

func (s *Eraser) holdAt(position uint64) (*apiv1.Hold, error) {
	raw, err := s.Ledger.At(position)
	if err != nil {
		return nil, err
	}
	r, err := record.Decode(raw)
	if err != nil || holdOf(r.Act) == nil {
		return nil, fmt.Errorf("the hold at position %d is unreadable; run `hbledger verify`", position)
	}
	hold := holdOf(r.Act)
	return &apiv1.Hold{Run: hold.Run, Reason: hold.Reason, By: r.Sender.Name, Position: position, Time: r.Time()}, nil
}
