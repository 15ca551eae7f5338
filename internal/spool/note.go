package spool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

const noteName = "note"

// LeaveNote leaves one line for whoever opens the spool next. It may get lost, but is never read twice or in part.
func (s *Spool) LeaveNote(note []byte) error {
	if s.dir == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(s.dir, noteName), appendLine([]byte(header), note), 0o600)
}

// TakeNote returns the note that was left, or nil. No crash or power loss can bring it back afterwards.
func (s *Spool) TakeNote() ([]byte, error) {
	if s.dir == "" {
		return nil, nil
	}
	path := filepath.Join(s.dir, noteName)
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err = errors.Join(err, os.Remove(path), fsync.Dir(s.dir)); err != nil {
		return nil, fmt.Errorf("open the spool: %w", err)
	}
	return eventIn(bytes.TrimSuffix(bytes.TrimPrefix(content, []byte(header)), []byte("\n"))), nil
}
