package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The store's keys for erasure. The first three list work to do, so that it outlasts a crash and travels with a backup.
// No record depends on them.
const (
	prefixErasure    = 'e' // position of an erasure that is not scrubbed yet → how many records it removes, and its run
	prefixLate       = 'l' // → the sequence of the latest message with erased content that the stream may still hold
	prefixUnrecorded = 'u' // run key → the PortableErasure that removed its bodies, until the ledger records an erasure
	prefixHold       = 'h' // run key, or for the whole ledger that of its own chain → position of the hold in force
)

// Erasure is an erasure record whose content may still be in some file.
type Erasure struct {
	Position uint64
	// Run is a full name, and empty if the erasure is of strays.
	Run string
	// records is how many of the chain's first records lose their bodies.
	records uint64
}

// erasureChain returns the run key of the run with this full name, or with no name that of the strays.
func erasureChain(run string) record.Hash {
	if run == "" {
		return record.StrayChain()
	}
	return record.RunKey(run)
}

// erase applies the erasure in r. A run goes whole. A stray that came after the erasure was planned stays: nobody
// has looked at it.
func (s *sequencer) erase(r *record.Record, c *chain) error {
	records := min(r.Act.Erasure.Records, r.Index)
	if r.Run != "" {
		records, c.erasedAt, s.chains.mustSave = r.Index, r.Position, append(s.chains.mustSave, c)
	}
	return errors.Join(
		s.batch.Set(key(prefixErasure, nil, r.Position), append(appendNumbers(nil, records), r.Run...), nil),
		s.batch.Delete(key(prefixUnrecorded, c.key[:]), nil))
}

// Erased reports whether the run with this full name has an erasure record.
func (l *Ledger) Erased(run string) (bool, error) {
	position, err := l.erasedAt(record.RunKey(run))
	return position != 0 && position < l.Size(), err
}

// erasedAt returns the position of a run's erasure, which may not be committed yet, or 0.
func (l *Ledger) erasedAt(runKey record.Hash) (uint64, error) {
	c, err := loadChain(l.db, runKey)
	if err != nil {
		return 0, err
	}
	return c.erasedAt, nil
}

// Unscrubbed returns up to limit erasures that [Ledger.Scrubbed] has not been told of, the oldest first.
func (l *Ledger) Unscrubbed(limit int) (erasures []Erasure, err error) {
	entries, err := l.db.NewIter(&pebble.IterOptions{LowerBound: key(prefixErasure, nil, 0), UpperBound: key(prefixErasure, nil, l.Size())})
	if err != nil {
		return nil, err
	}
	defer entries.Close()
	for valid := entries.First(); valid && len(erasures) < limit; valid = entries.Next() {
		records, size := binary.Uvarint(entries.Value())
		if size <= 0 {
			return nil, fmt.Errorf("%w: the list of erasures is unreadable", ErrDamaged)
		}
		erasures = append(erasures, Erasure{lastNumber(entries.Key()), string(entries.Value()[size:]), records})
	}
	return erasures, storeError(entries.Error())
}

// Scrubbed notes that the content of these erasures is gone from everywhere.
func (l *Ledger) Scrubbed(erasures []Erasure) error {
	return l.write(func(batch *pebble.Batch) (err error) {
		for _, e := range erasures {
			err = errors.Join(err, batch.Delete(key(prefixErasure, nil, e.Position), nil))
		}
		return err
	})
}

// noteLate notes that the message being taken holds content that is erased.
func (s *sequencer) noteLate() { s.late = s.next.Cursor.Sequence }

// noteIfScrubbed does so if the message repeats a stray that has lost its body.
func (s *sequencer) noteIfScrubbed(position uint64) {
	if position < s.Size() {
		// Damage is for those to report who need the record.
		if raw, err := s.stored.at(position); err == nil && raw.Body == nil {
			s.noteLate()
		}
	}
}

// Late returns the stream sequence of the latest message that came with content that was erased already, or 0 if
// [Ledger.LateScrubbed] has been told of it.
func (l *Ledger) Late() (sequence uint64, err error) {
	sequence, _, err = getPosition(l.db, []byte{prefixLate})
	return sequence, err
}

// LateScrubbed notes that the stream holds no trace of the message that [Ledger.Late] gave, or of an earlier one.
func (l *Ledger) LateScrubbed(sequence uint64) error {
	return l.write(func(batch *pebble.Batch) error {
		if latest, err := l.Late(); err != nil || latest != sequence {
			return err
		}
		return batch.Delete([]byte{prefixLate}, nil)
	})
}

// write commits a batch that adds no record, between two appends.
func (l *Ledger) write(fill func(*pebble.Batch) error) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if l.failed != nil {
		return l.failed
	}
	batch := l.db.NewBatch()
	if err := fill(batch); err != nil || batch.Empty() {
		return errors.Join(err, batch.Close())
	}
	if err := commit(batch); err != nil {
		return l.fail(err)
	}
	return batch.Close()
}
