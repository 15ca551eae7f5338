package service

import (
	"context"
	"net/http"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/metrics"
	"github.com/huoban-ledger/hbledger/ledger"
)

// countCommit is called after each commit, with the time at which it began.
func (s *Service) countCommit(commit ledger.Commit, began time.Time) {
	s.metrics().Committed(commit.Receipts, time.Since(began))
}

func (s *Service) metrics() *metrics.Metrics {
	s.alerting.counting.Do(func() { s.alerting.metrics = metrics.New() })
	return s.alerting.metrics
}

// Metrics returns the answer to one scrape. It waits for no backlog, and leaves out what the broker does not tell.
func (s *Service) Metrics(ctx context.Context) http.Handler {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	state := metrics.State{Halted: s.Halted() != nil}
	if bounds, err := s.stream.Bounds(ctx); err == nil {
		waiting := bounds.Last - min(s.Ledger.Cursor().Sequence, bounds.Last)
		state.Waiting = &waiting
	}
	if webhooks := s.alerting.webhooks; webhooks != nil {
		endpoints, _ := webhooks.List(ctx) // the dispatcher logs why it cannot read them
		for _, e := range endpoints {
			state.Webhooks = append(state.Webhooks, metrics.Webhook{Name: e.Name, Behind: e.Behind, Failing: e.State != apiv1.WebhookActive})
		}
	}
	// In this order, so that none is ahead of the ledger's size.
	state.Projected = s.Projections.Cursor()
	if state.Alerted = state.Projected; s.alerting.publisher != nil {
		state.Alerted = s.alerting.publisher.Covered()
	}
	state.Records = s.Ledger.Size()
	return s.metrics().Handler(state)
}
