package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// RulesInForce are the rules that a run would be judged by if it began now.
type RulesInForce struct {
	// Hash and Position are the rules record's, and absent if no rules were ever applied.
	Hash     record.Hash       `json:"hash,omitzero"`
	Position uint64            `json:"position,omitzero"`
	Objects  []json.RawMessage `json:"objects"`
}

// Rules returns the rules in force.
func (s *Service) Rules() (RulesInForce, error) {
	hash := s.Ledger.Rules()
	if hash == (record.Hash{}) {
		return RulesInForce{}, nil
	}
	raw, err := s.Ledger.RulesRecord(hash)
	if err != nil {
		return RulesInForce{}, err
	}
	return rulesOf(raw)
}

func rulesOf(raw record.Raw) (RulesInForce, error) {
	r, err := record.Decode(raw)
	if err != nil {
		return RulesInForce{}, err
	}
	rules, err := projections.CompileRules(r)
	if err != nil {
		return RulesInForce{}, err
	}
	return RulesInForce{r.Hash, r.Position, rules.Objects()}, nil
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
func (s *Service) ApplyRules(ctx context.Context, sender events.Sender, objects []json.RawMessage) (RulesInForce, error) {
	if _, err := CompileRules(objects); err != nil {
		return RulesInForce{}, err
	}
	position, err := s.Act(ctx, sender, record.Act{ID: rand.Text(), Rules: &record.Rules{Objects: objects}})
	if err != nil {
		return RulesInForce{}, err
	}
	raw, err := s.Ledger.At(position)
	if err != nil {
		return RulesInForce{}, err
	}
	return rulesOf(raw)
}

// PolicyQuestion asks what would be decided for an effect.
type PolicyQuestion struct {
	Effect events.Effect `json:"effect"`
	// Run, if set, is the full name of the run that the effect would come next in. Otherwise it is the first of a new
	// run that declares it, in Workspace and with Home.
	Run       string `json:"run,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Home      string `json:"home,omitempty"`
}

// CheckPolicy answers a question, and records nothing.
func (r Reader) CheckPolicy(question PolicyQuestion) (verdict projections.Verdict, err error) {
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
func CheckInNewRun(rules *projections.Rules, question PolicyQuestion) projections.Verdict {
	started := &events.RunStarted{Declared: events.Declare(events.Vocabulary()...), Workspace: question.Workspace, Home: question.Home}
	sender := events.Sender{Name: "policy", Role: events.Runtime}
	run := projections.NewRun("", rules)
	run.Apply(&record.Record{
		Leaf: record.Leaf{Kind: record.KindEvent}, Body: record.Body{Sender: sender}, Run: sender.Run("check"),
		Event: events.Event{Type: events.TypeRunStarted, Subject: "check", Data: started},
	})
	return run.Check(question.Effect, time.Now())
}

// Difference is what other rules would change in one run.
type Difference struct {
	Run string `json:"run"`
	// Appear, Go and Change hold findings: those that only the other rules raise, those that only the run's own do, and
	// those that the other rules raise another number of times, as they would be.
	Appear []projections.Finding `json:"appear"`
	Go     []projections.Finding `json:"go"`
	Change []ChangedFinding      `json:"change"`
	Same   int                   `json:"same"`
}

// ChangedFinding is a finding under other rules, with its count under the run's own.
type ChangedFinding struct {
	projections.Finding
	WasCount uint64 `json:"wasCount"`
}

// WhatIf judges a run by other rules, and changes nothing.
func (r Reader) WhatIf(ctx context.Context, name string, rules *projections.Rules, until Until) (Difference, error) {
	summary, err := r.Summary(name)
	if err != nil {
		return Difference{}, err
	}
	other := projections.NewRun(r.service.Ledger.Origin(), rules)
	own, err := r.Replay(ctx, summary, until, func(rec *record.Record, _ *projections.Step) (bool, error) {
		other.Apply(rec)
		return true, nil
	})
	if err != nil {
		return Difference{}, err
	}
	difference := Difference{Run: name}
	for _, finding := range other.Findings() {
		switch was, had := own.Finding(finding.ID); {
		case !had:
			difference.Appear = append(difference.Appear, finding)
		case was.Count != finding.Count:
			difference.Change = append(difference.Change, ChangedFinding{finding, was.Count})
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
