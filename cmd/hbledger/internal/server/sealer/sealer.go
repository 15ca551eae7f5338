// Package sealer signs each run that finishes or lapses with the ledger's key, which fills the run's ledger slot.
//
// What is due is a function of the ledger, and the projections index it, so a restart loses nothing: the queue only
// spares a look at that index. A seal has no time and no random part, so replicas that both seal a run send the same
// bytes, and the ledger keeps them once.
package sealer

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
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger"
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
	// sealTimeout is how long a read, or the shutdown of a service that stays up, waits for seals.
	sealTimeout = 2 * time.Second
)

// Sealer holds the queue of runs that wait for their seal.
type Sealer struct {
	Tasks       *task.Group
	Guard       *ingest.Guard
	Ledger      *ledger.Ledger
	Submitter   *ingest.Submitter
	Projector   *projector.Projector
	Projections *store.Store
	// Serving says that the service stays up. A Temporary ledger gets no seals, as its key proves nothing.
	Serving, Temporary bool

	mu    sync.Mutex // guards queue and missed
	queue []string
	// missed says that the index may hold runs that the queue does not.
	missed bool

	// asked counts the times that work was added, and done is what asked was when all of it had last been sealed.
	asked, done atomic.Uint64
	// failing and yielding say that seals are not worth waiting for.
	failing, yielding atomic.Bool
	// wake and urgent hold one token each: that there is work, and that somebody waits for it.
	wake, urgent chan struct{}
	progressed   task.Signal
}

// Start starts to seal, first what an earlier process has left.
func (s *Sealer) Start() {
	if s.Temporary {
		return
	}
	s.mu.Lock()
	s.wake, s.urgent = make(chan struct{}, 1), make(chan struct{}, 1)
	s.mu.Unlock()
	s.add("")
	s.Tasks.Go(s.run)
}

// Observe hears of a record from the fold, and queues its run if that has ended.
func (s *Sealer) Observe(run *projections.Run, r *record.Record) {
	if !s.Temporary && run.Unsealed() {
		s.add(r.Run)
	}
}

// add queues a run, or with no name a look at the index.
func (s *Sealer) add(run string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case run == "" || len(s.queue) == maxQueuedSeals:
		s.missed = true
	case len(s.queue) == 0 || s.queue[len(s.queue)-1] != run:
		s.queue = append(s.queue, run)
	}
	s.asked.Add(1)
	task.Wake(s.wake)
}

func (s *Sealer) take() (runs []string, missed bool, asked uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runs, missed, s.queue, s.missed = s.queue, s.missed, nil, false
	return runs, missed, s.asked.Load()
}

func (s *Sealer) run(ctx context.Context) error {
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return nil
		}
		runs, missed, asked := s.take()
		err := s.sealAll(ctx, runs, missed)
		pause, urgent := sealPause, s.urgent
		if err == nil {
			s.done.Store(asked)
		} else {
			if !s.failing.Load() && ctx.Err() == nil && s.Guard.Halted() == nil {
				s.Tasks.Log.Warn("runs that ended are not signed yet; trying again", "error", err)
			}
			pause, urgent = sealRetry, nil
			s.add("")
		}
		s.failing.Store(err != nil)
		s.progressed.Raise()
		select {
		case <-time.After(pause):
		case <-urgent:
		case <-ctx.Done():
		}
	}
}

func (s *Sealer) sealAll(ctx context.Context, runs []string, missed bool) error {
	// A seal that is in the stream or the ledger, from before a restart or from another replica, then shows.
	if err := s.Projector.WaitProjected(ctx); err != nil {
		return err
	}
	if missed {
		indexed, err := s.Projections.Unsealed(maxQueuedSeals)
		if err != nil {
			return err
		}
		if runs = append(runs, indexed...); len(indexed) == maxQueuedSeals {
			s.add("")
		}
	}
	seen := map[string]bool{}
	runs = slices.DeleteFunc(runs, func(run string) (again bool) {
		again, seen[run] = seen[run], true
		return again
	})
	defer s.yielding.Store(false)
	for batch := range slices.Chunk(runs, sealBatch) {
		before := s.Ledger.Size()
		if err := s.seal(ctx, batch); err != nil {
			return err
		}
		busy := s.Serving && len(batch) == sealBatch && s.Ledger.Size()-before > sealBatch
		if s.yielding.Store(busy); busy {
			s.progressed.Raise()
			time.Sleep(sealYield)
		}
	}
	return nil
}

func (s *Sealer) seal(ctx context.Context, runs []string) error {
	key, _ := s.Ledger.Key()
	signer := sync.OnceValues(func() (envelope.Signer, error) { return s.Guard.Signer(key) })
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
	_, err := s.Submitter.Submit(ctx, apiv1.Operator, message)
	if now, _ := s.Ledger.Key(); !now.Equal(key) { // seals that came after the rotation do not count
		s.add("")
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

// WaitSealed waits until the runs that have ended by now show their seals, so that what is read does not change by itself
// a moment later. It gives up quietly if they are slow to come, or are giving way to ingest.
func (s *Sealer) WaitSealed(ctx context.Context) error {
	if s.Projector.FarBehind() { // a head need not wait for a rebuild
		return s.Projector.Consumer.WaitCommitted(ctx)
	}
	if err := s.Projector.WaitProjected(ctx); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, sealTimeout)
	defer cancel()
	if asked := s.asked.Load(); s.done.Load() < asked {
		_ = s.awaitSeals(limited, func() uint64 { return asked })
	}
	return s.Projector.WaitLevel(ctx)
}

func (s *Sealer) awaitSeals(ctx context.Context, asked func() uint64) error {
	return s.Tasks.Await(ctx, &s.progressed, func() bool {
		task.Wake(s.urgent)
		return s.done.Load() >= asked() || s.failing.Load() || s.yielding.Load()
	})
}

// Finish seals what is due before the service stops. What it leaves, the next start takes up.
func (s *Sealer) Finish() {
	ctx := s.Tasks.Context()
	if s.Serving {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sealTimeout)
		defer cancel()
	}
	if !s.Temporary && s.Guard.Halted() == nil && !s.Projector.FarBehind() && s.Projector.WaitProjected(ctx) == nil {
		_ = errors.Join(s.awaitSeals(ctx, s.asked.Load), s.Projector.WaitProjected(ctx))
	}
}
