// Package quota keeps one sender from taking the service's memory or time from the others.
//
// Memory is bounded by what a sender may have in flight. Time is shared by measuring it: each stage charges a sender
// for the time that its records took, whatever made them slow. A sender in debt is made to wait only while a sender
// with no debt is active, so that one bulk load, or many, still get the whole machine.
package quota

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
)

// What one sender may have under way. Past the first it is refused, and past the others it waits.
const (
	maxRequests = 1024
	// maxBodyBytes lets one largest request arrive while another is committed.
	maxBodyBytes = 16 << 20
	// maxMessages and maxWeight bound its messages between the stream and their receipts. maxPublished is for those over
	// NATS, which cannot share a sync.
	maxMessages  = 256
	maxPublished = 32
	maxWeight    = 8 << 20
	// maxUnreadBytes bounds what waits for its NATS connections to read it. Past it, those that are behind are closed.
	maxUnreadBytes = 32 << 20
	// maxReads bounds the runs that its reads hold in memory, and maxWorkers the cores that they use.
	maxReads   = 16
	maxWorkers = 2
)

const (
	// maxAllBodyBytes bounds the large requests of all senders together. Those up to smallBodyBytes never wait for it.
	maxAllBodyBytes = 32 << 20
	smallBodyBytes  = 256 << 10
	// eventBytes is the least that an event weighs: a record takes memory however short its event is.
	eventBytes = 128
	// maxWait is how long a request waits for its turn before it is told to come again.
	maxWait = 30 * time.Second
	// publishTimeout is how long a message over NATS holds its room without a receipt.
	publishTimeout = 2 * time.Second
)

// Weight returns what a message of this many bytes and events counts for in a budget of bytes.
func Weight(bytes, count int) int64 { return int64(min(max(bytes, count*eventBytes), maxWeight)) }

// WeightOf returns the [Weight] of a message of events.
func WeightOf(message []byte) int64 {
	if len(message) < maxWeight/maxMessages/eventBytes { // which has the least weight that is counted, whatever it holds
		return int64(len(message))
	}
	count := 0
	for range events.Split(message) {
		if count++; count > events.MaxMessageEvents {
			break
		}
	}
	return Weight(len(message), count)
}

// Table holds the quotas of all senders.
type Table struct {
	// AlertLag returns how many folded records wait for their alerts. That stage charges nobody, so senders in debt are
	// held back while it is behind.
	AlertLag func() uint64

	bodies *semaphore.Weighted

	mu      sync.Mutex // guards what follows, and each quota's times and published
	senders map[events.Sender]*Quota
	// active are the last two senders that were active with no debt, the later first.
	active [2]activity
}

type activity struct {
	quota *Quota
	until time.Time
}

// Quota is what one sender has in use.
type Quota struct {
	table *Table
	// exempt is set for whoever holds the data directory, which is never made to pay its debt.
	exempt                                 bool
	requests, unread                       atomic.Int64
	bodies, turn, messages, reads, workers *semaphore.Weighted
	// paid is when the sender will have waited for all the time that it has taken.
	paid time.Time
	// indebted is when a charge last left it in debt.
	indebted time.Time
	// touched is its latest [Quota.Touch], and returning the first of those that have followed each other closely.
	touched, returning time.Time
	// reader keeps the debt of its reads apart. They are slow when others load the service, which must not make it heavy.
	reader *Quota
	// heldBack is when it last had to wait for that.
	heldBack atomic.Pointer[time.Time]
	// published are its messages over NATS that have no receipts yet, the oldest first.
	published []publication
}

type publication struct {
	at      time.Time
	release func()
	timeout *time.Timer
}

// NewTable returns a table in which nothing is in use.
func NewTable() *Table {
	return &Table{AlertLag: func() uint64 { return 0 }, bodies: semaphore.NewWeighted(maxAllBodyBytes), senders: map[events.Sender]*Quota{}}
}

// Of returns the quota of an authenticated sender.
func (t *Table) Of(sender events.Sender) *Quota {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.senders[sender] == nil {
		t.senders[sender] = &Quota{
			reader: &Quota{table: t}, table: t, exempt: sender == apiv1.Operator || sender == apiv1.Local,
			bodies: semaphore.NewWeighted(maxBodyBytes), turn: semaphore.NewWeighted(1), messages: semaphore.NewWeighted(maxWeight),
			reads: semaphore.NewWeighted(maxReads), workers: semaphore.NewWeighted(maxWorkers),
		}
	}
	return t.senders[sender]
}

// Request counts a request until release is called.
func (q *Quota) Request() (release func(), err error) {
	if q.requests.Add(1) > maxRequests {
		q.requests.Add(-1)
		return nil, fmt.Errorf("%w of %d requests at once; send again shortly", apiv1.ErrRateLimited, maxRequests)
	}
	return func() { q.requests.Add(-1) }, nil
}

// Requests returns how many requests the sender has open.
func (q *Quota) Requests() int { return int(q.requests.Load()) }

// AddUnread counts bytes that wait for one of the sender's connections, or takes them off, and says whether there is room.
func (q *Quota) AddUnread(bytes int64) bool { return q.unread.Add(bytes) <= maxUnreadBytes }

// Body waits until a request's body of this size may be read into memory.
func (q *Quota) Body(ctx context.Context, size int64) (release func(), err error) {
	own, err := acquire(ctx, q.bodies, size)
	if err != nil || size <= smallBodyBytes {
		return own, err
	}
	shared, err := acquire(ctx, q.table.bodies, size)
	if err != nil {
		own()
		return nil, err
	}
	return func() { shared(); own() }, nil
}

// Message waits until a message of this [Weight] may enter the stream. Release it once its receipts have gone out.
func (q *Quota) Message(ctx context.Context, weight int64) (release func(), err error) {
	endTurn, err := acquire(ctx, q.turn, 1)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	for end := time.Now().Add(lagWait); q.table.AlertLag() > maxLag && q.heavy() && time.Now().Before(end) && err == nil; {
		err = task.Sleep(ctx, checkEvery)
	}
	if err != nil {
		return nil, err
	}
	// A sender that is being held back sends one message at a time, so that each is paid for before the next.
	if q.Debt() > 0 || q.givingWay() {
		weight = maxWeight
	}
	if release, err = acquire(ctx, q.messages, max(weight, maxWeight/maxMessages)); err != nil {
		return nil, err
	}
	if err := q.PayDebt(ctx); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Read waits until the sender may begin another read of runs.
func (q *Quota) Read(ctx context.Context) (release func(), err error) {
	return acquire(ctx, q.reads, 1)
}

// Work waits until the sender's reads may use another core. Release it before waiting for anything.
func (q *Quota) Work(ctx context.Context) (release func(), err error) {
	if q == q.table.Of(apiv1.Operator) { // whose commands are nobody's load but its own
		return func() {}, nil
	}
	if err := q.workers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := q.reader.PayDebt(ctx); err != nil {
		q.workers.Release(1)
		return nil, err
	}
	began := time.Now()
	return sync.OnceFunc(func() {
		// At a discount, since a read holds up no stage. A long turn is mostly a wait, as for a witness.
		q.reader.Charge(min(time.Since(began)/maxWorkers, rememberedDebt))
		q.workers.Release(1)
	}), nil
}

// acquire returns a release that may be called more than once.
func acquire(ctx context.Context, room *semaphore.Weighted, n int64) (release func(), err error) {
	if !room.TryAcquire(n) {
		limited, cancel := context.WithTimeout(ctx, maxWait)
		defer cancel()
		if room.Acquire(limited, n) != nil {
			return nil, fmt.Errorf("%w: too much is waiting before this request; send it again shortly", apiv1.ErrUnavailable)
		}
	}
	return sync.OnceFunc(func() { room.Release(n) }), nil
}

// Publish is [Quota.Message] for a message over NATS, whose room is given back by [Quota.Published]. That never comes for
// one that the stream refuses, so the room also comes back by itself.
func (q *Quota) Publish(ctx context.Context, weight int64) error {
	release, err := q.Message(ctx, max(weight, maxWeight/maxPublished))
	if err != nil {
		return err
	}
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	q.published = slices.DeleteFunc(q.published, func(p publication) bool { return time.Since(p.at) >= publishTimeout })
	q.published = append(q.published, publication{time.Now(), release, time.AfterFunc(publishTimeout, release)})
	return nil
}

// Published notes that the oldest of the sender's messages over NATS has its receipts.
func (q *Quota) Published() {
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	if len(q.published) > 0 {
		q.published[0].timeout.Stop()
		q.published[0].release()
		q.published = slices.Delete(q.published, 0, 1)
	}
}
