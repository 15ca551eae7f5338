package verify

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// checked is a record after the checks that need no other record.
type checked struct {
	record.Leaf
	hash   record.Hash
	erased bool
	act    *record.Act
	// sender and code are set if admission is checked.
	sender string
	code   events.Code
	// unreadable is set if there is no leaf at all.
	unreadable error
	fault      *Fault
}

func checkEach(batch []record.Raw, admission bool) []checked {
	results := make([]checked, len(batch))
	for i, raw := range batch {
		results[i].check(raw, admission)
	}
	return results
}

func (r *checked) check(raw record.Raw, admission bool) {
	if r.Leaf, r.unreadable = record.ParseLeaf(raw.Leaf); r.unreadable != nil {
		return
	}
	r.hash, r.erased = record.Hash(tlog.RecordHash(raw.Leaf)), raw.Body == nil
	if r.erased {
		return
	}
	if digest := record.BodyDigest(raw.Salt, raw.Body); digest != r.BodyDigest {
		r.fault = fault(r.Position, Altered, "the record was altered: its body's digest is %s, but its leaf names %s", short(digest), short(r.BodyDigest))
		return
	}
	if r.Kind != record.KindSystem && !admission {
		return
	}
	body, err := record.ParseBody(raw.Body)
	if err == nil && r.Kind == record.KindSystem {
		r.act, err = record.ParseAct(body.Bytes)
	}
	switch {
	case err != nil:
		r.fault = fault(r.Position, Unreadable, "the record's body cannot be read: %v", err)
	case r.act != nil && r.act.Chain() != r.RunKey:
		r.fault = fault(r.Position, Inadmissible, "the act is not in the chain that it belongs to")
	case r.act == nil:
		r.sender, r.code = body.Sender.Name, body.Code
		r.fault = readmit(&r.Leaf, &body)
	}
}

// readmit reruns admission on an event or a rejected record.
func readmit(leaf *record.Leaf, body *record.Body) *Fault {
	stray := leaf.RunKey == record.StrayChain()
	rejected := leaf.Kind == record.KindRejected
	if rejected && stray && (body.Code == events.CodeTooManyEvents || body.Code == record.CodeInvalidAct || body.Code == events.CodeRevoked) {
		return nil // not an event, or rejected before admission
	}
	admission := record.Admit(body.Sender, body.Bytes)
	isRuntime := body.Sender.Role == events.Runtime
	// The two checks that need the ledger's history are taken as recorded where they could have applied.
	if stray && !isRuntime {
		admission.RejectUnknownRun()
	}
	var code events.Code
	if admission.Rejection != nil {
		code = admission.Rejection.Code
	} else if body.Code == events.CodeConflicting && leaf.Index > 0 {
		code = body.Code
	}
	switch {
	case code != body.Code || rejected != (code != ""):
		return fault(leaf.Position, Inadmissible, "the record is kept as %s, but admission gives %s", outcome(rejected, body.Code), outcome(code != "", code))
	case stray != (admission.Run == ""), !stray && leaf.RunKey != record.RunKey(admission.Run):
		return fault(leaf.Position, Inadmissible, "the record is not in the run that its sender and subject name")
	case !stray && leaf.Index == 0 && !isRuntime:
		return fault(leaf.Position, Inadmissible, "only a runtime can begin a run")
	}
	return nil
}

func outcome(rejected bool, code events.Code) string {
	if rejected {
		return "rejected (" + string(code) + ")"
	}
	return "an event"
}
