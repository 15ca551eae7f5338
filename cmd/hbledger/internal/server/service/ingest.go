package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Bounds on the work in flight, which bound memory.
const (
	// commitBytes ends a commit: enough to share an fsync widely, and still a few milliseconds of work.
	commitBytes   = 2 << 20
	queueBytes    = events.MaxMessageBytes + commitBytes
	queueMessages = 4096
)

// lookEvery is how often the stream and the disk are looked at, and how soon ingest tries again.
const lookEvery = 250 * time.Millisecond

// ingest is the state of the way from the stream into the ledger.
type ingest struct {
	// committed is raised after each commit, and when ingest stops.
	committed signal
	// halted is why ingest has stopped for good, and paused why it waits for the stream or the broker to be mended.
	// The service goes on answering reads.
	halted, paused condition

	disk     disk
	rates    rates
	gate     gate
	trimming trimming
	damage   condition
	canSign  atomic.Bool // the key has been loaded once
}

// condition is a state of affairs that is reported when it begins, and not each time that it is seen.
type condition struct{ cause atomic.Pointer[error] }

func (c *condition) get() error {
	if cause := c.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// set reports whether the condition has just begun.
func (c *condition) set(cause error) bool { return c.cause.Swap(&cause) == nil }

// clear reports whether the condition has just ended.
func (c *condition) clear() bool { return c.cause.Swap(nil) != nil }

// Halted says why no events are taken, or returns nil if they are.
func (s *Service) Halted() error { return cmp.Or(s.stalled(), s.ingest.disk.low.get()) }

// stalled says why not even an act is taken. One is on a disk that is only low, as an erasure makes room.
func (s *Service) stalled() error {
	return cmp.Or(s.ingest.halted.get(), s.awaiting(), s.ingest.disk.full.get(), s.ingest.paused.get(), context.Cause(s.running))
}

// halt stops ingest until the service is started again.
func (s *Service) halt(cause error) {
	s.stall(&s.ingest.halted, "ingestStopped", fmt.Errorf("ingest has stopped: %w", cause))
}

// stall begins a condition under which no receipts come, and tells all who wait for one.
func (s *Service) stall(c *condition, kind string, cause error) {
	began := c.set(cause)
	s.setGate()
	s.ingest.committed.raise()
	s.waiters.failAll(cause)
	if began {
		s.fault(kind, cause.Error())
	}
}

func (s *Service) startIngest(ctx context.Context) error {
	if err := s.startPushBack(); err != nil {
		return err
	}
	// Before any command runs, so that it finds the stream mended, or the cause why it is not.
	if err := s.mend(ctx); err != nil && s.Halted() == nil {
		return err
	}
	s.spawn(s.keepIngesting)
	return s.catchUpRestored(ctx)
}

// writeFailure is an error of the ledger after which a write may or may not have landed.
type writeFailure struct{ error }

func (f writeFailure) Unwrap() error { return f.error }

func (s *Service) keepIngesting(ctx context.Context) error {
	for logged := ""; ; {
		err := s.mend(ctx)
		if err == nil {
			logged, err = "", s.follow(ctx)
		}
		_, ofLaterRelease := errors.AsType[*record.VersionError](err)
		_, failed := errors.AsType[writeFailure](err)
		switch {
		case failed:
			s.fault("ingestStopped", err.Error())
			return err // stop, and let the next start decide
		case ctx.Err() != nil, s.ingest.halted.get() != nil:
			return nil
		case ofLaterRelease, errors.Is(err, record.ErrUnknownAct):
			s.halt(err)
			return nil
		case errors.Is(err, ledger.ErrBrokenStream) && s.Ledger.Size() == 0:
			s.halt(fmt.Errorf("%w. Start this ledger from a backup, with `hbledger restore`", err))
			return nil
		case !errors.Is(err, ledger.ErrBrokenStream) && err.Error() != logged && err.Error() != fmt.Sprint(s.Halted()):
			logged = err.Error()
			s.log.Warn("ingest was interrupted, and tries again", "cause", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(lookEvery):
		}
	}
}

// follow feeds the ledger from its cursor on, until something fails.
func (s *Service) follow(ctx context.Context) error {
	q := &queue{make(chan broker.Message, queueMessages), semaphore.NewWeighted(queueBytes)}
	from := s.Ledger.Cursor().Sequence + 1
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		return s.stream.Follow(ctx, from, func(m broker.Message) error { return q.put(ctx, m) })
	})
	tasks.Go(func() error { return every(ctx, lookEvery, func() error { return s.tend(ctx) }) })
	var committing error
	tasks.Go(func() error {
		for queued := q.take(ctx); queued != nil; queued = q.take(ctx) {
			if committing = s.commit(queued); committing != nil {
				break
			}
		}
		return committing
	})
	err := tasks.Wait()
	return cmp.Or(committing, err)
}

// commit commits messages, then sends the receipts, then hands the records to the projections.
func (s *Service) commit(queued []broker.Message) error {
	if err := s.ingest.halted.get(); err != nil {
		return err
	}
	messages := make([]ledger.Message, len(queued))
	for i, m := range queued {
		messages[i] = m.Message
	}
	began := time.Now()
	commit, err := s.Ledger.Append(messages)
	s.countCommit(commit, began)
	s.ingest.committed.raise()
	for i, receipts := range commit.Receipts {
		s.sendReceipts(&queued[i], receipts)
	}
	s.projector.offer(s.running, commit.Records)

	_, ofLaterRelease := errors.AsType[*record.VersionError](err)
	if err == nil || ofLaterRelease || errors.Is(err, ledger.ErrBrokenStream) || errors.Is(err, record.ErrUnknownAct) {
		return err
	}
	return writeFailure{err}
}

// queue holds the messages that wait for the next commit.
type queue struct {
	messages chan broker.Message
	room     *semaphore.Weighted // in bytes
}

func (q *queue) put(ctx context.Context, m broker.Message) error {
	if err := q.room.Acquire(ctx, int64(len(m.Data))); err != nil {
		return err
	}
	m.Prepare() // while the commit before it waits for the disk
	select {
	case q.messages <- m:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take waits for one message and adds those queued behind it. There is no timer: under load the queue fills by itself.
func (q *queue) take(ctx context.Context) (queued []broker.Message) {
	size := 0
	for len(queued) == 0 || size < commitBytes && len(q.messages) > 0 && len(queued) < queueMessages {
		select {
		case m := <-q.messages:
			queued, size = append(queued, m), size+len(m.Data)
		case <-ctx.Done():
			return nil
		}
	}
	q.room.Release(int64(size))
	return queued
}
