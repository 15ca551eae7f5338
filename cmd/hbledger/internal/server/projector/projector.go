// Package projector keeps the projections up with the ledger, rebuilds them, and lets readers wait for them.
package projector

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Projector is the one goroutine that feeds the projections.
type Projector struct {
	Tasks       *task.Group
	Ledger      *ledger.Ledger
	Projections *store.Store
	Consumer    *ingest.Consumer
	Quotas      *quota.Table

	// offered carries each commit's records, which spares reading and parsing them again.
	offered chan []*record.Record
	// following is set while the projections keep up, and ingest then waits for them. During a rebuild it does not.
	following atomic.Bool
	rebuilds  chan chan<- error
	projected task.Signal
}

// Start starts to project.
func (p *Projector) Start() {
	p.offered, p.rebuilds = make(chan []*record.Record, 2), make(chan chan<- error)
	p.Tasks.Go(func(ctx context.Context) error {
		if err := p.run(ctx); err != nil {
			return fmt.Errorf("projecting: %w", err)
		}
		return nil
	})
}

// Offer takes the records of a commit. It blocks while the projections are a few commits behind.
func (p *Projector) Offer(records []*record.Record) {
	if len(records) > 0 && p.following.Load() {
		select {
		case p.offered <- records:
		case <-p.Tasks.Context().Done():
		}
	}
}

func (p *Projector) run(ctx context.Context) error {
	saves := time.NewTicker(5 * time.Second)
	defer saves.Stop()
	for err := p.catchUp(ctx); ; {
		if damage := p.Projections.Damage(); damage != nil {
			p.Tasks.Fault("damagedProjections", fmt.Sprintf("a file of the projections is damaged, so they are rebuilt from the ledger; check the disk: %v", damage))
			err = p.rebuild(ctx)
		}
		if err != nil {
			return err
		}
		p.projected.Raise()
		select {
		case <-ctx.Done():
			return nil
		case records := <-p.offered:
			began := time.Now()
			err = p.Projections.Apply(ctx, records)
			p.Quotas.ChargeRecords(records, time.Since(began))
		case <-saves.C:
			err = p.Projections.Flush()
		case done := <-p.rebuilds:
			err = p.rebuild(ctx)
			done <- err
		}
	}
}

func (p *Projector) rebuild(ctx context.Context) error {
	if err := p.Projections.Reset(); err != nil {
		return err
	}
	return p.catchUp(ctx)
}

func (p *Projector) catchUp(ctx context.Context) error {
	p.following.Store(false)
	for len(p.offered) > 0 {
		<-p.offered
	}
	if err := p.Projections.CatchUp(ctx); err != nil {
		return err
	}
	// A commit is now either offered, or made before the second pass begins.
	p.following.Store(true)
	return p.Projections.CatchUp(ctx)
}

// Rebuild deletes the projections and derives them from the ledger again. Reads wait until it is done.
func (p *Projector) Rebuild(ctx context.Context) error {
	done := make(chan error, 1)
	select {
	case p.rebuilds <- done:
		return <-done
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.Tasks.Context().Done():
		return context.Cause(p.Tasks.Context())
	}
}

// WaitProjected waits until the projections show all that the stream holds now.
func (p *Projector) WaitProjected(ctx context.Context) error {
	if err := p.Consumer.WaitCommitted(ctx); err != nil {
		return err
	}
	return p.WaitLevel(ctx)
}

// WaitLevel waits until the projections show all that the ledger holds now.
func (p *Projector) WaitLevel(ctx context.Context) error {
	size := p.Ledger.Size()
	return p.Tasks.Await(ctx, &p.projected, func() bool { return p.Projections.Cursor() >= size })
}

// FarBehind reports whether the projections have more to catch up on than takes a moment.
func (p *Projector) FarBehind() bool {
	const moment = 1 << 16 // records
	return !p.following.Load() && p.Projections.Cursor()+moment < p.Ledger.Size()
}
