package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/ledger"
)

// trimBytes is how large the stream grows before what the ledger holds is removed from it.
const trimBytes = 64 << 20

// maintainStream checks and trims the stream while it is followed. An error makes ingest repair it.
func (c *Consumer) maintainStream(ctx context.Context) error {
	if err := errors.Join(c.Guard.halted.Get(), c.brokerFailure()); err != nil {
		return err
	}
	bounds, err := c.checkStream(ctx, false)
	if errors.Is(err, ledger.ErrBrokenStream) || errors.Is(err, broker.ErrNoStream) {
		return err
	} else if err != nil {
		return nil // a cluster that elects a leader does not answer, and loses nothing
	}
	if full := &c.Guard.streamFull; bounds.MaxBytes > 0 && int64(bounds.Bytes) > bounds.MaxBytes/10*9 {
		if full.Set(broker.ErrFull) {
			c.Tasks.Fault("fullStream", fmt.Sprintf("the stream holds %d of its %d bytes, and senders are pushed back when it is full; see `hbledger status` for the lag, or raise --stream-size", bounds.Bytes, bounds.MaxBytes))
		}
	} else if int64(bounds.Bytes) < bounds.MaxBytes/2 {
		full.Clear()
	}
	if c.Guard.diskFull.Get() != nil {
		return nil
	}
	if bounds.Bytes > uint64(min(trimBytes, bounds.MaxBytes/4)) {
		err = c.Trim(ctx)
	} else if c.Broker != nil { // replicas with different flags would undo each other
		err = c.Stream.ApplyLimit(ctx, bounds)
	}
	if err != nil && ctx.Err() == nil {
		c.Tasks.Log.Warn("the stream was not trimmed", "error", err)
	}
	return nil
}

// Trim removes from the stream what no ledger needs any more. A stream that ingest has stopped on is evidence, and
// is left.
func (c *Consumer) Trim(ctx context.Context) (err error) {
	c.trimMu.Lock()
	defer c.trimMu.Unlock()
	if errors.Join(c.Guard.halted.Get(), c.Guard.paused.Get(), c.Guard.CheckCaughtUp()) != nil {
		return nil
	}
	before := c.Ledger.Cursor().Sequence + 1
	if c.Broker == nil {
		if before, err = c.Replicas.Trimmable(ctx); err != nil {
			return err
		}
	}
	bounds, err := c.checkStream(ctx, true)
	switch {
	case errors.Is(err, ledger.ErrBrokenStream), errors.Is(err, broker.ErrNoStream):
		return nil // for ingest to find, now or at the next start
	case err != nil || before <= max(bounds.First, 1):
		return err
	}
	// Without the anchor, an older copy of the ledger would take the trimmed stream for a purged one, and fork.
	head, err := c.Ledger.Head()
	if err == nil && !c.Temporary && !bytes.Equal(head, c.anchor) {
		err = c.Dir.SetAnchor(head)
	}
	if err != nil {
		return err
	}
	c.anchor = head
	return c.Stream.Trim(ctx, before)
}
