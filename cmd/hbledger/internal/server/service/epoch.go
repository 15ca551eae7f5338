package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The causes that an epoch's record gives.
const (
	causePurged    = "purged"
	causeRecreated = "recreated"
	causeRewound   = "rewound"
)

// brokenStream says how the stream fails to continue where the ledger stands.
type brokenStream struct {
	cause, detail string
	// unread is the first sequence that may hold what the ledger lacks.
	unread uint64
}

func (b *brokenStream) Error() string { return ledger.ErrBrokenStream.Error() + ": " + b.detail }
func (b *brokenStream) Unwrap() error { return ledger.ErrBrokenStream }

// checkStream holds the stream against the ledger's cursor, which may be moving. A gap is noticed by the ledger as
// well, but only once a message follows it, and a rewound stream only here. A thorough check also tells one that
// has grown past the cursor again, for which it reads a whole message.
func (s *Service) checkStream(ctx context.Context, thorough bool) (broker.Bounds, error) {
	cursor := s.Ledger.Cursor()
	bounds, err := s.stream.Bounds(ctx)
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
		last, found, err := s.stream.Get(ctx, cursor.Sequence)
		if err != nil {
			return bounds, err
		} else if found && !s.Ledger.AtCursor(last.Message) && s.Ledger.Cursor() == cursor {
			return bounds, rewound
		}
	}
	if bounds.Last > cursor.Sequence && (bounds.Holes || bounds.First > cursor.Sequence+1) { // which spares reading a message
		var found bool
		if _, found, err = s.stream.Get(ctx, cursor.Sequence+1); err == nil && !found && s.Ledger.Cursor() == cursor {
			detail := fmt.Sprintf("its messages %d to %d were purged", cursor.Sequence+1, max(bounds.First, cursor.Sequence+2)-1)
			return bounds, &brokenStream{causePurged, detail, cursor.Sequence + 1}
		}
	}
	return bounds, err
}

// mend makes one attempt at whatever stands between the stream and the ledger. It runs while nothing is committed.
func (s *Service) mend(ctx context.Context) error {
	if err := s.mendBroker(); err != nil {
		return err
	}
	bounds, err := s.checkStream(ctx, true)
	if errors.Is(err, broker.ErrNoStream) {
		if err = s.stream.Create(ctx); err == nil {
			bounds, err = s.checkStream(ctx, true)
		}
	}
	if broken, ok := errors.AsType[*brokenStream](err); ok {
		err = s.beginEpoch(ctx, bounds, broken)
	}
	if err != nil {
		return err
	}
	if s.ingest.paused.clear() {
		s.setGate()
		s.ingest.committed.raise()
		s.log.Info("ingest has resumed", "epoch", s.Ledger.Cursor().Epoch)
	}
	return s.clearRestored()
}

// beginEpoch takes a broken stream up again at an epoch that names the ledger's head. Only a ledger that is alone, and
// was not restored, knows that no newer head exists, and so publishes that itself.
func (s *Service) beginEpoch(ctx context.Context, bounds broker.Bounds, broken *brokenStream) error {
	alone, advice := false, "Ingest continues from a new epoch. Events that got a receipt are safe; senders must send the others again. Find out who changed the stream"
	switch {
	case s.options.Dir.Restored():
		advice = "The ledger was restored, so it cannot know whether a newer head was signed: see `hbledger epoch --help`"
	case s.options.Cluster != nil:
		advice = "Run `hbledger epoch` on the replica that has the most records"
	default:
		alone = true
	}
	s.stall(&s.ingest.paused, "brokenStream", fmt.Errorf("%w. %s", broken, advice))
	if err := s.awaiting(); err != nil {
		return err
	}
	epoch, found, _, err := s.findEpoch(ctx, bounds)
	if err == nil && !found && alone {
		if err = s.publishEpoch(ctx, bounds, broken); err == nil {
			epoch, found, _, err = s.findEpoch(ctx, bounds)
		}
	}
	if err != nil {
		return err
	} else if !found {
		return broken
	}
	// The ledger will pass over what came between the break and the epoch, so that is sent again first. A crash
	// meanwhile finds the stream broken still, and the copies are duplicates. Acts are not: their callers saw them fail.
	if err := s.stream.MakeRoom(ctx, bounds); err != nil {
		return err
	}
	for from := max(bounds.First, broken.unread); ; {
		m, found, err := s.stream.NextEvents(ctx, from)
		if err == nil && (!found || m.Sequence > epoch.Sequence) {
			return s.commit([]broker.Message{epoch})
		} else if err == nil {
			from, err = m.Sequence+1, s.stream.Publish(ctx, m)
		}
		if err != nil {
			return err
		}
	}
}

// findEpoch returns the first message that holds the ledger's next epoch. rival is set if one has that number, and
// names another head.
func (s *Service) findEpoch(ctx context.Context, bounds broker.Bounds) (m broker.Message, found, rival bool, err error) {
	next := s.Ledger.NextEpoch()
	for from := bounds.First; ; from = m.Sequence + 1 {
		if m, found, err = s.stream.NextAct(ctx, from); !found {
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

func (s *Service) publishEpoch(ctx context.Context, bounds broker.Bounds, broken *brokenStream) error {
	if err := s.CheckKey(); err != nil {
		return err
	}
	epoch := s.Ledger.NextEpoch()
	epoch.Cause = broken.cause
	data, err := (&record.Act{Epoch: &epoch}).Encode()
	if err == nil {
		err = s.stream.MakeRoom(ctx, bounds)
	}
	if err != nil {
		return err
	}
	return s.stream.Publish(ctx, broker.Message{Message: ledger.Message{Sender: apiv1.Operator, Act: true, Data: data}})
}

// PublishEpoch is the operator's word that the ledger's head is the newest there is, and returns once ingest has
// continued from it. The ledger must extend each of the signed heads in known.
func (s *Service) PublishEpoch(ctx context.Context, known []string) (record.Epoch, error) {
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	bounds, err := s.checkStream(ctx, true)
	broken, isBroken := errors.AsType[*brokenStream](err)
	switch stopped := errors.Join(s.ingest.halted.get(), s.awaiting()); {
	case stopped != nil:
		return record.Epoch{}, invalid("%v", stopped)
	case err == nil:
		return record.Epoch{}, invalid("the stream continues where the ledger stands, and needs no epoch")
	case !isBroken:
		return record.Epoch{}, err
	case broken.cause == causePurged && s.options.Dir.Restored():
		return record.Epoch{}, invalid("the stream was trimmed past this copy, so a newer history exists. %s", adviceBehind)
	}
	for _, signed := range known {
		switch size, err := s.savedSize(signed); {
		case size > s.Ledger.Size():
			return record.Epoch{}, invalid("%v. %s", err, adviceBehind)
		case errors.Is(err, ErrNotExtended):
			return record.Epoch{}, invalid("%v", err)
		case err != nil:
			return record.Epoch{}, err
		}
	}
	epoch := s.Ledger.NextEpoch()
	epoch.Cause = broken.cause
	_, found, rival, err := s.findEpoch(ctx, bounds)
	if rival && !found {
		return epoch, invalid("the stream holds an epoch that builds on another head, so a second would fork the history; restore this replica from a backup of the one that published it")
	} else if err == nil && !found {
		err = s.publishEpoch(ctx, bounds, broken)
	}
	if err != nil {
		return epoch, err
	}
	return epoch, s.await(ctx, &s.ingest.committed, func() bool { return s.Ledger.Cursor().Epoch >= epoch.Number && s.ingest.paused.get() == nil })
}
