package huoban

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// attach gives a Checkpoint or Artifact to the Run that its runRef names, or to the only one.
func attach(object Object, runs []*runDocument, byName map[string]*runDocument) error {
	spec, faults := object.Spec()
	for _, fault := range faults {
		// A faulty entry of a scope goes into the event as written, and raises a finding there.
		if !strings.HasPrefix(fault.Pointer, "/spec/sideEffects/") {
			return fault
		}
	}
	runOf := func(ref events.Ref) (*runDocument, error) {
		switch {
		case ref == "" && len(runs) == 1:
			return runs[0], nil
		case byName[string(ref)] == nil:
			return nil, object.Fault("/spec/runRef", fmt.Sprintf("runRef must name a Run in this file, not %.64q", ref))
		}
		return byName[string(ref)], nil
	}
	switch spec := spec.(type) {
	case *CheckpointSpec:
		run, err := runOf(spec.RunRef)
		if err != nil {
			return err
		}
		return run.addCheckpoint(object, spec)
	case *ArtifactSpec:
		run, err := runOf(spec.RunRef)
		if err != nil {
			return err
		}
		return run.addArtifact(object, spec)
	}
	return nil
}

func (run *runDocument) addArtifact(object Object, spec *ArtifactSpec) error {
	var whole struct {
		Status struct {
			Hash string `json:"hash"`
		} `json:"status"`
	}
	if err := object.readRest(object.JSON, "", &whole); err != nil {
		return err
	}
	artifact := &spec.ArtifactProduced
	artifact.Name, artifact.Hash = object.Name, cmp.Or(spec.Hash, whole.Status.Hash)
	if artifact.Hash == "" { // Huoban only recommends one. Nothing can be attested without it, and nothing is judged by it.
		return nil
	}
	if !strings.HasPrefix(artifact.Hash, "sha256:") {
		return object.Fault("/spec/hash", `its hash must start with "sha256:"`)
	}
	run.artifacts = append(run.artifacts, events.Event{Data: artifact})
	return nil
}

// writtenDecision is a decision in a Checkpoint's status or spec.
type writtenDecision struct {
	Action    events.Action `json:"action"`
	By        events.Who    `json:"by"`
	DecidedBy events.Who    `json:"decidedBy"`
	Comment   string        `json:"comment"`
	Time      events.Time   `json:"time"`
	DecidedAt events.Time   `json:"decidedAt"`
}

var actionOfPhase = map[string]events.Action{
	"approved": events.Approve, "rejected": events.Reject, "changesrequested": events.RequestChanges, "skipped": events.Skip, "aborted": events.Abort,
}

func (run *runDocument) addCheckpoint(object Object, spec *CheckpointSpec) error {
	var written struct {
		Spec struct {
			SideEffects json.RawMessage `json:"sideEffects"`
		} `json:"spec"`
		Status struct {
			Phase      string             `json:"phase"`
			Decision   json.RawMessage    `json:"decision"`
			Conditions []writtenCondition `json:"conditions"`
		} `json:"status"`
	}
	var direct struct {
		Spec   writtenDecision `json:"spec"`
		Status writtenDecision `json:"status"`
	}
	if err := cmp.Or(object.readRest(object.JSON, "", &written), object.readRest(object.JSON, "", &direct)); err != nil {
		return err
	}
	var nested writtenDecision
	if action, isName := unquote([]byte(written.Status.Decision)); isName {
		nested.Action = events.Action(action)
	} else if written.Status.Decision != nil {
		if err := object.readRest(written.Status.Decision, "/status/decision", &nested); err != nil {
			return err
		}
	}

	request := &spec.CheckpointRequested
	request.Name, request.SideEffects = object.Name, nil
	if request.Reason == "" {
		return object.Fault("/spec", "it needs a reason")
	}
	if written.Spec.SideEffects != nil {
		_ = request.SideEffects.UnmarshalJSON(written.Spec.SideEffects) // it keeps what is faulty, and so cannot fail
	}
	decided := &events.CheckpointDecided{Name: object.Name}
	var decision events.Event
	for _, d := range []writtenDecision{nested, direct.Status, direct.Spec} {
		decided.Action, decided.By = cmp.Or(decided.Action, d.Action), cmp.Or(decided.By, d.By, d.DecidedBy)
		decided.Comment, decision.Time = cmp.Or(decided.Comment, d.Comment), cmp.Or(decision.Time, d.DecidedAt.Time, d.Time.Time)
	}
	decided.Action = cmp.Or(decided.Action, actionOfPhase[strings.ToLower(written.Status.Phase)])
	for _, condition := range written.Status.Conditions {
		if condition.holds() && actionOfPhase[strings.ToLower(strings.TrimPrefix(condition.Type, "Checkpoint"))] == decided.Action {
			decision.Time = cmp.Or(decision.Time, condition.Time.Time)
		}
	}
	if decided.Action != "" {
		decision.Data = decided
	}
	run.requests, run.decisions = append(run.requests, events.Event{Data: request}), append(run.decisions, decision)
	return nil
}
