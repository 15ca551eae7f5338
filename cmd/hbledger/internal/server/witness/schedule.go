package witness

import (
	"context"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
)

// DefaultInterval is gentle on public witnesses, which limit how often a log may ask.
const DefaultInterval = time.Minute

// Start submits each new head to the witnesses, at this interval. Ingest shares nothing with it, so no witness can hold
// that up.
func (s *Set) Start(tasks *task.Group, interval time.Duration) {
	tasks.Go(func(ctx context.Context) error {
		submit := func() error {
			if len(s.List()) == 0 {
				return nil
			}
			if _, err := s.Submit(ctx, behindHead); err != nil && ctx.Err() == nil {
				tasks.Log.Warn("no head was submitted to the witnesses", "error", err)
			}
			return nil
		}
		_ = submit() // at once, so that a store that was rolled back is noticed before it grows
		return task.Every(ctx, interval, submit)
	})
}

// Report raises a fault for a witness that has become forked. Its other changes are logged if logged is set.
func Report(tasks *task.Group, w apiv1.WitnessStatus, logged bool) {
	switch {
	case w.State == apiv1.WitnessForked:
		tasks.Fault("witnessedFork", fmt.Sprintf("the witness %s refuses this ledger's head: %s. "+
			"The ledger was rolled back or rewritten, or a copy of it signs under the same origin. "+
			"Keep all files as they are, and hold the ledger against an earlier head with `hbledger verify --head`", w.Name, w.Problem))
	case !logged:
	case w.State == apiv1.WitnessCosigning:
		tasks.Log.Info("a witness is cosigning", "witness", w.Name)
	default:
		tasks.Log.Warn("a witness is not cosigning", "witness", w.Name, "cause", w.Problem)
	}
}
