package alerts

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Options say what a [Publisher] stands between.
type Options struct {
	Ledger      *ledger.Ledger
	Projections *store.Store
	Stream      *broker.Alerts
	// CursorFile keeps the cursor between runs of the service.
	CursorFile string
	// Advanced is called when the stream or the cursor has moved.
	Advanced func()
	// Stored is called with each alert that this publisher has put into the stream.
	Stored func(*apiv1.Alert)
	// Reopen is called before a write that has failed is tried again.
	Reopen func() error
	Logger *slog.Logger
	// QueueLimit is how many alerts may wait in memory. With 0 it is some tens of megabytes' worth.
	QueueLimit int
}

const defaultQueueLimit = 1 << 15

// Publisher puts alerts into the stream, each once. What holds at all times:
//
//  1. The alerts of all records before cursor are in the stream.
//  2. Those of the records from cursor to queuedFrom are not in memory, and are made again from the ledger. That is
//     how a kill and a full queue are both survived, and why the fold never waits for the stream.
//  3. Those of the folded records from queuedFrom on are in queue, or in the hands of run.
//
// The saved cursor only shortens the work after a kill: what keeps an alert from coming twice is its mark.
type Publisher struct {
	Options
	cursor atomic.Uint64
	wake   chan struct{}
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	writer writer // run's own

	mu         sync.Mutex // guards what follows
	queue      []apiv1.Alert
	queuedFrom uint64
	// unobserved is the first position that Observe has not had. A rebuild folds the earlier ones again.
	unobserved uint64
	// quietFrom is the position from which no folded record has caused an alert.
	quietFrom uint64
	faults    []apiv1.Alert
}

// Start starts a publisher. No record may be folded between the opening of the projections and this.
func Start(options Options) *Publisher {
	if options.QueueLimit == 0 {
		options.QueueLimit = defaultQueueLimit
	}
	p := &Publisher{Options: options, wake: make(chan struct{}, 1), writer: writer{options: options}}
	saved := p.loadCursor()
	p.cursor.Store(saved)
	p.queuedFrom = max(saved, p.Projections.Cursor())
	p.unobserved, p.quietFrom = p.queuedFrom, p.queuedFrom
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.tasks.Go(func() { p.run(ctx) })
	p.tasks.Go(func() { p.saveCursorRegularly(ctx, saved) })
	return p
}

// Cursor returns how many of the ledger's records have all their alerts in the stream. [Publisher.Wake] brings it up to
// date; by itself it moves only with an alert, or each second.
func (p *Publisher) Cursor() uint64 { return p.cursor.Load() }

// Covered is [Publisher.Cursor], and also counts the folded records since, if none of them has caused an alert.
func (p *Publisher) Covered() uint64 {
	folded, cursor := p.Projections.Cursor(), p.Cursor()
	p.mu.Lock()
	defer p.mu.Unlock()
	if cursor >= p.quietFrom {
		return max(cursor, folded)
	}
	return cursor
}

// Wake has the publisher look for work.
func (p *Publisher) Wake() {
	task.Wake(p.wake)
}

// Observe hears of a record from the fold. It never waits for the stream.
func (p *Publisher) Observe(run *projections.Run, r *record.Record, step *projections.Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Position < p.unobserved {
		return
	}
	p.unobserved = r.Position + 1
	before := len(p.queue)
	if p.queue = derive(p.queue, run, r, step); len(p.queue) == before {
		return
	}
	if p.quietFrom = p.unobserved; len(p.queue) > p.QueueLimit {
		p.queue, p.queuedFrom = nil, p.unobserved
	}
	p.Wake()
}

// Fault alerts a fault, unless the same one was alerted within this hour. It waits for nothing.
func (p *Publisher) Fault(fault apiv1.AlertFault) {
	const mostPending = 256 // while the stream takes nothing; the log has them all
	alert := newFault(fault, p.Ledger.Cursor().Epoch, time.Now())
	defer p.Wake()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.faults) < mostPending {
		p.faults = append(p.faults, alert)
	}
}

// Reached reports whether the stream has the alerts of the first size records, and of all faults so far.
func (p *Publisher) Reached(size uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.faults) == 0 && p.Cursor() >= size
}

// Close stops the publisher. The next one makes again whatever has not reached the stream, but for faults.
func (p *Publisher) Close() {
	p.stop()
	p.tasks.Wait()
}

func (p *Publisher) run(ctx context.Context) {
	for delay := time.Duration(0); ; {
		wake, retry := p.wake, (<-chan time.Time)(nil)
		if err := p.publish(ctx); err == nil {
			delay = 0
		} else if ctx.Err() == nil {
			delay = min(2*delay+100*time.Millisecond, 30*time.Second)
			wake, retry = nil, time.After(delay)
			p.Logger.Warn("alerts are held up, and will be tried again", "error", err)
		}
		select {
		case <-wake:
		case <-retry:
			if err := p.Reopen(); err != nil {
				p.Logger.Warn("the stream of alerts was not opened again", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// publish brings the stream up to the projections.
func (p *Publisher) publish(ctx context.Context) error {
	if err := p.publishFaults(ctx); err != nil {
		return err
	}
	folded := p.Projections.Cursor() // read first: a record is observed before it is counted
	p.mu.Lock()
	queue, from, to := p.queue, p.queuedFrom, max(p.unobserved, folded)
	p.queue = nil
	p.mu.Unlock()

	err := p.replay(ctx, from)
	if err == nil {
		err = p.writer.write(ctx, queue)
	}
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.queuedFrom == from { // else the queue has been given up since, and all before it with it
			p.queue = append(queue, p.queue...)
		}
		return err
	}
	p.advance(to)
	return nil
}

func (p *Publisher) advance(to uint64) {
	if to > p.Cursor() {
		p.cursor.Store(to)
		p.Advanced()
	}
}

func (p *Publisher) publishFaults(ctx context.Context) error {
	p.mu.Lock()
	faults := p.faults
	p.mu.Unlock()
	for _, fault := range faults {
		if err := p.writer.writeFault(ctx, fault); err != nil {
			return err
		}
		p.mu.Lock()
		p.faults = p.faults[1:]
		p.mu.Unlock()
		p.Advanced()
	}
	return nil
}

const cursorVersion = 1

type savedCursor struct {
	Version int `json:"version"`
	// Stream is when the stream was created. One that is made anew is filled anew.
	Stream  int64  `json:"stream"`
	Records uint64 `json:"records"`
}

// loadCursor returns 0 in any doubt, which costs a replay and repeats nothing.
func (p *Publisher) loadCursor() uint64 {
	var saved savedCursor
	content, err := os.ReadFile(p.CursorFile)
	if err != nil || json.Unmarshal(content, &saved) != nil || saved.Version != cursorVersion || saved.Stream != p.Stream.Created || saved.Records > p.Ledger.Size() {
		return 0
	}
	return saved.Records
}

// saveCursorRegularly saves the cursor each second in which it has moved, and at the end.
func (p *Publisher) saveCursorRegularly(ctx context.Context, saved uint64) {
	for ending := false; !ending; {
		select {
		case <-time.After(time.Second):
			p.Wake()
		case <-ctx.Done():
			ending = true
		}
		cursor := p.Cursor()
		if cursor == saved {
			continue
		}
		content, err := json.Marshal(savedCursor{cursorVersion, p.Stream.Created, cursor})
		if err == nil {
			err = datadir.WriteFile(p.CursorFile, content)
		}
		if saved = cursor; err != nil {
			p.Logger.Warn("the cursor of the alerts was not saved", "error", err)
		}
	}
}
