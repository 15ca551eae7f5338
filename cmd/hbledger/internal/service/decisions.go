package service

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/broker"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/projections/store"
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

// Acknowledge records an auditor's word on a finding, and returns the finding as it then stands.
func (s *Service) Acknowledge(ctx context.Context, sender events.Sender, word events.FindingAcknowledged) (store.Finding, error) {
	if dispositions := []string{"expected", "falseAlarm", "incident"}; word.Disposition != "" && !slices.Contains(dispositions, word.Disposition) {
		return store.Finding{}, invalid("the disposition must be one of %q", dispositions)
	}
	reader, err := s.Read(ctx, sender)
	if err != nil {
		return store.Finding{}, err
	}
	finding, err := reader.Finding(word.Finding)
	if err == nil {
		err = reader.refuseErased(finding.Run)
	}
	if err == nil {
		_, err = s.send(ctx, sender, finding.Run, &word)
	}
	if err == nil {
		err = s.Settle(ctx)
	}
	if err != nil {
		return store.Finding{}, err
	}
	return reader.Finding(word.Finding)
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

// AwaitDecision returns a checkpoint's state once it has a decision after a position, or else when wait is over.
func (s *Service) AwaitDecision(ctx context.Context, sender events.Sender, run, name string, after uint64, wait time.Duration) (events.Decision, error) {
	decided, stop := s.watchers.watch(run)
	defer stop()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	_, subject, _ := strings.Cut(run, "/")
	for {
		next, decision := decided.next(), events.Decision{Subject: subject, Checkpoint: name}
		if checkpoint, err := s.checkpoint(ctx, sender, run, name); err == nil {
			decision = checkpoint.Wire(subject)
		} else if !errors.Is(err, ErrNotFound) {
			return decision, err
		}
		if decision.Action != "" && decision.Position > after {
			return decision, nil
		}
		select {
		case <-next:
		case <-timeout.C:
			return decision, nil
		case <-ctx.Done():
			return decision, context.Cause(ctx)
		}
	}
}

func (s *Service) observeDecision(r *record.Record, step *projections.Step) {
	if step.Checkpoint == nil || step.Checkpoint.Decision == nil || r.Position < s.projector.news {
		return
	}
	s.watchers.raise(r.Run)
	runtime, subject, _ := strings.Cut(r.Run, "/")
	s.publish(events.Sender{Name: runtime, Role: events.Runtime}.DecisionsSubject(), step.Checkpoint.Wire(subject))
}

// answerAsks answers runtimes that ask over NATS for a decision that they may have missed.
func (s *Service) answerAsks(context.Context) error {
	asks := make(chan *nats.Msg, 256) // when it is full, askers time out and ask again
	if _, err := s.conn.ChanSubscribe(events.Sender{Name: "*", Role: events.Runtime}.AskSubject(), asks); err != nil {
		return err
	}
	s.spawn(func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case ask := <-asks:
				s.answerAsk(ctx, ask)
			}
		}
	})
	return s.conn.Flush()
}

func (s *Service) answerAsk(ctx context.Context, ask *nats.Msg) {
	var question events.Decision
	if err := json.Unmarshal(ask.Data, &question); err != nil || ask.Reply == "" {
		return
	}
	sender := broker.SenderOf(ask.Subject)
	if decision, err := s.AwaitDecision(ctx, sender, sender.Run(question.Subject), question.Checkpoint, 0, 0); err == nil {
		s.publish(ask.Reply, decision)
	}
}

// watchers are the calls that wait for a decision, by run.
type watchers struct {
	mu   sync.Mutex
	runs map[string]*watched
}

type watched struct {
	signal
	calls int
}

func (w *watchers) watch(run string) (decided *signal, stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runs == nil {
		w.runs = map[string]*watched{}
	}
	if w.runs[run] == nil {
		w.runs[run] = new(watched)
	}
	entry := w.runs[run]
	entry.calls++
	return &entry.signal, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if entry.calls--; entry.calls == 0 {
			delete(w.runs, run)
		}
	}
}

func (w *watchers) raise(run string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry := w.runs[run]; entry != nil {
		entry.raise()
	}
}
