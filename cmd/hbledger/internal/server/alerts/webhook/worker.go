package webhook

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
)

// The waits between attempts. They never end: giving up would lose an alert, and those behind it.
const (
	firstWait = 250 * time.Millisecond
	// longestWait is short, since an endpoint has only one alert in flight and the next may be urgent.
	longestWait       = time.Minute
	longestRetryAfter = time.Hour
)

// worker delivers to one endpoint.
type worker struct {
	*Dispatcher
	stop func()

	mu sync.Mutex // guards writes to the endpoint, and reads by others than run
	to endpoint
}

func (d *Dispatcher) startWorker(ctx context.Context, to endpoint) *worker {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	c := &worker{Dispatcher: d, to: to, stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		c.run(ctx)
	}()
	return c
}

func (c *worker) progress() (apiv1.WebhookProgress, apiv1.AlertMark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.to.WebhookProgress, c.to.Mark
}

func (c *worker) record(change func(*endpoint)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.to)
}

// run reads again from the cursor after each failure, so an alert that is erased meanwhile is not sent.
func (c *worker) run(ctx context.Context) {
	for ctx.Err() == nil && c.to.State != apiv1.WebhookDisabled {
		page, err := c.Feed.Next(ctx, c.to.Cursor, c.to.AlertFilter)
		if err == nil {
			err = c.deliver(ctx, page)
		}
		if err != nil && ctx.Err() == nil {
			select {
			case <-time.After(c.fail(err)):
			case <-ctx.Done():
			}
		}
	}
}

func (c *worker) deliver(ctx context.Context, page alerts.Page) error {
	for _, alert := range page.Alerts {
		if alert.Data.Finding != nil && !alert.Mark.After(c.to.Skip) {
			continue
		}
		if !c.Leads() {
			return errors.New("another replica has taken over")
		}
		err := post(ctx, c.client, &c.to, alert)
		if c.Attempted(c.to.Name, err == nil); err != nil {
			return err
		}
		if c.to.Failures > 0 {
			c.Logger.Info("a webhook takes alerts again", "webhook", c.to.Name)
		}
		c.record(func(e *endpoint) {
			e.Mark, e.WebhookProgress = alert.Mark, apiv1.WebhookProgress{State: apiv1.WebhookActive, Cursor: alert.Cursor, Delivered: e.Delivered + 1, LastSuccess: time.Now().UTC()}
		})
	}
	c.record(func(e *endpoint) {
		if e.activate(); page.Cursor > e.Cursor {
			e.Cursor, e.Mark = page.Cursor, page.Mark
		}
	})
	return nil
}

// fail notes a failure, and returns how long to wait.
func (c *worker) fail(err error) (wait time.Duration) {
	state, wait := apiv1.WebhookRetrying, backoff(c.to.Failures)
	if refused := new(statusError); errors.As(err, &refused) {
		wait = max(wait, min(refused.retryAfter, longestRetryAfter))
		if refused.status == http.StatusGone {
			state, wait = apiv1.WebhookDisabled, 0
		}
	}
	if state != c.to.State {
		c.Logger.Warn("a webhook has failed", "webhook", c.to.Name, "state", state, "error", err)
	}
	c.record(func(e *endpoint) {
		e.State, e.Failures, e.LastError, e.NextAttempt = state, e.Failures+1, err.Error(), time.Time{}
		if state == apiv1.WebhookRetrying {
			e.NextAttempt = time.Now().UTC().Add(wait)
		}
	})
	return wait
}

// backoff grows by half with each failure. Up to a fifth is taken off at random, so that senders drift apart.
func backoff(failures int) time.Duration {
	wait := min(float64(firstWait)*math.Pow(1.5, float64(failures)), float64(longestWait))
	return time.Duration(wait * (1 - rand.Float64()/5))
}
