package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/events"
)

// Limits say when senders are pushed back.
type Limits struct {
	// MinFree is the free space, in bytes, under which they all are. With 0 it suits the disk.
	MinFree uint64
	// Rate is how many events a second each may send. With 0 there is no limit.
	Rate uint64
}

// ErrRateLimited says that a sender is past its rate. Such an error is also an [ErrUnavailable].
var ErrRateLimited = errors.New("the sender is past its rate limit")

// refusal says why a sender's events are not taken now.
func (s *Service) refusal(sender events.Sender) error {
	err := s.Halted()
	if err == nil && s.ingest.rates.inDebt(sender) {
		err = fmt.Errorf("%w of %d events a second; send again shortly", ErrRateLimited, s.options.Limits.Rate)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

// gate passes refusals on to those who publish over NATS. Only the embedded broker has one.
type gate struct {
	mu       sync.Mutex
	broker   *broker.Gate
	draining atomic.Bool
}

func (s *Service) startPushBack() (err error) {
	s.ingest.rates.perSecond = float64(s.options.Limits.Rate)
	if s.options.Cluster == nil && s.options.Listen != "" {
		if s.ingest.gate.broker, err = s.broker.Gate(s.conn); err == nil && s.options.Limits.Rate > 0 {
			err = broker.Tap(s.conn, func(sender events.Sender, data []byte) {
				if s.ingest.rates.charge(sender, data); s.ingest.rates.inDebt(sender) {
					s.setGateFor(sender)
				}
			})
		}
		if err != nil {
			return err
		}
	}
	s.ingest.disk.patient.Store(s.options.Serving)
	damageTold := false
	look := func() error {
		s.checkDisk()
		s.setGate()
		if damage := s.ingest.damage.get(); damage != nil && !damageTold {
			damageTold = true
			s.fault("damagedLedger", damage.Error())
		}
		return nil
	}
	s.spawn(func(ctx context.Context) error { return every(ctx, lookEvery, look) })
	s.checkDisk()
	s.setGate()
	return nil
}

func (s *Service) setGate() {
	if s.ingest.gate.broker != nil {
		for _, known := range s.Identities.List() {
			s.setGateFor(known.Sender)
		}
	}
}

func (s *Service) setGateFor(sender events.Sender) {
	g := &s.ingest.gate
	g.mu.Lock() // so that a stale cause is not set after a newer one
	defer g.mu.Unlock()
	cause := s.refusal(sender)
	if g.draining.Load() {
		cause = errClosed
	}
	if err := g.broker.Set(sender, cause); err != nil {
		s.log.Warn("a sender was not pushed back", "sender", sender.Name, "error", err)
	}
}

// drain begins a graceful shutdown: senders are refused, and what the stream has taken gets its receipts.
func (s *Service) drain() {
	const patience = 10 * time.Second
	if s.running.Err() == nil && s.ingest.gate.broker != nil {
		s.ingest.gate.draining.Store(true)
		s.setGate()
		ctx, cancel := context.WithTimeout(s.running, patience)
		defer cancel()
		_ = s.Committed(ctx) // what is left stays in the stream for the next start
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
