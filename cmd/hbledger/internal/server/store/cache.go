package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/search"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// cacheBytes bounds the runs held in memory: some thousands that are open at once.
	cacheBytes = 32 << 20
	// idleFlushes is how many calls of Flush a run stays in memory for after its last record.
	idleFlushes = 6
)

// cache holds the runs that records are arriving for. They are saved now and then and not at each commit, which
// would cost more than the fold.
type cache struct {
	runs    map[record.Hash]*cachedRun
	unsaved []*cachedRun
	weight  int
	// sharers counts the runs that share each compiled declaration, whose weight counts once.
	sharers map[any]int
}

type cachedRun struct {
	key     record.Hash
	prefix  rowPrefix
	rules   record.Hash
	run     *projections.Run
	effects search.Run
	weight  int
	shared  sharedPart
	last    uint64 // the position of its latest record
	idle    int
	unsaved bool
	stored  bool // whether the database has an earlier state of it
	// written spares the next save two reads. It is empty until the run has been saved from this cache.
	written writtenRows
}

// writtenRows are the rows of a run that a save compares with.
type writtenRows struct{ manifest, contribution []byte }

// sharedPart is what [projections.Run.SharedWeight] returns.
type sharedPart struct {
	key    any
	weight int
}

// share makes part the one that a run holds. The zero part is none.
func (c *cache) share(cached *cachedRun, part sharedPart) {
	if cached.shared == part {
		return
	}
	if old := cached.shared; old.key != nil {
		if c.sharers[old.key]--; c.sharers[old.key] == 0 {
			delete(c.sharers, old.key)
			c.weight -= old.weight
		}
	}
	if cached.shared = part; part.key != nil {
		if c.sharers[part.key]++; c.sharers[part.key] == 1 {
			c.weight += part.weight
		}
	}
}

func (c *cache) touch(cached *cachedRun, position uint64) {
	key, bytes := cached.run.SharedWeight()
	c.share(cached, sharedPart{key, bytes})
	weight := cached.run.Weight() + len(cached.written.manifest) + len(cached.written.contribution)
	c.weight += weight - cached.weight
	cached.weight, cached.last, cached.idle = weight, position, 0
	if !cached.unsaved {
		cached.unsaved, c.unsaved = true, append(c.unsaved, cached)
	}
}

func (c *cache) unsavedWeight() (weight int) {
	for _, cached := range c.unsaved {
		weight += cached.weight
	}
	return weight
}

func (c *cache) drop(cached *cachedRun) {
	delete(c.runs, cached.key)
	c.weight -= cached.weight
	c.share(cached, sharedPart{})
}

// runOf returns the run that r belongs to, from memory, from the database, or new.
func (s *Store) runOf(r *record.Record) (cached *cachedRun, err error) {
	if cached = s.cache.runs[r.RunKey]; cached != nil {
		return cached, nil
	}
	if r.Index == 0 {
		cached = &cachedRun{key: r.RunKey, prefix: rowPrefixAt(r.Position), rules: r.RunPrevious}
		cached.run, err = s.NewRun(cached.rules)
	} else if cached, err = s.load(r.RunKey); err == nil && cached == nil {
		err = errors.New("the projections lack a run that the ledger has; run `hbledger rebuild`")
	}
	if err != nil {
		return nil, err
	}
	cached.effects = search.Run{FirstPosition: firstPositionOf(cached.prefix), Logic: cached.run.Logic()}
	if s.cache.runs == nil {
		s.cache.runs, s.cache.sharers = map[record.Hash]*cachedRun{}, map[any]int{}
	}
	s.cache.runs[r.RunKey] = cached
	return cached, nil
}

// load returns nil for a run that is not in the database.
func (s *Store) load(runKey record.Hash) (*cachedRun, error) {
	rows, err := get(s.db, key(prefixRun, runKey[:]))
	if rows == nil {
		return nil, err
	}
	value, err := get(s.db, rowPrefix(rows).row(rowState))
	if len(value) < len(record.Hash{}) {
		return nil, err
	}
	cached := &cachedRun{key: runKey, prefix: rows, rules: record.Hash(value), stored: true}
	rules, err := s.Rules(cached.rules)
	if err != nil {
		return nil, err
	}
	if cached.run, err = projections.LoadRun(value[len(cached.rules):], rules); err != nil {
		return nil, fmt.Errorf("%w; run `hbledger rebuild`", err)
	}
	cached.run.UseLedgerKey(s.ledgerKey)
	return cached, nil
}

// View calls look with the present state of the run with this full name, if there is one. look must not keep the run,
// change it, or call the store.
func (s *Store) View(name string, look func(*projections.Run)) (found bool, err error) {
	err = s.ViewEach([]string{name}, func(run *projections.Run) { found = true; look(run) })
	return found, err
}

// ViewEach is [Store.View] for several runs, in any order. It waits for the fold once, and not for each.
func (s *Store) ViewEach(names []string, look func(*projections.Run)) error {
	for _, runKey := range s.viewCached(names, look) {
		if cached, err := s.load(runKey); err != nil {
			return err
		} else if cached != nil {
			look(cached.run)
		}
	}
	return nil
}

func (s *Store) viewCached(names []string, look func(*projections.Run)) (others []record.Hash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if runKey := record.RunKey(name); s.cache.runs[runKey] != nil {
			look(s.cache.runs[runKey].run)
		} else {
			others = append(others, runKey)
		}
	}
	return others
}

// Flush saves what has changed, and lets go of idle runs. Call it every few seconds.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(); err != nil {
		return err
	}
	for _, cached := range s.cache.runs {
		if cached.idle++; cached.idle > idleFlushes {
			s.cache.drop(cached)
		}
	}
	return nil
}

func (s *Store) evict() error {
	if err := s.save(); err != nil {
		return err
	}
	oldestFirst := slices.SortedFunc(maps.Values(s.cache.runs), func(a, b *cachedRun) int { return cmp.Compare(a.last, b.last) })
	for _, cached := range oldestFirst[:len(oldestFirst)-1] {
		if s.cache.weight > cacheBytes/2 {
			s.cache.drop(cached)
		}
	}
	return nil
}
