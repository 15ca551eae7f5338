package ingest

import (
	"fmt"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
)

// Start begins to push back on senders. listening is the embedded broker if they connect to that, and otherwise nil.
func (s *Submitter) Start(listening *broker.Embedded) (err error) {
	s.rates.perSecond = float64(s.Rate)
	s.Guard.notify = func(cause error) {
		if s.setGate(); cause != nil {
			s.waiters.failAll(cause)
		}
	}
	if listening == nil {
		return nil
	}
	if s.gate, err = listening.Gate(s.Conn); err != nil {
		return err
	}
	if s.gate.OnLogin(s.setGateFor); s.Rate == 0 {
		return nil
	}
	return broker.Tap(s.Conn, func(sender events.Sender, data []byte) {
		if s.rates.charge(sender, data); s.RateLimited(sender) {
			s.setGateFor(sender)
		}
	})
}

// RateLimited reports whether a sender is past its rate now.
func (s *Submitter) RateLimited(sender events.Sender) bool { return s.rates.inDebt(sender) }

// refusal says why a sender's events are not taken now.
func (s *Submitter) refusal(sender events.Sender) error {
	err := s.Guard.Halted()
	if err == nil && s.rates.inDebt(sender) {
		err = fmt.Errorf("%w of %d events a second; send again shortly", apiv1.ErrRateLimited, s.Rate)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", apiv1.ErrUnavailable, err)
	}
	return nil
}

func (s *Submitter) setGate() {
	if s.gate != nil {
		for _, sender := range s.gate.Senders() {
			s.setGateFor(sender)
		}
	}
}

func (s *Submitter) setGateFor(sender events.Sender) {
	s.gateMu.Lock() // so that a stale cause is not set after a newer one
	defer s.gateMu.Unlock()
	cause := s.refusal(sender)
	if s.draining.Load() {
		cause = task.ErrClosed
	}
	if err := s.gate.Set(sender, cause); err != nil {
		s.Tasks.Log.Warn("a sender was not pushed back", "sender", sender.Name, "error", err)
	}
}

// rates keeps each sender's allowance. A message is taken whole whenever its sender is not in debt, and may put it
// there: so no message is too large for the limit, and over time the limit holds.
type rates struct {
	perSecond float64

	mu sync.Mutex
	// paid is when each sender will have paid for all that it has sent.
	paid map[events.Sender]time.Time
}

// burst is how far ahead of its rate a sender may be.
const burst = time.Second

func (r *rates) charge(sender events.Sender, data []byte) {
	if r.perSecond == 0 || sender == apiv1.Operator || sender == apiv1.Local {
		return
	}
	count := 0
	for range events.Split(data) {
		count++
	}
	cost := max(count, len(data)>>10, 1) // or large events would get round the limit
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paid == nil {
		r.paid = map[events.Sender]time.Time{}
	}
	from := time.Now()
	if r.paid[sender].After(from) {
		from = r.paid[sender]
	}
	r.paid[sender] = from.Add(time.Duration(float64(cost) / r.perSecond * float64(time.Second)))
}

func (r *rates) inDebt(sender events.Sender) bool {
	if r.perSecond == 0 {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Until(r.paid[sender]) > burst
}
