package service

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// startLapsing gives a lapse record to each open run that has been silent for too long. The first look comes only after
// a while, so that runtimes can first send what they kept while the service was down.
func (s *Service) startLapsing(context.Context) error {
	after := s.options.LapseAfter
	if after <= 0 {
		return nil
	}
	s.spawn(func(ctx context.Context) error {
		return every(ctx, min(max(after/2, 50*time.Millisecond), time.Minute), func() error {
			if err := s.Lapse(ctx, after, time.Now()); err != nil && ctx.Err() == nil {
				s.log.Warn("silent runs were not lapsed", "error", err)
			}
			return nil
		})
	})
	return nil
}

// Lapse lapses the open runs that have been silent for this long at the time now. The act is the same bytes whoever
// makes it, so replicas that both do so make one record.
func (s *Service) Lapse(ctx context.Context, after time.Duration, now time.Time) error {
	if err := s.Settle(ctx); err != nil || s.Halted() != nil || !s.leads() {
		return err
	}
	for row, err := range s.Projections.Runs(store.Filter{Open: true}) {
		if run := row.Value; err == nil && now.Sub(run.LastReceived) > after {
			_, err = s.Act(ctx, apiv1.Operator, record.Act{Run: run.Name, Lapse: &record.Lapse{Records: run.Records, After: after.String()}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
