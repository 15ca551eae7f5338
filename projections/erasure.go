package projections

import (
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Erasure says that a run's content is gone.
type Erasure struct {
	Reason   string    `json:"reason"`
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
}

// Erasure returns nil unless the run is erased.
func (r *Run) Erasure() *Erasure { return r.state.Erasure }

// erase keeps what the leaves say and what the act lists, and nothing else, so that a run that was folded while it
// had its content equals one that is rebuilt without.
func (r *Run) erase(rec *record.Record, step *Step) {
	act := rec.Act.Erasure
	var before *finding // of an earlier erasure, which is never erased itself
	if r.state.Erasure != nil {
		before = r.findings[findingKey{reason: erased.name, severity: Medium}]
	}
	*r = Run{logic: r.logic, rules: r.rules, ledgerKey: r.ledgerKey, setup: noRules.unstarted, state: state{
		Origin: r.state.Origin, Name: rec.Run, Key: r.state.Key, RulesHash: r.state.RulesHash, Records: r.state.Records,
		FirstPosition: r.state.FirstPosition, LastPosition: r.state.LastPosition, FirstReceived: r.state.FirstReceived, LastReceived: r.state.LastReceived,
		Erasure: &Erasure{clip(act.Reason, maxTextBytes), step.Position, step.Time},
	}}
	for _, listed := range act.Findings {
		if before != nil && listed.ID == before.ID {
			continue
		}
		r.state.Findings = append(r.state.Findings, &finding{Finding: Finding{
			ID: listed.ID, Type: FindingType(listed.Type), Severity: Severity(listed.Severity), Count: listed.Count, State: StateErased,
			FirstPosition: step.Position, LastPosition: step.Position, Message: "The content of this finding is erased.",
		}})
	}
	if before != nil {
		r.state.Findings = append(r.state.Findings, before)
		put(&r.findings, before.key(), before)
	}
	message := fmt.Sprintf("The operator erased the run's content, for the reason %s; only the types, severities and counts of its findings are left.", quote(act.Reason))
	if 0 < act.Records && act.Records < rec.Index {
		message += fmt.Sprintf(" They are those of its first %d records, of the %d that it had by then.", act.Records, rec.Index)
	}
	r.raiseOnRun(step, erased, "", "", message).State = StateErased
	step.Changed = true
}
