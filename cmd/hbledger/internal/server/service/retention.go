package service

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/projections"
)

// RetentionOptions say when runs are erased on a schedule.
type RetentionOptions struct {
	// Period is how long a run is kept after its last record, and a stray after it came. With 0 nothing is erased.
	Period time.Duration
}

// startRetention looks at most once an hour, so that the runs of that hour share their compactions. The first look
// comes after a minute, which leaves time to stop a service that was given the wrong period.
func (s *Service) startRetention() {
	period := s.options.Retention.Period
	if period <= 0 {
		return
	}
	interval := min(max(period/10, 50*time.Millisecond), time.Hour)
	s.spawn(func(ctx context.Context) error {
		for pause := min(interval, time.Minute); ; pause = interval {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
			erased, err := s.Expire(ctx, period, time.Now())
			if erased > 0 {
				s.log.Info("the retention period is over", "erasures", erased)
			}
			if err != nil && ctx.Err() == nil {
				s.log.Warn("runs past the retention period were not erased", "error", err)
			}
		}
	})
}

// Expire erases the runs and the strays that are older than the period at the time now and under no hold, and returns
// the number of erasures. Age goes by the broker's clock, which no sender sets.
func (s *Service) Expire(ctx context.Context, period time.Duration, now time.Time) (int64, error) {
	if err := s.Settle(ctx); err != nil || s.stalled() != nil || !s.leads() {
		return 0, err
	}
	if _, held, err := s.Ledger.HoldAgainst(""); held || err != nil {
		return 0, err
	}
	due := func(received time.Time) bool { return now.Sub(received) > period }
	var names []string // gathered first: an open query would hold the scrubbing up
	for row, err := range s.Projections.Runs(store.Filter{}) {
		run, erased := row.Value, false
		if err == nil && run.Phase == projections.PhaseErased { // which a runtime may call its own finish, too
			erased, err = s.Ledger.Erased(run.Name)
		}
		if err != nil {
			return 0, err
		} else if !erased && due(run.LastReceived) {
			names = append(names, run.Name)
		}
	}

	var erased atomic.Int64
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(32) // acts that share a commit
	erase := func(e apiv1.Erasure, exact bool) {
		tasks.Go(func() error {
			act := erasureAct(&e, "the retention period of "+FormatPeriod(period)+" is over")
			act.Erasure.Exact = exact
			_, err := s.Act(ctx, apiv1.Operator, act)
			if err == nil {
				erased.Add(1)
			} else if errors.Is(err, ErrInvalid) { // a record, a hold or an admin came first
				return nil
			}
			return err
		})
	}
	var failed error
	for _, name := range names {
		if ctx.Err() != nil || !s.leads() {
			break
		}
		e, err := s.drawUp(name)
		var held bool
		if err == nil {
			_, held, err = s.Ledger.HoldAgainst(name)
		}
		if err != nil {
			failed = err
		} else if !held && e.Position == 0 && due(e.LastReceived) {
			erase(e, true)
		}
	}
	strays, err := s.drawUpStrays(due)
	if err == nil && strays.Records > 0 && s.leads() {
		erase(strays, false)
	}
	err = errors.Join(failed, err, tasks.Wait())
	return erased.Load(), err
}

// FormatPeriod writes whole days as such.
func FormatPeriod(period time.Duration) string {
	const day = 24 * time.Hour
	if period > 0 && period%day == 0 {
		return fmt.Sprintf("%dd", period/day)
	}
	return period.String()
}
