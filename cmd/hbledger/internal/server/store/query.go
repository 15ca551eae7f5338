package store

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/projections"
)

// Filter selects rows. A row must match every field that is set.
type Filter struct {
	// Run is a full name. It applies to findings and checkpoints.
	Run     string
	Runtime string
	Labels  map[string]string
	Phase   string
	// Open selects runs that can still lapse, and checkpoints of runs that have not ended by themselves.
	Open bool
	// Severity is the least that a finding, or a run's worst finding, has.
	Severity projections.Severity
	// Type and State select findings, and runs that have such a finding.
	Type  projections.FindingType
	State projections.State
	// Since and Until select runs and findings whose time span meets theirs.
	Since, Until time.Time
	// After is the Cursor of the row to continue after.
	After string
}

// Row is one result of a query.
type Row[T any] struct {
	Value  T
	Cursor string
}

// ErrCursor says that [Filter.After] is not a cursor.
var ErrCursor = errors.New("the cursor is not one that a page gave")

// Runs yields the runs that match, the worst first and then the latest.
func (s *Store) Runs(f Filter) iter.Seq2[Row[projections.Summary], error] {
	return query(s, rowSummary, f, func(r *projections.Summary) time.Time { return r.FirstTime })
}

// Findings yields the findings that match, the worst first and then the latest.
func (s *Store) Findings(f Filter) iter.Seq2[Row[apiv1.Finding], error] {
	return query(s, rowFinding, f, func(r *apiv1.Finding) time.Time { return r.FirstTime })
}

// Checkpoints yields the pending checkpoints that match, the oldest first.
func (s *Store) Checkpoints(f Filter) iter.Seq2[Row[apiv1.Checkpoint], error] {
	f.Since = time.Time{}
	return query(s, rowCheckpoint, f, func(r *apiv1.Checkpoint) time.Time { return r.Time })
}

// Finding returns the finding with this id.
func (s *Store) Finding(id string) (finding apiv1.Finding, found bool, err error) {
	snapshot, err := s.snapshot()
	if err != nil {
		return apiv1.Finding{}, false, err
	}
	defer snapshot.Close()
	value, err := get(snapshot, key(prefixFinding, findingDigest(id)))
	if value != nil {
		value, err = get(snapshot, value)
	}
	if value == nil {
		return apiv1.Finding{}, false, err
	}
	return finding, true, json.Unmarshal(value, &finding)
}

// Match returns the full names of up to limit runs that keep accepts: those whose subject is the given one, or with
// prefix set, starts with it.
func (s *Store) Match(subject string, prefix bool, limit int, keep func(name string) bool) (names []string, err error) {
	length := 0
	for _, indexed := range nameLengths {
		if prefix && indexed <= len(subject) {
			length = max(length, indexed)
		}
	}
	snapshot, err := s.snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	entries, err := snapshot.NewIter(under(s.nameKey(subject, length)))
	if err != nil {
		return nil, err
	}
	for valid := entries.First(); valid && len(names) < limit; valid = entries.Next() {
		name := string(entries.Value())
		if _, its, _ := strings.Cut(name, "/"); strings.HasPrefix(its, subject) && keep(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, entries.Close()
}

func (s *Store) snapshot() (*pebble.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(); err != nil {
		return nil, err
	}
	return s.db.NewSnapshot(), nil
}

var pastAnySortKey = bytes.Repeat([]byte{0xff}, 32)

func under(prefix []byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: prefix, UpperBound: slices.Concat(prefix, pastAnySortKey)}
}

func query[T any](s *Store, kind byte, f Filter, firstTime func(*T) time.Time) iter.Seq2[Row[T], error] {
	return func(yield func(Row[T], error) bool) {
		err := s.scan(kind, f, func(place, value []byte) (bool, error) {
			row := Row[T]{Cursor: base64.RawURLEncoding.EncodeToString(place)}
			if err := json.Unmarshal(value, &row.Value); err != nil {
				return false, fmt.Errorf("a row is unreadable: %w; run `hbledger rebuild`", err)
			}
			return !f.Until.IsZero() && firstTime(&row.Value).After(f.Until) || yield(row, nil), nil
		})
		if err != nil {
			yield(Row[T]{}, err)
		}
	}
}

// scan visits the rows that are in the postings of all of the filter's terms.
func (s *Store) scan(kind byte, f Filter, visit func(place, row []byte) (more bool, err error)) error {
	at, err := base64.RawURLEncoding.DecodeString(f.After)
	if err != nil {
		return ErrCursor
	}
	snapshot, err := s.snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	terms := f.terms()
	if terms == nil {
		terms = []string{termAll}
	}
	lists := make([]postingList, len(terms))
	for i, term := range terms {
		lists[i].prefix = s.postings(kind, term)
		if lists[i].Iterator, err = snapshot.NewIter(under(lists[i].prefix)); err != nil {
			return err
		}
		defer lists[i].Close()
	}
	bound := sortKey(f.Severity, f.Since, 0)
	leastSevere, since := bound[0], bound[1:9]
	for {
		if at, err = intersect(lists, append(at, 0)); at == nil || at[0] > leastSevere {
			return err
		}
		if !f.Since.IsZero() && bytes.Compare(at[1:9], since) > 0 { // the rest of this severity is older still
			at = append(at[:1], pastAnySortKey...)
			continue
		}
		row, err := get(snapshot, lists[0].Value())
		if err != nil {
			return err
		}
		if more, err := visit(at, row); !more || err != nil {
			return err
		}
	}
}

type postingList struct {
	*pebble.Iterator
	prefix []byte
}

// intersect moves all lists to the first sort key from at on that they share, and returns it, or nil if there is none.
func intersect(lists []postingList, at []byte) ([]byte, error) {
	for i, agreed := 0, 0; agreed < len(lists); i = (i + 1) % len(lists) {
		list := lists[i]
		if !list.SeekGE(slices.Concat(list.prefix, at)) {
			return nil, list.Error()
		}
		if found := list.Key()[len(list.prefix):]; !bytes.Equal(found, at) {
			at, agreed = bytes.Clone(found), 0
		}
		agreed++
	}
	return at, nil
}
