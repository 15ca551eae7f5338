package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// Observed effects against the reports (from logic 2).
//
// An observed effect is judged like any other, and takes the approval of the report that accounts for it; see
// reports.go. If none does, in a run that has reports, it is unreported: HiddenInCall under a call that was reported,
// and otherwise OutsideAnyCall. Only an effect that is denied, or is sensitive, risky or undeclared and not routine,
// is worth that finding.
//
// A call is mostly reported when it has ended, and so after what was observed of it. An observation therefore waits
// until a report accounts for it, the run finishes or lapses, or too many wait. What an approval would excuse is held back
// too, but only until the reports have gone on to the next call. What is raised late has the observation's position.

// observation is an observed effect that waits for a report.
type observation struct {
	Seen     report
	Position uint64
	Time     time.Time
	// Stage and Target are as findings list them. Path is the clean target if a glob can cover it, and Text describes the effect.
	Stage, Target, Path, Text string
	// Rank is that of the worst finding that the effect has raised. Unreported is the severity of the finding that it
	// raises if no report accounts for it, and empty if it is not worth one.
	Rank       int
	Unreported Severity
	// Held are the findings that an approval would spare it. Independent says that the approval must be independent,
	// and Refused that it must be an approver's, since an approver has refused the effect.
	Held                 []heldFinding
	Independent, Refused bool
	// InCall says that its call has been reported, and Command is what that ran.
	InCall  bool
	Command string
	// AccountedBy is the call of a report that accounts for it, and that may yet turn out to be blocked.
	AccountedBy string
}

// weight is roughly the bytes that the observation takes. It does not change while it waits.
func (o *observation) weight() int {
	return 640 + o.Seen.weight() + len(o.Stage) + len(o.Target) + len(o.Path) + len(o.Text)
}

type heldFinding struct {
	Type                  FindingType
	Reason, Rule, Message string
	Severity              Severity
	Approval              Approval
}

// Revision is what a later record showed of an observed effect. Whoever replays a run can hand it to the effect's own
// step, with [Step.Revise].
type Revision struct {
	// Position is the observed effect's.
	Position uint64
	Findings []Touch
	// These are as in a [Verdict].
	AsReported, Hidden              bool
	HiddenIn, Checkpoint, DecidedBy string
}

// ChangesStep reports whether [Step.Revise] would add anything that a reader is shown.
func (r Revision) ChangesStep() bool { return r.Findings != nil || r.AsReported || r.Checkpoint != "" }

// Revise adds to the step of an observed effect what a later record showed of it.
func (s *Step) Revise(r Revision) {
	v := &s.Verdict
	v.AsReported, v.Hidden, v.HiddenIn = r.AsReported, r.Hidden, r.HiddenIn
	if r.Checkpoint != "" {
		v.Approval, v.Checkpoint, v.DecidedBy = Approved, r.Checkpoint, r.DecidedBy
	}
	for _, touch := range r.Findings {
		s.Findings, v.Severity = append(s.Findings, touch), Worse(v.Severity, touch.Severity)
	}
}

func (r *Run) isObserved(e *events.Effect) bool {
	return r.logic.Number >= 2 && e.Basis == events.Observed
}

// noteCall takes what a report says of the observation's call, if it is of that call.
func (o *observation) noteCall(p *report) {
	if o.Seen.Call == "" || p.Call != o.Seen.Call {
		return
	}
	if o.InCall = true; p.effectType() == events.ExecuteCommand {
		o.Command = cmp.Or(p.Target, o.Command)
	}
}

// observe looks for the report of an observed effect, once its own checkpoint is known and before its approval is judged.
func (r *Run) observe(c *effectCase) {
	seen, path := r.newReport(c)
	c.observation = &observation{Seen: seen, Time: c.at, Refused: c.checkpoint != nil && c.checkpoint.byApprover() && !c.checkpoint.approved()}
	if len(path) <= maxPathBytes {
		c.observation.Path = path
	}
	c.report = r.findReport(c.observation, &budget{limited: true})
}

// approvalOfReport returns the checkpoint that approved a report, if that is good enough for the observed effect.
func (r *Run) approvalOfReport(p *report, o *observation, independent bool) *checkpoint {
	if p == nil || p.ApprovedBy == "" {
		return nil
	}
	var at time.Time // A call that began in time may run past the expiry.
	if o.Seen.Call == "" {
		at = o.Time
	}
	if c := r.index.byName[p.ApprovedBy]; r.approvalBy(c, at, independent) == Approved && (c.byApprover() || !o.Refused) {
		return c
	}
	return nil
}

// holdApproval takes an observed effect's want of approval out of its breaches, if a report may yet bring one.
func (r *Run) holdApproval(c *effectCase, step *Step) {
	o, hasCheckpoints := c.observation, len(r.state.Checkpoints) > 0
	mayBeReported := c.Call != "" && (!o.InCall || r.state.Reports[len(r.state.Reports)-1].Call == o.Seen.Call) ||
		c.Call == "" && r.state.HasReports && targetCounts(c.judged)
	if c.report != nil || c.approval == Approved || !mayBeReported || !r.open() || !r.recordsApprovals() && !hasCheckpoints {
		return
	}
	kept := c.breaches[:0]
	step.Verdict.Severity, o.Independent = "", c.independent
	for _, b := range c.breaches[:c.breached] {
		// An escape is too grave to wait for a checkpoint that has not even been requested.
		if !b.why.wantsApproval() && (!hasCheckpoints || !b.why.isEscape()) {
			kept, step.Verdict.Severity = append(kept, b), Worse(step.Verdict.Severity, b.severity)
			continue
		}
		rule, message := r.explain(c, &b)
		o.Held = append(o.Held, heldFinding{b.why.of, b.why.name, rule, message, b.severity, b.approval})
	}
	c.breached = len(kept)
}

// wantsApproval reports whether any approval of the effect itself would have spared it this finding.
func (why *reason) wantsApproval() bool {
	return slices.Contains([]*reason{policyRequiresApproval, riskyAction, sideEffectUnknown, possiblyDenied, adapterUntrusted, checkpointRejected}, why)
}

func (why *reason) isEscape() bool { return why.of == SandboxViolated && why != sandboxMissing }

// unreportedSeverity is empty for an effect that nobody need have reported.
func (c *effectCase) unreportedSeverity() Severity {
	denied, risky := c.rule.ruling == Deny, c.riskyTags != nil
	switch {
	case !denied && (c.routine || !risky && !c.judged.Sensitive() && c.declared):
		return ""
	case denied || risky:
		return High
	}
	return hiddenInCall.severityOn(c.judged)
}

// awaitReport lets an observed effect, which has been judged, wait for its report if anything depends on that.
func (r *Run) awaitReport(c *effectCase, stage string, step *Step) {
	o := c.observation
	o.Position, o.Rank, o.Unreported = step.Position, step.Verdict.Severity.Rank(), c.unreportedSeverity()
	if c.report != nil {
		if step.Verdict.AsReported = o.Rank <= int(c.report.Rank); o.accountWith(c.report) {
			return
		}
	} else if o.Unreported == "" && o.Rank == 0 && o.Held == nil {
		return
	}
	o.Stage, o.Target, o.Text = stage, clip(c.Target, maxTextBytes), c.seen()
	if c.Program != "" {
		o.Text += " by " + quote(c.Program)
	}
	if r.state.Finish != nil { // and no report is to come
		if c.report == nil {
			step.Revise(r.stopWaiting(o, step))
		}
		return
	}
	r.state.Waiting, r.reportBytes = append(r.state.Waiting, o), r.reportBytes+o.weight()
	if len(r.state.Waiting) > maxWaiting {
		r.decideOldest(1, step)
	}
}

// accountWith notes the report that accounts for the observation, and reports whether nothing is left to wait for.
func (o *observation) accountWith(p *report) (done bool) {
	o.AccountedBy = p.Call
	return !p.Unsettled || o.Unreported == ""
}

// offerReport settles the waiting observations that a new report bears on.
func (r *Run) offerReport(p *report, step *Step) {
	b := budget{limited: true}
	r.state.Waiting = slices.DeleteFunc(r.state.Waiting, func(o *observation) (done bool) {
		switch o.noteCall(p); {
		case o.AccountedBy != "":
			done = p.Blocked && p.Call == o.AccountedBy && r.accountAgain(o, &b)
		case r.accountsFor(p, o, &b):
			step.Revisions = append(step.Revisions, r.shareApproval(o, p, step))
			done = o.accountWith(p)
		case o.Held != nil && o.InCall && (p.Call != o.Seen.Call || p.Blocked):
			step.Revisions = append(step.Revisions, Revision{Position: o.Position, Findings: r.raiseHeld(o, step)})
		}
		if done {
			r.reportBytes -= o.weight()
		}
		return done
	})
}

// accountAgain is [observation.accountWith] for another report, since the first was blocked. Past the budget there is none.
func (r *Run) accountAgain(o *observation, b *budget) (done bool) {
	if o.AccountedBy = ""; !b.spend(len(r.state.Reports)) {
		return false
	}
	other := r.findReport(o, b)
	return other != nil && o.accountWith(other)
}

// shareApproval gives an observation the approval of the report that came for it, and raises what that does not excuse.
func (r *Run) shareApproval(o *observation, p *report, step *Step) Revision {
	revision := Revision{Position: o.Position}
	if c := r.approvalOfReport(p, o, o.Independent); c != nil && o.Held != nil {
		revision.Checkpoint, revision.DecidedBy = c.Name, c.Decision.Sender.Name
		o.Held = slices.DeleteFunc(o.Held, func(held heldFinding) bool { return held.Type != SandboxViolated || c.excusesEscape() })
		r.countOf(int(o.Seen.Index)).Approved++
	}
	revision.Findings = r.raiseHeld(o, step)
	revision.AsReported = o.Rank <= int(p.Rank)
	return revision
}

// undecided counts the observed effects that will raise a finding unless a report still comes for them.
func (r *Run) undecided() (n int) {
	for _, o := range r.state.Waiting {
		if o.Held != nil || o.Unreported != "" && o.AccountedBy == "" && r.state.HasReports {
			n++
		}
	}
	return n
}

// endWaiting decides all that waits, since the run has finished or lapsed.
func (r *Run) endWaiting(step *Step) {
	r.decideOldest(len(r.state.Waiting), step)
	if r.state.Waiting = nil; !r.state.HasObserved && !r.resumable() && r.state.Finish != nil {
		r.state.Packed.keepLatest(maxReportsFinished)
	}
}

func (r *Run) decideOldest(n int, step *Step) {
	for _, o := range r.state.Waiting[:n] {
		step.Revisions, r.reportBytes = append(step.Revisions, r.stopWaiting(o, step)), r.reportBytes-o.weight()
	}
	r.state.Waiting = slices.Delete(r.state.Waiting, 0, n)
}

// stopWaiting raises the findings of an observation for which no further report counts.
func (r *Run) stopWaiting(o *observation, step *Step) Revision {
	revision := Revision{Position: o.Position, AsReported: o.AccountedBy != "", Findings: r.raiseHeld(o, step)}
	// A run that has ended with no reports hides nothing. Until then, a call is to be reported.
	reportExpected := r.state.HasReports || r.open() && o.Seen.Call != ""
	if o.Unreported == "" || o.AccountedBy != "" || !reportExpected {
		return revision
	}
	why, message := outsideAnyCall, fmt.Sprintf("Observed %s under no tool call that the agent reported.", o.Text)
	if o.InCall {
		call := "call " + quote(o.Seen.Call)
		if o.Command != "" {
			call += ", which ran " + quote(o.Command)
		}
		why, message = hiddenInCall, fmt.Sprintf("Observed %s in %s, but the call's report does not account for it.", o.Text, call)
		revision.Hidden, revision.HiddenIn = true, o.Command
	}
	f, touch := r.raiseLate(o, heldFinding{Type: why.of, Reason: why.name, Message: message, Severity: o.Unreported}, step)
	if f.FirstPosition == o.Position {
		f.HiddenIn = o.Command
	}
	f.LastHiddenIn, revision.Findings = o.Command, append(revision.Findings, touch)
	return revision
}

func (r *Run) raiseHeld(o *observation, step *Step) (touched []Touch) {
	for _, held := range o.Held {
		_, touch := r.raiseLate(o, held, step)
		touched = append(touched, touch)
	}
	o.Held = nil
	return touched
}

// raiseLate counts an occurrence for an earlier record. An acknowledgement goes by when it was raised, since an
// auditor saw nothing of it before.
func (r *Run) raiseLate(o *observation, held heldFinding, step *Step) (*finding, Touch) {
	key := findingKey{held.Reason, o.Seen.effectType(), o.Stage, held.Severity}
	f, first, touch := r.raiseAt(step, o.Position, o.Time, held.Type, key, o.Target)
	if first || f.needsCandidate() {
		f.offer(description{o.Position, held.Rule, held.Message, held.Approval, true}, first)
	}
	if o.Rank == 0 {
		r.countOf(int(o.Seen.Index)).Flagged++
	}
	o.Rank = max(o.Rank, held.Severity.Rank())
	return f, touch
}
