package huoban

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// runDocumentSource is the source of every event that is made from a Run document.
const runDocumentSource = "huoban-run-document"

// maxEffects bounds the side effects of the Runs that are read together, whose events are all held in memory.
const maxEffects = 250_000

var errTooManyEffects = fmt.Errorf("the Runs of a file may have at most %d side effects; send a longer run as events, which are streamed", maxEffects)

// RunEvents turns each Run that carries status.observedSideEffects, with the objects beside it, into the events of one
// finished run, named as the Run is. The same objects always give the same events, byte for byte.
//
// Effects keep their order. A Checkpoint and its decision come before the first effect that is not earlier than the
// decision. Where times cannot show that, they come after the last effect of their stage, or after all effects.
func RunEvents(objects []Object) ([]events.Event, error) {
	var shared []json.RawMessage
	var runs []*runDocument
	byName, effects := map[string]*runDocument{}, 0
	for _, object := range objects {
		switch object.Kind {
		case KindRun:
			run, err := readRunDocument(object)
			if err != nil {
				return nil, err
			}
			if effects += len(run.status.Observed) + len(run.status.Blocked); effects > maxEffects {
				return nil, errTooManyEffects
			}
			if byName[object.Name] != nil {
				return nil, object.Fault("", "another Run has this name")
			}
			if byName[object.Name] = run; run.status.Observed != nil {
				runs = append(runs, run)
			}
		case KindCheckpoint, KindArtifact:
		default:
			shared = append(shared, object.JSON)
		}
	}
	if len(runs) == 0 {
		return nil, errors.New("no Run has status.observedSideEffects, so there is no run to judge")
	}
	for _, object := range objects {
		if object.Kind == KindCheckpoint || object.Kind == KindArtifact {
			if err := attach(object, runs, byName); err != nil {
				return nil, err
			}
		}
	}
	var all []events.Event
	for _, run := range runs {
		made, err := run.events(shared)
		if err != nil {
			return nil, err
		}
		all = append(all, made...)
	}
	return all, nil
}

type runDocument struct {
	Object
	// started is what the spec says beyond Huoban's fields, as the Runs that hbledger prints do.
	started events.RunStarted
	status  runStatus

	requests, decisions, artifacts []events.Event
	// positions are those of the observed effects, in a Run that hbledger printed.
	positions []uint64
}

type runStatus struct {
	Phase      string             `json:"phase"`
	Observed   []json.RawMessage  `json:"observedSideEffects"`
	Blocked    []json.RawMessage  `json:"blockedSideEffects"`
	Sandbox    json.RawMessage    `json:"sandbox"`
	Conditions []writtenCondition `json:"conditions"`
	// Checkpoints is a list in the Runs that hbledger prints; other writers may mean anything by it.
	Checkpoints json.RawMessage `json:"checkpoints"`
}

type writtenCondition struct {
	Type    string      `json:"type"`
	Status  any         `json:"status"`
	Message string      `json:"message"`
	Time    events.Time `json:"lastTransitionTime"`
}

func (c writtenCondition) holds() bool { return c.Status == true || c.Status == "True" }

// readRest reads what an object holds beyond its spec's type.
func (o Object) readRest(raw []byte, pointer string, into any) error {
	reader := specReader{version: o.version}
	reader.read(raw, pointer, into)
	if len(reader.faults) > 0 {
		return o.Fault(reader.faults[0].Pointer, reader.faults[0].Message)
	}
	return nil
}

func readRunDocument(object Object) (*runDocument, error) {
	var whole struct {
		Metadata struct {
			Labels events.Labels `json:"labels"`
		} `json:"metadata"`
		Spec struct {
			Declared  json.RawMessage  `json:"declared"`
			Workspace events.Ref       `json:"workspace"`
			Home      string           `json:"home"`
			Approvals events.Approvals `json:"approvals"`
			Actor     events.Who       `json:"actor"`
			Parent    events.Ref       `json:"parent"`
			Resumable bool             `json:"resumable"`
		} `json:"spec"`
		Status runStatus `json:"status"`
	}
	if err := object.readRest(object.JSON, "", &whole); err != nil {
		return nil, err
	}
	run := &runDocument{Object: object, status: whole.Status, started: events.RunStarted{
		Labels: whole.Metadata.Labels, Workspace: string(whole.Spec.Workspace), Home: whole.Spec.Home, Approvals: whole.Spec.Approvals,
		Actor: whole.Spec.Actor, Parent: whole.Spec.Parent, Resumable: whole.Spec.Resumable,
	}}
	// Both keep faulty entries for the fold to report, and so cannot fail.
	if whole.Spec.Declared != nil {
		_ = run.started.Declared.UnmarshalJSON(whole.Spec.Declared)
	}
	if whole.Status.Sandbox != nil {
		_ = run.started.Sandbox.UnmarshalJSON(whole.Status.Sandbox)
	}
	return run, nil
}

func (run *runDocument) events(shared []json.RawMessage) ([]events.Event, error) {
	effects, err := run.effects()
	if err != nil {
		return nil, err
	}
	head, err := json.Marshal(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       Kind              `json:"kind"`
		Metadata   map[string]string `json:"metadata"`
		Spec       json.RawMessage   `json:"spec,omitempty"`
	}{APIVersion, KindRun, map[string]string{"name": run.Name}, json.RawMessage(run.spec)})
	if err != nil {
		return nil, fmt.Errorf("encoding Run %q: %w", run.Name, err)
	}
	run.started.Objects = append(slices.Clone(shared), head)

	first, last := events.Event{Data: &run.started}, events.Event{Data: &events.RunFinished{}}
	for _, effect := range effects {
		if !effect.Time.IsZero() && (first.Time.IsZero() || effect.Time.Before(first.Time)) {
			first.Time = effect.Time
		}
		if effect.Time.After(last.Time) {
			last.Time = effect.Time
		}
	}
	for _, phase := range []string{"Failed", "Aborted"} {
		if strings.EqualFold(run.status.Phase, phase) {
			last.Data = &events.RunFinished{Phase: phase}
		}
	}
	made := slices.Concat([]events.Event{first}, run.interleave(effects, first.Time), run.artifacts, []events.Event{last})
	for i := range made {
		event := &made[i]
		if _, isArtifact := event.Data.(*events.ArtifactProduced); isArtifact {
			event.Time = last.Time
		}
		event.ID, event.Seq, event.Type = strconv.Itoa(i+1), uint64(i+1), event.Data.EventType()
		event.Source, event.Subject = runDocumentSource, run.Name
		raw, err := event.MarshalJSON()
		if i == 0 && len(raw) > events.MaxEventBytes {
			return nil, run.Fault("", fmt.Sprintf("with the objects beside it, it is past the %d KiB of one event", events.MaxEventBytes>>10))
		}
		if err == nil {
			_, err = events.Parse(raw)
		}
		if err != nil { // here the message can still name a line of the file
			return nil, run.Fault("", fmt.Sprintf("its event %d, a %s, would be rejected: %v", i+1, event.Type, err))
		}
	}
	return made, nil
}

// interleave puts the run's conditions, requests and decisions among its effects.
func (run *runDocument) interleave(effects []events.Event, start time.Time) []events.Event {
	latest := make([]time.Time, len(effects)) // the latest time up to each effect, which rises even if times do not
	afterStage := map[string]int{}
	for i, effect := range effects {
		if latest[i] = effect.Time; i > 0 && latest[i-1].After(effect.Time) {
			latest[i] = latest[i-1]
		}
		afterStage[effect.Data.(*events.Effect).Stage] = i + 1
	}
	delete(afterStage, "")
	place := func(at time.Time, stage string) int {
		if at.IsZero() || start.IsZero() {
			return cmp.Or(afterStage[stage], len(effects))
		}
		index, _ := slices.BinarySearchFunc(latest, at, time.Time.Compare)
		return index
	}

	before := make([][]events.Event, len(effects)+1)
	for _, condition := range run.status.Conditions {
		if condition.holds() && slices.Contains(run.version.Conditions, condition.Type) {
			index := place(condition.Time.Time, "")
			before[index] = append(before[index], events.Event{Time: condition.Time.Time, Data: &events.ConditionReported{Type: condition.Type, Message: condition.Message}})
		}
	}
	run.placePrinted(before)
	for i, request := range run.requests {
		decision, index := run.decisions[i], len(effects)
		if decision.Data != nil {
			index = place(decision.Time, request.Data.(*events.CheckpointRequested).Stage)
		}
		if decision.Data != nil && decision.Time.IsZero() && index > 0 {
			decision.Time = latest[index-1]
		}
		request.Time = decision.Time
		if before[index] = append(before[index], request); decision.Data != nil {
			before[index] = append(before[index], decision)
		}
	}
	all := make([]events.Event, 0, len(effects))
	for i, effect := range effects {
		all = append(append(all, before[i]...), effect)
	}
	return append(all, before[len(effects)]...)
}
