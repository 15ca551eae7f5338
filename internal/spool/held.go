package spool

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// Events are held while a better form of them may yet come, as those of a call that has no outcome yet. They are as safe as
// any other: the end of the process, however it comes, appends them as they are.

const (
	heldPrefix = "held-"
	// heldDraft is renamed into place, so that a held file is always whole.
	heldDraft = "draft"
)

// Hold keeps events aside under a name that is fit for a file. Those that are never settled are appended in the order of their names.
func (s *Spool) Hold(name string, events ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(events); err != nil {
		return err
	}
	return s.hold(name, bytes.Clone(s.line))
}

// Settle appends events in place of those that are held under name. They were accepted once, so the limit does not apply.
// If it returns nil, a crash leaves these events and not the earlier ones.
func (s *Spool) Settle(name string, events ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sealed {
		return ErrClosed
	}
	if err := s.hold(name, appendLines(nil, events)); err != nil {
		return err
	}
	_ = s.appendHeld(name) // if that fails they stay held, and follow later
	return nil
}

func (s *Spool) hold(name string, lines []byte) error {
	if s.dir != "" {
		if err := s.writeHeld(name, lines); err != nil {
			return fmt.Errorf("write to the spool: %w", err)
		}
	}
	if s.held == nil {
		s.held = map[string][]byte{}
	}
	s.held[name] = lines
	return nil
}

func (s *Spool) writeHeld(name string, lines []byte) error {
	draft, err := os.OpenFile(filepath.Join(s.dir, heldDraft), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = draft.Write(append([]byte(header), lines...)); err == nil && s.sync {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), filepath.Join(s.dir, heldPrefix+name))
	}
	if err == nil && s.sync {
		err = fsync.Dir(s.dir)
	}
	return err
}

// appendHeld appends before it deletes. A crash in between gives the same bytes twice, which the ledger knows for duplicates.
func (s *Spool) appendHeld(name string) error {
	if err := s.add(s.held[name]); err != nil {
		return err
	}
	if delete(s.held, name); s.dir == "" {
		return nil
	}
	return os.Remove(filepath.Join(s.dir, heldPrefix+name))
}

func (s *Spool) appendAllHeld() error {
	for _, name := range slices.Sorted(maps.Keys(s.held)) {
		if err := s.appendHeld(name); err != nil {
			return err
		}
	}
	return nil
}

// recoverHeld appends what an ended process held. [Spool.Read] reports any damage in it.
func (s *Spool) recoverHeld() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	s.held = map[string][]byte{}
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		if entry.Name() == heldDraft {
			err = os.Remove(path)
		} else if name, isHeld := strings.CutPrefix(entry.Name(), heldPrefix); isHeld {
			var content []byte
			content, err = os.ReadFile(path)
			s.held[name] = append(bytes.TrimSuffix(bytes.TrimPrefix(content, []byte(header)), []byte("\n")), '\n')
		}
		if err != nil {
			return err
		}
	}
	return s.appendAllHeld()
}
