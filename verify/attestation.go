package verify

import (
	"bytes"
	"crypto/ed25519"
	"slices"

	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/projections"
)

// checkAttestation holds the attestation against the fold.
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
	attested, err := projections.ParseAudit(signed.Statement)
	if err != nil {
		return bundleFault(Misstated, "the attestation %v", err)
	}
	recomputed := c.run.Statements()
	switch {
	case attested.Logic > projections.NewestLogic():
		return bundleFault(Unproven, "the attestation names logic version %d, which this release of hbledger cannot rerun; its newest is %d", attested.Logic, projections.NewestLogic())
	case attested.Logic != c.run.Logic():
		return bundleFault(Misstated, "the attestation names logic version %d, and the run's rules name version %d", attested.Logic, c.run.Logic())
	case !bytes.Equal(signed.Statement, recomputed.Audit):
		return blameAttestation(&attested, &recomputed.Predicate)
	}
	return nil
}

// blameAttestation says how an attestation differs from what the records give.
func blameAttestation(attested, found *projections.Audit) error {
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
