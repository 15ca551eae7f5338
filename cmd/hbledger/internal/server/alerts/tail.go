package alerts

import (
	"context"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

const (
	sharedPages = 1024
	// sharedFor is short, so that an alert that is erased, or of a stream that is lost, is as good as gone here too.
	// It also bounds memory, to what can be read in that time.
	sharedFor = time.Second
)

// Tail lets any number of followers read the stream for the cost of one. Followers that have had the same page ask for
// the same next one, so each page is read and encoded once.
type Tail struct {
	pages   *lru.Cache[uint64, *sharedPage] // by the cursor that they come after
	reading singleflight.Group
}

type sharedPage struct {
	alerts []Encoded
	cursor uint64
	read   time.Time
}

// Encoded is an alert as JSON.
type Encoded struct {
	Cursor uint64
	JSON   []byte

	subject, run string
}

// NewTail returns a tail that has read nothing.
func NewTail() *Tail {
	pages, _ := lru.New[uint64, *sharedPage](sharedPages) // the size is valid
	return &Tail{pages: pages}
}

// Next is [Feed.Next] for followers. It returns the alerts, and the cursor to go on from.
func (t *Tail) Next(ctx context.Context, feed Feed, after uint64, filter apiv1.AlertFilter) (alerts []Encoded, cursor uint64, err error) {
	page := t.cached(after)
	if page == nil {
		select {
		case <-ctx.Done():
			return nil, after, context.Cause(ctx)
		case result := <-t.reading.DoChan(strconv.FormatUint(after, 10), func() (any, error) { return t.read(context.WithoutCancel(ctx), feed, after) }):
			if result.Err != nil {
				return nil, after, result.Err
			}
			page = result.Val.(*sharedPage)
		}
	}
	for ; page != nil && len(alerts) < readAlerts; page = t.cached(cursor) {
		for _, alert := range page.alerts {
			if admits(&filter, alert.subject) && (filter.Run == "" || filter.Run == alert.run) {
				alerts = append(alerts, alert)
			}
		}
		cursor = page.cursor
	}
	return alerts, cursor, nil
}

func (t *Tail) cached(after uint64) *sharedPage {
	if page, found := t.pages.Peek(after); found && time.Since(page.read) < sharedFor {
		return page
	}
	return nil
}

func (t *Tail) read(ctx context.Context, feed Feed, after uint64) (*sharedPage, error) {
	if page := t.cached(after); page != nil {
		return page, nil
	}
	page, err := feed.Next(ctx, after, apiv1.AlertFilter{})
	if err == nil && page.Cursor == after { // it has waited, and there may be alerts now
		page, err = feed.page(ctx, after, apiv1.AlertFilter{})
	}
	if err != nil {
		return nil, err
	}
	shared := &sharedPage{make([]Encoded, len(page.Alerts)), page.Cursor, time.Now()}
	for i := range page.Alerts {
		alert := &page.Alerts[i]
		shared.alerts[i] = Encoded{Cursor: alert.Cursor, subject: subjectOf(alert), run: alert.Data.Run}
		if shared.alerts[i].JSON, err = alert.Encode(); err != nil {
			return nil, err
		}
	}
	if page.Cursor > after {
		t.pages.Add(after, shared)
	}
	for cursor, oldest, found := t.pages.GetOldest(); found && time.Since(oldest.read) > sharedFor; cursor, oldest, found = t.pages.GetOldest() {
		t.pages.Remove(cursor)
	}
	return shared, nil
}
