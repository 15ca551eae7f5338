// Package occurrence finds the tool calls behind findings, so that reports and alerts can say what happened. The fold
// keeps nothing for each effect, so they are read from the ledger again.
package occurrence

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// maxCommandBytes is what is kept of a command. The run's effects have all of it.
	maxCommandBytes = 2000
	// lookBack is how many records before an effect its call's command is looked for.
	lookBack = 256
)

// newOccurrence describes an effect that the call has been given.
func newOccurrence(call *describe.Call, e *events.Effect, position uint64, at time.Time) apiv1.Occurrence {
	o := apiv1.Occurrence{Summary: call.Sentence(e), Call: e.Call, Tool: e.Tool, Risk: knownRisks(e), Origin: e.Origin, Time: at, Position: position}
	if o.Command = redact.Text(call.Command); len(o.Command) > maxCommandBytes {
		o.Command = strings.ToValidUTF8(o.Command[:maxCommandBytes], "") + "…"
	}
	return o
}

// knownRisks leaves out a runtime's own tags, of which there may be any number.
func knownRisks(e *events.Effect) []events.Risk {
	if len(e.Risk) == 0 {
		return nil
	}
	return slices.DeleteFunc(events.Risks(), func(tag events.Risk) bool { return !slices.Contains(e.Risk, tag) })
}

// OfRun copies what descriptions need to know of a run.
func OfRun(run *projections.Run) apiv1.RunContext {
	started, began := run.Started()
	return apiv1.RunContext{Workspace: started.Workspace, Home: started.Home, Title: describe.Run(started.Labels, started.Workspace, began)}
}

// Lone returns a step's effect if [Finder.Describe] would find no other of its call, and otherwise nil.
func Lone(run *projections.Run, step *projections.Step) *events.Effect {
	if e := step.Effect; e != nil && (!mayHaveCommand(e) || step.Position-step.Previous > lookBack || run.AloneInCall(step)) {
		return e
	}
	return nil
}

func mayHaveCommand(e *events.Effect) bool { return e.Call != "" && !describe.IsCommand(e) }

// DescribeLone describes a finding by the effect that [Lone] returned, which must be its latest.
func DescribeLone(run apiv1.RunContext, finding *projections.Finding, effect *events.Effect) apiv1.Description {
	call := describe.Call{Workspace: run.Workspace, Home: run.Home}
	call.Add(effect)
	o := newOccurrence(&call, effect, finding.LastPosition, finding.LastTime)
	return apiv1.Description{RunTitle: run.Title, Occurrence: withHidingCall(o, finding)}
}

// withHidingCall names the call that hid an occurrence of a finding, if one did.
func withHidingCall(o apiv1.Occurrence, finding *projections.Finding) apiv1.Occurrence {
	if !describe.IsHidden(finding) {
		return o
	}
	if o.Position == finding.FirstPosition {
		o.Command = cmp.Or(o.Command, redact.Text(finding.HiddenIn))
	} else {
		o.Command = cmp.Or(o.Command, redact.Text(finding.LastHiddenIn))
	}
	o.Summary = describe.Hidden(o.Command, o.Summary)
	return o
}

// Finder describes single findings. It keeps the records that it read last, so it is quickest in the ledger's order.
type Finder struct {
	Ledger *ledger.Ledger

	first   uint64
	records []record.Raw
}

// Describe describes a finding by its occurrence at a position. Where that record is erased or cannot be read, which
// others report, it goes by the finding alone.
func (f *Finder) Describe(run apiv1.RunContext, finding *projections.Finding, position uint64) apiv1.Description {
	d := apiv1.Description{RunTitle: run.Title, Occurrence: apiv1.Occurrence{Summary: describe.Finding(finding)}}
	if finding.SideEffect == "" {
		return d
	}
	r, effect := f.effectAt(position)
	if effect == nil {
		return d
	}
	effects, others := []*events.Effect{effect}, 0
	// A call's effects are mostly in a row. A few of other calls may lie between them.
	if mayHaveCommand(effect) {
		for _, at := range slices.Backward(f.positionsBefore(r)) {
			if _, e := f.effectAt(at); e != nil && e.Call == effect.Call {
				effects = append(effects, e)
			} else {
				others++
			}
			if others == 4 || describe.IsCommand(effects[len(effects)-1]) {
				break
			}
		}
	}
	call := describe.Call{Workspace: run.Workspace, Home: run.Home}
	for _, e := range slices.Backward(effects) {
		call.Add(e)
	}
	d.Occurrence = withHidingCall(newOccurrence(&call, effect, r.Position, r.Time()), finding)
	return d
}

// positionsBefore returns those of the records of r's run that come shortly before it. It reads only leaves, since in a
// busy ledger most are of other runs.
func (f *Finder) positionsBefore(r *record.Record) (positions []uint64) {
	for leaves := range f.Ledger.Leaves(r.Position-min(r.Position, lookBack), r.Position) {
		for encoded := range slices.Chunk(leaves, record.LeafSize) {
			if leaf, err := record.ParseLeaf(encoded); err == nil && leaf.RunKey == r.RunKey {
				positions = append(positions, leaf.Position)
			}
		}
	}
	return positions
}

// effectAt returns the record at a position if it can be read, and its effect if it is one.
func (f *Finder) effectAt(position uint64) (*record.Record, *events.Effect) {
	const window = 64
	if position-f.first >= uint64(len(f.records)) {
		f.first, f.records = position/window*window, nil
		for batch, err := range f.Ledger.Records(f.first, f.first+window) {
			if err == nil {
				f.records = append(f.records, batch...)
			}
		}
		if position-f.first >= uint64(len(f.records)) {
			return nil, nil
		}
	}
	r, err := record.Decode(f.records[position-f.first])
	if err != nil {
		return nil, nil
	}
	effect, _ := r.Event.Data.(*events.Effect)
	return r, effect
}
