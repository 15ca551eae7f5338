package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// cacheBytes bounds the runs held in memory: some thousands that are open at once.
	cacheBytes = 32 << 20
	// idleTidies is how many calls of Tidy a run stays in memory for after its last record.
	idleTidies = 6
)

// cache holds the runs that records are arriving for. They are saved now and then and not at each commit, which
// would cost more than the fold.
type cache struct {
	runs    map[record.Hash]*heldRun
	unsaved []*heldRun
	weight  int
}

type heldRun struct {
	key     record.Hash
	home    home
	rules   record.Hash
	run     *projections.Run
	weight  int
	last    uint64 // the position of its latest record
	idle    int
	unsaved bool
	stored  bool // whether the database has an earlier state of it
}

func (c *cache) touch(held *heldRun, position uint64) {
	weight := held.run.Weight()
	c.weight += weight - held.weight
	held.weight, held.last, held.idle = weight, position, 0
	if !held.unsaved {
		held.unsaved, c.unsaved = true, append(c.unsaved, held)
	}
}

func (c *cache) drop(held *heldRun) {
	delete(c.runs, held.key)
	c.weight -= held.weight
}

// hold returns the run that r belongs to, from memory, from the database, or new.
func (s *Store) hold(r *record.Record) (held *heldRun, err error) {
	if held = s.cache.runs[r.RunKey]; held != nil {
		return held, nil
	}
	if r.Index == 0 {
		held = &heldRun{key: r.RunKey, home: homeAt(r.Position), rules: r.RunPrevious}
		held.run, err = s.NewRun(held.rules)
	} else if held, err = s.load(r.RunKey); err == nil && held == nil {
		err = errors.New("the projections lack a run that the ledger has; run `hbledger rebuild`")
	}
	if err != nil {
		return nil, err
	}
	if s.cache.runs == nil {
		s.cache.runs = map[record.Hash]*heldRun{}
	}
	s.cache.runs[r.RunKey] = held
	return held, nil
}

// load returns nil for a run that is not in the database.
func (s *Store) load(runKey record.Hash) (*heldRun, error) {
	rows, err := get(s.db, key(prefixRun, runKey[:]))
	if rows == nil {
		return nil, err
	}
	value, err := get(s.db, home(rows).row(rowState))
	if len(value) < len(record.Hash{}) {
		return nil, err
	}
	held := &heldRun{key: runKey, home: rows, rules: record.Hash(value), stored: true}
	rules, err := s.Rules(held.rules)
	if err != nil {
		return nil, err
	}
	if held.run, err = projections.LoadRun(value[len(held.rules):], rules); err != nil {
		return nil, fmt.Errorf("%w; run `hbledger rebuild`", err)
	}
	held.run.UseLedgerKey(s.ledgerKey)
	return held, nil
}

// View calls look with the present state of the run with this full name, if there is one. look must not keep the run,
// change it, or call the store.
func (s *Store) View(name string, look func(*projections.Run)) (found bool, err error) {
	runKey := record.RunKey(name)
	s.mu.Lock()
	held := s.cache.runs[runKey]
	if held != nil {
		defer s.mu.Unlock()
	} else {
		s.mu.Unlock()
		if held, err = s.load(runKey); held == nil {
			return false, err
		}
	}
	look(held.run)
	return true, nil
}

// Tidy saves what has changed, and lets go of idle runs. Call it every few seconds.
func (s *Store) Tidy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(); err != nil {
		return err
	}
	for _, held := range s.cache.runs {
		if held.idle++; held.idle > idleTidies {
			s.cache.drop(held)
		}
	}
	return nil
}

func (s *Store) makeRoom() error {
	if err := s.save(); err != nil {
		return err
	}
	oldestFirst := slices.SortedFunc(maps.Values(s.cache.runs), func(a, b *heldRun) int { return cmp.Compare(a.last, b.last) })
	for _, held := range oldestFirst[:len(oldestFirst)-1] {
		if s.cache.weight > cacheBytes/2 {
			s.cache.drop(held)
		}
	}
	return nil
}
