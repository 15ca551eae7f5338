package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The store's keys. They hold digests and numbers only, because Pebble's manifest keeps keys after their deletion.
const (
	prefixState     = 'a' // → state
	prefixStamp     = 'b' // see pebbledb.Stamp
	prefixChain     = 'c' // run key → chain
	prefixDigest    = 'd' // keyed digest of an identity without seq, or of rejected or system bytes → position
	prefixPositions = 'p' // run key, first index → the positions of the run's records from there, up to the next such key
	prefixRules     = 'r' // leaf hash of a rules record → position
	prefixSpan      = 's' // keyed digest of (run, sender, source), first seq → first index, length
	prefixNode      = 't' // level, index → root of a complete subtree
	prefixChunk     = 'z' // first position → chunk. Last, so that compactions of the rest seldom touch the bulk
)

func key(prefix byte, name []byte, numbers ...uint64) []byte {
	k := append(append(make([]byte, 0, 1+len(name)+8*len(numbers)), prefix), name...)
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

// lastNumber returns the number that ends a key.
func lastNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

// numbered bounds an iterator to the keys of prefix, name and one number.
func numbered(prefix byte, name []byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: key(prefix, name, 0), UpperBound: key(prefix, name, 1<<64-1)}
}

func get(db pebble.Reader, key []byte) (value []byte, found bool, err error) {
	value, found, err = pebbledb.Get(db, key)
	return value, found, storeError(err)
}

func getPosition(db pebble.Reader, key []byte) (position uint64, found bool, err error) {
	value, found, err := get(db, key)
	if !found {
		return 0, false, err
	}
	if !readNumbers(value, &position) {
		return 0, false, fmt.Errorf("%w: an index entry is unreadable", ErrDamaged)
	}
	return position, true, err
}

// eachEntry visits the entries with a prefix, each by the rest of its key, until visit returns false.
func (l *Ledger) eachEntry(prefix byte, visit func(name, value []byte) bool) error {
	entries, err := l.db.NewIter(&pebble.IterOptions{LowerBound: []byte{prefix}, UpperBound: []byte{prefix + 1}})
	if err != nil {
		return err
	}
	defer entries.Close()
	for valid := entries.First(); valid && visit(entries.Key()[1:], entries.Value()); {
		valid = entries.Next()
	}
	return storeError(entries.Error())
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func readNumbers(b []byte, into ...*uint64) bool {
	for _, n := range into {
		var size int
		if *n, size = binary.Uvarint(b); size <= 0 {
			return false
		}
		b = b[size:]
	}
	return len(b) == 0
}

// storeError marks Pebble's reports of corruption as ours.
func storeError(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

func openStore(options Options, create bool, flushed func(pebble.FlushInfo)) (*pebble.DB, error) {
	settings := pebbledb.Options(manifestFirst{options.files()}, options.Logger, "ledger store")
	settings.ReadOnly, settings.ErrorIfExists, settings.ErrorIfNotExists = options.ReadOnly, create, !create
	settings.EventListener = &pebble.EventListener{
		FlushEnd: flushed,
		// The default ends the process; the read that met the damage gets an error in any case.
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			if options.Damaged != nil {
				options.Damaged(withRecoveryHint(fmt.Errorf("%s: %w", info.Path, info.Details)))
			}
		},
	}
	// Pebble takes its memtables out of the cache's budget.
	settings.CacheSize = 64 << 20
	settings.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone }) // chunks come compressed
	settings.TargetFileSizes[0] = 16 << 20
	settings.Experimental.SpanPolicyFunc = tableSpans
	db, err := pebble.Open(options.files().PathJoin(options.Dir, "store"), settings)
	switch {
	case err == nil:
		return db, nil
	case create || !errors.Is(err, fs.ErrNotExist) && isSystemError(err):
		return nil, fmt.Errorf("opening the ledger's store: %w", err)
	case options.ReadOnly || pebble.IsCorruptionError(err): // Pebble does not mark all that it cannot make sense of
		return nil, withRecoveryHint(fmt.Errorf("its store does not open: %w", err))
	}
	return nil, fmt.Errorf("opening the ledger's store: %w", err)
}

// isSystemError tells an error such as a lack of permission from one that the files' content causes.
func isSystemError(err error) bool {
	_, ofPath := errors.AsType[*fs.PathError](err)
	_, ofCall := errors.AsType[syscall.Errno](err)
	return ofPath || ofCall
}

// manifestFirst syncs the folder once a manifest is created in it. Pebble syncs only after it has also made the marker
// that points there, and a power cut between the two may keep the marker alone, with which no store opens.
type manifestFirst struct{ vfs.FS }

func (m manifestFirst) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := m.FS.Create(name, category)
	if err == nil && strings.HasPrefix(m.PathBase(name), "MANIFEST") {
		if err = syncDir(m.FS, m.PathDir(name)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, err
}

func syncDir(files vfs.FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// commit makes the batch durable. After an error it may or may not be.
func commit(batch *pebble.Batch) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case pebbledb.Failure:
			err = cause
		default:
			panic(cause)
		}
	}()
	return batch.Commit(pebble.Sync)
}

func hashOf(value []byte) (record.Hash, error) {
	if len(value) != len(record.Hash{}) {
		return record.Hash{}, fmt.Errorf("%w: a stored hash is missing or has the wrong size", ErrDamaged)
	}
	return record.Hash(value), nil
}
