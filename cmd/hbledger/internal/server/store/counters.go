package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/projections"
)

// Counters make an overview cost as much as there are days, senders and repositories, however many runs there are.
//
// Each run keeps a row of what it adds to them. When that changes, the old row is subtracted and the new one added, in
// the batch that saves the run. A counter at zero is deleted, so an erased run's repository goes with its last finding.
// A time span is counted on its first day and on its last, so a long one costs no more than a short one.

// Counts has the number of runs at index 0, and of open findings at the rank of their severity.
type Counts [5]int64

// Runs returns the number of runs.
func (c Counts) Runs() int64 { return c[0] }

// Add adds other times a factor.
func (c *Counts) Add(other Counts, factor int64) {
	for i, n := range other {
		c[i] += n * factor
	}
}

// Counters are those of one sender's runs, or of all runs.
type Counters struct {
	// Began and Ended count time spans by their first and last day, which is the Unix time of its start in UTC.
	Began, Ended map[int64]Counts
	// Senders and Repositories count open findings only.
	Senders, Repositories map[string]Counts
}

// The kinds of counter.
const (
	counterBegan      = 'b'
	counterEnded      = 'e'
	counterRepository = 'r'
	counterSender     = 's'
)

type counter struct {
	Day    int64  `json:"d,omitzero"`
	Name   string `json:"n,omitempty"`
	Counts Counts `json:"c"`
}

// contribution is what one run adds to the counters.
type contribution struct {
	Sender     string        `json:"s"`
	Repository string        `json:"r,omitempty"`
	Spans      []countedSpan `json:"t"`
}

type countedSpan struct {
	Began  int64  `json:"b"`
	Ended  int64  `json:"e"`
	Counts Counts `json:"c"`
}

func contributionOf(run *projections.Run) (c contribution) {
	summary := run.Summary()
	if summary.Name == "" {
		return c
	}
	count := func(first, last time.Time, index int) {
		ended := last.Truncate(24 * time.Hour).Unix()
		began := min(first.Truncate(24*time.Hour).Unix(), ended)
		i := slices.IndexFunc(c.Spans, func(s countedSpan) bool { return s.Began == began && s.Ended == ended })
		if i < 0 {
			i, c.Spans = len(c.Spans), append(c.Spans, countedSpan{Began: began, Ended: ended})
		}
		c.Spans[i].Counts[index]++
	}
	c.Sender = summary.Runtime
	if count(summary.FirstTime, summary.LastTime, 0); summary.Findings.Open == 0 {
		return c
	}
	c.Repository = summary.Labels[describe.RepositoryLabel]
	for _, f := range run.Findings() {
		if f.State == projections.StateOpen {
			count(f.FirstTime, f.LastTime, f.Severity.Rank())
		}
	}
	return c
}

// counterChanges gathers what one batch adds to the counters.
type counterChanges map[counterID]Counts

type counterID struct {
	// scope is a sender's name, or empty for all runs.
	scope string
	kind  byte
	day   int64
	name  string
}

func (changes counterChanges) add(c contribution, factor int64) {
	add := func(id counterID, counts Counts) {
		for _, id.scope = range []string{"", c.Sender} {
			sum := changes[id]
			sum.Add(counts, factor)
			changes[id] = sum
		}
	}
	for _, span := range c.Spans {
		add(counterID{kind: counterBegan, day: span.Began}, span.Counts)
		add(counterID{kind: counterEnded, day: span.Ended}, span.Counts)
		span.Counts[0] = 0
		if add(counterID{kind: counterSender, name: c.Sender}, span.Counts); c.Repository != "" {
			add(counterID{kind: counterRepository, name: c.Repository}, span.Counts)
		}
	}
}

var counterEncoding = jsontext.AllowInvalidUTF8(true)

// recount saves a run's contribution and returns it, and adds to changes how it differs from the stored one.
func (s *Store) recount(batch *pebble.Batch, cached *cachedRun, stored []byte, changes counterChanges) ([]byte, error) {
	now := contributionOf(cached.run)
	value, err := json.Marshal(now, counterEncoding)
	if err != nil || bytes.Equal(value, stored) {
		return value, err
	}
	if stored != nil {
		before, err := decodeRow[contribution](stored)
		if err != nil {
			return nil, err
		}
		changes.add(before, -1)
	}
	changes.add(now, 1)
	return value, batch.Set(cached.prefix.row(rowContribution), value, nil)
}

func (s *Store) counterPrefix(scope string) []byte {
	return key(prefixCounter, s.digest("counters of "+scope))
}

func (s *Store) saveCounters(batch *pebble.Batch, changes counterChanges) error {
	byKey := map[string]counter{}
	for id, change := range changes {
		if change == (Counts{}) {
			continue
		}
		which := binary.BigEndian.AppendUint64(nil, uint64(id.day))
		if id.name != "" {
			which = s.digest("counter " + id.name)
		}
		byKey[string(slices.Concat(s.counterPrefix(id.scope), []byte{id.kind}, which))] = counter{id.day, id.name, change}
	}
	for _, name := range slices.Sorted(maps.Keys(byKey)) {
		sum := byKey[name]
		stored, err := get(s.db, []byte(name))
		if stored != nil {
			var before counter
			before, err = decodeRow[counter](stored)
			sum.Counts.Add(before.Counts, 1)
		}
		if err != nil {
			return err
		}
		if sum.Counts == (Counts{}) {
			err = batch.Delete([]byte(name), nil)
		} else if stored, err = json.Marshal(sum, counterEncoding); err == nil {
			err = batch.Set([]byte(name), stored, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Counters returns those of a sender's runs, or with no sender, of all runs.
func (s *Store) Counters(sender string) (c Counters, err error) {
	snapshot, err := s.snapshot()
	if err != nil {
		return c, err
	}
	defer snapshot.Close()
	prefix := s.counterPrefix(sender)
	entries, err := snapshot.NewIter(under(prefix))
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, entries.Close()) }()
	c = Counters{map[int64]Counts{}, map[int64]Counts{}, map[string]Counts{}, map[string]Counts{}}
	for entries.First(); entries.Valid(); entries.Next() {
		one, err := decodeRow[counter](entries.Value())
		if err != nil {
			return c, fmt.Errorf("reading the counters: %w", err)
		}
		switch entries.Key()[len(prefix)] {
		case counterBegan:
			c.Began[one.Day] = one.Counts
		case counterEnded:
			c.Ended[one.Day] = one.Counts
		case counterSender:
			c.Senders[one.Name] = one.Counts
		case counterRepository:
			c.Repositories[one.Name] = one.Counts
		}
	}
	return c, nil
}
