package alerts

import (
	"context"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Erase removes the alerts that a run caused before its erasure. The alert of the erasure itself stays. It reads only
// the part of the stream from the run's lifetime.
func (f Feed) Erase(ctx context.Context, l *ledger.Ledger, run string) error {
	first, last, err := lifetime(l, run)
	if err != nil || last == 0 {
		return err
	}
	after, err := f.beforePosition(ctx, first)
	if err != nil {
		return err
	}
	end, err := f.beforePosition(ctx, last+1)
	if err != nil {
		return err
	}
	for alert, err := range f.Between(ctx, after, end, apiv1.AlertFilter{Run: run}) {
		if err == nil {
			err = f.Stream.Erase(ctx, alert.Cursor)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lifetime returns the positions of a run's first record, and of its last before any erasure.
func lifetime(l *ledger.Ledger, run string) (first, last uint64, err error) {
	for raw, err := range l.RunRecords(record.RunKey(run), 0) {
		var leaf record.Leaf
		if err == nil {
			leaf, err = record.ParseLeaf(raw.Leaf)
		}
		if err != nil {
			return 0, 0, err
		}
		if leaf.Kind == record.KindSystem {
			if r, err := record.Decode(raw); err != nil || r.Act != nil && r.Act.Erasure != nil {
				return first, last, err
			}
		}
		if last = leaf.Position; leaf.Index == 0 {
			first = leaf.Position
		}
	}
	return first, last, nil
}
