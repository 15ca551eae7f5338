package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Rules returns the rules in force.
func (s *Service) Rules() (apiv1.RulesInForce, error) {
	hash := s.Ledger.Rules()
	if hash == (record.Hash{}) {
		return apiv1.RulesInForce{}, nil
	}
	raw, err := s.Ledger.RulesRecord(hash)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	return rulesOf(raw)
}

func rulesOf(raw record.Raw) (apiv1.RulesInForce, error) {
	r, err := record.Decode(raw)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	rules, err := projections.CompileRules(r)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	return apiv1.RulesInForce{Hash: r.Hash, Position: r.Position, Objects: rules.Objects()}, nil
}

// CompileRules compiles rules that a caller gives.
func CompileRules(objects []json.RawMessage) (*projections.Rules, error) {
	rules, err := projections.CompileObjects(objects)
	if err != nil {
		return nil, invalid("the rules are refused: %v", err)
	}
	return rules, nil
}

// ApplyRules replaces the rules for runs that begin from now on.
func (s *Service) ApplyRules(ctx context.Context, sender events.Sender, objects []json.RawMessage) (apiv1.RulesInForce, error) {
	if _, err := CompileRules(objects); err != nil {
		return apiv1.RulesInForce{}, err
	}
	position, err := s.Act(ctx, sender, record.Act{ID: rand.Text(), Rules: &record.Rules{Objects: objects}})
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	raw, err := s.Ledger.At(position)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	return rulesOf(raw)
}

// CheckPolicy answers a question, and records nothing.
func (r Reader) CheckPolicy(question apiv1.PolicyQuestion) (verdict projections.Verdict, err error) {
	if question.Run != "" {
		err = r.View(question.Run, func(run *projections.Run) { verdict = run.Check(question.Effect, time.Now()) })
		return verdict, err
	}
	rules, err := r.service.Projections.Rules(r.service.Ledger.Rules())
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
	other := projections.NewRun(r.service.Ledger.Origin(), rules)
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
