package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/ledger"
)

const adviceBehind = "Restore a newer backup, or go on under another name with `hbledger restore FILE --new-origin NAME`"

// guardLedger adds to a ledger's options what notices a rolled-back folder, a damaged file and a full disk.
func (s *Service) guardLedger(options *ledger.Options) (err error) {
	if options.Disk, err = s.guardDisk(); err != nil {
		return err
	}
	options.Restored = s.options.Dir.Restored()
	options.Damaged = func(cause error) { s.ingest.damage.set(cause) }
	options.Anchor, err = s.options.Dir.Anchor()
	return err
}

// awaiting says so while a restored ledger is behind a head that was signed. It then takes only what the stream holds
// already, as anything new would be a second history.
func (s *Service) awaiting() error {
	head, waiting := s.Ledger.Awaited()
	if !waiting {
		return nil
	}
	return fmt.Errorf("the restored ledger has %d records, and signs and takes nothing new until it extends the head of %d. If the stream no longer holds the rest, it never will. %s",
		s.Ledger.Size(), head.Size, adviceBehind)
}

// maySign says why a restored ledger signs nothing yet.
func (s *Service) maySign() error {
	if s.options.Dir.Restored() && (s.awaiting() != nil || s.ingest.paused.get() != nil) {
		return fmt.Errorf("%w: it was restored, and signs nothing until ingest continues; see `hbledger status`", ErrUnavailable)
	}
	return nil
}

// catchUpRestored waits until a restored ledger has taken what the stream still holds for it.
func (s *Service) catchUpRestored(ctx context.Context) error {
	if !s.options.Dir.Restored() {
		return nil
	}
	bounds, err := s.stream.Bounds(ctx)
	if err == nil {
		err = s.await(ctx, &s.ingest.committed, func() bool {
			return s.Ledger.Cursor().Sequence >= bounds.Last || errors.Join(s.ingest.halted.get(), s.ingest.paused.get(), s.ingest.disk.full.get()) != nil
		})
	}
	if behind := s.awaiting(); err == nil && behind != nil {
		s.fault("restoredBehind", behind.Error())
	} else if err == nil && s.ingest.paused.get() == nil {
		s.setGate()
		err = s.clearRestored()
	}
	return err
}

// clearRestored is called when the stream is known to continue the ledger.
func (s *Service) clearRestored() error {
	if s.options.Dir.Restored() && s.awaiting() == nil {
		return s.options.Dir.ClearRestored()
	}
	return nil
}
