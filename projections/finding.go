package projections

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// Finding is every occurrence in a run of one type, reason, side effect, stage and severity. Of an erased run's
// findings only ID, Type, Severity and Count are left.
type Finding struct {
	// ID is the same wherever and whenever the run is judged, and differs from run to run.
	ID         string            `json:"id"`
	Type       FindingType       `json:"type"`
	Reason     string            `json:"reason,omitempty"`
	SideEffect events.SideEffect `json:"sideEffect,omitempty"`
	Stage      string            `json:"stage,omitempty"`
	Severity   Severity          `json:"severity"`
	Count      uint64            `json:"count"`
	// Withdrawn counts those of the occurrences whose calls were later reported as blocked.
	Withdrawn uint64 `json:"withdrawn,omitzero"`
	// Targets are the first 20 distinct ones. A finding that is not on an effect lists what it is on instead: a
	// checkpoint, an object, an event or a range of seq.
	Targets     []string `json:"targets"`
	MoreTargets bool     `json:"moreTargets,omitzero"`
	// LaterTargets are the latest 20 distinct ones that Targets had no room for, the newest last.
	LaterTargets []string `json:"laterTargets,omitempty"`
	// DescribedPosition is set once the first occurrence is withdrawn, to that of one that still counts.
	DescribedPosition uint64 `json:"describedPosition,omitzero"`
	// Message, Rule and Approval describe the occurrence at [Finding.Described].
	Message string `json:"message"`
	// Rule is the rule or declaration that fired.
	Rule string `json:"rule,omitempty"`
	// HiddenIn is the start of the command that hid the first occurrence of a HiddenInCall, and LastHiddenIn the last.
	HiddenIn     string `json:"hiddenIn,omitempty"`
	LastHiddenIn string `json:"lastHiddenIn,omitempty"`
	// Approval is why there was none, in a CheckpointBypassed finding.
	Approval      Approval  `json:"approval,omitempty"`
	State         State     `json:"state"`
	FirstPosition uint64    `json:"firstPosition"`
	LastPosition  uint64    `json:"lastPosition"`
	FirstTime     time.Time `json:"firstTime,omitzero"`
	LastTime      time.Time `json:"lastTime,omitzero"`
	// Acknowledgement is the latest one. It stays when the finding reopens.
	Acknowledgement *Acknowledgement `json:"acknowledgement,omitzero"`
}

// finding is a [Finding] as it is kept.
type finding struct {
	Finding
	// Listings has an entry for each of Targets. LastUnlisted is the position of the latest occurrence that has none there.
	Listings     []listing
	LastUnlisted uint64
	// Raised is the position at which the finding was new, or last came back from being withdrawn.
	Raised uint64
	// Candidates are kept while the described occurrence may be withdrawn: that one, and later ones to take its place.
	// DescribedWithdrawn says that it was withdrawn, and that none was left.
	Candidates         []description
	DescribedWithdrawn bool
}

// Described returns the position of the occurrence that stands for the finding: the first, unless that is withdrawn.
func (f *Finding) Described() uint64 { return cmp.Or(f.DescribedPosition, f.FirstPosition) }

// listing says when a target was listed, and counts its occurrences that are not withdrawn.
type listing struct{ Position, Occurrences uint64 }

// State says whether a finding needs an auditor.
type State string

// The states. A finding that reopens is open again. The findings of an erased run can no longer be looked into, and
// so wait for nobody. A withdrawn finding rests only on calls that turned out to be blocked, and counts for nothing.
const (
	StateOpen         State = "open"
	StateAcknowledged State = "acknowledged"
	StateWithdrawn    State = "withdrawn"
	StateErased       State = "erased"
)

// States lists the states of a finding.
func States() []State { return []State{StateOpen, StateAcknowledged, StateWithdrawn, StateErased} }

// Acknowledgement is an auditor's word on a finding.
type Acknowledgement struct {
	By          string    `json:"by"`
	Disposition string    `json:"disposition,omitempty"`
	Note        string    `json:"note,omitempty"`
	Position    uint64    `json:"position"`
	Time        time.Time `json:"time"`
	// Targets is how many of the finding's targets it covers, from the first.
	Targets int `json:"targets"`
}

// Touch says that a record changed a finding. [Run.Finding] has the rest of it.
type Touch struct {
	ID       string
	Type     FindingType
	Reason   string
	Severity Severity
	Change   Change
	// NewTarget says that the record added a target to Targets or LaterTargets.
	NewTarget bool
	// Late says that the occurrence is an earlier observed effect, and not this record. See [Step.Revisions].
	Late bool
}

// Change is what a record did to a finding.
type Change string

// The changes.
const (
	New          Change = "new"
	Repeated     Change = "repeated"
	Reopened     Change = "reopened"
	Acknowledged Change = "acknowledged"
	Withdrawn    Change = "withdrawn"
)

type findingKey struct {
	reason   string // no two types share one
	effect   events.SideEffect
	stage    string
	severity Severity
}

func (f *Finding) key() findingKey { return findingKey{f.Reason, f.SideEffect, f.Stage, f.Severity} }

// raise counts one occurrence. If it is the finding's first, or its first that is not withdrawn, the caller goes on to describe it.
func (r *Run) raise(step *Step, of FindingType, key findingKey, target string) (f *finding, first bool) {
	f, first, _ = r.raiseAt(step, step.Position, step.Time, of, key, target)
	return f, first
}

// raiseAt is raise for an occurrence that may be earlier than the step. It also returns what that one changed.
func (r *Run) raiseAt(step *Step, position uint64, at time.Time, of FindingType, key findingKey, target string) (f *finding, first bool, touch Touch) {
	f = r.findings[key]
	if f == nil && key.stage != "" && len(r.state.Findings) >= maxFindings {
		r.exceed(step, maxFindings, "findings")
		key.stage = otherStages
		f = r.findings[key]
	}
	change := Repeated
	if f == nil {
		f, change = r.newFinding(position, at, of, key), New
	}
	if first = change == New || f.State == StateWithdrawn; first {
		f.Raised = step.Position
	}
	if f.State == StateWithdrawn {
		r.dropWithdrawnTargets(f)
		for _, target := range f.LaterTargets {
			r.targetBytes -= targetWeight(target)
		}
		f.State, f.MoreTargets, f.LaterTargets, change = StateOpen, false, nil, Reopened
	}
	if f.Count++; position >= f.LastPosition {
		f.LastPosition, f.LastTime = position, at
	}
	listed, added := r.list(f, target, step.Position)
	if listed < 0 {
		f.LastUnlisted = step.Position
	}
	if f.State == StateAcknowledged && (listed < 0 || listed >= f.Acknowledgement.Targets) {
		f.State, change = StateOpen, Reopened
	}
	touch = f.touch(change)
	touch.NewTarget = added
	r.noteTouch(touch, position != step.Position)
	return f, first, touch
}

func (r *Run) newFinding(position uint64, at time.Time, of FindingType, key findingKey) *finding {
	digest := sha256.Sum256(fmt.Appendf(nil, "hbledger finding v1\x00%s\x00%s\x00%s\x00%s\x00%s\x00%s",
		r.state.Key[:], of, key.reason, key.effect, key.severity, key.stage))
	f := &finding{Finding: Finding{
		ID: hex.EncodeToString(digest[:8]), Type: of, Reason: key.reason, SideEffect: key.effect, Stage: key.stage,
		Severity: key.severity, State: StateOpen, FirstPosition: position, FirstTime: at,
	}}
	put(&r.findings, key, f)
	r.state.Findings = append(r.state.Findings, f)
	return f
}

// list adds a target to the finding's, unless it is there. place is its index in Targets, or -1.
func (r *Run) list(f *finding, target string, position uint64) (place int, added bool) {
	if target == "" {
		return -1, false
	}
	target = clip(target, maxTextBytes)
	switch place = slices.Index(f.Targets, target); {
	case place >= 0:
		f.Listings[place].Occurrences++
		return place, false
	case slices.Contains(f.LaterTargets, target):
		return -1, false
	case len(f.Targets) < maxTargets && len(f.LaterTargets) == 0: // room that a withdrawal made would put it before older ones
		place, f.Targets, f.Listings = len(f.Targets), append(f.Targets, target), append(f.Listings, listing{position, 1})
	case len(f.LaterTargets) == maxTargets:
		r.targetBytes -= targetWeight(f.LaterTargets[0])
		f.LaterTargets = append(slices.Delete(f.LaterTargets, 0, 1), target)
	default:
		f.MoreTargets, f.LaterTargets = true, append(f.LaterTargets, target)
	}
	r.targetBytes += targetWeight(target)
	return place, true
}

func targetWeight(target string) int { return 24 + len(target) }

func (f *finding) touch(change Change) Touch {
	return Touch{ID: f.ID, Type: f.Type, Reason: f.Reason, Severity: f.Severity, Change: change}
}

// noteTouch notes a finding in the step, once.
func (r *Run) noteTouch(touch Touch, late bool) {
	i := slices.IndexFunc(r.touched, func(t Touch) bool { return t.ID == touch.ID })
	if i < 0 {
		touch.Late = late
		r.touched = append(r.touched, touch)
		return
	}
	noted := &r.touched[i]
	if noted.NewTarget = noted.NewTarget || touch.NewTarget; noted.Change == Repeated {
		noted.Change = touch.Change
	}
}

// raiseOnRun raises a finding that is not on an effect.
func (r *Run) raiseOnRun(step *Step, why *reason, stage, target, message string) *finding {
	f, first := r.raise(step, why.of, findingKey{why.name, "", r.stage(stage, step), why.severityOn("")}, target)
	if first {
		f.Message = message
	}
	return f
}

func (r *Run) findingByID(id string) *finding {
	for _, f := range r.state.Findings {
		if f.ID == id {
			return f
		}
	}
	return nil
}

func (f *finding) view() Finding {
	view := f.Finding
	view.Targets, view.LaterTargets = append([]string{}, f.Targets...), slices.Clone(f.LaterTargets)
	switch {
	case f.State == StateWithdrawn:
		view.Message += " This is withdrawn: the call was later reported as blocked."
	case f.DescribedWithdrawn:
		view.Message += " That call was later reported as blocked, but others were not."
	}
	return view
}

// stands reports whether the finding counts against its run.
func (f *Finding) stands() bool { return f.State != StateWithdrawn }

// Finding returns the finding with this id.
func (r *Run) Finding(id string) (Finding, bool) {
	if f := r.findingByID(id); f != nil {
		return f.view(), true
	}
	return Finding{}, false
}

// Findings returns the run's findings, the worst first and then in the order in which they were raised. Withdrawn
// ones come last.
func (r *Run) Findings() []Finding {
	views := make([]Finding, len(r.state.Findings))
	for i, f := range r.state.Findings {
		views[i] = f.view()
	}
	slices.SortStableFunc(views, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(oneIf(b.stands()), oneIf(a.stands())), cmp.Compare(b.Severity.Rank(), a.Severity.Rank()))
	})
	return views
}
