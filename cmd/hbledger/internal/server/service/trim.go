package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/ledger"
)

// trimBytes is how large the stream grows before what the ledger holds is removed from it.
const trimBytes = 64 << 20

// trimming is the state of the care of the stream.
type trimming struct {
	full condition

	mu     sync.Mutex
	anchor []byte
}

// tend looks after the stream while it is followed. An error ends the following.
func (s *Service) tend(ctx context.Context) error {
	if err := errors.Join(s.ingest.halted.get(), s.brokerFailure()); err != nil {
		return err
	}
	bounds, err := s.checkStream(ctx, false)
	if errors.Is(err, ledger.ErrBrokenStream) || errors.Is(err, broker.ErrNoStream) {
		return err
	} else if err != nil {
		return nil // a cluster that elects a leader does not answer, and loses nothing
	}
	if full := &s.ingest.trimming.full; bounds.MaxBytes > 0 && int64(bounds.Bytes) > bounds.MaxBytes/10*9 {
		if full.set(broker.ErrFull) {
			s.fault("fullStream", fmt.Sprintf("the stream holds %d of its %d bytes, and senders are pushed back when it is full; see `hbledger status` for the lag, or raise --stream-size", bounds.Bytes, bounds.MaxBytes))
		}
	} else if int64(bounds.Bytes) < bounds.MaxBytes/2 {
		full.clear()
	}
	if s.ingest.disk.full.get() != nil {
		return nil
	}
	if bounds.Bytes > uint64(min(trimBytes, bounds.MaxBytes/4)) {
		err = s.trim(ctx)
	} else if s.options.Cluster == nil { // replicas with different flags would undo each other
		err = s.stream.Fit(ctx, bounds)
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("the stream was not trimmed", "error", err)
	}
	return nil
}

// trim removes from the stream what no ledger needs any more. A stream that ingest has stopped on is evidence, and
// is left.
func (s *Service) trim(ctx context.Context) error {
	t := &s.ingest.trimming
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Join(s.ingest.halted.get(), s.ingest.paused.get(), s.awaiting()) != nil {
		return nil
	}
	before, err := s.trimmable(ctx)
	if err != nil {
		return err
	}
	bounds, err := s.checkStream(ctx, true)
	switch {
	case errors.Is(err, ledger.ErrBrokenStream), errors.Is(err, broker.ErrNoStream):
		return nil // for ingest to find, now or at the next start
	case err != nil || before <= max(bounds.First, 1):
		return err
	}
	// Without the anchor, an older copy of the ledger would take the trimmed stream for a purged one, and fork.
	head, err := s.Ledger.Head()
	if err == nil && !s.options.Temporary && !bytes.Equal(head, t.anchor) {
		err = s.options.Dir.SetAnchor(head)
	}
	if err != nil {
		return err
	}
	t.anchor = head
	return s.stream.Trim(ctx, before)
}
