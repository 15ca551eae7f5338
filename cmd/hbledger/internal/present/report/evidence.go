package report

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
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
func Signed(p *Printer, audit *projections.Audit, s projections.Signature) {
	var findings []string
	for _, group := range audit.Findings {
		findings = append(findings, fmt.Sprintf("%s %s %s", Number(group.Findings), group.Severity, group.Type))
	}
	if findings == nil {
		findings = []string{"none"}
	}
	p.Line("Signed the statement sha256:%x", sha256.Sum256(audit.Statement()))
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
	NewRows(v.Run, nil, low).Print(p, InFull)
	if newest := v.Newest; newest != nil {
		p.Section(fmt.Sprintf("Findings under logic version %d, which nobody attested", newest.Logic))
		if slices.EqualFunc(newest.Findings, status.Findings, func(a, b projections.Finding) bool { return a.ID == b.ID && a.Count == b.Count && a.State == b.State }) {
			p.Line("  The same.")
		} else {
			rejudged := *v.Run
			rejudged.Status.Findings = newest.Findings
			NewRows(&rejudged, nil, low).Print(p, InFull)
		}
	}
	Signatures(p, status)
	whatAPassMeans(p, v.Proved, v.OperatorsWord, v.NotExcluded)
}

// whatAPassMeans writes the three lists that end a verdict.
func whatAPassMeans(p *Printer, proved, operatorsWord, notExcluded []string) {
	for _, part := range []struct {
		title     string
		sentences []string
	}{{"Proved", proved}, {"On the operator's word", operatorsWord}, {"Not excluded", notExcluded}} {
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

// Cosignatures writes who witnessed the head that a ledger was compared with.
func Cosignatures(p *Printer, cosignatures []verify.Cosignature) {
	for _, c := range cosignatures {
		p.Line("  The witness %s cosigned that head on %s.", c.Witness, Time(c.Time))
	}
}

// Outcome says whether a ledger passed, and if not, where it failed.
func Outcome(p *Printer, indent int, result apiv1.VerifyResult) {
	if f := result.Fault; !result.OK {
		at := ""
		if f.Position != nil {
			at = fmt.Sprintf(" at position %d", *f.Position)
		}
		p.Wrapped(indent, "FAILED%s (%s): %s", at, f.Cause, f.Detail)
		return
	}
	v := result.Ledger
	p.Wrapped(indent, "OK: %s of %s match their hash chains and the signed head.", Count(v.Records, "record"), Count(v.Runs, "run"))
}

// Verified writes the outcome of a check of a whole ledger, and what that rests on.
func Verified(p *Printer, request apiv1.VerifyRequest, result apiv1.VerifyResult) {
	if Outcome(p, 0, result); !result.OK {
		p.Line("The ledger was left as it is. Keep a copy of the data directory as evidence.")
		return
	}
	v := result.Ledger
	p.Line("  origin %s, root %s", v.Origin, v.Root)
	if of := list(counted(v.Rejected, "rejected"), counted(v.Erased, "erased")); of != "" {
		p.Line("  Of the records, %s.", of)
	}
	if v.Signed < v.Records {
		p.Line("  The head covers the first %s; the rest are chained to them, and not yet signed.", Number(v.Signed))
	}
	if request.SavedHead != "" {
		p.Line("  It extends the saved head, so its first %s were not rewritten since.", Count(v.Saved, "record"))
	} else {
		p.Line("  Not excluded: that the key's holder cut or rewrote it and signed again. --head with a head saved earlier shows that.")
	}
	if len(request.Key) == 0 {
		p.Line("  The key is the one that the ledger itself names. --key compares it with one that you trust.")
	}
}
