package service

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// hookInterval is how long a hook's call can take to reach the ledger while nobody reads.
const hookInterval = 200 * time.Millisecond

// startHooks takes in what hooks spooled while no service ran, and then what they go on to spool.
func (s *Service) startHooks(ctx context.Context) error {
	if s.options.Temporary {
		return nil
	}
	s.closers = append(s.closers, s.dropStaleTerms)
	reported := ""
	drain := func(ctx context.Context) {
		if err := s.drainHooks(ctx); err == nil {
			reported = ""
		} else if err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			s.log.Warn("the calls of hooks stay in the spool for now", "error", err)
		}
	}
	drain(ctx)
	s.spawn(func(ctx context.Context) error {
		return every(ctx, hookInterval, func() error {
			drain(ctx)
			return nil
		})
	})
	return nil
}

func (s *Service) drainHooks(ctx context.Context) error {
	return hookspool.For(s.options.Dir, "").Drain(hookspool.Ledger{
		Recorded: func(session *transcript.Session) (apiv1.Recorded, error) {
			return s.Recorded(ctx, apiv1.Local.Run(session.ID), session.Runtime)
		},
		Submit: func(message []byte) error {
			_, err := s.Submit(ctx, apiv1.Local, message)
			return err
		},
		Damaged: func(path string) { s.log.Warn("a hook's call cannot be read, and is set aside", "file", path) },
	})
}

// awaitHooks lets a reader see the calls of the hooks that have returned. What cannot be taken in now stays in the
// spool, and the regular drain reports why.
func (s *Service) awaitHooks(ctx context.Context) {
	const patience = time.Second // an ingest may hold the spool for long
	spool := hookspool.For(s.options.Dir, "")
	last := spool.Newest()
	for deadline := time.Now().Add(patience); last != "" && spool.Has(last) && time.Now().Before(deadline); {
		if s.drainHooks(ctx) != nil || ctx.Err() != nil {
			return
		}
		if spool.Has(last) {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// Recorded returns what the run with this full name has from one source.
func (s *Service) Recorded(ctx context.Context, run, source string) (apiv1.Recorded, error) {
	recorded := apiv1.Recorded{Run: run}
	if err := s.Committed(ctx); err != nil {
		return recorded, err
	}
	for raw, err := range s.Ledger.RunRecords(record.RunKey(run), 0) {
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
