package service

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// sealBatch is how many seals share a message, and so its two fsyncs. A seal has at most some 30 KiB.
	sealBatch = 128
	// maxQueuedSeals bounds memory. Runs past it are found in the projections' index instead.
	maxQueuedSeals = 1 << 14
	// sealPause gathers the runs that end at about the same time into one message.
	sealPause = 50 * time.Millisecond
	// sealYield parts batches while senders are busy. A seal costs as much as some ten events, so this leaves ingest
	// most of the machine, and still makes over a thousand seals a second.
	sealYield = 75 * time.Millisecond
	sealRetry = 2 * time.Second
	// sealPatience is how long a read, or the shutdown of a service that stays up, waits for seals.
	sealPatience = 2 * time.Second
)

// sealer fills the ledger slot of each run that finishes or lapses.
//
// What is due is a function of the ledger, and the projections index it, so a restart loses nothing: the queue only
// spares a look at that index. A seal has no time and no random part, so replicas that both seal a run send the same
// bytes, and the ledger keeps them once.
type sealer struct {
	mu    sync.Mutex // guards queue and missed
	queue []string
	// missed says that the index may hold runs that the queue does not.
	missed bool

	// asked counts the times that work was added, and done is what asked was when all of it had last been sealed.
	asked, done atomic.Uint64
	// failing and yielding say that seals are not worth waiting for.
	failing, yielding atomic.Bool
	// wake and hurry hold one token each: that there is work, and that somebody waits for it.
	wake, hurry chan struct{}
	progressed  signal
}

func (s *Service) startSealer(context.Context) error {
	if s.options.Temporary { // its key proves nothing
		return nil
	}
	s.sealer.mu.Lock()
	s.sealer.wake, s.sealer.hurry = make(chan struct{}, 1), make(chan struct{}, 1)
	s.sealer.mu.Unlock()
	s.sealer.add("")
	s.spawn(s.keepSealing)
	return nil
}

func (s *Service) observeEnd(run *projections.Run, r *record.Record, _ *projections.Step) {
	if !s.options.Temporary && run.Unsealed() {
		s.sealer.add(r.Run)
	}
}

// add queues a run, or with no name a look at the index.
func (q *sealer) add(run string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case run == "" || len(q.queue) == maxQueuedSeals:
		q.missed = true
	case len(q.queue) == 0 || q.queue[len(q.queue)-1] != run:
		q.queue = append(q.queue, run)
	}
	q.asked.Add(1)
	nudge(q.wake)
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (q *sealer) take() (runs []string, missed bool, asked uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	runs, missed, q.queue, q.missed = q.queue, q.missed, nil, false
	return runs, missed, q.asked.Load()
}

func (s *Service) keepSealing(ctx context.Context) error {
	for q := &s.sealer; ; {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return nil
		}
		runs, missed, asked := q.take()
		err := s.sealAll(ctx, runs, missed)
		pause, hurry := sealPause, q.hurry
		if err == nil {
			q.done.Store(asked)
		} else {
			if !q.failing.Load() && ctx.Err() == nil && s.Halted() == nil {
				s.log.Warn("runs that ended are not signed yet; trying again", "error", err)
			}
			pause, hurry = sealRetry, nil
			q.add("")
		}
		q.failing.Store(err != nil)
		q.progressed.raise()
		select {
		case <-time.After(pause):
		case <-hurry:
		case <-ctx.Done():
		}
	}
}

func (s *Service) sealAll(ctx context.Context, runs []string, missed bool) error {
	// A seal that is in the stream or the ledger, from before a restart or from another replica, then shows.
	if err := s.Settle(ctx); err != nil {
		return err
	}
	if missed {
		indexed, err := s.Projections.Unsealed(maxQueuedSeals)
		if err != nil {
			return err
		}
		if runs = append(runs, indexed...); len(indexed) == maxQueuedSeals {
			s.sealer.add("")
		}
	}
	seen := map[string]bool{}
	runs = slices.DeleteFunc(runs, func(run string) (again bool) {
		again, seen[run] = seen[run], true
		return again
	})
	defer s.sealer.yielding.Store(false)
	for batch := range slices.Chunk(runs, sealBatch) {
		before := s.Ledger.Size()
		if err := s.seal(ctx, batch); err != nil {
			return err
		}
		busy := s.options.Serving && len(batch) == sealBatch && s.Ledger.Size()-before > sealBatch
		if s.sealer.yielding.Store(busy); busy {
			s.sealer.progressed.raise()
			time.Sleep(sealYield)
		}
	}
	return nil
}

func (s *Service) seal(ctx context.Context, runs []string) error {
	key, _ := s.Ledger.Key()
	signer := sync.OnceValues(func() (envelope.Signer, error) { return s.signerOf(key) })
	var message []byte
	for _, name := range runs {
		var statements projections.Statements
		if _, err := s.Projections.View(name, func(run *projections.Run) {
			if run.Unsealed() {
				statements = run.Statements()
			}
		}); err != nil {
			return err
		} else if statements.Audit == nil {
			continue
		}
		signer, err := signer()
		if err != nil {
			return err
		}
		event, err := sealEvent(signer, &statements)
		if err != nil {
			return err
		}
		message = append(append(message, event...), '\n')
	}
	if message == nil {
		return nil
	}
	_, err := s.Submit(ctx, apiv1.Operator, message)
	if now, _ := s.Ledger.Key(); !now.Equal(key) { // seals that came after the rotation do not count
		s.sealer.add("")
	}
	return err
}

func sealEvent(signer envelope.Signer, statements *projections.Statements) ([]byte, error) {
	bundle, err := signer.Bundle(statements.Audit)
	if err != nil {
		return nil, err
	}
	// With the id made from the bytes, not even a signer that is not deterministic causes a conflict.
	id := sha256.Sum256(bundle)
	return events.Event{
		ID: hex.EncodeToString(id[:12]), Source: projections.SealSource, Subject: statements.Predicate.Run,
		Data: &events.SignatureAttached{Slot: projections.SlotLedger, Records: statements.Predicate.Records, Bundle: bundle},
	}.MarshalJSON()
}

// Sealed waits until the runs that have ended by now show their seals, so that what is read does not change by itself
// a moment later. It gives up quietly if they are slow to come, or are giving way to ingest.
func (s *Service) Sealed(ctx context.Context) error {
	if s.farBehind() { // a head need not wait for a rebuild
		return s.Committed(ctx)
	}
	if err := s.Settle(ctx); err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, sealPatience)
	defer cancel()
	if asked := s.sealer.asked.Load(); s.sealer.done.Load() < asked {
		_ = s.awaitSeals(brief, func() uint64 { return asked })
	}
	size := s.Ledger.Size()
	return s.await(ctx, &s.projector.projected, func() bool { return s.Projections.Cursor() >= size })
}

// farBehind reports whether the projections have more to catch up on than takes a moment.
func (s *Service) farBehind() bool {
	const moment = 1 << 16 // records
	return !s.projector.following.Load() && s.Projections.Cursor()+moment < s.Ledger.Size()
}

func (s *Service) awaitSeals(ctx context.Context, asked func() uint64) error {
	q := &s.sealer
	return s.await(ctx, &q.progressed, func() bool {
		nudge(q.hurry)
		return q.done.Load() >= asked() || q.failing.Load() || q.yielding.Load()
	})
}

// finishSealing seals what is due before the service stops. What it leaves, the next start takes up.
func (s *Service) finishSealing() {
	ctx := s.running
	if s.options.Serving {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sealPatience)
		defer cancel()
	}
	if !s.options.Temporary && s.Halted() == nil && !s.farBehind() && s.Settle(ctx) == nil {
		_ = errors.Join(s.awaitSeals(ctx, s.sealer.asked.Load), s.Settle(ctx))
	}
}
