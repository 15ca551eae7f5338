// Package hookdrain takes the calls that hooks have spooled into the ledger, and tells hooks what their runs are judged by.
package hookdrain

import (
	"context"
	"errors"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// hookInterval is how long a hook's call can take to reach the ledger while nobody reads.
const hookInterval = 200 * time.Millisecond

// Drainer submits the calls in a data directory's spool.
type Drainer struct {
	Tasks       *task.Group
	Dir         datadir.Dir
	Ledger      *ledger.Ledger
	Projections *store.Store
	Submitter   *ingest.Submitter
	Consumer    *ingest.Consumer
	Projector   *projector.Projector
	// PublicURL is where people reach the service, or empty.
	PublicURL string

	// copiedAt is the ledger's size when followRules last copied the rules.
	copiedAt uint64
}

// Start takes in what hooks spooled while no service ran, and then what they go on to spool.
func (d *Drainer) Start(ctx context.Context) {
	const warning = "calls stay in the spool for now"
	d.Tasks.Defer(d.leaveRules)
	drain := func(ctx context.Context) error {
		return errors.Join(hookspool.Local(d.Dir).ReleaseAbandoned(), d.drain(ctx), d.drainEmit(ctx))
	}
	if err := drain(ctx); err != nil && ctx.Err() == nil {
		d.Tasks.Log.Warn(warning, "error", err)
	}
	d.Tasks.Repeat(hookInterval, warning, drain)
	d.Tasks.Repeat(time.Second, "the hooks' copy of the rules is not current", d.followRules)
}

func (d *Drainer) drain(ctx context.Context) error {
	return hookspool.Local(d.Dir).Drain(hookspool.Ledger{
		Recorded: func(session *transcript.Session, ids []string) (apiv1.Recorded, error) {
			return d.Recorded(ctx, apiv1.Local, apiv1.CallsQuestion{Subject: session.ID, Source: session.Runtime, IDs: ids})
		},
		Submit: func(message []byte) error {
			_, err := d.Submitter.Submit(ctx, apiv1.Local, message)
			return err
		},
		Damaged: func(path string) { d.Tasks.Log.Warn("a hook's call cannot be read, and is set aside", "file", path) },
	})
}

// Wait lets a reader see the calls of the hooks that have returned. What cannot be taken in now stays in the
// spool, and the regular drain reports why.
func (d *Drainer) Wait(ctx context.Context) {
	const timeout = time.Second // an ingest may hold the spool for long
	spool := hookspool.Local(d.Dir)
	spooled := spool.Names()
	for deadline := time.Now().Add(timeout); spool.HasAny(spooled) && time.Now().Before(deadline); {
		if d.drain(ctx) != nil || ctx.Err() != nil {
			return
		}
		if spool.HasAny(spooled) {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// Recorded says what a runtime's run has from one source. For a question with IDs, its cost does not grow with the run.
func (d *Drainer) Recorded(ctx context.Context, runtime events.Sender, question apiv1.CallsQuestion) (apiv1.Recorded, error) {
	recorded := apiv1.Recorded{Run: runtime.Run(question.Subject)}
	err := d.Consumer.WaitCommitted(ctx)
	if err == nil {
		recorded.Erased, err = d.Ledger.Erased(recorded.Run)
	}
	if err != nil || recorded.Erased {
		return recorded, err
	}
	from := uint64(0)
	if question.IDs != nil {
		if recorded.IDs, err = d.Ledger.HasEvents(recorded.Run, runtime, question.Source, question.IDs); err != nil {
			return recorded, err
		}
		// Seals and decisions may follow the source's last event.
		const latest = 16
		summary, _, _ := d.summary(recorded.Run) // it only says where to begin, and may lag
		from = summary.Records - min(summary.Records, latest)
	}
	for raw, err := range d.Ledger.RunRecords(record.RunKey(recorded.Run), from) {
		var r *record.Record
		if err == nil {
			r, err = record.Decode(raw)
		}
		if err != nil {
			return recorded, err
		}
		recorded.Count = int(r.Index) + 1
		if r.Kind == record.KindEvent && r.Event.Source == question.Source && r.Sender.Role == events.Runtime {
			if recorded.Last = r.Event.ID; question.IDs == nil {
				recorded.IDs = append(recorded.IDs, r.Event.ID)
			}
		}
	}
	return recorded, nil
}
