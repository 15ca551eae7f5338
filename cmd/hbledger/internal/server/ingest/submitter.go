package ingest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Submitter puts the messages of this process into the stream, pushes back on senders, and sends the receipts.
type Submitter struct {
	Tasks  *task.Group
	Guard  *Guard
	Conn   *nats.Conn
	Stream *broker.Stream
	Quotas *quota.Table
	// Rate is how many events a second each sender may send. With 0 there is no limit.
	Rate uint64
	// UpgradeLogic is called before each message but genesis and rules.
	UpgradeLogic func(context.Context) error

	waiters waiters
	rates   rates
	canSign atomic.Bool // the key has been loaded once

	// gate passes refusals on to those who publish over NATS. It is nil unless they connect to the embedded broker.
	gate     *broker.Gate
	gateMu   sync.Mutex
	draining atomic.Bool
}

// Submit passes a message through the stream, and returns its receipts once it is committed.
func (s *Submitter) Submit(ctx context.Context, sender events.Sender, data []byte) ([]events.Receipt, error) {
	if err := s.refusal(sender); err != nil {
		return nil, err
	}
	if err := s.UpgradeLogic(ctx); err != nil {
		return nil, err
	}
	s.rates.charge(sender, data)
	return s.submit(ctx, ledger.Message{Sender: sender, Data: data})
}

// Act passes an act of the operator through the stream, and returns its position.
func (s *Submitter) Act(ctx context.Context, sender events.Sender, act record.Act) (uint64, error) {
	data, err := act.Encode()
	if err == nil && act.Genesis == nil && act.Rules == nil {
		err = s.UpgradeLogic(ctx)
	}
	if err != nil {
		return 0, err
	}
	if len(data) > events.MaxMessageBytes {
		return 0, apiv1.Invalid("a record may have at most %d MiB", events.MaxMessageBytes>>20)
	}
	receipts, err := s.submit(ctx, ledger.Message{Sender: sender, Act: true, Data: data})
	if err != nil {
		return 0, err
	}
	if receipts[0].Code != "" {
		return 0, apiv1.Invalid("%s", receipts[0].Message)
	}
	return receipts[0].Position, nil
}

// Acts passes acts through the stream in one message, and returns a receipt for each. A release before logic 2 would
// reject that message, so the caller must know that logic 2 is in force, at which such a release has stopped.
func (s *Submitter) Acts(ctx context.Context, sender events.Sender, acts []record.Act) ([]events.Receipt, error) {
	if err := s.UpgradeLogic(ctx); err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(acts))
	for i := range acts {
		var err error
		if encoded[i], err = acts[i].Encode(); err != nil {
			return nil, err
		}
	}
	return s.submit(ctx, ledger.Message{Sender: sender, Act: true, Data: fmt.Appendf(nil, "[%s]", bytes.Join(encoded, []byte(",")))})
}

func (s *Submitter) submit(ctx context.Context, m ledger.Message) (receipts []events.Receipt, err error) {
	// A commit that cannot be signed would keep the ledger from opening. This may wait for a password.
	if !s.canSign.Load() {
		if err := s.Guard.CheckKey(); err != nil {
			return nil, err
		}
		s.canSign.Store(true)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, broker.ElectionTimeout, errors.New("no receipt came in time"))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(s.Tasks.Context(), func() { fail(context.Cause(s.Tasks.Context())) })()
	request, answered := s.waiters.add(m.Sender, fail)
	defer s.waiters.remove(request)
	if err = s.Guard.Stalled(); err == nil {
		err = s.Stream.Publish(ctx, broker.Message{Message: m, Request: request.name})
	}
	if err == nil {
		notePlaced(ctx)
		select {
		case receipts = <-answered:
			return receipts, nil
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("%w: %w", apiv1.ErrUnavailable, cmp.Or(context.Cause(ctx), err))
}

// sendReceipts answers a message: to the call that waits for it here, or else over NATS.
func (s *Submitter) sendReceipts(m *broker.Message, receipts []events.Receipt) {
	if receipts == nil || s.waiters.answer(request{m.Sender, m.Request}, receipts) {
		return
	}
	s.Quotas.Of(m.Sender).Published()
	// A part stays under the broker's payload limit even if every byte of its text needs a six-byte escape.
	const partBytes, receiptBytes = events.MaxMessageBytes / 8, 24
	for offset := 0; ; {
		end := offset
		for size := 0; end < len(receipts) && size < partBytes; end++ {
			size += receiptBytes + len(receipts[end].ID) + len(receipts[end].Message)
		}
		s.Notify(m.Sender.ReceiptsSubject(), events.Receipts{
			Receipts: receipts[offset:end], Sequence: m.Sequence, Request: m.Request, Offset: offset, Total: len(receipts),
		})
		if offset = end; end == len(receipts) {
			return
		}
	}
}

// Notify sends a notice that its reader can do without: it can always ask again.
func (s *Submitter) Notify(subject string, notice any) {
	data, err := json.Marshal(notice, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = s.Conn.Publish(subject, data)
	}
	if err != nil {
		s.Tasks.Log.Warn("a notice was not sent", "subject", subject, "error", err)
	}
}

type placedKey struct{}

// WhenPlaced returns a context under which [Submitter.Submit] calls placed, on the caller's goroutine, once the message
// has its place in the stream and before it waits for the receipts.
func WhenPlaced(ctx context.Context, placed func()) context.Context {
	return context.WithValue(ctx, placedKey{}, placed)
}

func notePlaced(ctx context.Context) {
	if placed, ok := ctx.Value(placedKey{}).(func()); ok {
		placed()
	}
}

// waiters are the calls in this process that wait for receipts.
type waiters struct {
	mu      sync.Mutex
	waiting map[request]waiter
}

type request struct {
	sender events.Sender
	name   string
}

type waiter struct {
	answered chan []events.Receipt
	fail     context.CancelCauseFunc
}

func (w *waiters) add(sender events.Sender, fail context.CancelCauseFunc) (request, <-chan []events.Receipt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == nil {
		w.waiting = map[request]waiter{}
	}
	r := request{sender, rand.Text()}
	w.waiting[r] = waiter{make(chan []events.Receipt, 1), fail}
	return r, w.waiting[r].answered
}

func (w *waiters) remove(r request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiting, r)
}

func (w *waiters) answer(r request, receipts []events.Receipt) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting, found := w.waiting[r]
	if found {
		waiting.answered <- receipts
		delete(w.waiting, r)
	}
	return found
}

func (w *waiters) failAll(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, waiting := range w.waiting {
		waiting.fail(err)
	}
	clear(w.waiting)
}
