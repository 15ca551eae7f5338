package projections

import (
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// Conditions.
//
// After EvalFailed or ProfileConflict, every effect is a finding until a checkpoint that was requested after the
// condition is approved.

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
	reported := hold{Type: data.Type, Position: step.Position}
	if !slices.Contains(r.logic.Conditions, data.Type) || reported.reason() == nil {
		return
	}
	if i := slices.IndexFunc(r.state.Holds, func(h hold) bool { return h.Type == data.Type }); i >= 0 {
		// Reporting the condition again does not shake off a refusal.
		if r.state.Holds[i].Position = step.Position; !r.state.Holds[i].Refused {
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
		case c.approved() && (c.byApprover() || !h.Refused):
			continue
		case c.byApprover() && (c.specificity() <= byStage || c.Reason == h.Type):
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
