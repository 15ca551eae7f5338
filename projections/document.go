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
	// A Run keeps no entry for each effect. Whoever wants these two lists fills them from [Step.Entry].
	ObservedSideEffects []Entry `json:"observedSideEffects,omitzero"`
	BlockedSideEffects  []Entry `json:"blockedSideEffects,omitzero"`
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
		if touch.Type != RecordIncomplete { // which is about the run, whichever record shows it
			entry.Findings = append(entry.Findings, touch.ID)
		}
	}
	return entry
}

// Tally counts a run's effects of one type.
type Tally struct {
	Type events.SideEffect `json:"type"`
	// Declared says that the run or one of its objects lists the type. If each that does gives globs, they are Targets.
	Declared bool     `json:"declared"`
	Targets  []string `json:"targets,omitempty"`
	// Observed counts the effects that happened. Undeclared, Approved and Flagged count those of them that were not
	// declared, that a checkpoint approved, and that raised any finding.
	Observed   uint64 `json:"observed"`
	Undeclared uint64 `json:"undeclared"`
	Approved   uint64 `json:"approved"`
	Flagged    uint64 `json:"flagged"`
	Blocked    uint64 `json:"blocked"`
}

// count is what is kept of a [Tally].
type count struct {
	Index      int
	Observed   uint64
	Undeclared uint64
	Approved   uint64
	Flagged    uint64
	Blocked    uint64
}

func (r *Run) countOf(index int) *count {
	for i := range r.Tallies {
		if r.Tallies[i].Index == index {
			return &r.Tallies[i]
		}
	}
	return nil
}

func (r *Run) tally(c *effectCase) {
	n := r.countOf(c.index)
	if n == nil {
		r.Tallies = append(r.Tallies, count{Index: c.index})
		n = &r.Tallies[len(r.Tallies)-1]
	}
	if c.Outcome == events.Blocked {
		n.Blocked++
		return
	}
	n.Observed++
	if !c.declared {
		n.Undeclared++
	}
	if c.approval == Approved {
		n.Approved++
	}
	if c.breached > 0 {
		n.Flagged++
	}
}

// Document returns the run as a Huoban Run, without the two lists of effects.
func (r *Run) Document() *Document {
	s := r.Summary()
	d := &Document{
		APIVersion: huoban.APIVersion, Kind: string(huoban.KindRun), Metadata: Metadata{s.Name, s.Runtime, s.Subject, s.Labels},
		Status: Status{
			Phase: s.Phase, Severity: s.Severity, Records: s.Records - r.Seals.Count, FirstPosition: s.FirstPosition, LastPosition: s.LastPosition,
			FirstTime: s.FirstTime, LastTime: s.LastTime, Rules: s.Rules, Erasure: r.Erasure,
			Conditions: r.conditions(), Findings: r.Findings(), Checkpoints: r.Checkpoints(),
			Stages: slices.Clone(r.Stages), Artifacts: slices.Clone(r.Artifacts), MoreArtifacts: r.MoreArtifacts,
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
	if started := r.Started; started != nil {
		d.Spec.Workspace, d.Spec.Home, d.Spec.Approvals = started.Workspace, started.Home, started.Approvals
		d.Spec.Actor, d.Spec.Parent, d.Spec.Resumable = string(started.Actor), string(started.Parent), started.Resumable
		if started.Sandbox != nil {
			d.Status.Sandbox = started.Sandbox
		}
	}
	return d
}

// objects returns the Skills and Adapters that are in run.started or that an effect has used.
func (r *Run) objects() []*object {
	objects := slices.Clone(r.setup.members)
	for _, key := range r.Used {
		if o := r.setup.object(key); o != nil && !o.inStart {
			objects = append(objects, o)
		}
	}
	return objects
}

func (r *Run) tallies(objects []*object) []Tally {
	declarations := []*declaration{r.setup.declared}
	for _, o := range objects {
		declarations = append(declarations, o.declared)
	}
	tallies := []Tally{}
	for index, of := range vocabulary {
		n := cmp.Or(r.countOf(index), &count{})
		t := Tally{Type: of, Observed: n.Observed, Undeclared: n.Undeclared, Approved: n.Approved, Flagged: n.Flagged, Blocked: n.Blocked}
		anyTarget := false
		for _, d := range declarations {
			if !d.lists(index) {
				continue
			}
			t.Declared, anyTarget = true, anyTarget || d.anyTarget&(1<<index) != 0
			for _, g := range d.globs[index] {
				t.Targets = append(t.Targets, g.written)
			}
		}
		if slices.Sort(t.Targets); anyTarget {
			t.Targets = nil
		}
		if t.Targets = slices.Compact(t.Targets); t.Declared || t.Observed+t.Blocked > 0 {
			tallies = append(tallies, t)
		}
	}
	return tallies
}

func (r *Run) conditions() []Condition {
	var conditions []Condition
	complete := Condition{Type: "RecordComplete", Status: "True", Reason: "RunFinished", Message: "The run finished, and nothing is known to be missing from its record."}
	if r.Finish == nil {
		complete = Condition{Type: complete.Type, Status: "False", Reason: "RunNotFinished", Message: "The run has not finished."}
	}
	for _, f := range r.state.Findings {
		if slices.ContainsFunc(conditions, func(c Condition) bool { return c.Type == string(f.Type) }) {
			continue
		}
		raised := Condition{string(f.Type), "True", cmp.Or(f.Reason, erased.name), f.Message, f.FirstTime}
		if conditions = append(conditions, raised); f.Type == RecordIncomplete {
			complete = Condition{complete.Type, "False", raised.Reason, raised.Message, raised.LastTransitionTime}
		}
	}

	sandbox := Condition{Type: "SandboxDeclared", Status: "False", Reason: "NoSandbox", Message: "The runtime declares no sandbox."}
	if r.Erasure != nil {
		sandbox.Reason, sandbox.Message = erased.name, "What the runtime declared is erased."
	} else if r.setup.sandbox != nil {
		var keys []string
		for key, confinement := range r.Started.Sandbox {
			if confinement.Enforced {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		sandbox.Status, sandbox.Reason, sandbox.Message = "True", "DeclaredByRuntime", fmt.Sprintf("The runtime says that it confines %s.", strings.Join(keys, ", "))
	}
	return append(conditions, sandbox, complete)
}
