package ledger

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

const (
	// maxHeldChains bounds memory, at about 300 bytes a chain. Past it all are saved and let go.
	maxHeldChains = 1 << 15
	// indexEvery bounds how many leaves a start after a crash reads again: a few hundredths of a second.
	indexEvery = 1 << 17
)

// chains holds the chains that records are arriving for.
//
// With a thousand runs open, saving every chain that a commit touches would be a write for each event, and would
// halve the rate. So a commit saves only the chains whose change its leaves cannot tell; the others wait, and
// [Ledger.recoverChains] reads their change from the leaves after a crash.
type chains struct {
	held map[record.Hash]*chain
	// urgent are those that the commit under way must save.
	urgent []*chain
}

func (l *Ledger) chain(runKey record.Hash) (c *chain, err error) {
	if c = l.chains.held[runKey]; c == nil {
		if c, err = loadChain(l.db, runKey); err == nil {
			l.chains.held[runKey] = c
		}
	}
	return c, err
}

// saveChains puts the urgent chains into the batch, and with all set every other one that has changed.
func (l *Ledger) saveChains(batch *pebble.Batch, next *state, all bool) error {
	due := l.chains.urgent
	if all {
		due, next.Indexed = due[:0], next.Tree.Size
		for _, c := range l.chains.held {
			due = append(due, c)
		}
		slices.SortFunc(due, func(a, b *chain) int { return slices.Compare(a.key[:], b.key[:]) }) // so that a seed repeats the writes
	}
	for _, c := range due {
		if err := c.save(batch); err != nil {
			return err
		}
	}
	if l.chains.urgent = nil; all && len(l.chains.held) > maxHeldChains {
		clear(l.chains.held)
	}
	return nil
}

// closeChains spares the next start the reading of leaves.
func (l *Ledger) closeChains() error {
	s := l.committed.Load()
	if l.options.ReadOnly || l.failed != nil || s.Indexed == s.Tree.Size {
		return nil
	}
	batch, next := l.db.NewBatch(), s.clone()
	if err := l.saveChains(batch, next, true); err != nil {
		return err
	}
	if err := next.save(batch); err != nil {
		return err
	}
	return commit(batch)
}

// recoverChains extends the saved chains by the leaves after them.
func (l *Ledger) recoverChains(s *state) error {
	next := s.Indexed
	for leaves, err := range l.Leaves(s.Indexed, s.Tree.Size) {
		if err != nil {
			return err
		}
		for encoded := range slices.Chunk(leaves, record.LeafSize) {
			leaf, err := record.ParseLeaf(encoded)
			if err != nil || leaf.Position != next {
				return errMissingAt(next)
			}
			c, err := l.chain(leaf.RunKey)
			switch next++; {
			case err != nil:
				return err
			case leaf.Index > c.count:
				return errMissingAt(leaf.Position)
			case leaf.Index == c.count:
				if c.inSpan() {
					c.span.length++
				}
				c.extend(leaf.Position, leaf.Hash())
			}
		}
	}
	if next != s.Tree.Size {
		return errMissingAt(next)
	}
	return nil
}

func errMissingAt(position uint64) error {
	return fmt.Errorf("%w: position %d is missing or out of place; run `hbledger verify`", ErrDamaged, position)
}

// runPositions calls visit with the positions of a chain's records from index on, until it returns false. Some may
// not be committed yet.
func (l *Ledger) runPositions(runKey record.Hash, index uint64, visit func(position uint64) bool) error {
	l.appendMu.Lock()
	var unsaved []uint64
	saved, failed := ^uint64(0), l.failed
	if c := l.chains.held[runKey]; c != nil {
		unsaved, saved = c.unsaved, c.count-uint64(len(c.unsaved)) // appending leaves these elements as they are
	}
	l.appendMu.Unlock()
	if failed != nil {
		return failed
	}
	more := true
	if index < saved {
		err := eachPosition(l.db, runKey, index, func(position uint64) bool {
			index, more = index+1, visit(position)
			return more && index < saved
		})
		if err != nil || index < saved {
			return err
		}
	}
	for i := index - saved; more && i < uint64(len(unsaved)); i++ {
		more = visit(unsaved[i])
	}
	return nil
}
