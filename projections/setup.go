package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// setup is what a run is judged by, beside the operator's policy: its first run.started, joined with the operator's
// objects. It never changes, so nothing later widens it, and runs can share it.
type setup struct {
	resolver
	recordsApprovals bool
	sandbox          *sandbox
	policy           *policy
	// run and flow are the run's own Run and Flow objects, if it has them.
	run  *huoban.RunSpec
	flow *flow
	// bound is the object that each stage is bound to.
	bound map[string]objectKey
	// members are the Skills and Adapters in run.started, with the operator's in the place of their namesakes.
	members []*object

	// declared applies to an effect that is attributed to no object. declarer says whose it is.
	declared *declaration
	declarer string
	// If declared is the union of members, untrusted lists those that are, and trustedUnion is the union of the rest.
	untrusted    []*object
	trustedUnion *declaration

	// source is the part of run.started that the setup was compiled from, and faults are those in its objects and approvals.
	source *events.RunStarted
	faults []*huoban.Fault
	weight int // roughly, in bytes
}

// object returns the object that a name refers to, or nil.
func (s *setup) object(key objectKey) *object {
	d := s.find(key)
	if o := s.objects[d]; o != nil || d == nil {
		return o
	}
	return s.rules.unstarted.objects[d]
}

// start takes the run's first run.started. A second has no force.
func (r *Run) start(data *events.RunStarted, step *Step) {
	if r.state.Started != nil {
		r.raiseOnRun(step, runRestarted, "", "", "A run starts once, but saw a second run.started, which has no force; give each run a subject of its own.")
		return
	}
	started := *data
	var declaredFaults, sandboxFaults []*huoban.Fault
	started.Declared, declaredFaults = huoban.ValidDeclarations(data.Declared, r.logic)
	started.Sandbox, sandboxFaults = huoban.ValidSandbox(data.Sandbox, r.logic)
	started.Actor, started.Parent = events.Who(clipName(data.Actor)), events.Ref(clip(string(data.Parent), 2048))
	started.Labels = clipLabels(data.Labels)
	r.state.Started, step.Changed = &started, true
	r.compileStart()

	for _, fault := range declaredFaults {
		r.invalidEntry(step, "", "declared", fault)
	}
	for _, fault := range sandboxFaults {
		r.invalidEntry(step, "", "sandbox", fault)
	}
	for _, fault := range r.setup.faults {
		r.invalidEntry(step, "", "run.started", fault)
	}
	if data.Approvals == events.ApprovalsDisabled {
		r.disableApprovals(step)
	}
	for _, member := range r.setup.members {
		if _, used := r.used[member.objectKey]; !used {
			r.checkClaims(member, step)
		}
	}
}

func (r *Run) compileStart() {
	started := r.state.Started
	r.setup, r.workspace = r.rules.setupFor(started), newWorkspace(started.Workspace, started.Home)
	r.startBytes = len(r.workspace.root) + len(r.workspace.home) + len(started.Workspace) + len(started.Home) + 128*len(started.Labels)
	r.defaultDeclaration = started.Labels["declaration"] == "default"
}

func (r *Run) invalidEntry(step *Step, stage, where string, fault *huoban.Fault) {
	problem := clip(fault.Message, maxTextBytes)
	message := fmt.Sprintf("An entry in %s has no force: %s", where, problem)
	if problem[len(problem)-1] != '?' {
		message += "."
	}
	r.raiseOnRun(step, declarationInvalid, stage, problem, message)
}

func clipLabels(labels events.Labels) events.Labels {
	if len(labels) == 0 {
		return nil
	}
	keys := slices.Sorted(maps.Keys(labels))
	clipped := make(events.Labels, min(len(keys), maxLabels))
	for _, key := range keys[:min(len(keys), maxLabels)] {
		clipped[clipName(key)] = clipName(labels[key])
	}
	return clipped
}

// newSetup compiles a run.started whose declared and sandbox are valid.
func newSetup(rules *Rules, started *events.RunStarted) *setup {
	s := &setup{
		resolver: resolver{rules: rules, runtime: noObjects},
		sandbox:  newSandbox(started.Sandbox),
		declared: newDeclaration(started.Declared), declarer: "the run", source: started,
	}
	switch started.Approvals {
	case events.ApprovalsUnrecorded, events.ApprovalsDisabled:
	case events.ApprovalsRecorded, "":
		s.recordsApprovals = true
	default:
		s.recordsApprovals = true
		s.faults = append(s.faults, &huoban.Fault{Message: "approvals must be recorded, unrecorded or disabled, not " + quote(started.Approvals)})
	}
	if len(started.Objects) > 0 {
		s.faults = append(s.faults, s.readObjects(started)...)
	}
	s.weight = 512 + 256*len(s.faults) + s.declared.weight() + s.trustedUnion.weight()
	for _, raw := range started.Objects {
		s.weight += 512 + 6*len(raw)
	}
	for _, member := range s.members {
		s.weight += member.declared.weight()
	}
	for _, confinement := range started.Sandbox {
		s.weight += 400 * len(confinement.Allow)
	}
	return s
}

var noObjects = new(catalog)

type namedFlow struct {
	name string
	*huoban.FlowSpec
}

func (s *setup) readObjects(started *events.RunStarted) (faults []*huoban.Fault) {
	s.runtime = new(catalog)
	var flows []namedFlow
	for i, raw := range started.Objects {
		written, err := huoban.ParseObject(raw, s.rules.logic)
		if err != nil {
			faults = append(faults, &huoban.Fault{Message: fmt.Sprintf("object %d: %v", i+1, err)})
			continue
		}
		if written.Kind == huoban.KindKey || written.Kind == huoban.KindOwner { // only the operator's count
			continue
		}
		spec, found := written.Spec()
		faults = append(faults, found...)
		switch spec := spec.(type) {
		case *huoban.FlowSpec:
			flows = append(flows, namedFlow{written.Name, spec})
		case *huoban.RunSpec:
			if s.run != nil {
				faults = append(faults, written.Fault("", "a run has one Run object, and this is a second"))
			} else {
				s.run = spec
			}
		default:
			if fault := s.runtime.add(written, spec); fault != nil {
				faults = append(faults, fault)
			}
		}
	}
	s.policy = s.runtime.policy
	s.resolveMembers()
	if fault := s.chooseFlow(flows); fault != nil {
		faults = append(faults, fault)
	}
	return faults
}

func (s *setup) resolveMembers() {
	var trusted, untrusted []*object
	for _, d := range s.runtime.order {
		member := s.resolve(s.find(d.objectKey))
		if member.inStart {
			continue
		}
		member.inStart, s.members = true, append(s.members, member)
		if member.standing.Level == Untrusted {
			untrusted = append(untrusted, member)
		} else {
			trusted = append(trusted, member)
		}
	}
	// The operator's other objects stand as they do in every run, unless this one has a word to say on them.
	for _, d := range s.rules.catalog.order {
		key := objectKey{huoban.KindAdapter, d.adapterRef}
		adapter := cmp.Or(s.rules.catalog.definitions[key], s.runtime.definitions[key])
		if s.runtime.trustOf(d) != nil || adapter != nil && (s.runtime.trustOf(adapter) != nil || s.objects[adapter] != nil) {
			s.resolve(d)
		}
	}
	if s.declared != nil || s.members == nil {
		return
	}
	s.declared, s.declarer = union(s.members), "the run's Skills and Adapters"
	if len(s.members) == 1 {
		s.declarer = s.members[0].label
	}
	if s.untrusted = untrusted; untrusted != nil {
		s.trustedUnion = union(trusted)
	}
}

// chooseFlow takes the Flow that the Run names, or else the first, and binds its stages.
func (s *setup) chooseFlow(flows []namedFlow) *huoban.Fault {
	if len(flows) == 0 {
		return nil
	}
	chosen := 0
	var bindings map[string]huoban.Binding
	if s.run != nil {
		bindings = s.run.Bindings
		chosen = slices.IndexFunc(flows, func(f namedFlow) bool { return s.run.FlowRef == "" || f.name == string(s.run.FlowRef) })
	}
	if chosen < 0 {
		return &huoban.Fault{Message: fmt.Sprintf("the Run's flowRef %s names none of the Flows; did you mean %s?", quote(s.run.FlowRef), quote(flows[0].name))}
	}
	s.flow = newFlow(flows[chosen].name, flows[chosen].FlowSpec)
	for _, stage := range flows[chosen].Stages {
		switch binding := cmp.Or(bindings[stage.Requires.Role], bindings[stage.Requires.Capability]); {
		case stage.ID == "":
		case stage.Uses != "":
			put(&s.bound, stage.ID, objectKey{Name: string(stage.Uses)})
		case binding.SkillRef != "":
			put(&s.bound, stage.ID, objectKey{huoban.KindSkill, string(binding.SkillRef)})
		case binding.AdapterRef != "":
			put(&s.bound, stage.ID, objectKey{huoban.KindAdapter, string(binding.AdapterRef)})
		}
	}
	return nil
}
