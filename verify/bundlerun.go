package verify

import (
	"bytes"
	"crypto/ed25519"
	"slices"

	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// checkRun follows the run's chain and folds it. Each leaf commits to the one before and the first to the rules, so
// the last one's inclusion proof covers them all.
func (c *bundleCheck) checkRun() error {
	c.run = projections.NewRun(c.head.Origin, c.rules)
	c.run.UseLedgerKey(c.keysByPlace.At)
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
		c.run.Apply(r)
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

func (c *bundleCheck) checkAttestation() error {
	content, err := c.parts.Read(bundle.Attestation)
	if err != nil {
		return err
	}
	signed, err := envelope.ParseBundle(content)
	if err != nil {
		return bundleFault(Unreadable, "the attestation %v", err)
	}
	if !signed.By(ed25519.PublicKey(c.keys.current().Public)) {
		return bundleFault(WrongKey, "the attestation is not signed by the ledger's key")
	}
	recomputed := c.run.Statements()
	if bytes.Equal(signed.Statement, recomputed.Audit) {
		return nil
	}
	attested, err := projections.ParseAudit(signed.Statement)
	if err != nil {
		return bundleFault(Misstated, "the attestation %v", err)
	}
	return blameAttestation(&attested, &recomputed.Predicate)
}

// blameAttestation says how an attestation differs from what the records give.
func blameAttestation(attested, found *projections.Audit) error {
	if attested.Logic != found.Logic {
		return bundleFault(Unproven, "the attestation names logic version %d, which this release of hbledger cannot rerun; it has version %d", attested.Logic, found.Logic)
	}
	if attested.Prefix != found.Prefix {
		return bundleFault(Misstated, "the attestation is about other records: %d of %.100q that end in %s, not %d that end in %s",
			attested.Records, attested.Run, short(attested.LastLeaf), found.Records, short(found.LastLeaf))
	}
	for _, group := range found.Findings {
		said := counterpart(attested.Findings, group)
		milder := slices.IndexFunc(attested.Findings, func(g projections.FindingGroup) bool {
			return g.Type == group.Type && g.Severity.Rank() < group.Severity.Rank() && g.Findings > counterpart(found.Findings, g).Findings
		})
		switch {
		case said.Findings < group.Findings && milder >= 0:
			return bundleFault(Misstated, "the attestation softens a finding: the records give %s as %s, and it says %.16s", group.Type, group.Severity, attested.Findings[milder].Severity)
		case said.Findings < group.Findings:
			return bundleFault(Misstated, "the attestation leaves out a finding: the records give %d %s %s, and it has %d", group.Findings, group.Severity, group.Type, said.Findings)
		case said.Occurrences < group.Occurrences:
			return bundleFault(Misstated, "the attestation softens a finding: the records give %d occurrences of %s %s, and it says %d", group.Occurrences, group.Severity, group.Type, said.Occurrences)
		}
	}
	if !slices.Equal(attested.Findings, found.Findings) || attested.Digests.Found != found.Digests.Found {
		return bundleFault(Misstated, "the attestation has other findings than the records give")
	}
	return bundleFault(Misstated, "the attestation is not the statement that the records give, though its findings are")
}

// counterpart returns the group of the same type and severity, or an empty one.
func counterpart(groups []projections.FindingGroup, to projections.FindingGroup) projections.FindingGroup {
	for _, group := range groups {
		if group.Type == to.Type && group.Severity == to.Severity {
			return group
		}
	}
	return projections.FindingGroup{}
}
