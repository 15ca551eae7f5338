package decisions

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Decide records a decision under the sender's own identity, and returns the checkpoint with it. What always holds:
//
//  1. It succeeds only if the decision in force is the sender's own, and the one that was asked for.
//  2. One that would have no force is refused, not recorded: an approver's slip should not be a finding against the run.
//  3. What is recorded has upTo: the caller's, or else the checkpoint as it was read here. In one service approvers take
//     turns at a checkpoint, so the later is refused. Between replicas both may be recorded, and the fold keeps the first.
//  4. Sending a decision again with the same upTo, as after a double click or a lost answer, records nothing and succeeds.
func (d *Recorder) Decide(ctx context.Context, sender events.Sender, run string, decision events.CheckpointDecided) (projections.Checkpoint, error) {
	if sender.Role != events.Runtime { // which may be held back for its load, and must not keep an approver waiting
		release, err := d.takeTurn(ctx, run, decision.Name)
		if err != nil {
			return projections.Checkpoint{}, err
		}
		defer release()
	}
	before, err := d.checkpoint(ctx, sender, run, decision.Name)
	if err == nil {
		err = d.Runs.ReadNow(sender).AddObstacles(&before)
	}
	if err != nil {
		return before.Checkpoint, err
	}
	if decision.UpTo != nil && *decision.UpTo < before.UpTo && isOwn(before.Decision, sender, decision) {
		return before.Checkpoint, nil
	}
	if err := checkDecision(&before, decision); err != nil {
		return before.Checkpoint, err
	}
	if decision.Name = before.Name; decision.By == "" {
		decision.By = events.Who(sender.Name)
	}
	if decision.UpTo == nil || *decision.UpTo > before.UpTo { // nobody has seen what is yet to come
		decision.UpTo = &before.UpTo
	}
	position, err := d.send(ctx, sender, run, &decision)
	if err != nil {
		return before.Checkpoint, err
	}
	after, err := d.checkpoint(ctx, sender, run, decision.Name)
	if err != nil {
		return before.Checkpoint, err
	}
	return after.Checkpoint, checkOutcome(&after, position, sender, decision)
}

// takeTurn waits until no other approver's decision on the checkpoint is under way in this service.
func (d *Recorder) takeTurn(ctx context.Context, run, name string) (release func(), err error) {
	key, done := [2]string{run, name}, make(chan struct{})
	for {
		other, busy := d.deciding.LoadOrStore(key, done)
		if !busy {
			return func() { d.deciding.Delete(key); close(done) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// isOwn reports whether the decision in force says just what the sender wants to.
func isOwn(inForce *projections.Decision, sender events.Sender, wanted events.CheckpointDecided) bool {
	return inForce != nil && inForce.Sender == sender && inForce.Action == wanted.Action && (wanted.Comment == "" || wanted.Comment == inForce.Comment)
}

// checkDecision says why a decision is not to be recorded.
func checkDecision(c *apiv1.Checkpoint, decision events.CheckpointDecided) error {
	earlier := c.Decision
	// The runtime's own approval is no news to an approver, who is asked in spite of it.
	unseen := decision.UpTo != nil && earlier != nil && earlier.Position > *decision.UpTo &&
		(earlier.Sender.Role != events.Runtime || earlier.Action != events.Approve)
	switch {
	case unseen && c.NeedsApprover:
		return apiv1.Conflict("the %s %s approved it first, at position %d, so your decision was not recorded; that approval is not independent, so list the checkpoint again and decide",
			earlier.Sender.Role, earlier.Sender.Name, earlier.Position)
	case unseen:
		return apiv1.Conflict("the %s %s %s first, at position %d, so your decision was not recorded", earlier.Sender.Role, earlier.Sender.Name, describe.Decided(earlier.Action), earlier.Position)
	case slices.Contains([]string{projections.PhaseAborted, projections.PhaseFailed, projections.PhaseErased}, c.RunPhase):
		return apiv1.Conflict("the run has ended (%s), so its checkpoints take no more decisions", strings.ToLower(c.RunPhase))
	case !c.Allows(decision.Action) && len(c.Actions()) == 0:
		return apiv1.Invalid("%s", describe.NoActions(c.UnknownActions))
	case !c.Allows(decision.Action):
		return apiv1.Invalid("%q is not an action that this checkpoint takes; it takes %q", decision.Action, c.Actions())
	case c.ExpiredAt(time.Now()):
		return apiv1.Invalid("the checkpoint expired at %s; the runtime must request a new one", c.ExpiresAt.Format(time.RFC3339))
	case decision.Action == events.Approve && c.IgnoredLimits != nil:
		return apiv1.Invalid("%s", describe.IgnoredLimits(c.IgnoredLimits))
	case len(decision.Comment) > c.MaxCommentBytes:
		return apiv1.Invalid("the comment has %d bytes, and the run can be told only %d; shorten it", len(decision.Comment), c.MaxCommentBytes)
	}
	return nil
}

// checkOutcome says why the decision that was recorded at a position is not the one in force.
func checkOutcome(c *apiv1.Checkpoint, position uint64, sender events.Sender, decision events.CheckpointDecided) error {
	const recorded = "your decision is recorded at position %d, but has no force"
	switch inForce := c.Decision; {
	case inForce != nil && inForce.Position == position, isOwn(inForce, sender, decision) && inForce.Position > *decision.UpTo:
		return nil
	case inForce != nil && inForce.Position > position:
		return apiv1.Conflict(recorded+": %s %s a moment later", position, inForce.Sender.Name, describe.Decided(inForce.Action))
	case inForce != nil && inForce.Position > *decision.UpTo:
		return apiv1.Conflict(recorded+": %s %s first, at position %d", position, inForce.Sender.Name, describe.Decided(inForce.Action), inForce.Position)
	case c.NeedsApprover:
		return apiv1.Invalid(recorded+"; the checkpoint still waits for a second person", position)
	}
	return apiv1.Invalid(recorded+"; the checkpoint is %s", position, c.Phase)
}

// checkpoint reads a checkpoint once the projections show all that has been sent.
func (d *Recorder) checkpoint(ctx context.Context, sender events.Sender, run, name string) (checkpoint apiv1.Checkpoint, err error) {
	d.Quotas.Of(sender).Touch()
	reader, err := d.Runs.Read(ctx, sender)
	if err != nil {
		return checkpoint, err
	}
	release, err := d.Quotas.Of(sender).Work(ctx) // the run may have to be loaded, once for each call that waits
	if err != nil {
		return checkpoint, err
	}
	defer release()
	return reader.Checkpoint(run, name)
}
