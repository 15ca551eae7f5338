// Package query answers questions about runs, for one sender at a time, and about the ledger. It records nothing.
package query

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/hookdrain"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/sealer"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/projections"
)

// Runs hands out readers, once what they will read is up to date.
type Runs struct {
	Guard       *ingest.Guard
	Ledger      *ledger.Ledger
	Projections *store.Store
	Projector   *projector.Projector
	Sealer      *sealer.Sealer
	Hooks       *hookdrain.Drainer
	Witnesses   *witness.Set
}

// Reader reads the projections for one sender. A runtime sees only its own runs; to it no others exist.
type Reader struct {
	runs   *Runs
	sender events.Sender
}

// Read waits until the projections show all that has been sent, and returns a reader of them.
func (r *Runs) Read(ctx context.Context, sender events.Sender) (Reader, error) {
	r.Hooks.Wait(ctx)
	return r.ReadNow(sender), r.Projector.WaitProjected(ctx)
}

// ReadSealed is [Runs.Read] that also gives the runs which have ended a moment to get the ledger's signature.
// run is the full name of the one that will be read, or empty.
func (r *Runs) ReadSealed(ctx context.Context, sender events.Sender, run string) (Reader, error) {
	if r.Projector.FarBehind() { // the sealer would not wait for the projections
		return r.Read(ctx, sender)
	}
	r.Hooks.Wait(ctx)
	reader := r.ReadNow(sender)
	if !reader.sees(run) {
		run = ""
	}
	return reader, r.Sealer.WaitSealed(ctx, run)
}

// ReadNow returns a reader of the projections as they stand.
func (r *Runs) ReadNow(sender events.Sender) Reader { return Reader{r, sender} }

func (r Reader) sees(run string) bool {
	return r.sender.Role != events.Runtime || strings.HasPrefix(run, r.sender.Run(""))
}

// View calls look with the run that has this full name. look must not keep the run.
func (r Reader) View(run string, look func(*projections.Run)) (err error) {
	found := false
	if r.sees(run) {
		found, err = r.runs.Projections.View(run, look)
	}
	if err == nil && !found {
		return apiv1.NotFound("there is no run %q; see `hbledger runs`", run)
	}
	return err
}

// Summary returns the summary of the run with this full name.
func (r Reader) Summary(run string) (summary projections.Summary, err error) {
	err = r.View(run, func(run *projections.Run) { summary = run.Summary() })
	return summary, err
}

// Document returns the run with this full name, without its lists of effects, and its summary at that moment.
func (r Reader) Document(run string) (document *projections.Document, summary projections.Summary, err error) {
	err = r.View(run, func(run *projections.Run) { document, summary = run.Document(), run.Summary() })
	return document, summary, err
}

// Runs yields the runs that match.
func (r Reader) Runs(filter store.Filter) iter.Seq2[store.Row[projections.Summary], error] {
	if filter.Run == "" {
		return visible(r, filter, r.runs.Projections.Runs)
	}
	name := filter.Run // the index has runs only by the start of their names
	filter.Name, filter.Run, filter.CursorsOnly = cmp.Or(filter.Name, name), "", false
	return func(yield func(store.Row[projections.Summary], error) bool) {
		for row, err := range r.Runs(filter) {
			if err != nil || row.Value.Name == name {
				yield(row, err)
				return
			}
		}
	}
}

// Findings yields the findings that match.
func (r Reader) Findings(filter store.Filter) iter.Seq2[store.Row[apiv1.Finding], error] {
	return visible(r, filter, r.runs.Projections.Findings)
}

func visible[T any](r Reader, filter store.Filter, query func(store.Filter) iter.Seq2[T, error]) iter.Seq2[T, error] {
	if r.sender.Role == events.Runtime {
		if !slices.Contains([]string{"", r.sender.Name}, filter.Runtime) {
			return func(func(T, error) bool) {}
		}
		filter.Runtime = r.sender.Name
	}
	return query(filter)
}

// Finding returns the finding with this id.
func (r Reader) Finding(id string) (apiv1.Finding, error) {
	finding, found, err := r.runs.Projections.Finding(id)
	if err == nil && (!found || !r.sees(finding.Run)) {
		return apiv1.Finding{}, apiv1.NotFound("there is no finding %q; see `hbledger findings`", id)
	}
	return finding, err
}
