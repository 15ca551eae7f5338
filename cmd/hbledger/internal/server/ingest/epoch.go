package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The causes that an epoch's record gives.
const (
	causePurged    = "purged"
	causeRecreated = "recreated"
	causeRewound   = "rewound"
)

const adviceRivalEpoch = "the stream holds an epoch that builds on another head, so a second would fork the history; restore this replica from a backup of the one that published it"

// brokenStream says how the stream fails to continue where the ledger stands.
type brokenStream struct {
	cause, detail string
	// unread is the first sequence that may hold what the ledger lacks.
	unread uint64
}

func (b *brokenStream) Error() string { return ledger.ErrBrokenStream.Error() + ": " + b.detail }
func (b *brokenStream) Unwrap() error { return ledger.ErrBrokenStream }

// checkStream compares the stream with the ledger's cursor, which may be moving. A gap is noticed by the ledger as
// well, but only once a message follows it, and a rewound stream only here. A thorough check also notices one that
// has grown past the cursor again, for which it reads a whole message.
func (c *Consumer) checkStream(ctx context.Context, thorough bool) (broker.Bounds, error) {
	cursor := c.Ledger.Cursor()
	bounds, err := c.Stream.Bounds(ctx)
	switch {
	case err != nil || cursor.Sequence == 0:
		return bounds, err
	case bounds.Stream != cursor.Stream:
		return bounds, &brokenStream{cause: causeRecreated, detail: "it is not the stream that the ledger was fed from, which was deleted or left behind"}
	}
	rewound := &brokenStream{cause: causeRewound, detail: fmt.Sprintf("it was rewound to before its message %d", cursor.Sequence)}
	if bounds.Last < cursor.Sequence {
		return bounds, rewound
	}
	if thorough {
		last, found, err := c.Stream.Get(ctx, cursor.Sequence)
		if err != nil {
			return bounds, err
		} else if found && !c.Ledger.AtCursor(last.Message) && c.Ledger.Cursor() == cursor {
			return bounds, rewound
		}
	}
	if bounds.Last > cursor.Sequence && (bounds.Holes || bounds.First > cursor.Sequence+1) { // which spares reading a message
		var found bool
		if _, found, err = c.Stream.Get(ctx, cursor.Sequence+1); err == nil && !found && c.Ledger.Cursor() == cursor {
			detail := fmt.Sprintf("its messages %d to %d were purged", cursor.Sequence+1, max(bounds.First, cursor.Sequence+2)-1)
			return bounds, &brokenStream{causePurged, detail, cursor.Sequence + 1}
		}
	}
	return bounds, err
}

// repair makes one attempt to fix a failed broker and a missing or broken stream. It runs while nothing is committed.
func (c *Consumer) repair(ctx context.Context) error {
	if err := c.reopenBroker(); err != nil {
		return err
	}
	bounds, err := c.checkStream(ctx, true)
	if errors.Is(err, broker.ErrNoStream) {
		if err = c.Stream.Create(ctx); err == nil {
			bounds, err = c.checkStream(ctx, true)
		}
	}
	if broken, ok := errors.AsType[*brokenStream](err); ok {
		err = c.beginEpoch(ctx, bounds, broken)
	}
	if err != nil {
		return err
	}
	if c.Guard.paused.Clear() {
		c.Guard.notify(nil)
		c.Guard.Changed.Raise()
		c.Tasks.Log.Info("ingest has resumed", "epoch", c.Ledger.Cursor().Epoch)
	}
	return c.clearRestored()
}

// brokerFailure says why the embedded broker takes no more writes.
func (c *Consumer) brokerFailure() error {
	if c.Broker == nil {
		return nil
	}
	return c.Broker.Failure()
}

func (c *Consumer) reopenBroker() error {
	failure := c.brokerFailure()
	if failure == nil {
		return nil
	}
	c.Guard.checkDisk()
	full := cmp.Or(c.Guard.diskFull.Get(), c.Guard.diskLow.Get())
	c.Guard.stall(&c.Guard.paused, "brokerFailed", cmp.Or(full, fmt.Errorf("the broker could not write, and reads its streams again: %w", failure)))
	if full != nil {
		return full
	}
	return c.Broker.Reopen()
}

// beginEpoch takes a broken stream up again at an epoch that names the ledger's head. Only a ledger that is alone, and
// was not restored, knows that no newer head exists, and so publishes that itself.
func (c *Consumer) beginEpoch(ctx context.Context, bounds broker.Bounds, broken *brokenStream) error {
	alone, advice := false, "Ingest continues from a new epoch. Events that got a receipt are safe; senders must send the others again. Find out who changed the stream"
	switch behind := c.checkAlerts(ctx); {
	case c.Dir.Restored():
		advice = "The ledger was restored, so it cannot know whether a newer head was signed: see `hbledger epoch --help`"
	case c.Broker == nil:
		advice = "Run `hbledger epoch` on the replica that has the most records"
	case errors.Is(behind, apiv1.ErrInvalid): // alerts that cannot be read are made anew, and hold nothing up
		advice = "Also, " + behind.Error()
	default:
		alone = true
	}
	c.Guard.stall(&c.Guard.paused, "brokenStream", fmt.Errorf("%w. %s", broken, advice))
	if err := c.Guard.CheckCaughtUp(); err != nil {
		return err
	}
	epoch, found, rival, err := c.findEpoch(ctx, bounds)
	if rival && !found && !alone {
		c.Guard.Halt("ingestStopped", fmt.Errorf("%w, and %s", broken, adviceRivalEpoch))
	} else if err == nil && !found && alone {
		if err = c.publishEpoch(ctx, bounds, broken); err == nil {
			epoch, found, _, err = c.findEpoch(ctx, bounds)
		}
	}
	if err != nil {
		return err
	} else if !found {
		return broken
	}
	// The ledger will pass over what came between the break and the epoch, so that is sent again first. A crash
	// meanwhile finds the stream broken still, and the copies are duplicates. Acts are not: their callers saw them fail.
	if err := c.Stream.RaiseLimit(ctx, bounds); err != nil {
		return err
	}
	for from := max(bounds.First, broken.unread); ; {
		m, found, err := c.Stream.NextEvents(ctx, from)
		if err == nil && (!found || m.Sequence > epoch.Sequence) {
			return c.commit([]queued{{Message: epoch}})
		} else if err == nil {
			from, err = m.Sequence+1, c.publishAgain(ctx, m)
		}
		if err != nil {
			return err
		}
	}
}

// checkAlerts refuses an epoch if the alerts tell of records that the ledger lacks. Their heads were signed, so it would fork
// the history, and the new records at their positions would count as alerted.
func (c *Consumer) checkAlerts(ctx context.Context) error {
	alerted, err := c.Alerted(ctx)
	if size := c.Ledger.Size(); err == nil && alerted > size {
		return apiv1.Invalid("the alerts tell of %d records, and the ledger has only %d, so a newer history exists. %s", alerted, size, adviceBehind)
	}
	return err
}

// publishAgain publishes what the ledger would have taken of a message. The copy has none of its headers, so an event in
// binary mode goes in structured mode, unless that is too large for a message, and so rejected in either form.
func (c *Consumer) publishAgain(ctx context.Context, m broker.Message) error {
	if m.HeadersCount(c.Ledger.Logic()) && len(m.Structured) <= events.MaxMessageBytes {
		m.Data = m.Structured
	}
	return c.Stream.Publish(ctx, m)
}

// findEpoch returns the first message that holds the ledger's next epoch. rival is set if one has that number, and
// names another head.
func (c *Consumer) findEpoch(ctx context.Context, bounds broker.Bounds) (m broker.Message, found, rival bool, err error) {
	next := c.Ledger.NextEpoch()
	for from := bounds.First; ; from = m.Sequence + 1 {
		if m, found, err = c.Stream.NextAct(ctx, from); !found {
			return m, false, rival, err
		}
		if act, err := record.ParseAct(m.Data); err == nil && act.Epoch != nil && act.Epoch.Number >= next.Number {
			if next.Cause = act.Epoch.Cause; *act.Epoch == next {
				return m, true, rival, nil
			}
			rival = true
		}
	}
}

func (c *Consumer) publishEpoch(ctx context.Context, bounds broker.Bounds, broken *brokenStream) error {
	if err := c.Guard.CheckKey(); err != nil {
		return err
	}
	epoch := c.Ledger.NextEpoch()
	epoch.Cause = broken.cause
	data, err := (&record.Act{Epoch: &epoch}).Encode()
	if err == nil {
		err = c.Stream.RaiseLimit(ctx, bounds)
	}
	if err != nil {
		return err
	}
	return c.Stream.Publish(ctx, broker.Message{Message: ledger.Message{Sender: apiv1.Operator, Act: true, Data: data}})
}

// PublishEpoch is the operator's word that the ledger's head is the newest there is, and returns once ingest has
// continued from it. The ledger must extend each of the signed heads in known.
func (c *Consumer) PublishEpoch(ctx context.Context, known []string) (record.Epoch, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.ElectionTimeout)
	defer cancel()
	bounds, err := c.checkStream(ctx, true)
	broken, isBroken := errors.AsType[*brokenStream](err)
	switch stopped := errors.Join(c.Guard.halted.Get(), c.Guard.CheckCaughtUp()); {
	case stopped != nil:
		return record.Epoch{}, apiv1.Invalid("%v", stopped)
	case err == nil:
		return record.Epoch{}, apiv1.Invalid("the stream continues where the ledger stands, and needs no epoch")
	case !isBroken:
		return record.Epoch{}, err
	case broken.cause == causePurged && c.Dir.Restored():
		return record.Epoch{}, apiv1.Invalid("the stream was trimmed past this copy, so a newer history exists. %s", adviceBehind)
	}
	if c.Broker == nil {
		if err := c.Replicas.CheckNewest(ctx); err != nil {
			return record.Epoch{}, err
		}
	}
	if err := c.checkAlerts(ctx); err != nil {
		return record.Epoch{}, err
	}
	for _, signed := range known {
		switch size, err := SavedSize(c.Ledger, signed); {
		case size > c.Ledger.Size():
			return record.Epoch{}, apiv1.Invalid("%v. %s", err, adviceBehind)
		case errors.Is(err, errNotExtended):
			return record.Epoch{}, apiv1.Invalid("%v", err)
		case err != nil:
			return record.Epoch{}, err
		}
	}
	epoch := c.Ledger.NextEpoch()
	epoch.Cause = broken.cause
	_, found, rival, err := c.findEpoch(ctx, bounds)
	if rival && !found {
		return epoch, apiv1.Invalid(adviceRivalEpoch)
	} else if err == nil && !found {
		err = c.publishEpoch(ctx, bounds, broken)
	}
	if err != nil {
		return epoch, err
	}
	return epoch, c.Tasks.Await(ctx, &c.Guard.Changed, func() bool { return c.Ledger.Cursor().Epoch >= epoch.Number && c.Guard.paused.Get() == nil })
}

// PublishMove begins a cluster's empty stream with the epoch that takes a lone ledger there.
func PublishMove(ctx context.Context, guard *Guard, stream *broker.Stream, bounds broker.Bounds) error {
	return (&Consumer{Guard: guard, Ledger: guard.Ledger, Stream: stream}).publishEpoch(ctx, bounds, &brokenStream{cause: "moved"})
}

// takeMove takes the epoch that begins the cluster's stream, which is no fault. With other messages before it, it is
// left to [Consumer.repair].
func (c *Consumer) takeMove(ctx context.Context) error {
	if c.Broker != nil {
		return nil
	}
	return broker.Retry(ctx, func(ctx context.Context) error {
		bounds, err := c.Stream.Bounds(ctx)
		if err != nil || bounds.Stream == c.Ledger.Cursor().Stream {
			return err
		}
		epoch, found, _, err := c.findEpoch(ctx, bounds)
		if found && epoch.Sequence == 1 {
			return c.commit([]queued{{Message: epoch}})
		}
		return err
	})
}
