package service

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Decide records a decision under the sender's own identity. One that would have no force is refused instead: a
// slip of an approver's should not become a finding against the run.
func (s *Service) Decide(ctx context.Context, sender events.Sender, run string, decision events.CheckpointDecided) (projections.Checkpoint, error) {
	checkpoint, err := s.checkpoint(ctx, sender, run, decision.Name)
	switch {
	case err != nil:
		return checkpoint, err
	case !checkpoint.Allows(decision.Action):
		allowed := checkpoint.RequiredActions
		if len(allowed) == 0 {
			allowed = []events.Action{events.Approve, events.RequestChanges, events.Reject, events.Skip, events.Abort}
		}
		return checkpoint, invalid("%q is not an action that this checkpoint takes; it takes %q", decision.Action, allowed)
	case !checkpoint.ExpiresAt.IsZero() && time.Now().After(checkpoint.ExpiresAt):
		return checkpoint, invalid("the checkpoint expired at %s; the runtime must request a new one", checkpoint.ExpiresAt.Format(time.RFC3339))
	}
	if decision.By == "" {
		decision.By = events.Who(sender.Name)
	}
	position, err := s.send(ctx, sender, run, &decision)
	if err != nil {
		return checkpoint, err
	}
	if checkpoint, err = s.checkpoint(ctx, sender, run, decision.Name); err == nil && (checkpoint.Decision == nil || checkpoint.Decision.Position < position) {
		err = invalid("the decision is recorded at position %d, but has no force; the checkpoint is %s", position, checkpoint.Phase)
	}
	return checkpoint, err
}

func (s *Service) checkpoint(ctx context.Context, sender events.Sender, name, checkpointName string) (checkpoint projections.Checkpoint, err error) {
	reader, err := s.Read(ctx, sender)
	if err != nil {
		return checkpoint, err
	}
	found := false
	if err = reader.View(name, func(run *projections.Run) { checkpoint, found = run.Checkpoint(checkpointName) }); err == nil && !found {
		err = notFound("the run %q has no checkpoint %q; see `hbledger checkpoints`", name, checkpointName)
	}
	return checkpoint, err
}

// send records one event of a sender's in the run with this full name, and returns its position.
func (s *Service) send(ctx context.Context, sender events.Sender, run string, data events.Data) (uint64, error) {
	event := events.Event{ID: rand.Text(), Source: "hbledger", Subject: run, Data: data}
	if sender.Role == events.Runtime {
		event.Subject = strings.TrimPrefix(run, sender.Run(""))
	}
	raw, err := event.MarshalJSON()
	if err != nil {
		return 0, err
	}
	if rejection := record.Admit(sender, raw).Rejection; rejection != nil {
		return 0, invalid("%s", rejection.Message)
	}
	receipts, err := s.Submit(ctx, sender, raw)
	if err != nil {
		return 0, err
	}
	if receipts[0].Status != events.Appended {
		return 0, invalid("the event is %s. %s", receipts[0].Status, receipts[0].Message)
	}
	return receipts[0].Position, nil
}
