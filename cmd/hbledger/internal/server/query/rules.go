package query

import (
	"context"
	"encoding/json"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// CompileRules compiles rules that a caller gives.
func CompileRules(objects []json.RawMessage) (*projections.Rules, error) {
	rules, err := projections.CompileObjects(objects)
	if err != nil {
		return nil, apiv1.Invalid("the rules are refused: %v", err)
	}
	return rules, nil
}

// CheckPolicy answers a question, and records nothing.
func (r Reader) CheckPolicy(question apiv1.PolicyQuestion) (verdict projections.Verdict, err error) {
	if question.Run != "" {
		err = r.View(question.Run, func(run *projections.Run) { verdict = run.Check(question.Effect, time.Now()) })
		return verdict, err
	}
	rules, err := r.runs.Projections.Rules(r.runs.Ledger.Rules())
	if err != nil {
		return verdict, err
	}
	return CheckInNewRun(rules, question), nil
}

// CheckInNewRun answers a question that names no run.
func CheckInNewRun(rules *projections.Rules, question apiv1.PolicyQuestion) projections.Verdict {
	started := &events.RunStarted{Declared: events.Declare(events.Vocabulary()...), Workspace: question.Workspace, Home: question.Home}
	sender := events.Sender{Name: "policy", Role: events.Runtime}
	run := projections.NewRun("", rules)
	run.Apply(&record.Record{
		Leaf: record.Leaf{Kind: record.KindEvent}, Body: record.Body{Sender: sender}, Run: sender.Run("check"),
		Event: events.Event{Type: events.TypeRunStarted, Subject: "check", Data: started},
	})
	return run.Check(question.Effect, time.Now())
}

// WhatIf judges a run by other rules, and changes nothing.
func (r Reader) WhatIf(ctx context.Context, name string, rules *projections.Rules, until Until) (apiv1.Difference, error) {
	summary, err := r.Summary(name)
	if err != nil {
		return apiv1.Difference{}, err
	}
	other := projections.NewRun(r.runs.Ledger.Origin(), rules)
	own, err := r.Replay(ctx, summary, until, func(rec *record.Record, _ *projections.Step) (bool, error) {
		other.Apply(rec)
		return true, nil
	})
	if err != nil {
		return apiv1.Difference{}, err
	}
	difference := apiv1.Difference{Run: name}
	for _, finding := range other.Findings() {
		switch was, had := own.Finding(finding.ID); {
		case !had:
			difference.Appear = append(difference.Appear, finding)
		case was.Count != finding.Count:
			difference.Change = append(difference.Change, apiv1.ChangedFinding{Finding: finding, WasCount: was.Count})
		default:
			difference.Same++
		}
	}
	for _, finding := range own.Findings() {
		if _, stays := other.Finding(finding.ID); !stays {
			difference.Go = append(difference.Go, finding)
		}
	}
	return difference, nil
}
