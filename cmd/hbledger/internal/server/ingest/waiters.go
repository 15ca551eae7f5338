package ingest

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/huoban-ledger/hbledger/events"
)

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
