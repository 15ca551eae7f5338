// Package hookdrain takes the calls that hooks have spooled into the ledger, and tells hooks what their runs are judged by.
package hookdrain

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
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
}

// Start takes in what hooks spooled while no service ran, and then what they go on to spool.
func (d *Drainer) Start(ctx context.Context) {
	const warning = "the calls of hooks stay in the spool for now"
	d.Tasks.Defer(d.dropStaleTerms)
	if err := d.drain(ctx); err != nil && ctx.Err() == nil {
		d.Tasks.Log.Warn(warning, "error", err)
	}
	d.Tasks.Repeat(hookInterval, warning, d.drain)
}

func (d *Drainer) drain(ctx context.Context) error {
	return hookspool.For(d.Dir, "").Drain(hookspool.Ledger{
		Recorded: func(session *transcript.Session) (apiv1.Recorded, error) {
			return d.Recorded(ctx, apiv1.Local.Run(session.ID), session.Runtime)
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
	spool := hookspool.For(d.Dir, "")
	last := spool.Newest()
	for deadline := time.Now().Add(timeout); last != "" && spool.Has(last) && time.Now().Before(deadline); {
		if d.drain(ctx) != nil || ctx.Err() != nil {
			return
		}
		if spool.Has(last) {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// Recorded returns what the run with this full name has from one source.
func (d *Drainer) Recorded(ctx context.Context, run, source string) (apiv1.Recorded, error) {
	recorded := apiv1.Recorded{Run: run}
	if err := d.Consumer.WaitCommitted(ctx); err != nil {
		return recorded, err
	}
	for raw, err := range d.Ledger.RunRecords(record.RunKey(run), 0) {
		var r *record.Record
		if err == nil {
			r, err = record.Decode(raw)
		}
		switch {
		case err != nil:
			return recorded, err
		case r.Erased, r.Act != nil && r.Act.Erasure != nil:
			return apiv1.Recorded{Run: run, Erased: true}, nil
		case r.Kind == record.KindEvent && r.Event.Source == source && r.Sender.Role == events.Runtime:
			recorded.IDs = append(recorded.IDs, r.Event.ID)
		}
	}
	return recorded, nil
}
