// Package spool keeps events, in order, from when they are accepted until they have receipts.
//
// A spool is a folder of segments. Each is named by sixteen hex digits and ".spool": the name of the segment before
// it plus that segment's size, so that a missing or shortened one shows. A segment is text:
//
//	hbledger-spool 1
//	<CRC-32 (IEEE) of the event, 8 hex digits> <the event's JSON>
//	…
//
// Every later release must read version 1. The last segment may end with zeros, and before them with an unfinished line,
// which was never accepted; both are cut off. Any other line that fails its checksum is copied to a file named
// damaged-… and reported.
//
// The file "note" has the same form, with one line that is not an event: see [Spool.LeaveNote]. So has each file "held-…":
// see [Spool.Hold].
//
// Receipts are not written down. A segment is deleted when all its events have theirs, so after a crash some are
// sent again, and the ledger knows them for duplicates.
package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// Errors that the SDK exports.
var (
	ErrFull    = errors.New("the spool is full")
	ErrInUse   = errors.New("the spool is in use by another client")
	ErrDamaged = errors.New("the spool is damaged")
	ErrClosed  = errors.New("the client is closed")
)

// maxSegmentBytes bounds what is sent twice after a crash, and how far the folder may exceed its limit.
const maxSegmentBytes = 4 << 20

// A Spool is a queue of events. Offsets count its bytes from 0 at the time it was opened.
//
// Append may be called from any goroutine. One goroutine at a time may Read and one may Release, and neither may
// overlap with Close.
type Spool struct {
	dir   string // empty if the events are only in memory
	limit int64
	sync  bool
	lock  *flock.Flock
	// leaving is the second lock, once the spool is about to be closed.
	leaving atomic.Pointer[flock.Flock]

	deleting sync.Mutex // held while segments are deleted

	mu       sync.Mutex
	segments []*segment // without gaps, up to end
	active   *segment   // the last segment, if it takes more events
	nextName int64      // of the segment after the last
	released int64
	end      int64
	sealed   bool
	line     []byte
	held     map[string][]byte // lines, by their name
}

type segment struct {
	start, end int64
	path       string
	file       *os.File // while it is active
	mapping    []byte   // of the active file, if it is busy
	mapTried   bool
	memory     []byte // in place of a file
}

// InMemory returns a spool that is lost with the process.
func InMemory(limit int64) *Spool { return &Spool{limit: limit} }

// Append adds events, each of which must be one line. Once it returns nil they survive the process, and if the spool
// syncs, a power loss. After an error none of them is in the spool.
func (s *Spool) Append(events ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(events); err != nil {
		return err
	}
	return s.add(s.line)
}

// admit puts the events' lines into s.line, and fails unless the spool takes them.
func (s *Spool) admit(events [][]byte) error {
	if s.sealed {
		return ErrClosed
	}
	s.line = appendLines(s.line[:0], events)
	if s.end-s.released+int64(len(s.line)) > s.limit {
		return fmt.Errorf("%w: %d bytes of events await their receipts, and the limit is %d", ErrFull, s.end-s.released, s.limit)
	}
	return nil
}

func (s *Spool) add(line []byte) error {
	if s.active == nil || s.active.end-s.active.start+int64(len(line)) > s.segmentBytes() {
		if err := s.startSegment(); err != nil {
			return fmt.Errorf("start a spool segment: %w", err)
		}
	}
	if err := s.write(s.active, line); err != nil {
		return fmt.Errorf("write to the spool: %w", err)
	}
	return nil
}

func (s *Spool) segmentBytes() int64 { return min(maxSegmentBytes, s.limit/4) }

func (s *Spool) write(to *segment, line []byte) error {
	if to.file == nil {
		to.memory = append(to.memory, line...)
	} else if err := s.writeFile(to, line); err != nil {
		if to.mapping != nil { // its bytes may be gone, and a line that followed zeros would be lost with them
			return errors.Join(err, s.closeActive())
		}
		return errors.Join(err, to.file.Truncate(to.end-to.start))
	}
	size := int64(len(line))
	to.end += size
	s.end += size
	s.nextName += size
	return nil
}

func (s *Spool) writeFile(to *segment, line []byte) error {
	if !s.sync {
		to.mapIfBusy(s.segmentBytes())
	}
	if to.mapping != nil {
		return to.copyLines(line)
	}
	_, err := to.file.WriteAt(line, to.end-to.start)
	if err == nil && s.sync {
		err = to.file.Sync()
	}
	return err
}

func (s *Spool) startSegment() error {
	if err := s.closeActive(); err != nil {
		return err
	}
	next := &segment{start: s.end, end: s.end}
	var err error
	if s.dir == "" {
		next.memory = make([]byte, 0, s.segmentBytes())
	} else {
		next.path = filepath.Join(s.dir, fmt.Sprintf("%016x%s", s.nextName, suffix))
		if next.file, err = os.OpenFile(next.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		if s.sync {
			err = fsync.Dir(s.dir)
		}
	}
	if err == nil {
		err = s.write(next, []byte(header))
	}
	if err != nil {
		return errors.Join(err, next.file.Close(), os.Remove(next.path))
	}
	s.segments, s.active = append(s.segments, next), next
	return nil
}

func (s *Spool) closeActive() error {
	active := s.active
	if s.active = nil; active == nil || active.file == nil {
		return nil
	}
	return errors.Join(active.unmap(), active.file.Close())
}

// Bounds returns the offsets between which events await their receipts.
func (s *Spool) Bounds() (released, end int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.released, s.end
}

// Release forgets the events before offset. An error means only that a segment could not be deleted yet.
func (s *Spool) Release(offset int64) error {
	s.mu.Lock()
	s.released = offset
	s.mu.Unlock()
	return s.deleteReleased()
}

// Clear deletes the last segment too, if all its events have been released. A process that then ends without Close leaves
// nothing that looks undelivered.
func (s *Spool) Clear() (err error) {
	s.mu.Lock()
	if s.released == s.end {
		err = s.closeActive()
	}
	s.mu.Unlock()
	return errors.Join(err, s.deleteReleased())
}

// deleteReleased deletes in order, so that a crash leaves no gap, and outside the lock, so that Append need not wait.
func (s *Spool) deleteReleased() error {
	s.deleting.Lock()
	defer s.deleting.Unlock()
	for {
		s.mu.Lock()
		if len(s.segments) == 0 || s.segments[0] == s.active || s.segments[0].end > s.released {
			s.mu.Unlock()
			return nil
		}
		path := s.segments[0].path
		s.mu.Unlock()
		if path != "" {
			if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
				return fmt.Errorf("delete a spool segment: %w", err)
			}
		}
		s.mu.Lock()
		s.segments[0] = nil
		s.segments = s.segments[1:]
		s.mu.Unlock()
	}
}

// Seal appends the events that are held, and makes every later Append fail. It reports whether the spool was still open.
func (s *Spool) Seal() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := !s.sealed
	if open {
		_ = s.appendAllHeld() // if that fails, they are left for the next Open
	}
	s.sealed = true
	return open
}

// Close leaves the events that have no receipts for the next [Open].
func (s *Spool) Close() error {
	s.mu.Lock()
	s.sealed = true
	err := s.closeActive()
	s.mu.Unlock()
	err = errors.Join(err, s.deleteReleased())
	if s.lock != nil {
		err = errors.Join(err, s.lock.Unlock())
	}
	if leaving := s.leaving.Load(); leaving != nil {
		err = errors.Join(err, leaving.Close())
	}
	return err
}
