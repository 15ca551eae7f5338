package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/metrics"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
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

// Consumer feeds the ledger from the stream, and repairs and trims the stream. One goroutine commits.
type Consumer struct {
	Tasks     *task.Group
	Dir       datadir.Dir
	Guard     *Guard
	Ledger    *ledger.Ledger
	Submitter *Submitter
	Stream    *broker.Stream
	Metrics   *metrics.Metrics
	Quotas    *quota.Table
	// Seen is told who sent each message, and when.
	Seen func(name string, at time.Time)
	// Alerted returns how many records the ledger must once have had, to judge by its alerts.
	Alerted func(context.Context) (uint64, error)
	// Broker is nil on an external cluster. Replicas then tells of the other readers of the stream.
	Broker   *broker.Embedded
	Replicas Replicas
	// Temporary says that the ledger will be removed, and needs no anchor.
	Temporary bool

	// project takes the records of each commit.
	project func([]*record.Record)

	trimMu sync.Mutex // held while the stream is trimmed
	anchor []byte     // the head that was last written as the anchor
}

// Replicas is what ingest needs to know of a cluster.
type Replicas interface {
	// Trimmable returns the sequence before which no replica needs the stream.
	Trimmable(context.Context) (uint64, error)
	// CheckNewest fails if another replica is known to have more records than this one.
	CheckNewest(context.Context) error
}

// Start starts ingest. project is called with the records of each commit, and may hold up the next.
func (c *Consumer) Start(ctx context.Context, project func([]*record.Record)) error {
	c.project = project
	if err := c.takeMove(ctx); err != nil {
		return err
	}
	c.Guard.watch()
	// Before any command runs, so that it finds the stream repaired, or the cause why it is not.
	if err := c.repair(ctx); err != nil && c.Guard.Halted() == nil {
		return err
	}
	c.Tasks.Go(c.run)
	return c.catchUpRestored(ctx)
}

// writeFailure is an error of the ledger after which a write may or may not have landed.
type writeFailure struct{ error }

func (f writeFailure) Unwrap() error { return f.error }

// run follows the stream, and after each interruption repairs it and starts again.
func (c *Consumer) run(ctx context.Context) error {
	for logged := ""; ; {
		err := c.repair(ctx)
		if err == nil {
			logged, err = "", c.follow(ctx)
		}
		_, failed := errors.AsType[writeFailure](err)
		switch {
		case failed:
			c.Tasks.Fault("ingestStopped", err.Error())
			return err // stop, and let the next start decide
		case ctx.Err() != nil, c.Guard.halted.Get() != nil:
			return nil
		case needsLaterRelease(err):
			c.Guard.Halt("ingestStopped", fmt.Errorf("ingest has stopped: %w", err))
			return nil
		case errors.Is(err, ledger.ErrBrokenStream) && c.Ledger.Size() == 0:
			c.Guard.Halt("ingestStopped", fmt.Errorf("ingest has stopped: %w. Start this ledger from a backup, with `hbledger restore`", err))
			return nil
		case !errors.Is(err, ledger.ErrBrokenStream) && err.Error() != logged && err.Error() != fmt.Sprint(c.Guard.Halted()):
			logged = err.Error()
			c.Tasks.Log.Warn("ingest was interrupted, and tries again", "cause", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

// follow feeds the ledger from its cursor on, until something fails.
func (c *Consumer) follow(ctx context.Context) error {
	q := &queue{make(chan queued, queueMessages), semaphore.NewWeighted(queueBytes)}
	from := c.Ledger.Cursor().Sequence + 1
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		return c.Stream.Follow(ctx, from, func(m broker.Message) error { return q.put(ctx, m) })
	})
	tasks.Go(func() error { return task.Every(ctx, pollInterval, func() error { return c.maintainStream(ctx) }) })
	var committing error
	tasks.Go(func() error {
		for batch := q.take(ctx); batch != nil; batch = q.take(ctx) {
			if committing = c.commit(batch); committing != nil {
				break
			}
		}
		return committing
	})
	err := tasks.Wait()
	return cmp.Or(committing, err)
}

// commit makes messages durable, and only then tells anybody. What a restart finds after a crash at each step:
//
//  1. Before [ledger.Ledger.Append] has synced its one batch of records, indexes, tree and cursor: none of it. The stream
//     is trimmed only behind the cursor, so it delivers the messages again, and they give the same records.
//  2. Before the receipts are sent: the records, for which senders hear "duplicate" when they send again.
//  3. Before the projections have the records: projections, alerts and seals that are behind the ledger. Each has a
//     cursor of its own, and catches up.
//
// After a write of unknown result the service stops, and the next start finds one of these cases.
func (c *Consumer) commit(batch []queued) error {
	if err := c.Guard.halted.Get(); err != nil {
		return err
	}
	messages := make([]ledger.Message, len(batch))
	for i, m := range batch {
		messages[i] = m.Message.Message
		if m.Parts == nil { // whose senders were seen when they were authenticated
			c.Seen(m.Sender.Name, time.Unix(0, m.Received))
		}
	}
	began := time.Now()
	commit, err := c.Ledger.Append(messages)
	c.Metrics.Committed(commit.Receipts, time.Since(began))
	c.charge(batch, time.Since(began))
	c.Guard.Changed.Raise()
	for i, receipts := range commit.Receipts {
		c.Submitter.sendReceipts(&batch[i].Message, receipts)
	}
	c.project(commit.Records)

	if err == nil || needsLaterRelease(err) || errors.Is(err, ledger.ErrBrokenStream) {
		return err
	}
	return writeFailure{err}
}

// needsLaterRelease reports whether ingest has met an act or a version that only a later release knows.
func needsLaterRelease(err error) bool {
	_, laterVersion := errors.AsType[*record.VersionError](err)
	return laterVersion || errors.Is(err, record.ErrUnknownAct)
}

// WaitCommitted waits until the ledger has taken all that the stream holds now, so that a sender who has its PubAck finds
// its events. If the broker does not answer, or ingest has halted, the ledger is read as it stands.
func (c *Consumer) WaitCommitted(ctx context.Context) error {
	const timeout = 5 * time.Second
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if bounds, err := c.Stream.Bounds(limited); err == nil {
		return c.Tasks.Await(ctx, &c.Guard.Changed, func() bool { return c.Ledger.Cursor().Sequence >= bounds.Last || c.Guard.Halted() != nil })
	}
	return context.Cause(ctx)
}

// Drain begins a graceful shutdown: senders are refused, and what the stream has taken gets its receipts.
func (c *Consumer) Drain() {
	const timeout = 10 * time.Second
	if c.Tasks.Context().Err() == nil && c.Submitter.gate != nil {
		c.Submitter.draining.Store(true)
		c.Guard.notify(nil)
		ctx, cancel := context.WithTimeout(c.Tasks.Context(), timeout)
		defer cancel()
		_ = c.WaitCommitted(ctx) // what is left stays in the stream for the next start
	}
}

// catchUpRestored waits until a restored ledger has taken what the stream still holds for it.
func (c *Consumer) catchUpRestored(ctx context.Context) error {
	if !c.Dir.Restored() {
		return nil
	}
	bounds, err := c.Stream.Bounds(ctx)
	if err == nil {
		err = c.Tasks.Await(ctx, &c.Guard.Changed, func() bool {
			return c.Ledger.Cursor().Sequence >= bounds.Last || errors.Join(c.Guard.halted.Get(), c.Guard.paused.Get(), c.Guard.diskFull.Get()) != nil
		})
	}
	if behind := c.Guard.CheckCaughtUp(); err == nil && behind != nil {
		c.Tasks.Fault("restoredBehind", behind.Error())
	} else if err == nil && c.Guard.paused.Get() == nil {
		c.Guard.notify(nil)
		err = c.clearRestored()
	}
	return err
}

// clearRestored is called when the stream is known to continue the ledger.
func (c *Consumer) clearRestored() error {
	if c.Dir.Restored() && c.Guard.CheckCaughtUp() == nil {
		return c.Dir.ClearRestored()
	}
	return nil
}

// charge tells the quotas who was in a commit. A small one is mostly its sync, which is nobody's doing.
func (c *Consumer) charge(batch []queued, spent time.Duration) {
	const smallCommit = 64 << 10
	weights, total := map[events.Sender]int64{}, int64(0)
	for _, m := range batch {
		for _, part := range m.Parts {
			weights[part.Sender] += quota.Weight(len(part.Data), part.Receipts())
		}
		if total += m.weight; m.Parts == nil {
			weights[m.Sender] += m.weight
		}
	}
	if total > smallCommit {
		c.Quotas.ChargeShares(weights, spent)
	}
	for _, m := range batch {
		inStream := quota.StreamTime(len(m.Data))
		for _, part := range m.Parts {
			c.chargeStream(part.Sender, inStream/time.Duration(len(m.Parts)))
		}
		if m.Parts == nil {
			c.chargeStream(m.Sender, inStream)
		}
	}
}

func (c *Consumer) chargeStream(sender events.Sender, spent time.Duration) {
	if sender != apiv1.Operator { // whose seals and lapses nobody waits for
		q := c.Quotas.Of(sender)
		q.Charge(spent)
		q.Touch()
	}
}

// queue holds the messages that wait for the next commit.
type queue struct {
	messages chan queued
	room     *semaphore.Weighted // in weight
}

type queued struct {
	broker.Message
	weight int64
}

func (q *queue) put(ctx context.Context, m broker.Message) error {
	count := m.Prepare() // while the commit before it waits for the disk
	weight := quota.Weight(len(m.Data), count)
	if err := q.room.Acquire(ctx, weight); err != nil {
		return err
	}
	select {
	case q.messages <- queued{m, weight}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take waits for one message and adds those queued behind it. There is no timer: under load the queue fills by itself.
func (q *queue) take(ctx context.Context) (batch []queued) {
	weight := int64(0)
	for len(batch) == 0 || weight < commitBytes && len(q.messages) > 0 && len(batch) < queueMessages {
		select {
		case m := <-q.messages:
			batch, weight = append(batch, m), weight+m.weight
		case <-ctx.Done():
			return nil
		}
	}
	q.room.Release(weight)
	return batch
}
