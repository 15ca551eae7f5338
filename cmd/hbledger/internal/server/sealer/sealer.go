// Package sealer signs each run that finishes or lapses with the ledger's key, which fills the run's ledger slot.
//
// What is due is a function of the ledger, and the projections index it, so a restart loses nothing: the queue only
// spares a look at that index. A seal has no time and no random part, so replicas that both seal a run send the same
// bytes, and the ledger keeps them once.
//
// Reads wait for seals, so that what they show does not change by itself a moment later. A runtime that ends runs faster
// than they are sealed would make all reads slow. So its runs go to a backlog, which is sealed beside the queue, and
// which only a read of one of those very runs waits for.
package sealer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// maxQueued is how many runs of one runtime may wait in the queue: a few tenths of a second's work.
	maxQueued = 512
	// maxBacklog bounds memory. Runs past it are found in the projections' index instead.
	maxBacklog = 1 << 14
	// A batch of the backlog is large, since under load it waits for several commits. It is small while other senders
	// are active, who would wait for it.
	largeBatch, smallBatch = 2048, 128
	// messageBytes ends a message of seals. A seal has at most some 30 KiB.
	messageBytes = 2 << 20
	// viewedAtOnce is how many runs are read in one turn with the fold.
	viewedAtOnce = 64
	// batchWindow gathers the runs that end at about the same time into one message.
	batchWindow = 50 * time.Millisecond
	retryAfter  = 2 * time.Second
	// sealTimeout is how long a read, or the shutdown of a service that stays up, waits for seals.
	sealTimeout = 2 * time.Second
)

// Sealer holds the runs that wait for their seal.
type Sealer struct {
	Tasks       *task.Group
	Guard       *ingest.Guard
	Ledger      *ledger.Ledger
	Submitter   *ingest.Submitter
	Projector   *projector.Projector
	Projections *store.Store
	Quotas      *quota.Table
	// Serving says that the service stays up. A Temporary ledger gets no seals, as its key proves nothing.
	Serving, Temporary bool

	mu             sync.Mutex // guards what follows
	queue, backlog []string
	// queued counts each runtime's runs in the queue. behind are the runtimes whose runs go to the backlog until it is empty.
	queued map[string]int
	behind map[string]bool
	// inIndex says that the index may hold runs that neither list does, and backlogged that the backlog has work or is at it.
	inIndex, backlogged bool
	// owed is how many more runs of the backlog a command seals before it ends: as many as it has put there itself.
	owed int

	// asked counts the times that work was queued, and done is what asked was when all of it had last been sealed.
	asked, done atomic.Uint64
	// batches counts those that have their receipts, and failing holds the cause while they fail.
	batches atomic.Uint64
	failing task.Condition
	// Each holds one token: that the queue has work, that somebody waits for it, and that the backlog has work.
	wake, urgent, wakeBacklog chan struct{}
	progressed                task.Signal
}

// Start starts to seal, first what an earlier process has left.
func (s *Sealer) Start() {
	if s.Temporary {
		return
	}
	s.mu.Lock()
	s.wake, s.urgent, s.wakeBacklog = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	s.mu.Unlock()
	s.checkIndex()
	s.Tasks.Go(s.runQueue)
	s.Tasks.Go(s.runBacklog)
}

// Observe hears of a record from the fold, and queues its run if that has ended.
func (s *Sealer) Observe(run *projections.Run, r *record.Record) {
	if s.Temporary || !run.Unsealed() {
		return
	}
	runtime := runtimeOf(r.Run).Name
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queued == nil {
		s.queued, s.behind = map[string]int{}, map[string]bool{}
	}
	if s.queued[runtime]++; s.queued[runtime] <= maxQueued && !s.behind[runtime] {
		s.enqueue(r.Run)
		return
	}
	if !s.behind[runtime] {
		s.behind[runtime] = true
		queue := s.queue
		s.queue = nil
		for _, queued := range queue {
			if runtimeOf(queued).Name == runtime {
				s.postpone(queued)
			} else {
				s.queue = append(s.queue, queued)
			}
		}
	}
	s.postpone(r.Run)
}

// postpone adds a run to the backlog. The caller holds mu.
func (s *Sealer) postpone(run string) {
	if s.backlogged, s.owed = true, s.owed+1; len(s.backlog) < maxBacklog {
		s.backlog = append(s.backlog, run)
	} else {
		s.inIndex = true
	}
	task.Wake(s.wakeBacklog)
}

func runtimeOf(run string) events.Sender {
	name, _, _ := strings.Cut(run, "/")
	return events.Sender{Name: name, Role: events.Runtime}
}

// enqueue adds a run to the queue, or with no name a look at the index. The caller holds mu.
func (s *Sealer) enqueue(run string) {
	s.queue = append(s.queue, run)
	s.asked.Add(1)
	task.Wake(s.wake)
}

func (s *Sealer) checkIndex() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue("")
}

func (s *Sealer) runQueue(ctx context.Context) error {
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return nil
		}
		// A seal that is in the stream or the ledger, from before a restart or from another replica, then shows. So does
		// whether a runtime is ending too many runs for the queue.
		if err := s.Projector.WaitProjected(ctx); err != nil {
			return nil //nolint:nilerr // it fails only when the service stops
		}
		s.mu.Lock()
		runs, asked := s.queue, s.asked.Load()
		s.queue = nil
		clear(s.queued)
		s.mu.Unlock()
		if s.note(ctx, s.sealQueued(ctx, runs)) {
			s.done.Store(asked)
			s.progressed.Raise()
			select {
			case <-time.After(batchWindow):
			case <-s.urgent:
			case <-ctx.Done():
			}
		}
	}
}

// note reports whether a batch has succeeded. After a failure it waits, and has the index looked at again.
func (s *Sealer) note(ctx context.Context, err error) bool {
	if err == nil {
		s.failing.Clear()
		s.batches.Add(1)
		return true
	}
	if s.failing.Set(err) && ctx.Err() == nil && s.Guard.Halted() == nil {
		s.Tasks.Log.Warn("runs that ended are not signed yet; trying again", "error", err)
	}
	s.progressed.Raise()
	_ = task.Sleep(ctx, retryAfter) // the caller sees ctx end
	s.checkIndex()
	return false
}

func (s *Sealer) sealQueued(ctx context.Context, runs []string) error {
	if slices.Contains(runs, "") {
		indexed, err := s.Projections.Unsealed(maxQueued + 1)
		if err != nil {
			return err
		} else if len(indexed) <= maxQueued {
			return s.seal(ctx, append(runs, indexed...))
		}
		s.mu.Lock()
		s.inIndex, s.backlogged, s.owed = true, true, max(s.owed, smallBatch)
		s.mu.Unlock()
		task.Wake(s.wakeBacklog)
	}
	return s.seal(ctx, runs)
}

func (s *Sealer) runBacklog(ctx context.Context) error {
	for {
		select {
		case <-s.wakeBacklog:
		case <-ctx.Done():
			return nil
		}
		s.note(ctx, s.sealBacklog(ctx))
		s.mu.Lock()
		if s.backlogged = len(s.backlog) > 0 || s.inIndex; s.backlogged {
			task.Wake(s.wakeBacklog)
		} else {
			clear(s.behind)
		}
		s.mu.Unlock()
		s.progressed.Raise()
	}
}

// sealBacklog seals one batch of the backlog.
func (s *Sealer) sealBacklog(ctx context.Context) (err error) {
	size, busy := largeBatch, s.Serving && s.Quotas.Busy()
	s.mu.Lock()
	if !s.Serving {
		size = min(size, max(s.owed, smallBatch))
	} else if busy {
		size = smallBatch
	}
	count := min(size, len(s.backlog))
	runs, fromIndex := slices.Clone(s.backlog[:count]), count == 0 && s.inIndex
	s.backlog, s.inIndex = s.backlog[count:], s.inIndex && !fromIndex
	s.mu.Unlock()
	if fromIndex {
		if err := s.Projector.WaitProjected(ctx); err != nil { // so that the last batch has left the index
			return err
		}
		if runs, err = s.Projections.Unsealed(size); err != nil {
			return err
		}
	}
	began := time.Now()
	if err = s.seal(ctx, runs); err == nil && busy {
		err = s.Projector.WaitLevel(ctx)
	}
	s.mu.Lock()
	s.owed, s.inIndex = max(s.owed-len(runs), 0), s.inIndex || fromIndex && len(runs) == size
	s.mu.Unlock()
	if err == nil && busy {
		err = s.Quotas.Yield(ctx, time.Since(began))
	}
	return err
}

// seal signs those of the runs that lack their seal, and charges their runtimes for the time.
func (s *Sealer) seal(ctx context.Context, runs []string) error {
	key, _ := s.Ledger.Key()
	signer := sync.OnceValues(func() (envelope.Signer, error) { return s.Guard.Signer(key) })
	seen := map[string]bool{"": true}
	runs = slices.DeleteFunc(runs, func(run string) (again bool) {
		again, seen[run] = seen[run], true
		return again
	})
	for len(runs) > 0 {
		var message []byte
		began, shares := time.Now(), map[events.Sender]int64{}
		for len(runs) > 0 && len(message) < messageBytes {
			some := runs[:min(len(runs), viewedAtOnce)]
			for _, run := range some {
				shares[runtimeOf(run)]++
			}
			var err error
			if message, err = s.appendSeals(message, some, signer); cmp.Or(err, ctx.Err()) != nil {
				return cmp.Or(err, ctx.Err())
			}
			runs = runs[len(some):]
		}
		// The fold takes about as long to check a seal as it took to make it.
		if s.Quotas.ChargeShares(shares, 2*time.Since(began)); message == nil {
			return nil
		}
		if _, err := s.Submitter.Submit(ctx, apiv1.Operator, message); err != nil {
			return err
		}
		if now, _ := s.Ledger.Key(); !now.Equal(key) { // seals that came after the rotation do not count
			s.checkIndex()
		}
	}
	return nil
}

func (s *Sealer) appendSeals(message []byte, runs []string, loadSigner func() (envelope.Signer, error)) ([]byte, error) {
	var due []projections.Statements
	err := s.Projections.ViewEach(runs, func(run *projections.Run) {
		if run.Unsealed() {
			due = append(due, run.Statements())
		}
	})
	if err != nil || due == nil {
		return message, err
	}
	signer, err := loadSigner()
	for i := 0; i < len(due) && err == nil; i++ {
		var event []byte
		event, err = sealEvent(signer, &due[i])
		message = append(append(message, event...), '\n')
	}
	return message, err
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

// WaitSealed waits until the queued runs show their seals, and the run with this full name too, if one is given. It
// gives up quietly if they are slow to come.
func (s *Sealer) WaitSealed(ctx context.Context, run string) error {
	if s.Projector.FarBehind() { // a head need not wait for a rebuild
		return s.Projector.Consumer.WaitCommitted(ctx)
	}
	if err := s.Projector.WaitProjected(ctx); err != nil {
		return err
	}
	s.expedite(run)
	asked := s.asked.Load()
	if s.done.Load() < asked {
		limited, cancel := context.WithTimeout(ctx, sealTimeout)
		defer cancel()
		_ = s.await(limited, func() bool { return s.done.Load() >= asked })
	}
	return s.Projector.WaitLevel(ctx)
}

// expedite queues a run that may be in the backlog.
func (s *Sealer) expedite(name string) {
	s.mu.Lock()
	backlogged := s.backlogged || slices.Contains(s.queue, "") || s.batches.Load() == 0
	s.mu.Unlock()
	unsealed := false
	if name != "" && backlogged && !s.Temporary {
		_, _ = s.Projections.View(name, func(run *projections.Run) { unsealed = run.Unsealed() }) // the read reports an error
	}
	if unsealed {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.enqueue(name)
	}
}

func (s *Sealer) await(ctx context.Context, done func() bool) error {
	return s.Tasks.Await(ctx, &s.progressed, func() bool {
		task.Wake(s.urgent)
		return done() || s.failing.Get() != nil
	})
}

// Progress returns a number that grows while runs are sealed, and whether any wait for that.
func (s *Sealer) Progress() (batches uint64, pending bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.batches.Load(), s.backlogged || s.done.Load() < s.asked.Load()
}

// Finish seals the queue before the service stops. A command also seals what it has added to the backlog, and a little
// of what it found there. The next start takes up the rest.
func (s *Sealer) Finish() {
	ctx := s.Tasks.Context()
	if s.Serving {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sealTimeout)
		defer cancel()
	}
	if s.Temporary || s.Guard.Halted() != nil || s.Projector.FarBehind() || s.Projector.WaitProjected(ctx) != nil {
		return
	}
	finished := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.done.Load() >= s.asked.Load() && (!s.backlogged || !s.Serving && s.owed == 0)
	}
	_ = errors.Join(s.await(ctx, finished), s.Projector.WaitProjected(ctx))
}
