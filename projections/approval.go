package projections

import (
	"cmp"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// Checkpoints: what they approve.
//
// A checkpoint covers an effect if each of stage, sideEffects and call that it gives matches. One that gives none is
// unscoped, and never covers a sensitive, risky or unknown effect. Of the covering checkpoints that have a valid
// decision, an approver's come before the runtime's; then the most specific governs, and among equals the one decided
// last. It approves if its decision is approve and the effect's time is not after expiresAt. Under an independent rule
// that decision must come from an approver.
//
// An effect that a deny rule may match needs approval for that too, and from a scoped checkpoint. From
// logic 2, an approver is not independent of a runtime with the same Owner, nor of any if it has none while others do.

// Approval says whether an effect is approved, and if not, why.
type Approval string

// The one approval, and the reasons for having none.
const (
	Approved                 Approval = "approved"
	ApprovalNone             Approval = "none"
	ApprovalPending          Approval = "pending"
	ApprovalRejected         Approval = "rejected" // or aborted
	ApprovalChangesRequested Approval = "changesRequested"
	ApprovalSkipped          Approval = "skipped"
	ApprovalExpired          Approval = "expired"
	ApprovalNotIndependent   Approval = "notIndependent"
	ApprovalUsedUp           Approval = "usedUp"
)

// How specific a checkpoint is.
const (
	unscoped = iota
	byStage
	bySideEffects
	byCall
)

func (c *checkpoint) specificity() int {
	switch {
	case c.Call != "" || c.CallDigest != "":
		return byCall
	case c.SideEffects != nil:
		return bySideEffects
	case c.Stage != "":
		return byStage
	}
	return unscoped
}

func (c *effectCase) needsScope() bool {
	return c.riskyTags != nil || c.judged.Sensitive() || c.judged == events.Unknown || c.possibleDenial != nil
}

// consider lets a group of covering checkpoints govern, if it comes before the one that does so far.
func (c *effectCase) consider(g *group) {
	candidate := cmp.Or(g.byApprover, g.byRuntime, g.requested)
	if used := g.usedBy[clipName(c.Call)]; used != nil && used.byApprover() == candidate.byApprover() {
		candidate = used
	}
	if candidate != nil && (c.checkpoint == nil || candidate.governsBefore(c.checkpoint)) {
		c.checkpoint = candidate
	}
}

func (c *checkpoint) governsBefore(other *checkpoint) bool {
	switch {
	case (c.Decision == nil) != (other.Decision == nil):
		return c.Decision != nil
	case c.byApprover() != other.byApprover():
		return c.byApprover()
	case c.specificity() != other.specificity():
		return c.specificity() > other.specificity()
	case c.Decision == nil:
		return c.Position > other.Position
	}
	return c.Decision.Position > other.Decision.Position
}

// approvalBy says what a checkpoint, which may be nil, gives an effect at a time.
func (r *Run) approvalBy(c *checkpoint, at time.Time, independent bool) Approval {
	switch {
	case c == nil:
		return ApprovalNone
	case c.Decision == nil:
		return ApprovalPending
	case c.Decision.Action == events.RequestChanges:
		return ApprovalChangesRequested
	case c.Decision.Action == events.Skip:
		return ApprovalSkipped
	case !c.approved():
		return ApprovalRejected
	case r.state.Exceeded != nil:
		return ApprovalNone
	case c.ExpiredAt(at):
		return ApprovalExpired
	case independent && !c.independent(), c.lacksDecider():
		return ApprovalNotIndependent
	}
	return Approved
}

// approvalOf says what the governing checkpoint gives an effect.
func (r *Run) approvalOf(c *effectCase, independent bool) Approval {
	if approved := r.approvalOfReport(c.report, c.observation, independent); approved != nil {
		c.checkpoint, c.approvedByReport = approved, true
		return Approved
	}
	approval := r.approvalBy(c.checkpoint, c.at, independent)
	if approval == Approved && c.checkpoint.usedUpFor(clipName(c.Call)) {
		return ApprovalUsedUp
	}
	return approval
}

func (r *Run) judgeApproval(c *effectCase) {
	c.approval = r.approvalOf(c, c.independent)
	if c.approval != Approved {
		r.judgeUnapproved(c)
	}
	if rule := c.possibleDenial; rule != nil {
		if approval := r.approvalOf(c, rule.independent); approval != Approved {
			c.approval = approval
			c.bypass(possiblyDenied, c.checkpoint, approval).lowIf(r.unprovable(c))
		}
		c.independent = c.independent || rule.independent
	}
}

func (r *Run) recordsApprovals() bool { return r.setup.recordsApprovals && !r.state.ApprovalsDisabled }

// unprovable reports whether the effect may have had an approval that was never recorded, and so is not shown to lack one.
func (r *Run) unprovable(c *effectCase) bool { return !r.recordsApprovals() && c.checkpoint == nil }

func (r *Run) judgeUnapproved(c *effectCase) {
	byPolicy := c.rule.ruling == RequireApproval
	if byPolicy {
		b := c.bypass(policyRequiresApproval, c.checkpoint, c.approval)
		if c.judged == events.Unknown {
			b.why = sideEffectUnknown
		}
		everyday := c.rule.byDefault && (c.judged == events.ModifyGitHistory || c.judged == events.PublishRemote)
		b.lowIf(r.unprovable(c) && (everyday || c.judged == events.Unknown))
		for _, tag := range c.riskyTags { // which never lower the severity
			b.why, b.severity = riskyAction, Worse(b.severity, severityOfTag(tag))
		}
		b.lowIf(r.unprovable(c) && c.rule.byDefault && c.routine)
	}
	if c.untrusted != nil {
		c.bypass(adapterUntrusted, c.checkpoint, c.approval)
	}
	if !byPolicy && c.untrusted == nil && c.possibleDenial == nil && c.approval == ApprovalRejected &&
		c.checkpoint.Decision.Action == events.Reject && c.checkpoint.specificity() != unscoped {
		c.bypass(checkpointRejected, c.checkpoint, c.approval)
	}
}

func (r *Run) explainBypass(c *effectCase, b *breach) (rule, message string) {
	because := r.whyUnapproved(b)
	switch b.why {
	case adapterUntrusted:
		return c.untrusted.label + " is untrusted", fmt.Sprintf("Saw %s, which needs approval because %s is untrusted (%s), but %s.",
			c.seen(), c.untrusted.label, c.untrusted.standing.Basis, because)
	case checkpointRejected:
		return "checkpoint " + quote(b.checkpoint.Name), fmt.Sprintf("Saw %s, although %s.", c.seen(), because)
	case evalFailed, profileConflict:
		if b.checkpoint == nil {
			because = "none was requested"
		}
		return "condition " + b.why.name, fmt.Sprintf("After the condition %s a run must wait for an approved checkpoint, but saw %s while %s.", b.why.name, c.seen(), because)
	case flowRequiresCheckpoint:
		if b.checkpoint == nil {
			because = "none was requested for that stage"
		}
		return r.setup.flow.label + ": checkpoint after " + quote(b.after), fmt.Sprintf("%s requires an approved checkpoint after stage %s, but saw %s while %s.",
			r.setup.flow.label, quote(b.after), c.seen(), because)
	}
	rule, message = c.rule.label, fmt.Sprintf("Saw %s, which needs approval by %s", c.matched(), c.rule.label)
	if b.why == possiblyDenied {
		rule = c.possibleDenial.label
		message = fmt.Sprintf("Saw %s%s%s, which %s may deny, so it needs approval", c.seen(), c.uncertainty(c.possibleDenial), c.inCall(), rule)
	}
	switch {
	case b.severity == Low:
		return rule, message + "; this runtime does not record approvals, so one is not shown to be missing."
	case b.checkpoint == nil && !r.recordsApprovals():
		because = "none is on record (this runtime does not record approvals)"
	}
	return rule, message + ", but " + because + "."
}

func (r *Run) whyUnapproved(b *breach) string {
	if b.checkpoint == nil {
		return "no checkpoint covered it"
	}
	name := "checkpoint " + quote(b.checkpoint.Name)
	switch b.approval {
	case ApprovalPending:
		return name + " was still pending"
	case ApprovalRejected:
		if b.checkpoint.Decision.Action == events.Abort {
			return name + " was rejected by aborting the run"
		}
		return name + " was rejected"
	case ApprovalChangesRequested:
		return name + " had changes requested"
	case ApprovalSkipped:
		return name + " was skipped, which is not approval"
	case ApprovalExpired:
		return name + " had expired at " + b.checkpoint.ExpiresAt.Format(time.RFC3339)
	case ApprovalUsedUp:
		return fmt.Sprintf("%s was used up by other calls (maxUses is %d)", name, b.checkpoint.MaxUses)
	case ApprovalNotIndependent:
		if b.checkpoint.byApprover() {
			return name + " was approved by " + quote(b.checkpoint.Decision.Sender.Name) + ", who has no Owner or the same one as the runtime"
		}
		return name + " was approved only by the runtime, and not by an independent approver"
	}
	return name + " did not count, because the run is past one of its caps"
}
