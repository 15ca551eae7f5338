package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Document is a run as a Huoban Run.
type Document struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
	Status     Status   `json:"status"`
}

// Metadata names a run. Name is the full name: Runtime, a slash and Subject.
type Metadata struct {
	Name    string            `json:"name"`
	Runtime string            `json:"runtime"`
	Subject string            `json:"subject"`
	Labels  map[string]string `json:"labels,omitempty"`
}

// Spec is what a run said of itself when it started. The fields up to Mode are those of its Run object, if it had one.
type Spec struct {
	FlowRef    events.Ref         `json:"flowRef,omitempty"`
	PolicyRefs []events.Ref       `json:"policyRefs,omitempty"`
	Bindings   map[string]Binding `json:"bindings,omitempty"`
	Snapshot   json.RawMessage    `json:"snapshot,omitempty"`
	Mode       string             `json:"mode,omitempty"`
	// Declared is the declaration for effects that are attributed to no object.
	Declared  events.Declarations `json:"declared,omitzero"`
	Workspace string              `json:"workspace,omitempty"`
	Home      string              `json:"home,omitempty"`
	Approvals events.Approvals    `json:"approvals,omitempty"`
	Actor     string              `json:"actor,omitempty"`
	Parent    string              `json:"parent,omitempty"`
	Resumable bool                `json:"resumable,omitzero"`
	// [Run.AddObjects] fills these. FlowGeneration is the one that flowRef pins, Objects are those of run.started but the
	// Run, and DeclaredByObjects says that Declared is the union of theirs.
	FlowGeneration    int64             `json:"flowGeneration,omitzero"`
	Objects           []json.RawMessage `json:"objects,omitempty"`
	DeclaredByObjects bool              `json:"declaredByObjects,omitzero"`
}

// Binding gives a role of the run's Flow to a Skill or an Adapter.
type Binding struct {
	SkillRef   events.Ref `json:"skillRef,omitempty"`
	AdapterRef events.Ref `json:"adapterRef,omitempty"`
}

// Status is what was observed of a run, and what was found.
type Status struct {
	Phase string `json:"phase"`
	// Severity is the worst of the findings.
	Severity Severity `json:"severity,omitempty"`
	// Undecided is as in a [Summary].
	Undecided int `json:"undecided,omitzero"`
	// Records counts rejections too, and not the ledger's own seals.
	Records       uint64      `json:"records"`
	FirstPosition uint64      `json:"firstPosition"`
	LastPosition  uint64      `json:"lastPosition"`
	FirstTime     time.Time   `json:"firstTime"`
	LastTime      time.Time   `json:"lastTime"`
	Rules         record.Hash `json:"rules,omitzero"`
	Erasure       *Erasure    `json:"erasure,omitzero"`
	Conditions    []Condition `json:"conditions"`
	Findings      []Finding   `json:"findings"`
	// SideEffects sets declared against observed, for each type that is either.
	SideEffects []Tally `json:"sideEffects"`
	// Stages lists those of the run's effects and checkpoints, in the order in which they first appear.
	Stages        []string       `json:"stages,omitempty"`
	Checkpoints   []Checkpoint   `json:"checkpoints"`
	Trust         []Trust        `json:"trust"`
	Sandbox       events.Sandbox `json:"sandbox"`
	Artifacts     []Artifact     `json:"artifacts,omitempty"`
	MoreArtifacts uint64         `json:"moreArtifacts,omitzero"`
	Provenance    Provenance     `json:"provenance"`
	Signatures    []Signature    `json:"signatures"`
	// A Run keeps no entry for each effect. Whoever wants these two lists fills them from [Step.Entry], and
	// leaves out what [Step.Withdrawn] names.
	ObservedSideEffects []Entry `json:"observedSideEffects,omitzero"`
	BlockedSideEffects  []Entry `json:"blockedSideEffects,omitzero"`
	// ReportedConditions is filled likewise, from the run's records.
	ReportedConditions []ReportedCondition `json:"reportedConditions,omitzero"`
}

// ReportedCondition is a condition that the run reported of itself.
type ReportedCondition struct {
	events.ConditionReported
	Time     time.Time `json:"time"`
	Position uint64    `json:"position"`
}

// Condition is a condition in Kubernetes' style. Status is "True" or "False".
type Condition struct {
	Type               string    `json:"type"`
	Status             string    `json:"status"`
	Reason             string    `json:"reason"`
	Message            string    `json:"message"`
	LastTransitionTime time.Time `json:"lastTransitionTime,omitzero"`
}

// Entry is one effect of a run, and how it was judged.
type Entry struct {
	events.Effect
	Time     time.Time `json:"time"`
	Position uint64    `json:"position"`
	// Findings are ids.
	Findings []string `json:"findings"`
	// Checkpoint names the checkpoint that governed the effect.
	Checkpoint string  `json:"checkpoint,omitempty"`
	Verdict    Verdict `json:"verdict"`
}

// Entry returns the entry of a step whose Effect is set.
func (s *Step) Entry() Entry {
	entry := Entry{Effect: *s.Effect, Time: s.Time, Position: s.Position, Findings: []string{}, Checkpoint: s.Verdict.Checkpoint, Verdict: s.Verdict}
	for _, touch := range s.Findings {
		if touch.Type != RecordIncomplete && touch.Change != Withdrawn && !touch.Late { // those are about the run, or about other records
			entry.Findings = append(entry.Findings, touch.ID)
		}
	}
	return entry
}

// Document returns the run as a Huoban Run, without the two lists of effects.
func (r *Run) Document() *Document {
	s := r.Summary()
	d := &Document{
		APIVersion: huoban.APIVersion, Kind: string(huoban.KindRun), Metadata: Metadata{s.Name, s.Runtime, s.Subject, s.Labels},
		Status: Status{
			Phase: s.Phase, Severity: s.Severity, Undecided: s.Undecided, Records: s.Records - r.state.Seals.Count,
			FirstPosition: s.FirstPosition, LastPosition: s.LastPosition, FirstTime: s.FirstTime, LastTime: s.LastTime, Rules: s.Rules, Erasure: r.state.Erasure,
			Conditions: r.conditions(), Findings: r.Findings(), Checkpoints: r.Checkpoints(),
			Stages: slices.Clone(r.state.Stages), Artifacts: slices.Clone(r.state.Artifacts), MoreArtifacts: r.state.MoreArtifacts,
			Trust: []Trust{}, Sandbox: events.Sandbox{}, Provenance: r.describeStatements(), Signatures: r.Signatures(),
		},
	}
	objects := r.objects()
	for _, o := range objects {
		d.Status.Trust = append(d.Status.Trust, o.standing)
	}
	d.Status.SideEffects = r.tallies(objects)
	if run := r.setup.run; run != nil {
		d.Spec = Spec{FlowRef: run.FlowRef, PolicyRefs: run.PolicyRefs, Snapshot: run.Snapshot, Mode: run.Mode}
		for role, binding := range run.Bindings {
			put(&d.Spec.Bindings, role, Binding(binding))
		}
	}
	if r.setup.declared != nil {
		d.Spec.Declared = r.setup.declared.entries
	}
	if started := r.state.Started; started != nil {
		d.Spec.Workspace, d.Spec.Home, d.Spec.Approvals = started.Workspace, started.Home, started.Approvals
		if r.state.ApprovalsDisabled { // perhaps by a later condition
			d.Spec.Approvals = events.ApprovalsDisabled
		}
		d.Spec.Actor, d.Spec.Parent, d.Spec.Resumable = string(started.Actor), string(started.Parent), started.Resumable
		if started.Sandbox != nil {
			d.Status.Sandbox = started.Sandbox
		}
	}
	return d
}

// AddObjects adds the run's own objects to the spec of its document, which can then be judged again by itself.
func (r *Run) AddObjects(spec *Spec) {
	started, _ := r.Started()
	for _, raw := range started.Objects {
		if object, err := huoban.ParseObject(raw, r.logic); err == nil && object.Kind == huoban.KindRun {
			spec.FlowGeneration = object.FlowGeneration()
		} else {
			spec.Objects = append(spec.Objects, raw)
		}
	}
	spec.DeclaredByObjects = started.Declared == nil && r.setup.declared != nil
}

// objects returns the Skills and Adapters that are in run.started or that an effect has used.
func (r *Run) objects() []*object {
	objects := slices.Clone(r.setup.members)
	for _, key := range r.state.Used {
		if o := r.setup.object(key); o != nil && !o.inStart {
			objects = append(objects, o)
		}
	}
	return objects
}

func (r *Run) conditions() []Condition {
	var conditions []Condition
	complete := Condition{Type: "RecordComplete", Status: "True", Reason: "RunFinished", Message: "The run finished, and nothing is known to be missing from its record."}
	if r.state.Finish == nil {
		complete = Condition{Type: complete.Type, Status: "False", Reason: "RunNotFinished", Message: "The run has not finished."}
	}
	for _, f := range r.state.Findings {
		if !f.stands() || slices.ContainsFunc(conditions, func(c Condition) bool { return c.Type == string(f.Type) }) {
			continue
		}
		raised := Condition{string(f.Type), "True", cmp.Or(f.Reason, erased.name), f.Message, f.FirstTime}
		if conditions = append(conditions, raised); f.Type == RecordIncomplete {
			complete = Condition{complete.Type, "False", raised.Reason, raised.Message, raised.LastTransitionTime}
		}
	}

	sandbox := Condition{Type: "SandboxDeclared", Status: "False", Reason: "NoSandbox", Message: "The runtime declares no sandbox."}
	if r.state.Erasure != nil {
		sandbox.Reason, sandbox.Message = erased.name, "What the runtime declared is erased."
	} else if r.setup.sandbox != nil {
		var keys []string
		for key, confinement := range r.state.Started.Sandbox {
			if confinement.Enforced {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		sandbox.Status, sandbox.Reason, sandbox.Message = "True", "DeclaredByRuntime", fmt.Sprintf("The runtime says that it confines %s.", strings.Join(keys, ", "))
	}
	return append(conditions, sandbox, complete)
}
