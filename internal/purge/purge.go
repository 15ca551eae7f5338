// Package purge gets values that were overwritten or deleted out of the files of a Pebble store that stays open.
//
// Pebble keeps such a value in three places: in a table until a compaction meets it, in a log that waits to be used
// again, and in a compacted table for as long as an iterator is older than the compaction.
package purge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrInUse says that a reader still needs what is to go. Trying again later is all that it takes.
var ErrInUse = errors.New("a read that began before the erasure, such as a backup or a verification, is still under way")

// Store is an open store. Only one purge may be under way in it.
type Store struct {
	DB  *pebble.DB
	FS  vfs.FS
	Dir string
	// Writers is held by whoever writes to the store.
	Writers sync.Locker
}

// Flush is Pebble's, but gives up when ctx ends: Pebble retries a flush that fails for ever.
func (s Store) Flush(ctx context.Context) error {
	flushed, err := s.DB.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Logs empties every log of what was written before the call. Writers wait for two small flushes.
//
// Pebble writes a new log over an old one, which makes a sync cheaper, and so keeps a few. Turning that off would slow
// every commit for the sake of a rare erasure.
func (s Store) Logs(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	s.Writers.Lock() // a write could make a spare log the current one
	defer s.Writers.Unlock()
	// The log that the first flush turns to may be an old one, with its old tail. That of the second is blank.
	for range 2 {
		if err := s.Flush(ctx); err != nil {
			return err
		}
		logs, err := s.files(".log")
		if err != nil {
			return err
		}
		spare := slices.Sorted(maps.Keys(logs))
		for _, number := range spare[:max(len(spare)-1, 0)] {
			if err := s.blank(logs[number]); err != nil {
				return err
			}
		}
	}
	return s.syncDir()
}

// blank replaces a file in one step, since Pebble fails if a spare log is missing.
func (s Store) blank(name string) error {
	temporary := s.FS.PathJoin(s.Dir, "blank")
	file, err := s.FS.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return s.FS.Rename(temporary, s.FS.PathJoin(s.Dir, name))
}

// Range compacts the keys from start up to end, which are flushed and no longer written, until each is in one table
// only. That drops older values in a store that has never had a snapshot.
func (s Store) Range(ctx context.Context, start, end []byte) error {
	for {
		levels, err := s.DB.SSTables(pebble.WithKeyRangeFilter(start, end))
		if err != nil {
			return err
		}
		layers := len(levels[0]) // only the tables of level 0 overlap each other
		for _, tables := range levels[1:] {
			layers += min(len(tables), 1)
		}
		if layers <= 1 {
			return nil
		}
		if err := s.DB.Compact(ctx, start, end, false); err != nil {
			return err
		}
	}
}

// All writes every table anew, with nothing that was overwritten or deleted before the call. That also reaches what a
// snapshot once made a compaction keep. It sets the keys first and last, which must lie before and after all others.
func (s Store) All(ctx context.Context, first, last []byte) error {
	now, err := s.span(ctx, first, last)
	if err != nil {
		return err
	}
	if err := await(ctx, func() (bool, error) {
		snapshots := s.DB.Metrics().Snapshots
		return snapshots.Count == 0 || uint64(snapshots.EarliestSeqNum) >= now, nil
	}); err != nil {
		return err
	}
	old, err := s.live()
	// A compaction takes in all tables between its first and last key. One of Pebble's own may part the two, though.
	for err == nil && len(old) > 0 {
		if _, err = s.span(ctx, first, last); err == nil {
			err = s.DB.Compact(ctx, first, append(slices.Clone(last), 0), false)
		}
		if err == nil {
			var live map[uint64]bool
			live, err = s.live()
			maps.DeleteFunc(old, func(number uint64, _ bool) bool { return !live[number] })
		}
	}
	return err
}

// span writes two keys to a table, and returns their sequence number.
func (s Store) span(ctx context.Context, first, last []byte) (sequence uint64, err error) {
	batch := s.DB.NewBatch()
	defer batch.Close()
	s.Writers.Lock()
	if err = errors.Join(batch.Set(first, nil, nil), batch.Set(last, nil, nil)); err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	s.Writers.Unlock()
	if err != nil {
		return 0, err
	}
	return uint64(batch.SeqNum()), s.Flush(ctx)
}

// replaced are the tables that compactions had replaced at some moment. Those replaced later do not count, or readers
// that overlap would keep a busy store from ever being done.
type replaced struct {
	store Store
	files map[uint64]string // and the live ones, until await has looked
}

// Gone returns a function that gives nil once the tables that are replaced by now are deleted, which a read that began
// earlier holds up. It waits for about a second, and may be called again.
func (s Store) Gone() (func(context.Context) error, error) {
	files, err := s.files(".sst")
	return replaced{s, files}.await, err
}

func (r replaced) await(ctx context.Context) error {
	if len(r.files) == 0 {
		return nil
	}
	return await(ctx, func() (bool, error) {
		live, err := r.store.live()
		if err != nil {
			return false, err
		}
		present, err := r.store.files(".sst")
		if err == nil {
			err = r.store.syncDir()
		}
		if err != nil {
			return false, err
		}
		maps.DeleteFunc(r.files, func(number uint64, _ string) bool { return live[number] || present[number] == "" })
		return len(r.files) == 0, nil
	})
}

func (s Store) live() (map[uint64]bool, error) {
	levels, err := s.DB.SSTables()
	live := map[uint64]bool{}
	for _, table := range slices.Concat(levels...) {
		live[uint64(table.BackingSSTNum)] = true
	}
	return live, err
}

// files returns the names of the store's files of one kind, by their numbers.
func (s Store) files(suffix string) (map[uint64]string, error) {
	names, err := s.FS.List(s.Dir)
	if err != nil {
		return nil, fmt.Errorf("listing the store's files: %w", err)
	}
	files := map[uint64]string{}
	for _, name := range names {
		if digits, ok := strings.CutSuffix(name, suffix); ok {
			if number, err := strconv.ParseUint(digits, 10, 64); err == nil {
				files[number] = name
			}
		}
	}
	return files, nil
}

func (s Store) syncDir() error {
	dir, err := s.FS.OpenDir(s.Dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// await gives readers a moment to finish.
func await(ctx context.Context, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause *= 2 {
		if ok, err := done(); ok || err != nil {
			return err
		} else if pause > time.Second/2 {
			return ErrInUse
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
