package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// errDiverged says that a replica's history is not the one that heads were handed out for.
var errDiverged = errors.New("this replica has diverged from the shared head")

type sharedHead struct {
	Note    string `json:"note"`
	Replica string `json:"replica"`
	// By Cursor, at the latest, every replica has the head's records.
	Cursor ledger.Cursor `json:"cursor"`
}

const headKey = "head"

// head returns the shared head, or nothing if none was handed out yet.
func (b *bucket) head(ctx context.Context) (string, error) {
	shared, err := update(ctx, b, headKey, func(*sharedHead) (bool, error) { return false, nil })
	return shared.Note, err
}

// checkHead returns nil once a head of l is known to be a prefix of the shared head, or has become that. await must return
// when l has come so far that its argument is true.
func (b *bucket) checkHead(ctx context.Context, replica string, l *ledger.Ledger, signed []byte, await func(reached func() bool) error) error {
	own, err := record.ParseHead(signed)
	if err != nil {
		return err
	}
	_, err = update(ctx, b, headKey, func(shared *sharedHead) (bool, error) {
		if shared.Note != "" {
			theirs, err := record.ParseHead([]byte(shared.Note))
			if err == nil {
				err = compareWithShared(l, theirs, shared, await)
			}
			if err != nil || theirs.Size >= own.Size {
				return false, err
			}
		}
		*shared = sharedHead{string(signed), replica, l.Cursor()}
		return true, nil
	})
	return err
}

func compareWithShared(l *ledger.Ledger, head record.Head, shared *sharedHead, await func(reached func() bool) error) error {
	err := await(func() bool {
		at := l.Cursor()
		return l.Size() >= head.Size || l.Origin() != head.Origin ||
			at.Epoch > shared.Cursor.Epoch || at.Epoch == shared.Cursor.Epoch && at.Stream == shared.Cursor.Stream && at.Sequence >= shared.Cursor.Sequence
	})
	if err != nil {
		return fmt.Errorf("this replica has %d records, and has not caught up with the shared head of %d: %w", l.Size(), head.Size, err)
	}
	if err = l.CheckConsistent(head); err == nil && l.Size() < head.Size {
		err = errors.New("it has made fewer records of the same messages")
	}
	if err != nil {
		return fmt.Errorf("%w of %d records, which the replica %s signed: %w", errDiverged, head.Size, shared.Replica, err)
	}
	return nil
}
