package alerts

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/projections"
)

// readAlerts is how many alerts are asked for at a time.
const readAlerts = 512

func admits(f *apiv1.AlertFilter, subject string) bool {
	severity, findingType, _ := strings.Cut(strings.TrimPrefix(subject, broker.AlertsPrefix), ".")
	return projections.Severity(severity).Rank() >= f.Severity.Rank() && (len(f.Types) == 0 || slices.Contains(f.Types, projections.FindingType(findingType)))
}

// Feed reads the stream. Each reader goes at its own pace, and holds nothing but a cursor.
type Feed struct {
	Stream *broker.Alerts
	// PublicURL is as in [Options].
	PublicURL string
	// Changed returns a channel that is closed when there may be new alerts.
	Changed func() <-chan struct{}
	// CheckGap, if set, is called with the first and last of sequences that a read has passed over. They were erased, have
	// made room, or are damaged; then it renews the stream.
	CheckGap func(ctx context.Context, from, to uint64) error
}

// Page is some alerts in order, and the cursor to go on from. It may be empty, if the filter left nothing.
type Page struct {
	Alerts []apiv1.Alert
	// First and Cursor are those of the first and last alert that were read, whether or not they match.
	First, Cursor uint64
	// Mark is that of the alert at Cursor, unless the cursor has not moved.
	Mark apiv1.AlertMark
}

func (f Feed) page(ctx context.Context, after uint64, filter apiv1.AlertFilter) (Page, error) {
	page := Page{Cursor: after}
	streamID := f.Stream.ID()
	read, err := f.Stream.Read(ctx, broker.AlertQuery{From: after + 1, Limit: readAlerts})
	for _, stored := range read {
		if err := f.passOver(ctx, streamID, page.Cursor+1, stored.Sequence-1); err != nil {
			return Page{}, err
		}
		if page.Cursor = stored.Sequence; !admits(&filter, stored.Subject) {
			continue
		}
		alert, err := decode(stored)
		if err != nil {
			return Page{}, err
		}
		if completeLink(&alert, f.PublicURL); filter.Run == "" || filter.Run == alert.Data.Run {
			page.Alerts = append(page.Alerts, alert)
		}
	}
	if len(read) > 0 {
		page.First, page.Mark = read[0].Sequence, parseMark(read[len(read)-1].Mark)
	}
	return page, err
}

// passOver fails if the stream has been renewed, as it is if alerts from one sequence to another are missing without cause.
func (f Feed) passOver(ctx context.Context, streamID int64, from, to uint64) error {
	if from <= to && f.CheckGap != nil {
		if err := f.CheckGap(ctx, from, to); err != nil {
			return err
		}
	}
	if f.Stream.ID() != streamID {
		return errRenewed
	}
	return nil
}

// Next returns the page after a cursor. If there is nothing after it, it waits, for a second at most.
func (f Feed) Next(ctx context.Context, after uint64, filter apiv1.AlertFilter) (Page, error) {
	changed := f.Changed()
	page, err := f.page(ctx, after, filter)
	if err != nil || page.Cursor > after {
		return page, err
	}
	select {
	case <-changed:
	case <-time.After(time.Second): // another replica's alert changes nothing here
	case <-ctx.Done():
	}
	return page, context.Cause(ctx)
}

// End returns the cursor that only alerts yet to come are after.
func (f Feed) End(ctx context.Context) (uint64, error) {
	state, err := f.Stream.State(ctx)
	return state.Last, err
}

// MarkAt returns the mark of the alert at a cursor, or the zero mark if it is not kept.
func (f Feed) MarkAt(ctx context.Context, cursor uint64) (apiv1.AlertMark, error) {
	read, err := f.Stream.Read(ctx, broker.AlertQuery{From: max(cursor, 1), Limit: 1})
	if len(read) == 0 || read[0].Sequence != cursor {
		return apiv1.AlertMark{}, err
	}
	return parseMark(read[0].Mark), nil
}

// Between yields the alerts after one cursor, and up to another. It ends after an error.
func (f Feed) Between(ctx context.Context, after, end uint64, filter apiv1.AlertFilter) iter.Seq2[apiv1.Alert, error] {
	return func(yield func(apiv1.Alert, error) bool) {
		for streamID := f.Stream.ID(); after < end; {
			page, err := f.page(ctx, after, filter)
			if err == nil && page.Cursor == after {
				err = f.passOver(ctx, streamID, after+1, end)
			} else if f.Stream.ID() != streamID {
				err = errRenewed
			}
			if err != nil {
				yield(apiv1.Alert{}, err)
			}
			if err != nil || page.Cursor == after {
				return
			}
			for _, alert := range page.Alerts {
				if alert.Cursor > end || !yield(alert, nil) {
					return
				}
			}
			after = page.Cursor
		}
	}
}

// BeforeLast returns the cursor after which come the last n alerts up to end that match. It looks at ever longer
// stretches, backwards, so that it costs as much as those alerts are far from the end.
func (f Feed) BeforeLast(ctx context.Context, n, end uint64, filter apiv1.AlertFilter) (uint64, error) {
	for stretch := uint64(readAlerts); n > 0 && end > 0; stretch *= 2 {
		start := end - min(stretch, end)
		var cursors []uint64
		for alert, err := range f.Between(ctx, start, end, filter) {
			if err != nil {
				return 0, err
			}
			cursors = append(cursors, alert.Cursor)
		}
		if found := uint64(len(cursors)); found >= n {
			return cursors[found-n] - 1, nil
		}
		n, end = n-uint64(len(cursors)), start
	}
	return end, nil
}

// beforePosition returns the cursor after which come the alerts of a ledger's records from a position on.
func (f Feed) beforePosition(ctx context.Context, origin string, position uint64) (uint64, error) {
	high, err := f.End(ctx)
	low := uint64(0)
	for err == nil && low < high {
		middle := low + (high-low+1)/2
		var read []broker.Alert
		read, err = f.Stream.Read(ctx, broker.AlertQuery{From: middle, Limit: 1})
		if len(read) == 1 && (parseMark(read[0].Mark).Position < position || isForeign(read[0], origin)) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low, err
}
