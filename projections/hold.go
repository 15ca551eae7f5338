package projections

import (
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// Conditions.
//
// After EvalFailed or ProfileConflict, every effect is a finding until a checkpoint that was requested after the
// condition is approved. From logic 2, a sender can also report that it lost part of the run, or that it asks nobody
// any more.

// hold is a condition that has not been approved past.
type hold struct {
	Type string
	// Position is that of the latest report.
	Position uint64
	// Checkpoint names the one that best says why there is no approval.
	Checkpoint string
	// Refused says that an approver has refused to go on, which the runtime cannot override.
	Refused bool
}

func (h *hold) reason() *reason {
	switch h.Type {
	case evalFailed.name:
		return evalFailed
	case profileConflict.name:
		return profileConflict
	}
	return nil
}

func (r *Run) report(data *events.ConditionReported, step *Step) {
	if !slices.Contains(r.logic.Conditions, data.Type) {
		return
	}
	detail := "."
	if data.Message != "" {
		detail = fmt.Sprintf(": %q.", clip(data.Message, maxTextBytes))
	}
	switch stage := clipName(data.Stage); data.Type {
	case events.ConditionRecordLost:
		r.raiseOnRun(step, recordLost, stage, data.Message, "The sender lost or could not read part of the run, so it may have done more than is recorded"+detail)
	case events.ConditionObserverBlind:
		r.raiseOnRun(step, observerBlind, stage, data.Message, "The observer could not see part of what a process did"+detail)
	case events.ConditionApprovalsDisabled:
		r.disableApprovals(step)
	case events.ConditionCheckpointExpired:
		r.expire(data.Checkpoint, step)
	case events.ConditionProfileConflictDetected:
		r.hold(hold{Type: events.ConditionProfileConflict, Position: step.Position})
	default:
		r.hold(hold{Type: data.Type, Position: step.Position})
	}
}

// disableApprovals raises ApprovalsDisabled, once.
func (r *Run) disableApprovals(step *Step) {
	if !r.state.ApprovalsDisabled {
		r.state.ApprovalsDisabled = true
		r.raiseOnRun(step, approvalsDisabled, "", "", "Expected a runtime that asks before it acts, but this run says that its approvals are disabled.").Approval = ApprovalNone
	}
}

func (r *Run) hold(reported hold) {
	if i := slices.IndexFunc(r.state.Holds, func(h hold) bool { return h.Type == reported.Type }); i >= 0 {
		// Reporting the condition again does not shake off a refusal.
		if r.state.Holds[i].Position = reported.Position; !r.state.Holds[i].Refused {
			r.state.Holds[i].Checkpoint = ""
		}
		return
	}
	r.state.Holds = append(r.state.Holds, reported)
}

func (r *Run) holdsRequested(c *checkpoint) {
	for i := range r.state.Holds {
		if !r.state.Holds[i].Refused {
			r.state.Holds[i].Checkpoint = c.Name
		}
	}
}

func (r *Run) holdsDecided(c *checkpoint) {
	standing := r.state.Holds[:0]
	for _, h := range r.state.Holds {
		switch {
		case c.Position < h.Position && (c.Name != h.Checkpoint || !c.approved()):
		case c.Position < h.Position: // the refusal is withdrawn, but this approval is too old to lift the hold
			h.Checkpoint, h.Refused = "", false
		case c.approved() && !c.lacksDecider() && (c.byApprover() || !h.Refused):
			continue
		case c.byApprover() && !c.approved() && (c.specificity() <= byStage || c.Reason == h.Type):
			h.Checkpoint, h.Refused = c.Name, true
		case !h.Refused:
			h.Checkpoint = c.Name
		}
		standing = append(standing, h)
	}
	r.state.Holds = standing
}

func (r *Run) judgeHolds(c *effectCase) {
	for i := range r.state.Holds {
		waitsOn := r.index.byName[r.state.Holds[i].Checkpoint]
		c.bypass(r.state.Holds[i].reason(), waitsOn, r.approvalBy(waitsOn, c.at, true))
	}
}
