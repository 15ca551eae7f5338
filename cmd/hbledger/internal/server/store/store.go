// Package store keeps the projections: each run's folded state, and indexes to find runs, findings and checkpoints by.
//
// All of it is a function of the ledger, and follows the ledger with a cursor of its own. So nothing here is synced:
// a store that is behind catches up, and one that is unreadable, of other logic or of another history is rebuilt.
// Of each effect it keeps only what a search needs; [Store.Replay] folds a run's records again for the rest.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/search"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/internal/purge"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Options say where the store lives, and who hears of its changes.
type Options struct {
	Dir string
	// Disk is for hbledger's own use. Leave it zero.
	Disk pebbledb.Disk
	// Observe, if set, is called for each record that touches a finding or a checkpoint or changes its run's summary.
	// It is called again for records that are folded again. It must not call the store, or keep its arguments.
	Observe func(*projections.Run, *record.Record, *projections.Step)
	// SearchBlockSize is how many effects the search index keeps together. 0 is the default.
	SearchBlockSize int
	// Logger may be nil.
	Logger *slog.Logger
}

func (o Options) files() vfs.FS { return pebbledb.Files(o.Disk) }

// Store is the projections of one ledger. One goroutine feeds it, and any may read it.
type Store struct {
	db      *pebble.DB
	ledger  *ledger.Ledger
	options Options
	rules   *lru.Cache[record.Hash, *projections.Rules]
	cursor  atomic.Uint64
	damage  atomic.Pointer[error]
	keys    keyCache

	mu    sync.Mutex // guards what follows, and the runs in the cache
	last  record.Hash
	saved uint64 // the cursor in the database
	cache cache
	step  projections.Step
	// effects is the search index.
	effects *search.Index
}

// progress says what the database is a projection of.
type progress struct {
	Layout int         `json:"layout"`
	Logic  uint64      `json:"logic"`
	Cursor uint64      `json:"cursor"`
	Last   record.Hash `json:"last"` // the hash of the leaf before Cursor
}

const layoutVersion = 12

// Open opens the projections of l, or starts them afresh. [Store.CatchUp] brings them up to date.
func Open(l *ledger.Ledger, options Options) (*Store, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	const cachedRules = 16
	rules, err := lru.New[record.Hash, *projections.Rules](cachedRules)
	if err != nil {
		return nil, err
	}
	s := &Store{ledger: l, options: options, rules: rules}
	if err := s.open(); err != nil {
		options.Logger.Warn("rebuilding the projections from the ledger", "cause", err)
		if err := options.files().RemoveAll(options.Dir); err != nil {
			return nil, err
		}
		s.damage.Store(nil)
		if err := s.open(); err != nil {
			return nil, fmt.Errorf("opening the projections: %w", err)
		}
	}
	return s, nil
}

func (s *Store) open() (err error) {
	settings := pebbledb.Options(s.options.files(), s.options.Logger, "projection store")
	settings.EventListener = &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) { s.damage.Store(&info.Details) }}
	settings.CacheSize = 48 << 20         // with the memtables
	settings.TargetFileSizes[0] = 8 << 20 // each start looks at every table
	settings.Experimental.SpanPolicyFunc = tableSpans
	if s.db, err = pebble.Open(s.options.Dir, settings); err != nil {
		return err
	}
	if s.effects, err = search.Open(s.db, s.ledger, s.options.SearchBlockSize); err == nil {
		err = s.resume()
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

func (s *Store) resume() error {
	value, err := get(s.db, []byte{prefixProgress})
	if value == nil {
		return err
	}
	var p progress
	if err := json.Unmarshal(value, &p); err != nil {
		return err
	}
	if p.Layout != layoutVersion || p.Logic != projections.NewestLogic() {
		return errors.New("they were made by another release")
	}
	if err := pebbledb.CheckStamps(s.db, prefixStamp, p.Cursor); err != nil {
		return err
	}
	raw, err := s.ledger.At(p.Cursor - 1)
	if err != nil {
		return err
	}
	if leaf, err := record.ParseLeaf(raw.Leaf); err != nil || leaf.Hash() != p.Last {
		return errors.New("they were made from another history")
	}
	s.cursor.Store(p.Cursor)
	s.last, s.saved = p.Last, p.Cursor
	return nil
}

// Cursor returns how many of the ledger's records have been folded.
func (s *Store) Cursor() uint64 { return s.cursor.Load() }

// Damage returns what a read or a compaction has found wrong with a file, if anything. [Store.Reset] repairs it.
func (s *Store) Damage() error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// Reset deletes all projections, without reading them.
func (s *Store) Reset() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cursor.Store(0)
	s.last, s.saved, s.cache = record.Hash{}, 0, cache{}
	s.effects.Reset()
	defer s.damage.Store(nil)
	return s.db.Excise(context.Background(), pebble.KeyRange{Start: []byte{0}, End: []byte{0xff}})
}

// Close saves and closes the store. A damaged one is removed, for the next start to rebuild.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Damage() != nil {
		return errors.Join(s.db.Close(), s.options.files().RemoveAll(s.options.Dir))
	}
	err := s.save()
	if err == nil {
		pebbledb.ShortenLog(s.db)
	}
	return errors.Join(err, s.db.Close())
}

// get returns nil for a key that is not there.
func get(db pebble.Reader, key []byte) ([]byte, error) {
	value, _, err := pebbledb.Get(db, key)
	return value, err
}

// Scrub removes from the store's files all that the erasures folded so far have removed from the projections. Folding
// and reads go on meanwhile, but no other Scrub may. The bytes are gone once gone returns nil, which earlier reads hold up.
//
// A run's rows and index entries lie all over the store, so all of it is written anew, however many runs are erased.
func (s *Store) Scrub(ctx context.Context) (gone func(context.Context) error, _ error) {
	var effects *search.Purge
	s.mu.Lock()
	err := s.save()
	if err == nil {
		effects, err = s.effects.BeginPurge(ctx, &s.mu)
	}
	s.mu.Unlock()
	if err == nil {
		err = effects.Run(ctx)
	}
	if err == nil {
		err = s.files().All(ctx, []byte{0}, []byte{0xfe})
	}
	if err == nil {
		err = s.files().Logs(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.files().Gone()
}

func (s *Store) files() purge.Store {
	return purge.Store{DB: s.db, FS: s.options.files(), Dir: s.options.Dir, Writers: &s.mu}
}
