package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts/webhook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/metrics"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// AlertOptions configure alerts.
type AlertOptions struct {
	// Bytes is the limit of the stream of alerts. 0 keeps the one that it has.
	Bytes int64
	// Connect, if set, connects to the account of the alerts on an external server, with the inbox prefix
	// [broker.AlertsInbox]. The webhooks are then kept on that server too, for all replicas.
	Connect func() (*nats.Conn, error)
	// Replicas is how many of its servers keep the alerts and the webhooks.
	Replicas int
}

// The files of a data directory that belong to alerts.
const (
	alertCursorFile = "alerts.json"
	webhooksFile    = "webhooks.json"
)

// alerting is the state of the way from findings to alerts, and the metrics, which also tell of trouble.
type alerting struct {
	// publisher and webhooks are nil in a temporary ledger.
	publisher *alerts.Publisher
	webhooks  *webhook.Dispatcher
	feed      alerts.Feed
	advanced  signal
	// early are the faults that came before the publisher.
	early []apiv1.AlertFault

	counting sync.Once
	metrics  *metrics.Metrics
}

// alertPatience is how long a shutdown waits for the stream of alerts.
const alertPatience = 3 * time.Second

// openAlerts is called once the broker is up, and before any record is projected.
func (s *Service) openAlerts(ctx context.Context) error {
	if s.options.Temporary {
		return nil
	}
	conn, replicas, err := s.connectAlerts()
	if err != nil {
		return fmt.Errorf("connecting for alerts: %w", err)
	}
	s.closers = append(s.closers, func() error { conn.Close(); return nil })
	stream, err := broker.OpenAlerts(ctx, conn, s.options.Alerts.Bytes, replicas)
	if err != nil {
		return err
	}
	a := &s.alerting
	a.feed = alerts.Feed{Stream: stream, Changed: a.advanced.next}
	a.publisher = alerts.Start(alerts.Options{
		Ledger: s.Ledger, Projections: s.Projections, Stream: stream, CursorFile: s.options.Dir.Path(alertCursorFile),
		Advanced: a.advanced.raise, Stored: s.metrics().Alerted, Mend: s.mendAlerts, Logger: s.log,
	})
	// The publisher outlasts the tasks, so that a fault that stops the service is still alerted.
	s.closers = append(s.closers, s.closeAlerts)
	for _, fault := range a.early {
		s.alerting.publisher.Fault(fault)
	}
	return s.openWebhooks(ctx)
}

func (s *Service) connectAlerts() (conn *nats.Conn, replicas int, err error) {
	if external := s.options.Alerts; external.Connect != nil {
		conn, err = external.Connect()
		return conn, max(external.Replicas, 1), err
	}
	conn, err = s.broker.ConnectAlerts()
	return conn, 0, err
}

func (s *Service) mendAlerts() error {
	if s.options.Alerts.Connect != nil {
		return nil
	}
	return s.broker.MendAlerts()
}

func (s *Service) openWebhooks(ctx context.Context) error {
	var shelf webhook.Shelf = webhook.File(s.options.Dir.Path(webhooksFile))
	if s.options.Alerts.Connect != nil {
		js, err := jetstream.New(s.conn)
		if err == nil {
			shelf, err = webhook.OpenBucket(ctx, js, s.options.Alerts.Replicas)
		}
		if err != nil {
			return fmt.Errorf("opening the webhooks: %w", err)
		}
	}
	webhooks := webhook.New(webhook.Options{Shelf: shelf, Feed: s.alerting.feed, Leads: s.leads, Attempted: s.metrics().Attempted, Logger: s.log})
	if s.alerting.webhooks = webhooks; s.options.Serving {
		s.spawn(func(ctx context.Context) error { webhooks.Run(ctx); return nil })
	}
	return nil
}

// closeAlerts gives the publisher a moment to finish. What it leaves, the next start makes from the ledger.
func (s *Service) closeAlerts() error {
	ctx, cancel := context.WithTimeout(context.Background(), alertPatience)
	defer cancel()
	_ = s.awaitAlerts(ctx, s.Projections.Cursor())
	s.alerting.publisher.Close()
	return nil
}

// awaitAlerts waits until the alerts of the first size records, which are folded, are in the stream.
func (s *Service) awaitAlerts(ctx context.Context, size uint64) error {
	for publisher := s.alerting.publisher; ; {
		advanced := s.alerting.advanced.next()
		if publisher.Reached(size) {
			return nil
		}
		publisher.Wake()
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Service) observeFindings(run *projections.Run, r *record.Record, step *projections.Step) {
	if publisher := s.alerting.publisher; publisher != nil {
		publisher.Observe(run, r, step)
	}
}

// fault tells of a fault of the ledger's own. kind is a word such as brokenStream, divergedHead or lowDisk. It waits for
// nothing. The same kind and message alert once in an hour.
func (s *Service) fault(kind, message string) {
	s.log.Error(message, "fault", kind)
	s.metrics().Faulted(kind)
	if fault := (apiv1.AlertFault{Kind: kind, Message: message}); s.alerting.publisher != nil {
		s.alerting.publisher.Fault(fault)
	} else if !s.options.Temporary {
		s.alerting.early = append(s.alerting.early, fault)
	}
}

// eraseAlerts removes the content of an erased run, given by its full name, from the alerts that are kept. Call it once
// the projections show the erasure, and not from the fold. It may be called again.
func (s *Service) eraseAlerts(ctx context.Context, run string) error {
	if s.alerting.publisher == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if err := s.awaitAlerts(ctx, s.Projections.Cursor()); err != nil {
		return fmt.Errorf("waiting for the run's alerts: %w", err)
	}
	return s.alerting.feed.Erase(ctx, s.Ledger, run)
}

// Alerts returns the feed of alerts, which has those of all that has been sent, unless the stream is held up.
func (s *Service) Alerts(ctx context.Context) (alerts.Feed, error) {
	if s.alerting.publisher == nil {
		return alerts.Feed{}, invalid("a temporary ledger keeps no alerts")
	}
	if err := s.Settle(ctx); err != nil {
		return alerts.Feed{}, err
	}
	// While the cursor moves it is worth waiting for. If it does not, a fault's alert may be what the reader is after.
	for size := s.Projections.Cursor(); ; {
		before := s.alerting.publisher.Cursor()
		brief, cancel := context.WithTimeout(ctx, 5*alertPatience)
		err := s.awaitAlerts(brief, size)
		if cancel(); err == nil || s.alerting.publisher.Cursor() == before {
			return s.alerting.feed, context.Cause(ctx)
		}
	}
}

// Webhooks returns the endpoints that alerts are posted to, once [Service.Alerts] would return.
func (s *Service) Webhooks(ctx context.Context) (*webhook.Dispatcher, error) {
	_, err := s.Alerts(ctx)
	return s.alerting.webhooks, err
}
