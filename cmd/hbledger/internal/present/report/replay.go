package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Replay writes a run's timeline, a record at a time.
type Replay struct {
	*Printer
	day string
	// explained says that the reader has been told what an effect without a verdict is.
	explained bool
}

// timelineIndent is where a record's text begins: past its position and time.
const timelineIndent = 18

// usualVerdict is that of nearly every effect of a coding agent, and is said once.
const usualVerdict = "declared by the run; allowed by the default"

// Print writes one record and what it did. It fails once the output is closed.
func (r *Replay) Print(m apiv1.Moment) error {
	day, clock, _ := strings.Cut(strings.TrimSuffix(Time(m.Time), "Z"), " ")
	if day != r.day {
		r.day = day
		r.Line("%s, in UTC", day)
	}
	r.Line("%7d  %8s %s", m.Position, clock, Clip(happened(m), r.Width-timelineIndent))
	asReported := m.Effect != nil && m.Effect.Verdict.AsReported // so the report's line tells the rest
	if m.Effect != nil && !m.Effect.Verdict.Blocked && !asReported {
		switch verdict := judgedAt(m); {
		case verdict != usualVerdict || len(m.Findings) > 0:
			r.Wrapped(timelineIndent+2, "%s", verdict)
		case !r.explained:
			r.explained = true
			r.Wrapped(timelineIndent+2, "%s, like every effect below that has no verdict under it", verdict)
		}
	}
	for _, f := range m.Findings {
		if !asReported || f.Change != projections.Repeated {
			r.Table(timelineIndent+2, [][]string{{string(f.Severity), fmt.Sprintf("%s/%s (%s)", f.Type, f.Reason, f.Change)}})
		}
	}
	return r.Err()
}

func happened(m apiv1.Moment) string {
	data, _ := m.Data.(map[string]any)
	field := func(name string) string {
		text, _ := data[name].(string)
		return text
	}
	switch events.Type(m.Type) {
	case events.TypeEffectObserved:
		if m.Effect != nil {
			return m.Summary + notes(m.Effect.Effect, list(string(m.Effect.Type), observation(m.Effect)))
		}
	case events.TypeRunStarted:
		return "run started"
	case events.TypeRunFinished:
		return "run finished: " + cmp.Or(field("phase"), projections.PhaseCompleted)
	case events.TypeCheckpointRequested:
		if m.Checkpoint != nil {
			return fmt.Sprintf("checkpoint %s requested: %s", field("name"), list(field("reason"), "for "+scope(*m.Checkpoint)))
		}
		return fmt.Sprintf("checkpoint %s requested, which does not count", field("name"))
	case events.TypeCheckpointDecided:
		text := fmt.Sprintf("checkpoint %s: %s %s", field("name"), field("action"), decider(&projections.Decision{Sender: m.Sender, By: field("by")}))
		if m.Checkpoint == nil {
			text += ", which does not count"
		}
		return list(text, field("comment"))
	case events.TypeCheckpointUsed:
		if field("name") != "" {
			return fmt.Sprintf("checkpoint %s: a use is claimed for the call %s", field("name"), field("call"))
		}
	case events.TypeConditionReported:
		return list("condition "+field("type"), field("message"))
	case events.TypeArtifactProduced:
		return "artifact " + field("name") + " " + field("hash")
	case events.TypeSignatureAttached:
		return fmt.Sprintf("signature for the slot %s, from %s", field("slot"), m.Sender.Name)
	case events.TypeFindingAcknowledged:
		return list(fmt.Sprintf("finding %s acknowledged by %s", field("finding"), m.Sender.Name), field("disposition"), field("note"))
	case "rejected":
		return list("rejected as "+string(m.Code), tagged("id", m.ID))
	case "lapse":
		return "run lapsed: silent for over " + field("after")
	case "erasure":
		return "run erased: " + field("reason")
	case "erased":
		return "(erased)"
	}
	return "event of the type " + m.Type + ", not judged"
}

// observation says of an observed effect that it is one, and by which program. Of any other it says nothing.
func observation(e *projections.Entry) string {
	if e.Basis != events.Observed {
		return ""
	}
	text := strings.TrimSpace("observed " + tagged("in", e.Program[strings.LastIndexByte(e.Program, '/')+1:]))
	if e.Verdict.AsReported {
		text += ", as reported"
	}
	return text
}

// notes lists in brackets the codes of an effect, after the given one.
func notes(e events.Effect, first string) string {
	if e.Outcome != events.OutcomeUnknown { // its sentence says so
		e.Outcome = ""
	}
	if text := list(first, tagged("outcome", e.Outcome), tagged("risk", list(e.Risk...)), tagged("stage", e.Stage), tagged("uses", e.Uses)); text != "" {
		return "  (" + text + ")"
	}
	return ""
}

var rulings = map[projections.Ruling]string{projections.Allow: "allowed", projections.RequireApproval: "needs approval", projections.Deny: "denied"}

// otherGrounds are the findings that neither an effect's declaration nor its policy explains.
var otherGrounds = map[projections.FindingType]string{
	projections.SandboxViolated:              "against the sandbox's rules",
	projections.UnreportedSideEffectObserved: "seen in system calls, and not reported",
	projections.RunStateViolated:             "not allowed at this point of the run",
}

// judgedAt says how a moment's effect was judged. Where a finding has other grounds it begins with those, and does not
// call the effect allowed.
func judgedAt(m apiv1.Moment) string {
	v := m.Effect.Verdict
	var parts []string
	for _, f := range m.Findings {
		if ground := otherGrounds[f.Type]; ground != "" && slices.Contains(m.Effect.Findings, f.ID) && !slices.Contains(parts, ground) {
			parts = append(parts, ground)
		}
	}
	text := judged(v, true)
	if v.Policy == projections.Allow && parts != nil {
		text = strings.Replace(text, "; "+rulings[v.Policy]+" by "+v.Rule, "", 1)
	}
	return strings.Join(append(parts, text), "; ")
}

// judged says in a line how an effect was judged. inRun says whether its declaration and checkpoints are known.
func judged(v projections.Verdict, inRun bool) string {
	parts := []string{rulings[v.Policy] + " by " + v.Rule}
	if v.Independent && v.Policy != projections.Deny {
		parts[0] += " (from an approver, not the runtime)"
	}
	if v.PossiblyDenied != "" {
		parts = append(parts, "too little is known of it to tell whether "+v.PossiblyDenied+" denies it")
	}
	if v.Trust == projections.Untrusted {
		parts = append(parts, v.Object+" is untrusted")
	}
	if !inRun {
		return strings.Join(parts, "; ")
	}
	declared := "not declared"
	if v.Declared {
		declared = "declared"
	}
	parts = append([]string{strings.TrimSpace(declared + " " + tagged("by", v.Declaration))}, parts...)
	switch {
	case v.Checkpoint != "":
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("checkpoint %s: %s %s", v.Checkpoint, v.Approval, tagged("by", v.DecidedBy))))
	case v.NeedsApproval:
		parts = append(parts, "no checkpoint covers it")
	}
	return strings.Join(parts, "; ")
}
