package ledger

import (
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Records yields the stored records from position from up to, not including, position to, a chunk at a time. It gives
// what the store holds without checking it, and ends after an error.
func (l *Ledger) Records(from, to uint64) iter.Seq2[[]record.Raw, error] {
	return func(yield func([]record.Raw, error) bool) {
		to := min(to, l.Size())
		err := l.eachChunk(from, to, func(first uint64, value []byte) (bool, error) {
			records, err := l.readChunk(first, value)
			if err != nil {
				return false, err
			}
			records = records[:min(to-first, uint64(len(records)))]
			records = records[min(max(from, first)-first, uint64(len(records))):]
			return len(records) == 0 || yield(records, nil), nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Leaves yields the encoded leaves from position from up to position to, one or more at a time, without inflating
// any body. A slice is valid only until the next.
func (l *Ledger) Leaves(from, to uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if err := l.eachLeaves(from, min(to, l.Size()), func(leaves []byte) bool { return yield(leaves, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (l *Ledger) eachLeaves(from, to uint64, visit func(leaves []byte) bool) error {
	return l.eachChunk(from, to, func(first uint64, value []byte) (bool, error) {
		leaves, err := chunkLeaves(value)
		if err != nil {
			return false, err
		}
		count := min(to-first, uint64(len(leaves)/record.LeafSize))
		return visit(leaves[min(max(from, first)-first, count)*record.LeafSize : count*record.LeafSize]), nil
	})
}

func (l *Ledger) eachChunk(from, to uint64, visit func(first uint64, value []byte) (more bool, err error)) error {
	if from >= to {
		return nil
	}
	chunks, err := l.db.NewIter(&pebble.IterOptions{LowerBound: key(prefixChunk, nil, 0), UpperBound: key(prefixChunk, nil, to)})
	if err != nil {
		return err
	}
	defer chunks.Close()
	for valid := chunks.SeekLT(key(prefixChunk, nil, from+1)) || chunks.Error() == nil && chunks.First(); valid; valid = chunks.Next() {
		if more, err := visit(lastNumber(chunks.Key()), chunks.Value()); !more || err != nil {
			return err
		}
	}
	return storeError(chunks.Error())
}

// At returns the record at a committed position.
func (l *Ledger) At(position uint64) (record.Raw, error) {
	if size := l.Size(); position >= size {
		return record.Raw{}, fmt.Errorf("there is no position %d in a ledger of %d records", position, size)
	}
	stored := reader{ledger: l}
	defer stored.close()
	return stored.at(position)
}

// RulesRecord returns the rules record with this leaf hash, as [Ledger.Rules] and a run's first leaf give it.
func (l *Ledger) RulesRecord(hash record.Hash) (record.Raw, error) {
	position, found, err := getPosition(l.db, key(prefixRules, hash[:]))
	if err != nil {
		return record.Raw{}, err
	} else if !found {
		return record.Raw{}, fmt.Errorf("%w: the rules record %s is missing", ErrDamaged, hash)
	}
	return l.At(position)
}

// reader reads single records, and keeps the last chunk for the next.
type reader struct {
	ledger  *Ledger
	chunks  *pebble.Iterator
	first   uint64
	records []record.Raw
}

func (r *reader) at(position uint64) (_ record.Raw, err error) {
	if position-r.first >= uint64(len(r.records)) {
		if r.chunks == nil {
			if r.chunks, err = r.ledger.db.NewIter(numbered(prefixChunk, nil)); err != nil {
				return record.Raw{}, err
			}
		}
		if r.records = nil; r.chunks.SeekLT(key(prefixChunk, nil, position+1)) {
			r.first = lastNumber(r.chunks.Key())
			r.records, err = r.ledger.readChunk(r.first, r.chunks.Value())
		} else {
			err = storeError(r.chunks.Error())
		}
		if err == nil && position-r.first >= uint64(len(r.records)) {
			err = fmt.Errorf("%w: the record is missing", ErrDamaged)
		}
		if err != nil {
			return record.Raw{}, fmt.Errorf("position %d: %w", position, err)
		}
	}
	return r.records[position-r.first], nil
}

func (r *reader) close() {
	if r.chunks != nil {
		_ = r.chunks.Close() // at has reported any error
	}
}

// CheckStore reads every entry of the store, and so finds damage in indexes that no reading of records meets.
func (l *Ledger) CheckStore() error {
	if l.options.ReadOnly { // or it was checked when it was opened
		if err := l.checkStamps(); err != nil {
			return err
		}
	}
	entries, err := l.db.NewIter(&pebble.IterOptions{UpperBound: []byte{prefixChunk}})
	if err != nil {
		return storeError(err)
	}
	for valid := entries.First(); valid; {
		valid = entries.Next()
	}
	return storeError(entries.Close())
}
