package apiv1

import (
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// The views of a run, from the cheapest.
const (
	ViewSummary = "summary" // a projections.Summary
	ViewRun     = "run"     // a Huoban Run without its lists of effects
	ViewFull    = "full"    // a Huoban Run with them
)

// Resolved is the full name of a run.
type Resolved struct {
	Name string `json:"name"`
}

// CallsQuestion asks what a runtime's run has from one source.
type CallsQuestion struct {
	Subject string `json:"subject"`
	Source  string `json:"source"`
	// IDs are those of events without a seq. If they are absent, all of the source's events are listed.
	IDs []string `json:"ids,omitzero"`
}

// Recorded is what a run has from one source.
type Recorded struct {
	// Run is the run's full name.
	Run string `json:"run"`
	// IDs are those of its events, in ledger order. There are none if the run is yet to begin, or is erased.
	IDs    []string `json:"ids"`
	Erased bool     `json:"erased,omitzero"`
	// Count is how many records the run has, and Last the ID of the source's latest event. IDs may be only a selection.
	Count int    `json:"count,omitzero"`
	Last  string `json:"last,omitempty"`
}

// Finding is a finding with the full name of its run.
type Finding struct {
	Run string `json:"run"`
	projections.Finding
	// UpTo is the position at which it last changed. An acknowledgement that gives it covers the finding as it is here.
	UpTo uint64 `json:"upTo,omitzero"`
	// ReopenedBy is an occurrence that its acknowledgement does not cover. Unless it is described, it has only a position.
	ReopenedBy *Occurrence `json:"reopenedBy,omitzero"`
	// Description is of its first occurrence that still counts, and is set on request.
	Description
}

// Moment is one record of a run, and what it did.
type Moment struct {
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
	// Type is the event's type, or else rejected, lapse, erasure or erased.
	Type   string        `json:"type"`
	Sender events.Sender `json:"sender,omitzero"`
	// ID and Seq are the event's.
	ID  string `json:"id,omitempty"`
	Seq uint64 `json:"seq,omitzero"`
	// Effect is set for an effect, and Data for any other event of a known type and for an act.
	Effect *projections.Entry `json:"effect,omitzero"`
	Data   any                `json:"data,omitzero"`
	// Summary says in plain words what the effect did.
	Summary string `json:"summary,omitempty"`
	// Code is why the record was rejected.
	Code events.Code `json:"code,omitempty"`
	// Checkpoint is the one that the record requested or decided with force, as it then stood.
	Checkpoint *projections.Checkpoint `json:"checkpoint,omitzero"`
	Findings   []FindingChange         `json:"findings,omitempty"`
}

// FindingChange says what a record did to a finding.
type FindingChange struct {
	ID       string                  `json:"id"`
	Type     projections.FindingType `json:"type"`
	Reason   string                  `json:"reason,omitempty"`
	Severity projections.Severity    `json:"severity"`
	Change   projections.Change      `json:"change"`
}

// Occurrence is a tool call that raised findings, in plain words. For a finding that is not on an effect it has only Summary.
type Occurrence struct {
	// Summary says what the effect did, such as "Force-pushed to main". Its wording may change.
	Summary string `json:"summary"`
	// Command is what the call ran, if it ran a command. Of a long one it is the start.
	Command  string        `json:"command,omitempty"`
	Call     string        `json:"call,omitempty"`
	Tool     string        `json:"tool,omitempty"`
	Risk     []events.Risk `json:"risk,omitempty"`
	Origin   events.Origin `json:"origin,omitzero"`
	Time     time.Time     `json:"time,omitzero"`
	Position uint64        `json:"position,omitzero"`
}

// FlaggedCall is one row of a run's report. Its occurrence is the call's worst effect.
type FlaggedCall struct {
	Occurrence
	// Also describes the first few of the call's other effects that raised findings, and MoreEffects counts the rest.
	Also        []string `json:"also,omitempty"`
	MoreEffects uint64   `json:"moreEffects,omitzero"`
	// Findings are ids, the worst first.
	Findings []string `json:"findings"`
	// Repeats counts later calls that ran the same command to the same effect. Similar counts those of this row's kind
	// that have no row, since the kind has enough.
	Repeats uint64 `json:"repeats,omitzero"`
	Similar uint64 `json:"similar,omitzero"`
}

// Description is what a person needs beside a finding: what happened, and in which run.
type Description struct {
	Occurrence Occurrence `json:"occurrence,omitzero"`
	// RunTitle names the run by its repository, branch and date, as far as they are known.
	RunTitle string `json:"runTitle,omitempty"`
}

// RunContext is what it takes to describe a run's effects. It is never sent.
type RunContext struct{ Workspace, Home, Title string }
