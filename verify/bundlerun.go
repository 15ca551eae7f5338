package verify

import (
	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// checkRun follows the run's chain and folds it. Each leaf commits to the one before and the first to the rules, so
// the last one's inclusion proof covers them all.
func (c *bundleCheck) checkRun() error {
	c.run = projections.NewRun(c.head.Origin, c.rules)
	c.run.UseLedgerKey(c.keysByPosition.At)
	if newest := projections.NewestLogic(); c.run.Logic() < newest {
		rules, err := projections.CompileStored(record.Rules{Objects: c.rules.Objects(), Logic: newest})
		if err != nil {
			return err
		}
		c.newest = projections.NewRun(c.head.Origin, rules)
	}
	var bodiless *record.Record
	erased := false
	for c.last == nil || c.parts.At(bundle.Record) {
		r, err := c.read(bundle.Record)
		if err == nil {
			err = c.checkLink(r)
		}
		if err != nil {
			return err
		}
		if c.last = r; r.Erased && bodiless == nil {
			bodiless = r
		}
		erased = erased || r.Act != nil && r.Act.Erasure != nil
		if c.run.Apply(r); c.newest != nil {
			c.newest.Apply(r)
		}
		if !c.parts.At(bundle.Record) {
			if err := c.checkIncluded(r); err != nil {
				return err
			}
		}
	}
	if bodiless != nil && !erased {
		return fault(bodiless.Position, BodyMissing, "the body was removed, and the run has no erasure record")
	}
	return nil
}

func (c *bundleCheck) checkLink(r *record.Record) error {
	var index uint64
	if c.last != nil {
		index = c.last.Index + 1
	}
	switch {
	case !r.InRun() || c.last != nil && r.RunKey != c.last.RunKey:
		return fault(r.Position, Misplaced, "a record was added that is not of this run")
	case r.Index < index:
		return fault(r.Position, Misplaced, "a record was added: the run has its record %d twice", r.Index)
	case r.Position >= c.head.Size:
		return fault(r.Position, Misplaced, "a record was added: the head covers only %d records", c.head.Size)
	case r.Index > index && c.comesLater(index):
		return fault(r.Position, Misplaced, "records were reordered: the run's record %d comes before its record %d", r.Index, index)
	case r.Index > index:
		return fault(r.Position, Misplaced, "a record was dropped: the run's record %d is missing before this one", index)
	case c.last == nil && r.RunPrevious != c.rulesHash:
		return bundleFault(OtherRules, "other rules were swapped in: the run began under %s, and the bundle has %s", rulesName(r.RunPrevious), rulesName(c.rulesHash))
	case c.last == nil:
	case r.RunPrevious != c.last.Hash:
		return fault(c.last.Position, Altered, "the record was altered: its hash is %s, but the run's next record names %s", short(c.last.Hash), short(r.RunPrevious))
	case r.Position <= c.last.Position:
		return fault(r.Position, Misplaced, "records were reordered: this one follows position %d", c.last.Position)
	}
	return nil
}

func rulesName(hash record.Hash) string {
	if hash == (record.Hash{}) {
		return "no rules"
	}
	return "the rules " + short(hash)
}

// comesLater reads on, in a bundle that has failed, to tell a record that was moved from one that was dropped.
func (c *bundleCheck) comesLater(index uint64) bool {
	for {
		tag := bundle.Record
		if c.parts.At(bundle.Proof) {
			tag = bundle.Proof
		}
		content, err := c.parts.Read(tag)
		if err != nil {
			return false
		}
		if leaf, err := record.ParseLeaf(content[:min(len(content), record.LeafSize)]); err == nil && leaf.Index == index {
			return true
		}
	}
}

func (c *bundleCheck) checkIncluded(r *record.Record) error {
	position, proof, err := c.parts.Proof(bundle.Proof)
	if err != nil {
		return err
	}
	if !c.includes(r, position, proof) {
		return fault(r.Position, Rewritten, "the run's chain up to here is not in the tree that the head signs: it was changed and chained anew, or its proof is damaged")
	}
	if r.Position < c.saved.Size {
		c.pinned = r.Index + 1
	}
	return nil
}
