package report

import (
	"fmt"

	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

// Signatures writes a run's slots, and the statement that they sign.
func Signatures(p *Printer, status *projections.Status) {
	p.Section("Signatures")
	var rows [][]string
	for _, s := range status.Signatures {
		rows = append(rows, []string{s.Slot, string(s.Status), signer(s)})
	}
	p.Table(2, rows)
	p.Line("  statement sha256:%s, about %s", status.Provenance.Statement, Count(status.Provenance.Records, "record"))
}

func signer(s projections.Signature) string {
	if s.Status != projections.SlotVerified {
		return s.Message
	}
	return fmt.Sprintf("under the key of %s, on %s", s.Key, Time(s.Time))
}

// Signed writes what `sign` signed, and what came of it.
func Signed(p *Printer, audit *projections.Audit, digest string, s projections.Signature) {
	var findings []string
	for _, group := range audit.Findings {
		findings = append(findings, fmt.Sprintf("%s %s %s", Number(group.Findings), group.Severity, group.Type))
	}
	if findings == nil {
		findings = []string{"none"}
	}
	p.Line("Signed the statement sha256:%s", digest)
	p.Wrapped(2, "%s, %s after %s. Findings: %s.", audit.Run, audit.Phase, Count(audit.Records, "record"), list(findings...))
	p.Wrapped(0, "The slot %s is %s. %s", s.Slot, s.Status, s.Message)
}

// Bundle writes the verdict on a bundle that passed.
func Bundle(p *Printer, v *verify.BundleVerdict, low bool) {
	status := &v.Run.Status
	p.Heading("OK: the evidence of %s holds under the given key.", v.Run.Metadata.Name)
	p.Line("  %s, %s in the ledger %s", status.Phase, Count(status.Records, "record"), v.Origin)
	title := "Findings, recomputed"
	if status.Erasure != nil {
		title = "Findings, as the erasure lists them"
		p.Wrapped(2, "Its content was erased on %s: %s", Time(status.Erasure.Time), status.Erasure.Reason)
	}
	p.Section(title)
	NewRows(status.Findings, low).Print(p, InFull)
	Signatures(p, status)
	for _, part := range []struct {
		title     string
		sentences []string
	}{{"Proved", v.Proved}, {"On the operator's word", v.OperatorsWord}, {"Not excluded", v.NotExcluded}} {
		p.Section(part.title)
		for _, sentence := range part.sentences {
			p.Wrapped(2, "- %s", sentence)
		}
	}
}

// Failed writes why a check failed, where no position is to blame.
func Failed(p *Printer, cause verify.Cause, detail string) {
	p.Wrapped(0, "FAILED (%s): %s", cause, detail)
}

// Cosignatures writes who witnessed the head that a ledger was held against.
func Cosignatures(p *Printer, cosignatures []verify.Cosignature) {
	for _, c := range cosignatures {
		p.Line("  The witness %s cosigned that head on %s.", c.Witness, Time(c.Time))
	}
}
