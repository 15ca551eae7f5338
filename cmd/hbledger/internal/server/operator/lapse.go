package operator

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// StartLapsing gives a lapse record to each open run that has been silent for this long, unless that is 0. The first check
// comes only after a while, so that runtimes can first send what they kept while the service was down.
func (o *Operator) StartLapsing(after time.Duration) {
	if after > 0 {
		interval := min(max(after/2, 50*time.Millisecond), time.Minute)
		o.Tasks.Repeat(interval, "silent runs were not lapsed", func(ctx context.Context) error { return o.Lapse(ctx, after, time.Now()) })
	}
}

// Lapse lapses the open runs that have been silent for this long at the time now. The act is the same bytes whoever
// makes it, so replicas that both do so make one record.
func (o *Operator) Lapse(ctx context.Context, after time.Duration, now time.Time) error {
	return o.lapse(ctx, after.String(), func(run *projections.Summary) bool { return now.Sub(run.LastReceived) > after })
}

// LapseUndecided lapses the open runs whose findings wait for a report. It is for a ledger that will get no more events.
func (o *Operator) LapseUndecided(ctx context.Context) error {
	return o.lapse(ctx, "", func(run *projections.Summary) bool { return run.Undecided > 0 })
}

func (o *Operator) lapse(ctx context.Context, after string, due func(*projections.Summary) bool) error {
	if err := o.Projector.WaitProjected(ctx); err != nil {
		return err
	}
	for cursor, more := "", true; more && o.Guard.Halted() == nil && o.Member.Leads(); {
		// A page at a time, since an open query would keep erased content on disk.
		const page = 1024
		var acts []record.Act
		began := time.Now()
		more = false
		for row, err := range o.Projections.Runs(store.Filter{Open: true, After: cursor}) {
			if err != nil {
				return err
			}
			if run := row.Value; due(&run) {
				acts = append(acts, record.Act{Run: run.Name, Lapse: &record.Lapse{Records: run.Records, After: after}})
			}
			if cursor, more = row.Cursor, len(acts) == page; more {
				break
			}
		}
		if len(acts) == 0 {
			return nil
		}
		if err := o.recordAll(ctx, apiv1.Operator, acts); err != nil {
			return err
		}
		if err := o.Projector.WaitLevel(ctx); err != nil || !more {
			return err
		}
		if err := o.Quotas.Yield(ctx, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}
