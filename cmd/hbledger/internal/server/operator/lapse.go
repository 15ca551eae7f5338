package operator

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/ledger/record"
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
	if err := o.Projector.WaitProjected(ctx); err != nil || o.Guard.Halted() != nil || !o.Member.Leads() {
		return err
	}
	for row, err := range o.Projections.Runs(store.Filter{Open: true}) {
		if run := row.Value; err == nil && now.Sub(run.LastReceived) > after {
			_, err = o.Submitter.Act(ctx, apiv1.Operator, record.Act{Run: run.Name, Lapse: &record.Lapse{Records: run.Records, After: after.String()}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
