package api

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/projections"
)

// alertRange is the alerts that a request asks for: those after one cursor that match. end is the newest one's.
type alertRange struct {
	feed       alerts.Feed
	filter     apiv1.AlertFilter
	after, end uint64
}

// alertRange reads severity, type, run, and after or else last.
func (c *call) alertRange() (r alertRange, err error) {
	r.filter = apiv1.AlertFilter{Severity: projections.Severity(c.query.Get("severity"))}
	for _, types := range c.query["type"] {
		for name := range strings.SplitSeq(types, ",") {
			r.filter.Types = append(r.filter.Types, projections.FindingType(name))
		}
	}
	if err := r.filter.Check(); err != nil {
		return r, apiv1.Invalid("%w", err)
	}
	var last uint64
	parameter(c, &err, "run", &r.filter.Run, parseRun)
	parameter(c, &err, "after", &r.after, parseCount)
	if parameter(c, &err, "last", &last, parseCount); err != nil {
		return r, err
	}
	if r.feed, err = c.service.Alerter.Feed(c.ctx); err != nil {
		return r, err
	}
	if r.end, err = r.feed.End(c.ctx); err != nil {
		return r, err
	}
	if r.after > r.end { // the cursor is of an earlier stream, and this one has been filled anew
		r.after = 0
	} else if c.query.Get("last") != "" && c.query.Get("after") == "" {
		r.after, err = r.feed.BeforeLast(c.ctx, last, r.end, r.filter)
	}
	return r, err
}

func getAlerts(c *call) error {
	r, err := c.alertRange()
	if err != nil {
		return err
	}
	rows := func(yield func(store.Row[apiv1.Alert], error) bool) {
		for alert, err := range r.feed.Between(c.ctx, r.after, r.end, r.filter) {
			if !yield(store.Row[apiv1.Alert]{Value: alert, Cursor: strconv.FormatUint(alert.Cursor, 10)}, err) {
				return
			}
		}
	}
	return c.inTurn(func() error { return answerRows(c, rows, writeItem) })
}

// getAlertStream sends server-sent events until the client leaves, its token is revoked or the service stops.
func getAlertStream(c *call) error {
	// Proxies close a connection that is silent for long.
	const heartbeat = 15 * time.Second
	if id := c.r.Header.Get("Last-Event-ID"); id != "" {
		c.query.Set("after", id)
	}
	admitted := c.identity()
	r, err := c.alertRange()
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "text/event-stream")
	c.w.Header().Set("X-Accel-Buffering", "no")
	// An id with no data is no event. It gives a client that has seen none yet its place.
	events := bufio.NewWriter(c)
	fmt.Fprintf(events, "retry: 1000\nid: %d\n\n", r.after)
	for sent, unsent := time.Now(), true; ; {
		if unsent {
			if err := cmp.Or(events.Flush(), http.NewResponseController(c.w).Flush()); err != nil {
				return err
			}
			sent = time.Now()
			// Each flush is a system call, so the more followers a sender has, the more alerts each gets at a time.
			const pauseForEach = 500 * time.Microsecond
			_ = task.Sleep(c.ctx, time.Duration(c.quota.Requests()-1)*pauseForEach) // the read sees the context end
		}
		page, err := c.follow(&r)
		select {
		case <-c.service.Stopped():
			return nil
		default:
		}
		if err != nil {
			return err
		} else if c.identity() != admitted {
			return refuse(http.StatusUnauthorized, "the token has been revoked")
		}
		for _, alert := range page {
			fmt.Fprintf(events, "id: %d\ndata: %s\n\n", alert.Cursor, alert.JSON)
		}
		if unsent = len(page) > 0 || time.Since(sent) > heartbeat; unsent && len(page) == 0 {
			fmt.Fprintf(events, "id: %d\n\n", r.after)
		}
	}
}

// follow returns the next alerts, and moves the range past them. Old alerts are work of the sender's own choosing.
func (c *call) follow(r *alertRange) (page []alerts.Encoded, err error) {
	if r.after < r.end {
		release, err := c.quota.Work(c.ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	before := r.after
	if page, r.after, err = c.api.tail.Next(c.ctx, r.feed, before, r.filter); r.after == before {
		r.end = 0 // the alerts up to there are erased
	}
	return page, err
}

// identity returns the sender's entry, which changes when its token is revoked or replaced. The operator has none.
func (c *call) identity() apiv1.Identity { return c.service.Identities.Lookup(c.sender.Name) }
