package store

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/projections"
)

// A term is one thing that rows can be filtered by, such as "runtime=ci". Its postings list its rows by sort key, and
// all rows of a kind have their sort keys in one order, so that any terms can be intersected without reading a row.
func (s *Store) postings(kind byte, term string) []byte {
	return key(prefixPosting, s.digest(string(kind)+term))
}

// sortKey sorts the worst row first, and among equals the one seen last.
func sortKey(severity projections.Severity, last time.Time, position uint64) []byte {
	b := []byte{^byte(severity.Rank())}
	b = binary.BigEndian.AppendUint64(b, ^(uint64(last.UnixMicro()) ^ 1<<63))
	return binary.BigEndian.AppendUint64(b, ^position)
}

// nameLengths are the lengths of a subject's start that are indexed. With 0 the whole subject is.
var nameLengths = []int{1, 4, 8, 16, 0}

func (s *Store) nameKey(subject string, length int) []byte {
	if length == 0 {
		return key(prefixName, s.digest("="+subject))
	}
	return key(prefixName, s.digest("^"+subject[:length]))
}

type entry struct{ key, value []byte }

type entries struct {
	store  *Store
	prefix rowPrefix
	list   []entry
	err    error
}

func (e *entries) add(rowKey []byte, row any, place []byte, terms []string) {
	value, err := json.Marshal(row, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		e.err = err
	}
	e.list = append(e.list, entry{rowKey, value})
	for _, term := range terms {
		e.list = append(e.list, entry{append(e.store.postings(rowKey[len(e.prefix)], term), place...), rowKey})
	}
}

// derive returns the rows and index entries of a run.
func (s *Store) derive(cached *cachedRun) ([]entry, error) {
	runKey, run := cached.key, cached.run
	summary := run.Summary()
	if summary.Name == "" { // its records so far are erased, and the erasure that names it is yet to be folded
		return nil, nil
	}
	e := entries{store: s, prefix: cached.prefix, list: sealEntries(runKey, summary.Name, run)}
	for _, length := range nameLengths {
		if length <= len(summary.Subject) {
			e.list = append(e.list, entry{append(s.nameKey(summary.Subject, length), runKey[:12]...), []byte(summary.Name)})
		}
	}
	common := Filter{Runtime: summary.Runtime, Phase: summary.Phase, Labels: summary.Labels}.terms()
	common = slices.Clip(append(common, termAll))
	e.add(e.prefix.row(rowSummary), summary, sortKey(summary.Severity, summary.LastTime, summary.FirstPosition), append(common, runTerms(summary)...))

	for _, f := range run.Findings() {
		id := findingDigest(f.ID)
		terms := append(common, Filter{Run: summary.Name, Type: f.Type, State: f.State}.terms()...)
		row := e.prefix.row(rowFinding, id...)
		e.list = append(e.list, entry{key(prefixFinding, id), row})
		severity := f.Severity
		if f.State == projections.StateWithdrawn { // it comes last, and is of no severity that a filter asks for
			severity = ""
		}
		e.add(row, apiv1.Finding{Run: summary.Name, Finding: f}, append(sortKey(severity, f.LastTime, f.FirstPosition), id...), terms)
	}
	for _, c := range run.Checkpoints() {
		if c.Waits() { // the one that has waited longest comes first
			terms := append(common, Filter{Run: summary.Name, Open: summary.Open || summary.Phase == projections.PhaseLapsed}.terms()...)
			e.add(e.prefix.row(rowCheckpoint, s.digest(c.Name)...), apiv1.Checkpoint{Run: summary.Name, RunPhase: summary.Phase, Checkpoint: c}, sortKey("", time.Time{}, ^c.Position), terms)
		}
	}
	return e.list, e.err
}

func runTerms(summary projections.Summary) []string {
	terms := Filter{Open: summary.Open}.terms()
	for _, t := range summary.Types {
		terms = append(terms, Filter{Type: t}.terms()...)
	}
	if summary.Findings.Open > 0 {
		terms = append(terms, Filter{State: projections.StateOpen}.terms()...)
	}
	if summary.Findings.Withdrawn > 0 {
		terms = append(terms, Filter{State: projections.StateWithdrawn}.terms()...)
	}
	if summary.Phase == projections.PhaseErased {
		terms = append(terms, Filter{State: projections.StateErased}.terms()...)
	} else if summary.Findings.Open < summary.Findings.Total {
		terms = append(terms, Filter{State: projections.StateAcknowledged}.terms()...)
	}
	return terms
}

const termAll = "all"

func (f Filter) terms() (terms []string) {
	for _, field := range [][2]string{{"run", f.Run}, {"runtime", f.Runtime}, {"phase", f.Phase}, {"type", string(f.Type)}, {"state", string(f.State)}} {
		if field[1] != "" {
			terms = append(terms, field[0]+"="+field[1])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Labels)) {
		terms = append(terms, "label="+strconv.Quote(name)+f.Labels[name])
	}
	if f.Open {
		terms = append(terms, "open")
	}
	return terms
}
