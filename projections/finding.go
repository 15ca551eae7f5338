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
	// Targets are the first 20 distinct ones. A finding that is not on an effect lists what it is on instead: a
	// checkpoint, an object, an event or a range of seq.
	Targets     []string `json:"targets"`
	MoreTargets bool     `json:"moreTargets,omitzero"`
	// Message, Rule and Approval describe the first occurrence.
	Message string `json:"message"`
	// Rule is the rule or declaration that fired.
	Rule string `json:"rule,omitempty"`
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

// State says whether a finding needs an auditor.
type State string

// The states. A finding that reopens is open again. The findings of an erased run can no longer be looked into, and
// so wait for nobody.
const (
	StateOpen         State = "open"
	StateAcknowledged State = "acknowledged"
	StateErased       State = "erased"
)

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
}

// Change is what a record did to a finding.
type Change string

// The changes.
const (
	New          Change = "new"
	Repeated     Change = "repeated"
	Reopened     Change = "reopened"
	Acknowledged Change = "acknowledged"
)

type findingKey struct {
	reason   string // no two types share one
	effect   events.SideEffect
	stage    string
	severity Severity
}

func (f *Finding) key() findingKey { return findingKey{f.Reason, f.SideEffect, f.Stage, f.Severity} }

// raise counts one occurrence. If it is the finding's first, the caller goes on to describe it.
func (r *Run) raise(step *Step, of FindingType, key findingKey, target string) (f *Finding, first bool) {
	f = r.findings[key]
	if f == nil && key.stage != "" && len(r.state.Findings) >= maxFindings {
		r.exceed(step, maxFindings, "findings")
		key.stage = otherStages
		f = r.findings[key]
	}
	change := Repeated
	if f == nil {
		f, change = r.newFinding(step, of, key), New
	}
	f.Count++
	f.LastPosition, f.LastTime = step.Position, step.Time
	listed := r.list(f, target)
	if f.State == StateAcknowledged && (listed < 0 || listed >= f.Acknowledgement.Targets) {
		f.State, change = StateOpen, Reopened
	}
	r.touch(f, change)
	return f, change == New
}

func (r *Run) newFinding(step *Step, of FindingType, key findingKey) *Finding {
	digest := sha256.Sum256(fmt.Appendf(nil, "hbledger finding v1\x00%s\x00%s\x00%s\x00%s\x00%s\x00%s",
		r.state.Key[:], of, key.reason, key.effect, key.severity, key.stage))
	f := &Finding{
		ID: hex.EncodeToString(digest[:8]), Type: of, Reason: key.reason, SideEffect: key.effect, Stage: key.stage,
		Severity: key.severity, State: StateOpen, FirstPosition: step.Position, FirstTime: step.Time,
	}
	put(&r.findings, key, f)
	r.state.Findings = append(r.state.Findings, f)
	return f
}

// list adds a target to the finding's, and returns its place among them or -1.
func (r *Run) list(f *Finding, target string) int {
	if target == "" || f.MoreTargets && f.State == StateOpen {
		return -1
	}
	target = clip(target, maxTextBytes)
	place := slices.Index(f.Targets, target)
	switch {
	case place >= 0:
	case len(f.Targets) == maxTargets:
		f.MoreTargets = true
	default:
		place, f.Targets = len(f.Targets), append(f.Targets, target)
		r.targetBytes += 16 + len(target)
	}
	return place
}

// touch notes a finding in the step, once.
func (r *Run) touch(f *Finding, change Change) {
	if !slices.ContainsFunc(r.touched, func(t Touch) bool { return t.ID == f.ID }) {
		r.touched = append(r.touched, Touch{f.ID, f.Type, f.Reason, f.Severity, change})
	}
}

// raiseOnRun raises a finding that is not on an effect.
func (r *Run) raiseOnRun(step *Step, why *reason, stage, target, message string) *Finding {
	f, first := r.raise(step, why.of, findingKey{why.name, "", r.stage(stage, step), why.severityOn("")}, target)
	if first {
		f.Message = message
	}
	return f
}

// acknowledge covers the targets listed so far. Any other target reopens the finding, and so does an occurrence with
// none, since nothing shows it to be the same.
func (r *Run) acknowledge(data *events.FindingAcknowledged, by events.Sender, step *Step) {
	if f := r.findingByID(data.Finding); f != nil {
		f.State, f.Acknowledgement = StateAcknowledged, &Acknowledgement{
			By: by.Name, Disposition: clipName(data.Disposition), Note: clip(data.Note, maxTextBytes),
			Position: step.Position, Time: step.Time, Targets: len(f.Targets),
		}
		r.touch(f, Acknowledged)
	}
}

func (r *Run) findingByID(id string) *Finding {
	for _, f := range r.state.Findings {
		if f.ID == id {
			return f
		}
	}
	return nil
}

func (f *Finding) view() Finding {
	view := *f
	view.Targets = append([]string{}, f.Targets...)
	return view
}

// Finding returns the finding with this id.
func (r *Run) Finding(id string) (Finding, bool) {
	if f := r.findingByID(id); f != nil {
		return f.view(), true
	}
	return Finding{}, false
}

// Findings returns the run's findings, the worst first and then in the order in which they were raised.
func (r *Run) Findings() []Finding {
	views := make([]Finding, len(r.state.Findings))
	for i, f := range r.state.Findings {
		views[i] = f.view()
	}
	slices.SortStableFunc(views, func(a, b Finding) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	return views
}
