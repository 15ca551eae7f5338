package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// Keys remembers which requests have been recorded, so that a retry records nothing. All processes that share its folder
// share it, since a retry may reach another process than the request did.
//
// It is a log in the files keys-1, keys-2 and so on, of which the last two are kept. A request takes three steps under the
// log's lock: an entry gets the [Stamp] of its events, the events are spooled, and the entry is marked as done. So a retry finds
//
//  1. no entry, and then nothing was spooled;
//  2. an entry that is done; or
//  3. an entry that is not, after a crash. It spools the events with that stamp. They then have the same bytes as any that
//     the crashed process spooled, and the ledger knows them for duplicates.
//
// An entry holds digests and numbers, and nothing of the events.
type Keys struct {
	dir  string
	sync bool
	lock *quickLock

	mu     sync.Mutex
	file   *os.File
	number uint64 // of file
	count  int64  // of the entries that have been read from it
	// newer has the entries of file, and older those of the one before. The value is nil for an entry that is done.
	newer, older map[Key]*entry
	buffer       []byte
}

// A Key is a digest of what makes two requests the same one.
type Key [16]byte

// A Stamp is what a request's events get beside their content.
type Stamp struct {
	// Source has at most 39 bytes.
	Source string
	Seq    uint64
	// Time counts whole microseconds.
	Time time.Time
}

// An entry is a key, a digest of the events' content, a stamp's time and seq, the mark, and the stamp's source padded with zeros.
type entry [80]byte

const (
	contentAt, timeAt, seqAt, doneAt, sourceAt = 16, 24, 32, 40, 41

	entryBytes  = int64(len(entry{}))
	keysPerFile = 65536
	keysPrefix  = "keys-"
)

func newEntry(key Key, content [8]byte, stamp Stamp) (e entry) {
	copy(e[:], key[:])
	copy(e[contentAt:], content[:])
	binary.BigEndian.PutUint64(e[timeAt:], uint64(stamp.Time.UnixMicro()))
	binary.BigEndian.PutUint64(e[seqAt:], stamp.Seq)
	copy(e[sourceAt:], stamp.Source)
	return e
}

func (e *entry) stamp() Stamp {
	return Stamp{
		Source: string(bytes.TrimRight(e[sourceAt:], "\x00")), Seq: binary.BigEndian.Uint64(e[seqAt:]),
		Time: time.UnixMicro(int64(binary.BigEndian.Uint64(e[timeAt:]))),
	}
}

// ErrRepeated is the answer to a request that has been recorded before.
var ErrRepeated = errors.New("that has been recorded before")

// NewKeys returns the keys in a folder that exists. It reads nothing yet. With sync, an entry survives a power loss.
func NewKeys(dir string, sync bool) *Keys {
	return &Keys{dir: dir, sync: sync, lock: newQuickLock(filepath.Join(dir, "keys.lock"))}
}

// Once calls record, which is to spool a request's events, unless that has been done under this key. It passes fresh, or else
// the stamp that a process which crashed gave to the same content.
func (k *Keys) Once(key Key, content [8]byte, fresh Stamp, record func(stamp Stamp, isFresh bool) error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.lock.Lock(); err != nil {
		return fmt.Errorf("lock the spool's keys: %w", err)
	}
	defer k.lock.Unlock() //nolint:errcheck // fails only for a file that is not open
	if err := k.catchUp(); err != nil {
		return fmt.Errorf("read the spool's keys: %w", err)
	}
	earlier, known := k.newer[key]
	if !known {
		earlier, known = k.older[key]
	}
	stamp, isFresh := fresh, true
	if known && earlier == nil {
		return ErrRepeated
	} else if known && [8]byte(earlier[contentAt:]) == content {
		stamp, isFresh = earlier.stamp(), false
	}
	e, at := newEntry(key, content, stamp), k.count*entryBytes
	_, err := k.file.WriteAt(e[:], at)
	if err == nil && k.sync {
		err = k.file.Sync()
	}
	if err != nil {
		err = fmt.Errorf("write to the spool's keys: %w", err)
	} else {
		err = record(stamp, isFresh)
	}
	if err != nil {
		return errors.Join(err, k.file.Truncate(at)) // other events will get the stamp's numbers
	}
	k.count, k.newer[key] = k.count+1, nil
	_, _ = k.file.WriteAt([]byte{1}, at+doneAt) // without the mark, a retry gives duplicates
	return nil
}

// catchUp reads what other processes have written, up to a file that has room.
func (k *Keys) catchUp() error {
	for {
		if k.file == nil || k.count >= keysPerFile {
			if err := k.openNext(); err != nil {
				return err
			}
		}
		n, err := k.file.ReadAt(k.buffer, k.count*entryBytes)
		for raw := range slices.Chunk(k.buffer[:int64(n)/entryBytes*entryBytes], int(entryBytes)) {
			var unfinished *entry
			if raw[doneAt] == 0 {
				unfinished = new(entry(raw))
			}
			k.count, k.newer[Key(raw)] = k.count+1, unfinished
		}
		if errors.Is(err, io.EOF) && k.count < keysPerFile {
			return nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
}

// openNext opens the file after the present one, or creates it.
func (k *Keys) openNext() error {
	entries, err := os.ReadDir(k.dir)
	if err != nil {
		return err
	}
	var numbers []uint64
	for _, entry := range entries {
		if digits, isKeys := strings.CutPrefix(entry.Name(), keysPrefix); isKeys {
			if number, err := strconv.ParseUint(digits, 10, 63); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	slices.Sort(numbers)
	next, passed := k.number+1, len(numbers)
	if i := slices.IndexFunc(numbers, func(number uint64) bool { return number > k.number }); i >= 0 {
		next, passed = numbers[i], i
	}
	file, err := os.OpenFile(k.path(next), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if k.sync {
		if err := fsync.Dir(k.dir); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	for _, number := range numbers[:max(passed-1, 0)] {
		_ = os.Remove(k.path(number)) // Windows refuses while another process has it open, and the next turn tries again
	}
	if k.file != nil {
		_ = k.file.Close()
	} else {
		k.buffer = make([]byte, 1024*entryBytes)
	}
	k.file, k.number, k.count, k.older, k.newer = file, next, 0, k.newer, map[Key]*entry{}
	return nil
}

func (k *Keys) path(number uint64) string {
	return filepath.Join(k.dir, keysPrefix+strconv.FormatUint(number, 10))
}

// Close frees the log's file.
func (k *Keys) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	file := k.file
	if k.file, k.number = nil, 0; file == nil {
		return k.lock.Close()
	}
	return errors.Join(file.Close(), k.lock.Close())
}
