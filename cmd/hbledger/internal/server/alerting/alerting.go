// Package alerting starts the publisher of alerts and the webhooks, and takes the faults of all other parts to them.
package alerting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts/webhook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/metrics"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// shutdownTimeout is how long a shutdown waits for the stream of alerts.
const shutdownTimeout = 3 * time.Second

// checkInterval is how often a service that stays up reads all files of the alerts.
const checkInterval = time.Hour

// Alerter takes faults at any time, and findings once it is started. That of a temporary ledger is never started.
type Alerter struct {
	Tasks   *task.Group
	Metrics *metrics.Metrics

	projector *projector.Projector
	publisher *alerts.Publisher
	webhooks  *webhook.Dispatcher
	feed      alerts.Feed
	advanced  task.Signal
	started   atomic.Bool // set after projector and publisher

	mu sync.Mutex
	// early are the faults that came before the start.
	early []apiv1.AlertFault
}

// Options say where alerts come from and where they go.
type Options struct {
	Dir       datadir.Dir
	Projector *projector.Projector
	// PublicURL is where people reach the service, or empty.
	PublicURL string
	// Conn is a connection to the account of the alerts.
	Conn *nats.Conn
	// Bytes is the limit of the stream of alerts. 0 keeps the one that it has.
	Bytes int64
	// Broker is nil on an external cluster. Copies of its servers then keep the alerts, and the webhooks in the account
	// of LedgerConn.
	Broker     *broker.Embedded
	LedgerConn *nats.Conn
	Copies     int
	// Deliver says that webhooks are posted to, while Leads is true.
	Deliver bool
	Leads   func() bool
}

// Start is called once the broker is up, and before any record is projected.
func (a *Alerter) Start(ctx context.Context, o Options) error {
	stream, err := broker.OpenAlerts(ctx, o.Conn, broker.AlertsOptions{
		Bytes: o.Bytes, Broker: o.Broker, Copies: o.Copies, After: alerts.LastSequence(o.Dir.AlertCursor()),
	})
	if err != nil {
		return err
	}
	a.projector = o.Projector
	a.publisher = alerts.NewPublisher(alerts.Options{
		Ledger: o.Projector.Ledger, Projections: o.Projector.Projections, Stream: stream, CursorFile: o.Dir.AlertCursor(), PublicURL: o.PublicURL,
		Advanced: a.advanced.Raise, Stored: a.Metrics.Alerted, RaiseFault: a.Fault, Logger: a.Tasks.Log,
	})
	a.feed = alerts.Feed{Stream: stream, PublicURL: o.PublicURL, Changed: a.advanced.Next, CheckGap: a.publisher.CheckGap}
	a.publisher.Start()
	if o.Deliver { // NATS consumers read the stream unseen, and would pass over damage
		a.Tasks.Go(a.checkFilesRegularly)
	}
	a.started.Store(true)
	// The publisher outlasts the tasks, so that a fault that stops the service is still alerted.
	a.Tasks.Defer(a.close)
	for _, fault := range a.early {
		a.publisher.Fault(fault)
	}
	return a.startWebhooks(ctx, o)
}

func (a *Alerter) checkFilesRegularly(ctx context.Context) error {
	check := func() error {
		if err := a.publisher.CheckFiles(ctx, false); err != nil && ctx.Err() == nil {
			a.Tasks.Log.Warn("the files of the alerts were not checked", "error", err)
		}
		return nil
	}
	_ = check()
	return task.Every(ctx, checkInterval, check)
}

func (a *Alerter) startWebhooks(ctx context.Context, o Options) error {
	var store webhook.Store = webhook.File(o.Dir.Webhooks())
	if o.Broker == nil {
		var err error
		if store, err = webhook.OpenBucket(ctx, o.LedgerConn, o.Copies, webhook.File(o.Dir.Webhooks())); err != nil {
			return fmt.Errorf("opening the webhooks: %w", err)
		}
	}
	a.webhooks = webhook.New(webhook.Options{Store: store, Feed: a.feed, Leads: o.Leads, Attempted: a.Metrics.Attempted, Fault: a.Fault, Logger: a.Tasks.Log})
	if o.Deliver {
		a.Tasks.Go(func(ctx context.Context) error { a.webhooks.Run(ctx); return nil })
	}
	return nil
}

// close gives the publisher a moment to finish. What it leaves, the next start makes from the ledger.
func (a *Alerter) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	_ = a.waitPublished(ctx, a.projector.Projections.Cursor())
	a.publisher.Close()
	return nil
}

// waitPublished waits until the alerts of the first size records, which are folded, are in the stream.
func (a *Alerter) waitPublished(ctx context.Context, size uint64) error {
	for publisher := a.publisher; ; {
		advanced := a.advanced.Next()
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

// Observe hears of a record from the fold.
func (a *Alerter) Observe(run *projections.Run, r *record.Record, step *projections.Step) {
	if a.publisher != nil {
		a.publisher.Observe(run, r, step)
	}
}

// Fault is [task.Group.Fault]. The same kind and message alert once in an hour.
func (a *Alerter) Fault(kind, message string) {
	a.Tasks.Log.Error(message, "fault", kind)
	a.Metrics.Faulted(kind)
	if fault := (apiv1.AlertFault{Kind: kind, Message: message}); a.publisher != nil {
		a.publisher.Fault(fault)
	} else {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.early = append(a.early, fault)
	}
}

// Erase removes the content of erased runs from the alerts that are kept. Call it once the projections show the erasures,
// and not from the fold. It may be called again.
func (a *Alerter) Erase(ctx context.Context, erasures []ledger.Erasure) error {
	if a.publisher == nil {
		return nil
	}
	positions, err := a.projector.Ledger.ErasedPositions(slices.DeleteFunc(slices.Clone(erasures), func(e ledger.Erasure) bool { return e.Run == "" }))
	if err != nil || len(positions) == 0 {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := a.waitPublished(limited, a.projector.Projections.Cursor()); err != nil {
		return fmt.Errorf("waiting for the runs' alerts: %w", err)
	}
	return a.publisher.Erase(ctx, positions)
}

// Alerted returns how many records there are up to the newest that has an alert in the stream.
func (a *Alerter) Alerted(ctx context.Context) (uint64, error) {
	if a.publisher == nil {
		return 0, nil
	}
	mark, err := a.publisher.NewestMark(ctx)
	if err != nil || mark.Index == 0 {
		return 0, err
	}
	return mark.Position + 1, nil
}

// Problems says which alerts do not reach their webhooks. Without a service that does so, it also checks the alerts' files.
func (a *Alerter) Problems(ctx context.Context, serving bool) []error {
	if a.publisher == nil {
		return nil
	}
	problems := a.webhooks.Problems(ctx)
	if !serving {
		problems = append(problems, a.publisher.CheckFiles(context.WithoutCancel(ctx), true))
	}
	return problems
}

// Feed returns the feed of alerts, which has those of all that has been sent, unless the stream is held up.
func (a *Alerter) Feed(ctx context.Context) (alerts.Feed, error) {
	if a.publisher == nil {
		return alerts.Feed{}, apiv1.Invalid("a temporary ledger keeps no alerts")
	}
	if err := cmp.Or(a.projector.WaitProjected(ctx), a.publisher.CheckFiles(ctx, true)); err != nil {
		return alerts.Feed{}, err
	}
	// While the cursor moves it is worth waiting for. If it does not, a fault's alert may be what the reader is after.
	for size := a.projector.Projections.Cursor(); ; {
		before := a.publisher.Cursor()
		limited, cancel := context.WithTimeout(ctx, 5*shutdownTimeout)
		err := a.waitPublished(limited, size)
		if cancel(); err == nil || a.publisher.Cursor() == before {
			return a.feed, context.Cause(ctx)
		}
	}
}

// Webhooks returns the endpoints that alerts are posted to, once [Alerter.Feed] would return.
func (a *Alerter) Webhooks(ctx context.Context) (*webhook.Dispatcher, error) {
	_, err := a.Feed(ctx)
	return a.webhooks, err
}

// Measure adds to a scrape how far the alerts and the webhooks have come.
func (a *Alerter) Measure(ctx context.Context, state *metrics.State) {
	if state.Alerted = state.Projected; a.publisher == nil {
		return
	}
	state.Alerted = a.publisher.Covered()
	endpoints, _ := a.webhooks.List(ctx) // the dispatcher logs why it cannot read them
	for _, e := range endpoints {
		state.Webhooks = append(state.Webhooks, metrics.Webhook{Name: e.Name, Behind: e.Behind, Failing: e.State != apiv1.WebhookActive || len(e.SetAside) > 0})
	}
}

// Progress returns how many records have their alerts in the stream, and whether folded ones wait for that.
func (a *Alerter) Progress() (records uint64, pending bool) {
	folded, covered := a.projector.Projections.Cursor(), a.publisher.Covered()
	return covered, covered < folded
}

// Lag returns how many folded records wait for their alerts. It may be called before the start.
func (a *Alerter) Lag() uint64 {
	if !a.started.Load() {
		return 0
	}
	folded := a.projector.Projections.Cursor()
	return folded - min(a.publisher.Covered(), folded)
}
