package erasure

import (
	"cmp"
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// StartRecording records the erasures that a restore has applied again, as soon as the ledger takes acts.
func (s *Eraser) StartRecording(ctx context.Context) error {
	unrecorded, err := s.Ledger.Unrecorded()
	if err != nil || len(unrecorded) == 0 {
		return err
	}
	_ = s.recordUnrecorded(ctx) // which is tried again
	s.Tasks.Repeat(time.Second, "an erasure that a restore applied again was not recorded", s.recordUnrecorded)
	return nil
}

func (s *Eraser) recordUnrecorded(ctx context.Context) error {
	if s.Guard.Stalled() != nil || s.Dir.Restored() {
		return nil
	}
	unrecorded, err := s.Ledger.Unrecorded()
	for _, e := range unrecorded {
		hold, actErr := s.holdAgainst(e.Run)
		if hold == nil && actErr == nil {
			_, actErr = s.Submitter.Act(ctx, apiv1.Operator, record.Act{Run: e.Run, Erasure: &e.Erasure})
		}
		err = cmp.Or(err, actErr)
	}
	return err
}
