package service

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Until is where a replay ends. The zero value is the run's end.
type Until struct {
	// Position, if set, is the last to take.
	Position *uint64
	// Time, if set, ends the replay before the first record that is later.
	Time time.Time
}

func (u Until) passed(r *record.Record) bool {
	return u.Position != nil && r.Position > *u.Position || !u.Time.IsZero() && r.Time().After(u.Time)
}

// Visit is told of each record of a replay and what it did, and says whether to go on.
type Visit func(*record.Record, *projections.Step) (more bool, err error)

// Replay folds a run's records from the ledger again, under the rules that it began with, and returns the run as it
// stands where the replay ends.
func (r Reader) Replay(ctx context.Context, summary projections.Summary, until Until, visit Visit) (*projections.Run, error) {
	run, err := r.service.Projections.NewRun(summary.Rules)
	if err != nil {
		return nil, err
	}
	return run, r.fold(ctx, run, summary, until, visit)
}

func (r Reader) fold(ctx context.Context, run *projections.Run, summary projections.Summary, until Until, visit Visit) error {
	var step projections.Step
	for rec, err := range r.service.Projections.Replay(summary) {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil || until.passed(rec) {
			return err
		}
		if step = run.Apply(rec); visit != nil {
			if more, err := visit(rec, &step); !more || err != nil {
				return err
			}
		}
	}
	return nil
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
	// Code is why the record was rejected.
	Code events.Code `json:"code,omitempty"`
	// Checkpoint is the one that the record requested or decided with force, as it then stood.
	Checkpoint *projections.Checkpoint `json:"checkpoint,omitzero"`
	Findings   []Change                `json:"findings,omitempty"`
}

// Change says what a record did to a finding.
type Change struct {
	ID       string                  `json:"id"`
	Type     projections.FindingType `json:"type"`
	Reason   string                  `json:"reason,omitempty"`
	Severity projections.Severity    `json:"severity"`
	Change   projections.Change      `json:"change"`
}

// NewMoment tells one step of a replay.
func NewMoment(r *record.Record, step *projections.Step) Moment {
	m := Moment{
		Position: r.Position, Time: r.Time(), Type: string(r.Event.Type), Sender: r.Sender,
		ID: r.Event.ID, Seq: r.Event.Seq, Code: r.Code, Checkpoint: step.Checkpoint,
	}
	switch {
	case r.Erased:
		m.Type = "erased"
	case r.Kind == record.KindRejected:
		m.Type = "rejected"
	case r.Act != nil && r.Act.Lapse != nil:
		m.Type, m.Data = "lapse", r.Act.Lapse
	case r.Act != nil:
		m.Type, m.Data = "erasure", r.Act.Erasure
	case step.Effect != nil:
		m.Effect = new(step.Entry())
	case r.Event.Data != nil:
		m.Data = r.Event.Data
	}
	for _, touch := range step.Findings {
		m.Findings = append(m.Findings, Change{touch.ID, touch.Type, touch.Reason, touch.Severity, touch.Change})
	}
	return m
}
