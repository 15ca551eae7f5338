// Package projections is what the ledger means: a fold from a run's records to its findings, checkpoints and trust.
//
// The fold is pure. It uses no storage, network or clock, so the live service, a replay and an offline verifier
// compute the same findings from the same records:
//
//	run := projections.NewRun(origin, rules)
//	for _, rec := range records { // of one run, in ledger order
//		step := run.Apply(rec)
//	}
//	document := run.Document()
//
// To read the fold, start with [Run.Apply] in run.go, which hands each record to its file. An effect goes to judge.go,
// which asks each family of rules in turn: declared.go, policy.go, trust.go, approval.go, hold.go, flow.go, sandbox.go
// and runstate.go; observed.go then holds it against the reports. Each begins with its rule in words. reasons.go is the table of findings, and statement.go is what
// gets signed. docs/findings.md explains the results.
//
// One fold serves every logic version. It takes its words from the run's version (see package logic), and a rule
// that a later version changed asks for that version's number.
//
// Later releases may add types of finding, reasons, phases, states and statuses, so give a switch on one a default.
package projections

import (
	"cmp"
	"crypto/ed25519"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/logic"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Run is the state of one run after some of its records. Make one with [NewRun] or [LoadRun].
// It stays within the caps of limits.go however long the run.
//
// Apply needs exclusive use of a Run. The other methods change nothing, and what they return is the caller's to keep,
// though not to alter.
type Run struct {
	state state
	rules *Rules
	logic *logic.Version // that of the rules

	// These are derived from state, and are made again when it is loaded.
	workspace workspace
	setup     *setup
	// defaultDeclaration says that the run has the label declaration=default.
	defaultDeclaration bool
	findings           map[findingKey]*finding
	stages             map[string]struct{}
	used               map[objectKey]struct{}
	index              checkpointIndex

	ledgerKey func(position uint64) ed25519.PublicKey

	// startBytes is the size of Started, targetBytes that of the findings' targets, and reportBytes that of Reports and Waiting.
	startBytes, targetBytes, reportBytes int
	unsettledEffects                     int

	touched []Touch // by the record being applied
}

// state is all that is saved of a run; see save.go. Its times are in UTC.
type state struct {
	Origin string
	Name   string
	Key    record.Hash
	// RulesHash is the leaf hash of the rules record in force at the run's first record, or zero.
	RulesHash     record.Hash
	Records       uint64
	FirstPosition uint64
	LastPosition  uint64
	LastReceived  time.Time
	FirstReceived time.Time
	// Erasure is set once the run is erased. All fields below but Findings and Judged are then zero.
	Erasure *Erasure

	FirstTime time.Time
	LastTime  time.Time
	// Started is the first run.started, without its faulty entries.
	Started           *events.RunStarted
	StartMissing      bool
	ApprovalsDisabled bool
	Finish            *finish
	Lapsed            bool
	// Ended is the position of the record that last finished or lapsed the run while it was open.
	Ended uint64
	// AbortedBy names the checkpoint on which the run was aborted.
	AbortedBy string

	Tallies     []count
	Stages      []string
	Sources     []*source
	Unsourced   []unsourced
	Checkpoints []*checkpoint
	Holds       []hold
	// Used lists the operator's objects that an effect has used.
	Used []objectKey
	// Exceeded lists the caps that the run has passed.
	Exceeded      []string
	Artifacts     []Artifact
	MoreArtifacts uint64
	Findings      []*finding
	// Unsettled lists the latest calls whose outcome is unknown, the oldest first.
	Unsettled        []unsettledCall
	WithdrawnEffects uint64
	// Reports are the latest effects that were not observed, and Waiting the observed ones that wait for a report.
	// Until HasObserved, Packed holds the reports instead.
	Reports                 []report
	Packed                  packedReports
	Waiting                 []*observation
	HasReports, HasObserved bool

	Judged judged
	Signed []Signature
	Seals  seals
}

// NewRun returns a run with no records, to be judged by rules, which may be nil. origin is the ledger's.
func NewRun(origin string, rules *Rules) *Run {
	rules = cmp.Or(rules, noRules)
	return &Run{state: state{Origin: origin}, rules: rules, logic: rules.logic, setup: rules.unstarted}
}

// NewStartedRun returns a run of this full name that has only its start and is in no ledger, for [Run.Check] to judge by.
func NewStartedRun(name string, rules *Rules, started *events.RunStarted) *Run {
	runtime, subject, _ := strings.Cut(name, "/")
	run := NewRun("", rules)
	run.Apply(&record.Record{
		Leaf: record.Leaf{Kind: record.KindEvent}, Body: record.Body{Sender: events.Sender{Name: runtime, Role: events.Runtime}}, Run: name,
		Event: events.Event{Type: events.TypeRunStarted, Subject: subject, Data: started},
	})
	return run
}

// Logic returns the logic version that judges the run.
func (r *Run) Logic() uint64 { return r.logic.Number }

func (r *Run) runtimeName() string {
	name, _, _ := strings.Cut(r.state.Name, "/")
	return name
}

// Step is what one record did to its run.
type Step struct {
	// Position is the record's, and Previous that of the run's record before it, or 0.
	Position, Previous uint64
	// Time is the event's time, or else the received time.
	Time time.Time
	// Effect is the record's own, if it is an effect. Verdict is then how it was judged.
	Effect  *events.Effect
	Verdict Verdict
	// Findings are those that the record raised, acknowledged or withdrew.
	Findings []Touch
	// Withdrawn holds the positions of earlier effects that did not happen after all, since the record blocked their call.
	Withdrawn []uint64
	// Revisions say what the record showed of earlier observed effects. Their findings are among Findings too.
	Revisions []Revision
	// Checkpoint is the checkpoint that the record requested or decided with force, as it now stands.
	Checkpoint *Checkpoint
	// Ends says that the record finished or lapsed an open run. Ended is then the position of the end before it, or 0.
	Ends  bool
	Ended uint64
	// Changed says that the run's [Summary] changed in more than counts of records and effects, positions and times,
	// or that the run finished again.
	Changed bool
}

// Apply folds the run's next record.
func (r *Run) Apply(rec *record.Record) Step {
	step := Step{Position: rec.Position, Previous: r.state.LastPosition, Time: rec.Time().UTC()}
	phase, open := r.phase(), r.open()
	step.Changed = r.state.Records == 0
	r.count(rec)

	switch {
	case rec.Act != nil && rec.Act.Erasure != nil:
		r.erase(rec, &step)
	case rec.Erased || r.state.Erasure != nil:
	case rec.Act != nil && rec.Act.Lapse != nil:
		if r.lapse(rec.Act.Lapse, &step); open && !r.open() {
			r.state.Seals.Due = r.state.Records
		}
	case rec.Kind == record.KindRejected:
		r.fillSeq(rec, &step)
		r.rejected(rec, &step)
	case rec.Kind == record.KindEvent:
		r.fillSeq(rec, &step)
		r.event(rec, &step)
	}

	step.Findings, r.touched = r.touched, nil
	for _, touch := range step.Findings {
		step.Changed = step.Changed || touch.Change != Repeated
		if touch.Change != Acknowledged { // whatever raises a finding is judged, a rejection or an act too
			r.noteJudged(rec)
		}
	}
	if step.Checkpoint != nil {
		extend(&r.state.Judged.Approved, rec.Hash)
	}
	step.Changed = step.Changed || step.Checkpoint != nil || phase != r.phase() || open != r.open() || r.state.Seals.Due == r.state.Records
	if open && !r.open() && r.state.Erasure == nil {
		step.Ends, step.Ended, r.state.Ended = true, r.state.Ended, rec.Position
	}
	return step
}

// count notes what the leaf says, which outlasts an erasure.
func (r *Run) count(rec *record.Record) {
	received := time.Unix(0, rec.Received).UTC()
	if r.state.Records == 0 {
		r.state.Key, r.state.RulesHash, r.state.FirstPosition, r.state.FirstReceived = rec.RunKey, rec.RunPrevious, rec.Position, received
	}
	if r.state.Name == "" {
		r.state.Name = strings.Clone(rec.Run)
	}
	if r.state.Records++; r.state.Records == 1 { // so that every run has a statement
		r.noteJudged(rec)
	}
	r.state.LastPosition, r.state.LastReceived = rec.Position, received
}

func (r *Run) event(rec *record.Record, step *Step) {
	payload := r.logic.Read(rec.Event.Data)
	if _, isUse := payload.(*events.CheckpointUsed); isUse && rec.Sender.Role != events.Runtime {
		return // admission lets any role send a type that it does not know
	}
	switch data := payload.(type) {
	case nil: // of a type that the run's logic does not know
		return
	case *events.FindingAcknowledged:
		r.acknowledge(data, rec.Sender, step)
		return
	case *events.SignatureAttached:
		r.attach(data, rec, step)
		return
	case *events.RunStarted:
		if r.state.Started == nil {
			extend(&r.state.Judged.Declared, rec.Hash)
		}
		r.start(data, step)
	default:
		r.expectStart(step)
	}
	r.noteJudged(rec)
	if rec.Sender.Role == events.Runtime {
		r.state.Lapsed = false
	}
	r.state.LastTime = step.Time
	if r.state.FirstTime.IsZero() {
		r.state.FirstTime = r.state.LastTime
	}

	switch data := payload.(type) {
	case *events.Effect:
		extend(&r.state.Judged.Observed, rec.Hash)
		r.effect(data, rec, step)
	case *events.CheckpointRequested:
		r.request(data, step)
	case *events.CheckpointDecided:
		r.decide(data, rec.Sender, step)
	case *events.CheckpointUsed:
		r.claimUse(data, step)
	case *events.ConditionReported:
		r.report(data, step)
	case *events.ArtifactProduced:
		r.artifact(data, step)
	case *events.RunFinished:
		r.finish(data, rec, step)
		r.state.Seals.Due = r.state.Records
	}
}
