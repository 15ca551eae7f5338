package alerts

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/mask"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/occurrence"
)

// writer appends to the stream by compare-and-swap on its last sequence, and leaves out what is there already. So any
// number of replicas may write, and a write whose answer was lost is simply made again.
type writer struct {
	options  Options
	streamID int64
	// known says that last and reached are the stream's, unless another replica has written since.
	known   bool
	last    uint64
	reached apiv1.AlertMark
	// confirmed says that a write has succeeded since they were read. Until then, alerts of a write that was given up may
	// still be arriving, and the stream could refuse the first of several and take the rest. So the first goes alone.
	confirmed bool
}

// NewestMark returns how far the ledger's alerts in the stream have come. On a replica that is behind, that may lie past its
// last record. It is never of a history that was given up, since ingest begins no epoch behind it.
func (o *Options) NewestMark(ctx context.Context) (apiv1.AlertMark, error) {
	newest, err := o.Stream.Newest(ctx)
	if err != nil || isForeign(newest, o.Ledger.Origin()) {
		return apiv1.AlertMark{}, err
	}
	return parseMark(newest.Mark), nil
}

func (w *writer) refresh(ctx context.Context) error {
	if w.known {
		return nil
	}
	// In this order: if an alert comes between the two, the write that follows is refused.
	state, err := w.options.Stream.State(ctx)
	if err != nil {
		return err
	} else if state.ID != w.streamID {
		return errRenewed
	}
	reached, err := w.options.NewestMark(ctx)
	if err != nil {
		return err
	}
	w.known, w.confirmed, w.last, w.reached = true, false, state.Last, reached
	w.options.Advanced()
	return nil
}

// write stores those of the alerts, which are in order, that the stream lacks.
func (w *writer) write(ctx context.Context, alerts []apiv1.Alert) error {
	for alerts = coalesce(alerts); len(alerts) > 0; {
		if err := w.refresh(ctx); err != nil {
			return err
		}
		first := slices.IndexFunc(alerts, func(a apiv1.Alert) bool { return a.Mark.After(w.reached) })
		if first < 0 {
			return nil
		}
		end := min(first+broker.MaxAlertBatch, len(alerts))
		if !w.confirmed {
			end = first + 1
		}
		if err := w.append(ctx, alerts[first:end]); err == nil {
			alerts = alerts[end:]
		} else if !errors.Is(err, broker.ErrConcurrentWrite) {
			return err
		}
	}
	return nil
}

// writeFault stores a fault under the mark of the alert before it, unless the stream has it.
func (w *writer) writeFault(ctx context.Context, fault apiv1.Alert) error {
	for {
		if err := w.refresh(ctx); err != nil {
			return err
		}
		told, err := w.options.Stream.Read(ctx, broker.AlertQuery{Since: fault.Time.Truncate(faultPeriod), Subject: subjectOf(&fault), Limit: readAlerts})
		if err != nil || slices.ContainsFunc(told, func(stored broker.Alert) bool {
			alert, err := decode(stored)
			return err == nil && alert.ID == fault.ID
		}) {
			return err
		}
		fault.Mark = w.reached
		if err := w.append(ctx, []apiv1.Alert{fault}); !errors.Is(err, broker.ErrConcurrentWrite) {
			return err
		}
	}
}

func (w *writer) append(ctx context.Context, alerts []apiv1.Alert) error {
	batch, origin := make([]broker.Alert, len(alerts)), w.options.Ledger.Origin()
	finder := occurrence.Finder{Ledger: w.options.Ledger}
	var masked bytes.Buffer
	masker := mask.Writer{W: &masked} // one for all, since it remembers the texts that need no mask
	for i := range alerts {
		alert := &alerts[i]
		if f := alert.Data.Finding; alert.Lone != nil {
			alert.Data.Description = occurrence.DescribeLone(alert.Context, f, alert.Lone)
		} else if f != nil {
			alert.Data.Description = finder.Describe(alert.Context, f, f.LastPosition)
		}
		complete(alert, origin)
		completeLink(alert, w.options.PublicURL)
		data, err := alert.Encode()
		if masked.Reset(); err == nil {
			_, err = masker.Write(data)
		}
		if err != nil {
			return err
		}
		batch[i] = broker.Alert{Subject: subjectOf(alert), Mark: alert.Mark.String(), Data: bytes.Clone(masked.Bytes())}
	}
	if err := w.options.Stream.Append(ctx, w.last, batch); err != nil {
		w.known = false
		return err
	}
	w.confirmed, w.last, w.reached = true, w.last+uint64(len(alerts)), alerts[len(alerts)-1].Mark
	for i := range alerts {
		w.options.Stored(&alerts[i])
	}
	w.options.Advanced()
	return nil
}
