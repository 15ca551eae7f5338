package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// receiptTimeout outlasts a cluster's election of a new leader.
const receiptTimeout = 30 * time.Second

// ErrUnavailable says that a message got no receipts. It may be in the ledger all the same, and is safe to send again.
var ErrUnavailable = errors.New("the ledger cannot take events now")

// Submit passes a message through the stream, and returns its receipts once it is committed.
func (s *Service) Submit(ctx context.Context, sender events.Sender, data []byte) ([]events.Receipt, error) {
	if err := s.refusal(sender); err != nil {
		return nil, err
	}
	s.ingest.rates.charge(sender, data)
	return s.submit(ctx, ledger.Message{Sender: sender, Data: data})
}

// Act passes an act of the operator through the stream, and returns its position.
func (s *Service) Act(ctx context.Context, sender events.Sender, act record.Act) (uint64, error) {
	data, err := act.Encode()
	if err != nil {
		return 0, err
	}
	if len(data) > events.MaxMessageBytes {
		return 0, invalid("a record may have at most %d MiB", events.MaxMessageBytes>>20)
	}
	receipts, err := s.submit(ctx, ledger.Message{Sender: sender, Act: true, Data: data})
	if err != nil {
		return 0, err
	}
	if receipts[0].Code != "" {
		return 0, invalid("%s", receipts[0].Message)
	}
	return receipts[0].Position, nil
}

func (s *Service) submit(ctx context.Context, m ledger.Message) (receipts []events.Receipt, err error) {
	// A commit that cannot be signed would keep the ledger from opening. This may wait for a password.
	if !s.ingest.canSign.Load() {
		if err := s.CheckKey(); err != nil {
			return nil, err
		}
		s.ingest.canSign.Store(true)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, receiptTimeout, errors.New("no receipt came in time"))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(s.running, func() { fail(context.Cause(s.running)) })()
	request, answered := s.waiters.add(m.Sender, fail)
	defer s.waiters.remove(request)
	if err = s.stalled(); err == nil {
		err = s.stream.Publish(ctx, broker.Message{Message: m, Request: request.name})
	}
	if err == nil {
		notePlaced(ctx)
		select {
		case receipts = <-answered:
			return receipts, nil
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(context.Cause(ctx), err))
}

// sendReceipts answers a message: to the call that waits for it here, or else over NATS.
func (s *Service) sendReceipts(m *broker.Message, receipts []events.Receipt) {
	if receipts == nil || s.waiters.answer(request{m.Sender, m.Request}, receipts) {
		return
	}
	// A part stays under the broker's payload limit even if every byte of its text needs a six-byte escape.
	const partBytes, receiptBytes = events.MaxMessageBytes / 8, 24
	for offset := 0; ; {
		end := offset
		for size := 0; end < len(receipts) && size < partBytes; end++ {
			size += receiptBytes + len(receipts[end].ID) + len(receipts[end].Message)
		}
		s.publish(m.Sender.ReceiptsSubject(), events.Receipts{
			Receipts: receipts[offset:end], Sequence: m.Sequence, Request: m.Request, Offset: offset, Total: len(receipts),
		})
		if offset = end; end == len(receipts) {
			return
		}
	}
}

// publish sends a notice that its reader can do without: it can always ask again.
func (s *Service) publish(subject string, notice any) {
	data, err := json.Marshal(notice, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = s.conn.Publish(subject, data)
	}
	if err != nil {
		s.log.Warn("a notice was not sent", "subject", subject, "error", err)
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
