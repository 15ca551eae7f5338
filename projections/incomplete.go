package projections

import (
	"cmp"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Whether the record is complete: a missing start, rejections, lapses and erasure. Gaps are in sequence.go.

// expectStart raises StartMissing, once. A run.started that comes later still applies from then on.
func (r *Run) expectStart(step *Step) {
	if r.Started == nil && !r.StartMissing {
		r.StartMissing = true
		r.raiseOnRun(step, startMissing, "", "", "Expected the run to begin with run.started, but it did not, so its first events are judged without a declaration.")
	}
}

func (r *Run) rejected(rec *record.Record, step *Step) {
	event := "an event"
	target := fmt.Sprintf("position %d", rec.Position)
	switch {
	case rec.Event.ID != "":
		event, target = "event "+quote(rec.Event.ID), rec.Event.ID
	case rec.Event.Seq != 0:
		event = fmt.Sprintf("the event with seq %d", rec.Event.Seq)
	}
	if rec.Code == events.CodeConflicting {
		identity := "id"
		if rec.Event.Seq != 0 {
			identity = fmt.Sprintf("seq %d", rec.Event.Seq)
		}
		r.raiseOnRun(step, conflictingEvent, "", target, fmt.Sprintf(
			"Expected one content for each identity, but %s from %s repeats the %s of an earlier event with other content; only the first is judged.", event, quote(rec.Sender.Name), identity))
		return
	}
	r.raiseOnRun(step, eventRejected, "", target, fmt.Sprintf(
		"Expected valid events, but %s from %s was rejected as %s, so what it reported is not judged; its bytes are at position %d.", event, quote(rec.Sender.Name), rec.Code, rec.Position))
}

// lapse has no force if the run was heard from after it was seen to be silent, or is not open.
func (r *Run) lapse(act *record.Lapse, step *Step) {
	if act.Records != r.Records-1 || !r.open() {
		return
	}
	r.Lapsed = true
	r.expectStart(step)
	r.reportGaps(step)
	r.raiseOnRun(step, runLapsed, "", "", fmt.Sprintf(
		"Expected run.finished, but the run was silent for %s, so its runtime may have crashed or stopped reporting.", cmp.Or(cut(act.After, 32), "too long")))
}

// Erasure says that a run's content is gone.
type Erasure struct {
	Reason   string    `json:"reason"`
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
}

// erase keeps what the leaves say and what the act lists, and nothing else, so that a run that was folded while it
// had its content equals one that is rebuilt without.
func (r *Run) erase(rec *record.Record, step *Step) {
	act := rec.Act.Erasure
	var before *Finding // of an earlier erasure, which is never erased itself
	if r.Erasure != nil {
		before = r.findings[findingKey{reason: erased.name, severity: Medium}]
	}
	*r = Run{logic: r.logic, earlier: r.earlier, rules: r.rules, ledgerKey: r.ledgerKey, setup: noRules.unstarted, state: state{
		Origin: r.Origin, Name: rec.Run, Key: r.Key, RulesHash: r.RulesHash, Records: r.Records,
		FirstPosition: r.FirstPosition, LastPosition: r.LastPosition, FirstReceived: r.FirstReceived, LastReceived: r.LastReceived,
		Erasure: &Erasure{clip(act.Reason, maxTextBytes), step.Position, step.Time},
	}}
	for _, listed := range act.Findings {
		if before != nil && listed.ID == before.ID {
			continue
		}
		r.state.Findings = append(r.state.Findings, &Finding{
			ID: listed.ID, Type: FindingType(listed.Type), Severity: Severity(listed.Severity), Count: listed.Count, State: StateErased,
			FirstPosition: step.Position, LastPosition: step.Position, Message: "The content of this finding is erased.",
		})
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
