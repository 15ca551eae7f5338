package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// leafScan is what all leaves up to a bundle's head say about its run, its keys and its rules.
type leafScan struct {
	previous, rules record.Hash
	keys, records   uint64
	lastKey, last   record.Hash
	// fault is the first thing wrong. It counts only if the leaves then give the head's root.
	fault error
}

// checkLeaves proves what the claim only asserts: that the ledger holds no more of the run than the bundle does.
func (c *bundleCheck) checkLeaves() error {
	if c.Leaves == nil {
		return nil
	}
	var tree record.Tree
	var scan leafScan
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
				scan.next(c, &leaf, hash, tree.Size)
			} else if leaf.RunKey == c.last.RunKey {
				c.later++
			}
			if leaf.RunKey == c.last.RunKey && tree.Size < min(c.saved.Size, c.head.Size) {
				c.pinned = scan.records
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
	return scan.end(c)
}

func (s *leafScan) next(c *bundleCheck, leaf *record.Leaf, hash record.Hash, position uint64) {
	if leaf.Position != position || leaf.Previous != s.previous {
		s.fail(fault(position, Altered, "the ledger's own chain is broken here"))
	}
	s.previous = hash
	switch leaf.RunKey {
	case record.RulesChain():
		s.rules = hash
	case record.KeysChain():
		s.keys, s.lastKey = s.keys+1, hash
	case c.last.RunKey:
		switch {
		case leaf.Index != s.records || s.records > 0 && leaf.RunPrevious != s.last:
			s.fail(fault(position, Forked, "the ledger holds a second chain for the run, which the bundle does not show"))
		case s.records == 0 && leaf.RunPrevious != s.rules:
			s.fail(fault(position, OtherRules, "the run points to %s, but began when %s were in force", rulesName(leaf.RunPrevious), rulesName(s.rules)))
		}
		s.records, s.last = s.records+1, hash
	}
}

func (s *leafScan) fail(err error) { s.fault = cmp.Or(s.fault, err) }

func (s *leafScan) end(c *bundleCheck) error {
	switch {
	case s.fault != nil:
		return s.fault
	case s.last != c.last.Hash:
		return bundleFault(Cut, "the run's tail was cut: the ledger holds %d of its records under this head, and the bundle has %d", s.records, c.last.Index+1)
	case s.lastKey != c.keys.last || s.keys != uint64(len(c.keys.all)):
		return bundleFault(WrongKey, "the ledger has %d key records and the bundle %d, so the bundle is signed by a retired key", s.keys, len(c.keys.all))
	}
	return nil
}
