package report

import (
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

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
		p.Line("  The key is the one that the ledger itself names. --key holds it against one that you trust.")
	}
}
