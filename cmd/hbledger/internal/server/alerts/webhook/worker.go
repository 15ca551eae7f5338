package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/projections"
)

// The waits between attempts. They never end: giving up would lose an alert.
const (
	firstWait = 250 * time.Millisecond
	// longestWait is short, since an endpoint has only one alert in flight and the next may be urgent.
	longestWait       = time.Minute
	longestRetryAfter = time.Hour
)

const (
	// failuresToReport in a row take about three minutes, and make a fault.
	failuresToReport = 15
	// maxSetAside bounds the refused alerts that are kept. An endpoint that refuses more refuses all, and stays at the next.
	maxSetAside = 256
)

// worker delivers to one endpoint.
type worker struct {
	*Dispatcher
	stop func()
	// tries counts the failed attempts at the alert after the cursor.
	tries int
	// Those that are set aside are tried again at retryAt, which was retryWait after the last time.
	retryAt   time.Time
	retryWait time.Duration

	mu       sync.Mutex // guards writes to the endpoint, and reads by others than run
	endpoint endpoint
}

func (d *Dispatcher) startWorker(ctx context.Context, e endpoint) *worker {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	w := &worker{Dispatcher: d, endpoint: e, stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		w.run(ctx)
	}()
	return w
}

func (w *worker) snapshot() endpoint {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.endpoint
}

func (w *worker) edit(change func(*endpoint)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.endpoint)
}

// run reads again from the cursor after each failure, so an alert that is erased meanwhile is not sent.
func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil && w.endpoint.State != apiv1.WebhookDisabled {
		w.retrySetAside(ctx)
		page, err := w.Feed.Next(ctx, w.endpoint.Cursor, w.endpoint.AlertFilter)
		if id := w.Feed.Stream.ID(); id != w.endpoint.Stream {
			w.edit(func(e *endpoint) { e.follow(id) })
			continue
		}
		if err == nil {
			w.checkBehind(ctx, page)
			err = w.deliver(ctx, page)
		}
		if err != nil && ctx.Err() == nil {
			_ = task.Sleep(ctx, w.fail(err)) // the loop sees the end of ctx
		}
	}
}

// checkBehind raises a fault if alerts have made room in a full stream before the endpoint came to them.
func (w *worker) checkBehind(ctx context.Context, page alerts.Page) {
	if w.endpoint.Cursor == 0 || page.First <= w.endpoint.Cursor+1 {
		return
	}
	if state, err := w.Feed.Stream.State(ctx); err == nil && state.Full && state.First > w.endpoint.Cursor+1 {
		w.Fault("webhookBehind", fmt.Sprintf("the webhook %s fell so far behind that alerts made room before it got them; `hbledger findings` has their findings. Raise --alert-size", w.endpoint.Name))
		w.edit(func(e *endpoint) { e.Cursor = min(state.First, page.First) - 1 })
	}
}

func (w *worker) attempt(ctx context.Context, alert apiv1.Alert) error {
	if !w.Leads() {
		return errors.New("another replica has taken over")
	}
	err := post(ctx, w.client, &w.endpoint, alert)
	w.Attempted(w.endpoint.Name, err == nil)
	return err
}

func (w *worker) deliver(ctx context.Context, page alerts.Page) error {
	for _, alert := range page.Alerts {
		if alert.Data.Fault == nil && !alert.Mark.After(w.endpoint.Skip) || w.endpoint.Format == apiv1.FormatChat && canWait(alert) {
			continue
		}
		if err := w.attempt(ctx, alert); err != nil {
			if w.tries++; !w.setAside(alert, err) {
				return err
			}
			continue
		}
		if w.tries = 0; w.endpoint.Failures > 0 {
			w.Logger.Info("a webhook takes alerts again", "webhook", w.endpoint.Name)
		}
		w.edit(func(e *endpoint) {
			e.Mark, e.WebhookProgress = alert.Mark, apiv1.WebhookProgress{State: apiv1.WebhookActive, Cursor: alert.Cursor, Delivered: e.Delivered + 1, LastSuccess: time.Now().UTC()}
		})
	}
	w.edit(func(e *endpoint) {
		if e.activate(); page.Cursor > e.Cursor {
			e.Cursor, e.Mark = page.Cursor, page.Mark
		}
	})
	return nil
}

// canWait reports whether people can do without an alert until the finding's next summary.
func canWait(alert apiv1.Alert) bool {
	return alert.Type == apiv1.AlertExtended && alert.Severity.Rank() < projections.High.Rank()
}

// setAside moves the cursor past an alert that the endpoint keeps refusing, if the alert itself may be the cause. An
// endpoint that is down, busy, moved or misaddressed keeps its alerts in order.
func (w *worker) setAside(alert apiv1.Alert, err error) bool {
	if len(w.endpoint.SetAside) >= maxSetAside || !w.keepsRefusing(err) {
		return false
	}
	first := len(w.endpoint.SetAside) == 0
	if w.tries = 0; first {
		w.retryAt, w.retryWait = time.Now().Add(longestWait), longestWait
	}
	w.edit(func(e *endpoint) {
		e.Cursor, e.Mark, e.Refusal = alert.Cursor, alert.Mark, err.Error()
		e.SetAside = append(e.SetAside, refusedAlert{alert.Cursor, alert.Mark})
	})
	if first {
		w.Fault("webhookRefused", w.endpoint.refusalProblem().Error())
	}
	return true
}

func (w *worker) keepsRefusing(err error) bool {
	status := 0
	if refused, ok := errors.AsType[*statusError](err); ok {
		status = refused.status
	}
	switch status {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotAcceptable, http.StatusConflict, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusUnavailableForLegalReasons:
		return w.endpoint.Failures >= 2 // at this alert or at those just before, as a run's alerts are often refused together
	}
	// A handler that crashes on an alert answers 500 or hangs up. So does one that is down, so it gets longer.
	return (status == http.StatusInternalServerError || errors.Is(err, io.EOF)) && w.tries >= 10
}

// retrySetAside tries the refused alerts again: at the start, and then after waits that double up to an hour.
func (w *worker) retrySetAside(ctx context.Context) {
	if len(w.endpoint.SetAside) == 0 || time.Now().Before(w.retryAt) {
		return
	}
	w.retryWait = min(max(2*w.retryWait, longestWait), longestRetryAfter)
	w.retryAt = time.Now().Add(w.retryWait)
	for _, refused := range w.endpoint.SetAside {
		delivered, kept := uint64(0), false
		for alert, err := range w.Feed.Between(ctx, refused.Cursor-1, refused.Cursor, apiv1.AlertFilter{}) { // none if it is erased
			if err == nil {
				err = w.attempt(ctx, alert)
			}
			if _, answered := errors.AsType[*statusError](err); err != nil && !answered && !errors.Is(err, io.EOF) {
				return
			}
			delivered, kept = 1, err != nil
		}
		if !kept && w.Feed.Stream.ID() == w.endpoint.Stream {
			w.edit(func(e *endpoint) {
				e.SetAside = slices.DeleteFunc(slices.Clone(e.SetAside), func(other refusedAlert) bool { return other == refused })
				e.Delivered += delivered
			})
		}
	}
}

// fail notes a failure, and returns how long to wait.
func (w *worker) fail(err error) time.Duration {
	state, wait := apiv1.WebhookRetrying, backoff(w.endpoint.Failures)
	if refused, ok := errors.AsType[*statusError](err); ok {
		wait = max(wait, min(refused.retryAfter, longestRetryAfter))
		if refused.status == http.StatusGone {
			state, wait = apiv1.WebhookDisabled, 0
		}
	}
	if state != w.endpoint.State {
		w.Logger.Warn("a webhook has failed", "webhook", w.endpoint.Name, "state", state, "error", err)
	}
	w.edit(func(e *endpoint) {
		e.State, e.Failures, e.LastError, e.NextAttempt = state, e.Failures+1, err.Error(), time.Time{}
		if state == apiv1.WebhookRetrying {
			e.NextAttempt = time.Now().UTC().Add(wait)
		}
	})
	if state == apiv1.WebhookDisabled || w.endpoint.Failures == failuresToReport {
		w.Fault("webhookFailing", w.endpoint.problem().Error())
	}
	return wait
}

// backoff grows by half with each failure. Up to a fifth is taken off at random, so that senders drift apart.
func backoff(failures int) time.Duration {
	wait := min(float64(firstWait)*math.Pow(1.5, float64(failures)), float64(longestWait))
	return time.Duration(wait * (1 - rand.Float64()/5))
}
