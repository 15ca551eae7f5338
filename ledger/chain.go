package ledger

import (
	"encoding/binary"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// chain is the end of a run's chain, or of a reserved one.
type chain struct {
	key   record.Hash
	count uint64
	last  record.Hash
	// erasedAt is the position of the erasure record of an erased run, and otherwise 0.
	erasedAt uint64
	span     span

	// unsaved holds the positions of the last records, which the store does not list yet.
	unsaved []uint64
	// The latest source and its digest, which most events repeat.
	sender       events.Sender
	source       string
	sourceDigest digest
}

func loadChain(db pebble.Reader, runKey record.Hash) (*chain, error) {
	c := &chain{key: runKey}
	value, found, err := get(db, key(prefixChain, runKey[:]))
	if !found {
		return c, err
	}
	fixed := len(c.last) + len(c.span.source)
	if len(value) < fixed || !readNumbers(value[fixed:], &c.count, &c.erasedAt, &c.span.firstSeq, &c.span.firstIndex, &c.span.length, &c.span.nextSeq) {
		return nil, fmt.Errorf("%w: the index of run %s is unreadable", ErrDamaged, runKey)
	}
	c.last, c.span.source = record.Hash(value), digest(value[len(c.last):])
	return c, err
}

// inSpan reports whether the chain's last record ends its span, so that the next may continue it.
func (c *chain) inSpan() bool { return c.span.length > 0 && c.count == c.span.firstIndex+c.span.length }

func (c *chain) extend(position uint64, hash record.Hash) {
	c.count, c.last, c.unsaved = c.count+1, hash, append(c.unsaved, position)
}

// save writes the chain and its unsaved positions, each as its distance from the one before.
func (c *chain) save(batch *pebble.Batch) error {
	if len(c.unsaved) == 0 {
		return nil
	}
	var buffer [128]byte
	value, previous := buffer[:0], uint64(0)
	for _, position := range c.unsaved {
		value, previous = binary.AppendUvarint(value, position-previous), position
	}
	if err := batch.Set(key(prefixPositions, c.key[:], c.count-uint64(len(c.unsaved))), value, nil); err != nil {
		return err
	}
	c.unsaved = nil
	value = append(append(buffer[:0], c.last[:]...), c.span.source[:]...)
	value = appendNumbers(value, c.count, c.erasedAt, c.span.firstSeq, c.span.firstIndex, c.span.length, c.span.nextSeq)
	return batch.Set(key(prefixChain, c.key[:]), value, nil)
}

// eachPosition calls visit with the saved positions of a run's records from index on, until it returns false.
func eachPosition(db pebble.Reader, runKey record.Hash, index uint64, visit func(position uint64) bool) error {
	lists, err := db.NewIter(numbered(prefixPositions, runKey[:]))
	if err != nil {
		return err
	}
	defer lists.Close()
	for valid := lists.SeekLT(key(prefixPositions, runKey[:], index+1)); valid; valid = lists.Next() {
		at, position := lastNumber(lists.Key()), uint64(0)
		for list := lists.Value(); len(list) > 0; at++ {
			distance, size := binary.Uvarint(list)
			if size <= 0 {
				return fmt.Errorf("%w: the positions of run %s are unreadable", ErrDamaged, runKey)
			}
			list, position = list[size:], position+distance
			if at >= index && !visit(position) {
				return nil
			}
		}
	}
	return storeError(lists.Error())
}
