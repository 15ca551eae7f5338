// Package pebbledb is what the ledger's store and the projections' store both do with Pebble.
package pebbledb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Disk is a file system in a form that only this module can make, which keeps Pebble's types out of our exported API.
// The zero Disk is the real one.
type Disk struct{ files vfs.FS }

// On returns the Disk of a file system.
func On(files vfs.FS) Disk { return Disk{files} }

// Files returns the file system of a Disk.
func Files(d Disk) vfs.FS {
	if d.files == nil {
		return vfs.Default
	}
	return d.files
}

// Options returns the settings that the stores share. name is the store's in the log.
func Options(files vfs.FS, log *slog.Logger, name string) *pebble.Options {
	options := &pebble.Options{
		FS: files,
		// Pinned, so that an upgrade of Pebble changes no file. From this version on, damage inside the synced part
		// of the log is told from a torn tail.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             logger{log, name},
		MemTableSize:       16 << 20,
		// Index keys are digests, so each compaction rewrites all of a level's. This gathers sixteen flushes for one,
		// where the default of two made ingest slow down as the index grew.
		L0CompactionThreshold: 32,
		L0StopWritesThreshold: 64,
		// They would open every table at each start, and have an index rewritten after each flush that deletes from it.
		DisableTableStats: true,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return options
}

// Get returns a copy of a key's value.
func Get(db pebble.Reader, key []byte) (value []byte, found bool, err error) {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	return bytes.Clone(value), true, closer.Close()
}

// Stamp marks a batch as the one after the batch that was stamped previous, or with 0 as the first. next is higher.
//
// Pebble takes a damaged manifest for one with a torn tail, forgets the tables that it names last, and replays the newest
// log over what is left. The store then looks up to date, and has a hole. But each stamp deletes the one before it, so the
// stamp before a hole comes back, and [CheckStamps] finds it.
func Stamp(batch *pebble.Batch, prefix byte, previous, next uint64) error {
	if previous == 0 {
		return errors.Join(batch.Set(stampKey(prefix, 0), nil, nil), batch.Set(stampKey(prefix, next), nil, nil))
	}
	return errors.Join(batch.SingleDelete(stampKey(prefix, previous), nil), batch.Set(stampKey(prefix, next), nil, nil))
}

func stampKey(prefix byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{prefix}, number)
}

// CheckStamps fails if the store lacks any batch before the one that was stamped last.
func CheckStamps(db pebble.Reader, prefix byte, last uint64) error {
	if last == 0 {
		return nil
	}
	stamps, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte{prefix}, UpperBound: []byte{prefix + 1}})
	if err != nil {
		return err
	}
	whole := stamps.First() && bytes.Equal(stamps.Key(), stampKey(prefix, 0)) && stamps.Next() && bytes.Equal(stamps.Key(), stampKey(prefix, last))
	if err := stamps.Close(); err != nil || whole {
		return err
	}
	return errors.New("the store has its newest writes and lacks earlier ones, so its manifest was cut or damaged")
}

// ShortenLog spares the next start the replay of a long log, if the disk lets it.
func ShortenLog(db *pebble.DB) {
	const (
		longLog  = 256 << 10
		patience = 2 * time.Second // Pebble retries a flush that fails for ever
	)
	if db.Metrics().WAL.Size < longLog {
		return
	}
	if flushed, err := db.AsyncFlush(); err == nil {
		select {
		case <-flushed:
		case <-time.After(patience):
		}
	}
}

// Failure is what a store panics with when it cannot go on.
type Failure struct{ error }

type logger struct {
	*slog.Logger
	name string
}

func (logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) {
	l.Error(l.name, "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return: if it did, Pebble would report a failed commit as a success.
func (logger) Fatalf(format string, args ...any) { panic(Failure{fmt.Errorf(format, args...)}) }
