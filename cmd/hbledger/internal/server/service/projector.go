package service

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// projector is the state of the way from the ledger into the projections.
type projector struct {
	// offered carries each commit's records, which spares reading and parsing them again.
	offered chan []*record.Record
	// following is set while the projections keep up, and ingest then waits for them. During a rebuild it does not.
	following atomic.Bool
	rebuilds  chan chan<- error
	// news is the first position that no earlier process or pass can have told anybody of. The projector owns it.
	news      uint64
	projected signal
}

func (p *projector) offer(ctx context.Context, records []*record.Record) {
	if len(records) > 0 && p.following.Load() {
		select {
		case p.offered <- records:
		case <-ctx.Done():
		}
	}
}

func (s *Service) startProjector() {
	s.projector.offered, s.projector.rebuilds = make(chan []*record.Record, 2), make(chan chan<- error)
	s.projector.news = s.Ledger.Size()
	s.spawn(func(ctx context.Context) error {
		if err := s.project(ctx); err != nil {
			return fmt.Errorf("projecting: %w", err)
		}
		return nil
	})
}

func (s *Service) project(ctx context.Context) error {
	saves := time.NewTicker(5 * time.Second)
	defer saves.Stop()
	for err := s.catchUp(ctx); ; {
		if damage := s.Projections.Damage(); damage != nil {
			s.fault("damagedProjections", fmt.Sprintf("a file of the projections is damaged, so they are rebuilt from the ledger; check the disk: %v", damage))
			err = s.rebuild(ctx)
		}
		if err != nil {
			return err
		}
		s.projector.projected.raise()
		select {
		case <-ctx.Done():
			return nil
		case records := <-s.projector.offered:
			err = s.Projections.Apply(ctx, records)
		case <-saves.C:
			err = s.Projections.Tidy()
		case done := <-s.projector.rebuilds:
			err = s.rebuild(ctx)
			done <- err
		}
	}
}

func (s *Service) rebuild(ctx context.Context) error {
	s.projector.news = max(s.projector.news, s.Projections.Cursor())
	if err := s.Projections.Reset(); err != nil {
		return err
	}
	return s.catchUp(ctx)
}

// observe hears of each change in the projections.
func (s *Service) observe(run *projections.Run, r *record.Record, step *projections.Step) {
	s.observeDecision(r, step)
	s.observeFindings(run, r, step)
	s.observeEnd(run, r, step)
}

func (s *Service) catchUp(ctx context.Context) error {
	s.projector.following.Store(false)
	for len(s.projector.offered) > 0 {
		<-s.projector.offered
	}
	if err := s.Projections.CatchUp(ctx); err != nil {
		return err
	}
	// A commit is now either offered, or made before the second pass begins.
	s.projector.following.Store(true)
	return s.Projections.CatchUp(ctx)
}

// Rebuild deletes the projections and derives them from the ledger again. Reads wait until it is done.
func (s *Service) Rebuild(ctx context.Context) error {
	done := make(chan error, 1)
	select {
	case s.projector.rebuilds <- done:
		return <-done
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.running.Done():
		return context.Cause(s.running)
	}
}

// Committed waits until the ledger has taken all that the stream holds now, so that a sender who has its PubAck finds
// its events. If the broker does not answer, or ingest has halted, the ledger is read as it stands.
func (s *Service) Committed(ctx context.Context) error {
	const patience = 5 * time.Second
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if bounds, err := s.stream.Bounds(brief); err == nil {
		return s.await(ctx, &s.ingest.committed, func() bool { return s.Ledger.Cursor().Sequence >= bounds.Last || s.Halted() != nil })
	}
	return context.Cause(ctx)
}

// Settle waits until the projections, too, show all that the stream holds now.
func (s *Service) Settle(ctx context.Context) error {
	if err := s.Committed(ctx); err != nil {
		return err
	}
	size := s.Ledger.Size()
	return s.await(ctx, &s.projector.projected, func() bool { return s.Projections.Cursor() >= size })
}
