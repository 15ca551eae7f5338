package spool

import (
	"errors"
	"os"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// Adopt moves the events of another spool to the end of this one. They were accepted once, so the limit does not apply,
// and they are synced before the other forgets them: a crash leaves them in one spool or in both.
// The other spool may not be in use meanwhile.
func (s *Spool) Adopt(other *Spool) (damage []error, err error) {
	offset, end := other.Bounds()
	if offset == end {
		return nil, nil
	}
	s.deleting.Lock()
	defer s.deleting.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sealed {
		return nil, ErrClosed
	}
	for offset < end {
		batch, err := other.Read(offset)
		if err != nil {
			return damage, err
		}
		if offset = batch.End; batch.Damage != nil {
			damage = append(damage, batch.Damage)
		}
		if batch.Events == 0 {
			continue
		}
		for event := range events.Split(batch.Message) {
			s.line = appendLine(s.line[:0], event)
			if err := s.add(s.line); err != nil {
				return damage, err
			}
		}
	}
	if err := s.syncSegments(); err != nil {
		return damage, err
	}
	return damage, other.Release(end)
}

func (s *Spool) syncSegments() error {
	for _, segment := range s.segments {
		file, err := os.OpenFile(segment.path, os.O_RDWR, 0) // Windows syncs only what it may write
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return fsync.Dir(s.dir)
}
