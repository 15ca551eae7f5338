package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// checkLeaves proves what the claim only asserts: that the ledger holds no more of the run than the bundle does.
func (c *bundleCheck) checkLeaves() error {
	if c.Leaves == nil {
		return nil
	}
	var tree record.Tree
	var scan ledgerScan
	var run runScan
	var firstFault error // it counts only if the leaves then give the head's root
	var savedRoot record.Hash
	for leaves, err := range c.Leaves {
		if err != nil {
			return fmt.Errorf("reading the leaves: %w", err)
		}
		for encoded := range slices.Chunk(leaves, record.LeafSize) {
			leaf, err := record.ParseLeaf(encoded)
			if err != nil {
				return fault(tree.Size, Unreadable, "the given leaf cannot be read: %v", err)
			}
			hash := leaf.Hash()
			if tree.Size < c.head.Size {
				if firstFault = cmp.Or(firstFault, scan.next(&leaf, hash, tree.Size)); leaf.RunKey == c.last.RunKey {
					firstFault = cmp.Or(firstFault, run.next(&leaf, hash, scan.rules))
				}
			} else if leaf.RunKey == c.last.RunKey {
				c.later++
			}
			if leaf.RunKey == c.last.RunKey && tree.Size < min(c.saved.Size, c.head.Size) {
				c.pinned = run.records
			}
			if tree.Add(hash, nil); tree.Size == c.saved.Size {
				savedRoot = tree.Root()
			}
			if tree.Size == c.head.Size && tree.Root() != c.head.Root {
				return bundleFault(Rewritten, "the given leaves are not those of the bundle's head: one of the two is damaged, or the ledger has forked")
			}
		}
	}
	switch needed := max(c.head.Size, c.saved.Size); {
	case tree.Size < needed:
		return bundleFault(Unproven, "%d leaves were given, and a head covers %d: they are older than that head, or the ledger was cut", tree.Size, needed)
	case savedRoot != c.saved.Root:
		return c.rewritten()
	}
	return cmp.Or(firstFault, run.end(c.last), scan.end(&c.keys))
}

// ledgerScan follows the ledger's own chain through its leaves, and its keys and rules.
type ledgerScan struct {
	previous, rules, lastKey record.Hash
	keys                     uint64
}

func (s *ledgerScan) next(leaf *record.Leaf, hash record.Hash, position uint64) error {
	linked := leaf.Position == position && leaf.Previous == s.previous
	switch s.previous = hash; leaf.RunKey {
	case record.RulesChain():
		s.rules = hash
	case record.KeysChain():
		s.keys, s.lastKey = s.keys+1, hash
	}
	switch {
	case !linked:
		return fault(position, Altered, "the ledger's own chain is broken here")
	case leaf.Kind == record.KindSystem, leaf.InRun(), leaf.Kind == record.KindRejected && leaf.RunKey == record.StrayChain():
		return nil
	}
	return fault(position, Inadmissible, "an event is kept in one of the ledger's own chains, where no run would show it")
}

func (s *ledgerScan) end(keys *keyChain) error {
	if s.lastKey != keys.last || s.keys != uint64(len(keys.all)) {
		return bundleFault(WrongKey, "the ledger has %d key records and the bundle %d, so the bundle is signed by a retired key", s.keys, len(keys.all))
	}
	return nil
}

// runScan follows one run through the ledger's leaves.
type runScan struct {
	records uint64
	last    record.Hash
}

// next takes the run's next leaf, and the hash of the rules record that was then in force.
func (s *runScan) next(leaf *record.Leaf, hash, rules record.Hash) (err error) {
	switch {
	case leaf.Index != s.records || s.records > 0 && leaf.RunPrevious != s.last:
		err = fault(leaf.Position, Forked, "the ledger holds a second chain for the run, which the bundle does not show")
	case s.records == 0 && leaf.RunPrevious != rules:
		err = fault(leaf.Position, OtherRules, "the run points to %s, but began when %s were in force", rulesName(leaf.RunPrevious), rulesName(rules))
	}
	s.records, s.last = s.records+1, hash
	return err
}

// end takes the last record of the run's bundle.
func (s *runScan) end(last *record.Record) error {
	if s.last != last.Hash {
		return bundleFault(Cut, "the run's tail was cut: the ledger holds %d of its records under this head, and the bundle has %d", s.records, last.Index+1)
	}
	return nil
}
