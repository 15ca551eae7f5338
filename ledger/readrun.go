package ledger

import (
	"fmt"
	"iter"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/internal/parallel"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// One goroutine reads ahead in about this many chunks of a run, and at most this much of its bodies.
const (
	readAheadChunks = 4
	readAheadBytes  = 256 << 10
)

// RunRecords yields the committed records of one chain, from its record index on. It ends after an error, and gives
// one if a record does not follow the one before it or match its digest: what is shown of a run is what was hashed.
// An erased run has no body but the erasure's, even before [Ledger.Scrub] has removed the others.
func (l *Ledger) RunRecords(runKey record.Hash, index uint64) iter.Seq2[record.Raw, error] {
	return func(yield func(record.Raw, error) bool) {
		size, next := l.Size(), index
		erasedAt, err := l.erasedAt(runKey)
		if err != nil {
			yield(record.Raw{}, err)
			return
		}
		var previous record.Hash
		err = l.eachOfRun(runKey, index, size, func(position uint64, raw record.Raw) (more bool, err error) {
			leaf, err := record.ParseLeaf(raw.Leaf)
			if err != nil || leaf.RunKey != runKey || leaf.Index != next || next > index && leaf.RunPrevious != previous ||
				raw.Body != nil && record.BodyDigest(raw.Salt, raw.Body) != leaf.BodyDigest {
				return false, fmt.Errorf("%w: position %d does not continue its run; run `hbledger verify`", ErrDamaged, position)
			}
			if next, previous = next+1, leaf.Hash(); position < erasedAt && erasedAt < size {
				raw = record.Raw{Leaf: raw.Leaf}
			}
			return yield(raw, nil), nil
		})
		if err != nil {
			yield(record.Raw{}, err)
		}
	}
}

// runSegment is a part of a run, with the records of as many of its first positions as were read ahead.
type runSegment struct {
	positions []uint64
	ahead     reader
	records   []record.Raw
}

// eachOfRun visits a chain's records below position size. Those of an old run lie all over the disk and in no cache,
// so several segments are read at once, all from the store as it stood at the start.
func (l *Ledger) eachOfRun(runKey record.Hash, index, size uint64, visit func(uint64, record.Raw) (more bool, err error)) error {
	chunks, err := l.db.NewIter(numbered(prefixChunk, nil))
	if err != nil {
		return err
	}
	stored := reader{ledger: l, chunks: chunks}
	defer stored.close()
	var reading sync.WaitGroup
	defer reading.Wait()
	segments := func(yield func(*runSegment, error) bool) {
		for positions, err := range l.segmentsOf(runKey, index, size) {
			s := &runSegment{positions: positions, ahead: reader{ledger: l}}
			if err == nil {
				s.ahead.chunks, err = chunks.Clone(pebble.CloneOptions{})
			}
			if err == nil {
				reading.Add(1)
			}
			if !yield(s, err) {
				return
			}
		}
	}
	for s, err := range parallel.Map(segments, func(s *runSegment) *runSegment { defer reading.Done(); return s.readAhead() }) {
		if err != nil {
			return err
		}
		for i, position := range s.positions {
			var raw record.Raw
			if i < len(s.records) {
				raw = s.records[i]
			} else if raw, err = stored.at(position); err != nil {
				return err
			}
			if more, err := visit(position, raw); !more {
				return err
			}
		}
	}
	return nil
}

// readAhead stops at an error, which is met again in its turn.
func (s *runSegment) readAhead() *runSegment {
	defer s.ahead.close()
	s.records = make([]record.Raw, 0, len(s.positions))
	for size := 0; size < readAheadBytes && len(s.records) < len(s.positions); {
		raw, err := s.ahead.at(s.positions[len(s.records)])
		if err != nil {
			break
		}
		s.records, size = append(s.records, raw), size+len(raw.Body)
	}
	return s
}

// segmentsOf yields the positions of a chain's records below size, those of a few chunks at a time.
func (l *Ledger) segmentsOf(runKey record.Hash, index, size uint64) iter.Seq2[[]uint64, error] {
	return func(yield func([]uint64, error) bool) {
		var positions []uint64
		chunks, more := 0, true
		err := l.runPositions(runKey, index, func(position uint64) bool {
			if position >= size {
				return false
			}
			if n := len(positions); n == 0 || positions[n-1]/chunkRecords != position/chunkRecords {
				if chunks++; chunks > readAheadChunks {
					more, positions, chunks = yield(positions, nil), nil, 1
				}
			}
			positions = append(positions, position)
			return more
		})
		if more && (len(positions) == 0 || yield(positions, nil)) && err != nil {
			yield(nil, err)
		}
	}
}

// DecodeRun yields what [Ledger.RunRecords] does from a chain's start, decoded. It ends after an error.
func (l *Ledger) DecodeRun(runKey record.Hash) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for raw, err := range l.RunRecords(runKey, 0) {
			var r *record.Record
			if err == nil {
				r, err = record.Decode(raw)
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}
