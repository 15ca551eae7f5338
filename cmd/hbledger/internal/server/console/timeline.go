package console

import (
	"context"
	"iter"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// momentsPerPage is also all that a run's first page folds.
	momentsPerPage = 100
	// quietStretch is how many unremarkable effects in a row are folded into one line.
	quietStretch = 4
)

// window is the part of a run's timeline that one page shows.
type window struct {
	// Notable leaves out unremarkable effects. Stage, if set, leaves out all others.
	Notable bool
	Stage   string
	// These link to other pages, where there are any.
	First, Earlier, Later, Latest string

	moments []apiv1.Moment
	focus   focus
}

// focus is the record that a page was opened at, and the command of its call if that is another record.
type focus struct {
	Position uint64
	Command  string
}

// Len counts the records shown.
func (w window) Len() int { return len(w.moments) }

func (w window) keeps(m apiv1.Moment) bool {
	return (!w.Notable || !isUnremarkable(m)) && (w.Stage == "" || stageOf(m) == w.Stage)
}

// isUnremarkable reports whether a record is an effect that needed no checkpoint's approval, and at most repeats a low finding.
func isUnremarkable(m apiv1.Moment) bool {
	isNew := func(f apiv1.FindingChange) bool {
		return f.Severity != projections.Low && !m.Effect.Verdict.AsReported || f.Change != projections.Repeated
	}
	return m.Effect != nil && !slices.ContainsFunc(m.Findings, isNew) && (!m.Effect.Verdict.NeedsApproval || m.Effect.Checkpoint == "")
}

func stageOf(m apiv1.Moment) string {
	switch {
	case m.Effect != nil:
		return m.Effect.Stage
	case m.Checkpoint != nil:
		return m.Checkpoint.Stage
	}
	data, _ := m.Data.(map[string]any)
	stage, _ := data["stage"].(string)
	return stage
}

// position reads a position from the query. "end" is past any.
func (v *visit) position(name string) (uint64, error) {
	switch text := v.query.Get(name); text {
	case "":
		return 0, nil
	case "end":
		return math.MaxInt64, nil
	default:
		position, err := strconv.ParseUint(text, 10, 61)
		if err != nil {
			return 0, refuse(http.StatusBadRequest, name+" must be a position in the ledger")
		}
		return position, nil
	}
}

// readWindow reads the records from the position that the query gives, or those before one.
func (v *visit) readWindow(run *projections.Document) (w window, err error) {
	w = window{Notable: v.query.Get("only") == "notable", Stage: v.query.Get("stage")}
	from, err := v.position("from")
	if err != nil {
		return w, err
	}
	before, err := v.position("before")
	if err != nil {
		return w, err
	}
	if w.focus.Position, err = v.position("at"); err == nil && w.focus.Position > 0 {
		from, err = w.leadIn(v, run)
	}
	if err != nil {
		return w, err
	}
	earlier, later := from > run.Status.FirstPosition, before > 0 && before <= run.Status.LastPosition
	if before > 0 {
		earlier, err = w.readBackward(v, run, min(before-1, run.Status.LastPosition))
	} else {
		later, err = w.readForward(v, run, from)
	}
	page := func(name, value string) string {
		return link("run", "name", run.Metadata.Name, "only", v.query.Get("only"), "stage", w.Stage, name, value) + "#timeline"
	}
	if earlier {
		if w.First = page("from", ""); w.Len() > 0 {
			w.Earlier = page("before", decimal(w.moments[0].Position))
		}
	}
	if later {
		if w.Latest = page("before", "end"); w.Len() > 0 {
			w.Later = page("from", decimal(w.moments[w.Len()-1].Position+1))
		}
	}
	return w, err
}

// leadIn returns where a page begins that shows the record in focus with what led to it: its call, and a few records more.
func (w *window) leadIn(v *visit, run *projections.Document) (from uint64, _ error) {
	const lead, most = 5, momentsPerPage - 10
	var before window
	more, err := before.readBackward(v, run, min(w.focus.Position, run.Status.LastPosition))
	if err != nil || before.Len() == 0 {
		return 0, err
	}
	last := before.Len() - 1
	start := last
	for i, m := range before.moments[:last] {
		if sameCall(m, before.moments[last]) {
			if start = min(start, i); describe.IsCommand(&m.Effect.Effect) && m.Effect.Basis != events.Observed {
				w.focus.Command = m.Effect.Target
			}
		}
	}
	if !more && last <= most { // the run's first page has it
		return 0, nil
	}
	return before.moments[max(start-lead, last-most, 0)].Position, nil
}

func sameCall(a, b apiv1.Moment) bool {
	return a.Effect != nil && b.Effect != nil && a.Effect.Call != "" && a.Effect.Call == b.Effect.Call
}

func (w *window) readForward(v *visit, run *projections.Document, from uint64) (more bool, err error) {
	moments := replay(v.r.Context(), v.api, run.Metadata.Name, from, run.Status.LastPosition, &err)
	if !w.Notable && w.Stage == "" {
		query := url.Values{"after": {decimal(max(from, 1) - 1)}, "limit": {decimal(momentsPerPage + 1)}}
		moments = replayQuery(v.r.Context(), v.api, run.Metadata.Name, query, &err)
	}
	for m := range moments {
		if w.keeps(m) {
			if more = w.Len() == momentsPerPage; more {
				break
			}
			w.moments = append(w.moments, m)
		}
	}
	return more, err
}

// readBackward reads the last records up to a position. It cannot know where they begin, so it looks ever further back.
func (w *window) readBackward(v *visit, run *projections.Document, last uint64) (more bool, err error) {
	for span := uint64(8 * momentsPerPage); ; span *= 32 {
		from := last - min(span, last)
		w.moments = nil
		for m := range replay(v.r.Context(), v.api, run.Metadata.Name, from, last, &err) {
			if w.keeps(m) {
				if w.moments = append(w.moments, m); w.Len() > momentsPerPage {
					w.moments, more = w.moments[1:], true
				}
			}
		}
		if more || err != nil || from <= run.Status.FirstPosition {
			return more, err
		}
	}
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

// replay yields a run's records between two positions, both included. It puts an error into failed.
func replay(ctx context.Context, c *client.Client, run string, from, last uint64, failed *error) iter.Seq[apiv1.Moment] {
	return replayQuery(ctx, c, run, url.Values{"after": {decimal(max(from, 1) - 1)}, "until": {decimal(last)}}, failed)
}

func replayQuery(ctx context.Context, c *client.Client, run string, query url.Values, failed *error) iter.Seq[apiv1.Moment] {
	return func(yield func(apiv1.Moment) bool) {
		for m, err := range client.Items[apiv1.Moment](ctx, c, client.Path(query, "runs", run, "replay"), nil, nil) {
			if *failed = err; err != nil || !yield(m) {
				return
			}
		}
	}
}
