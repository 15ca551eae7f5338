package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Run writes all about one run but its single effects.
func Run(p *Printer, run *projections.Document, rows Rows) {
	status, spec := &run.Status, &run.Spec
	p.Titled(RunTitle(run), list(run.Metadata.Name, status.Phase))
	p.Line("  %s at positions %d to %d, from %s to %s", Count(status.Records, "record"), status.FirstPosition, status.LastPosition,
		Time(status.FirstTime), Time(status.LastTime))
	if about := list(tagged("workspace", spec.Workspace), tagged("actor", spec.Actor), tagged("parent", spec.Parent), tagged("mode", spec.Mode),
		tagged("approvals", spec.Approvals), pairs(run.Metadata.Labels)); about != "" {
		p.Wrapped(2, "%s", about)
	}
	if erasure := status.Erasure; erasure != nil {
		p.Wrapped(2, "Its content was erased at position %d, on %s: %s", erasure.Position, Time(erasure.Time), erasure.Reason)
	}
	if logic := status.Provenance.Logic; logic < projections.NewestLogic() && status.Erasure == nil {
		p.Wrapped(2, "It is judged by logic version %d, which was in force when it began. `hbledger verify` on its evidence also shows what version %d finds.", logic, projections.NewestLogic())
	}
	p.Section("Findings")
	rows.Print(p, WithIDs)
	if len(status.SideEffects) > 0 {
		p.Section("Declared against observed")
		Tallies(p, status.SideEffects)
	}
	section(p, "Checkpoints", CheckpointsOf(run, time.Now()), func(c apiv1.Checkpoint) []string {
		return []string{c.Name, CheckpointOutcome(c), decider(c.Decision), "covers " + scope(c.Checkpoint)}
	})
	section(p, "Trust", status.Trust, func(t projections.Trust) []string {
		return []string{t.Kind + " " + t.Name, string(t.Level), list(t.Basis, tagged("claims", t.Claimed))}
	})
	section(p, "Sandbox", slices.Sorted(maps.Keys(status.Sandbox)), func(key string) []string {
		return []string{key, confinement(status.Sandbox[key])}
	})
	section(p, "Artifacts", status.Artifacts, func(a projections.Artifact) []string { return []string{a.Name, a.Hash} })
}

// RunTitle names a run by its repository, branch and date.
func RunTitle(run *projections.Document) string {
	return describe.Run(run.Metadata.Labels, run.Spec.Workspace, run.Status.FirstTime)
}

// Section begins a part of a page.
func (p *Printer) Section(title string) {
	p.Blank()
	p.Heading("%s", title)
}

func section[T any](p *Printer, title string, items []T, cells func(T) []string) {
	const most = 20
	if len(items) == 0 {
		return
	}
	var rows [][]string
	for _, item := range items[:min(len(items), most)] {
		rows = append(rows, cells(item))
	}
	p.Section(title)
	if p.Table(2, rows); len(items) > most {
		p.Line("  and %s more; -o json lists all", Number(len(items)-most))
	}
}

// Tallies sets declared against observed, for each type of effect.
func Tallies(p *Printer, tallies []projections.Tally) {
	rows := [][]string{{"EFFECT", "DECLARED", "OBSERVED"}}
	var unused []events.SideEffect
	for _, t := range tallies {
		if t.Observed+t.Blocked == 0 {
			unused = append(unused, t.Type)
			continue
		}
		declared := "no"
		if t.Declared {
			declared = cmp.Or(firstGlobs(t.Targets), "yes")
		}
		observed := Number(t.Observed)
		if of := list(counted(t.Undeclared, "undeclared"), counted(t.Approved, "approved")); of != "" {
			observed += " (" + of + ")"
		}
		rows = append(rows, []string{string(t.Type), declared, list(observed, counted(t.Blocked, "blocked"))})
	}
	if len(rows) > 1 {
		p.Table(2, rows)
	}
	if len(unused) > 0 {
		p.Wrapped(2, "Declared and not observed: %s", list(unused...))
	}
}

// firstGlobs lists as many whole globs as fit a column, and counts the rest.
func firstGlobs(globs []string) string {
	const room = 40
	shown := min(len(globs), room)
	for shown > 1 && width(list(globs[:shown]...)) > room {
		shown--
	}
	text := Clip(list(globs[:shown]...), room)
	if shown < len(globs) {
		text += " and " + Number(len(globs)-shown) + " more"
	}
	return text
}

// decider names the sender of a decision, and whom it says that it speaks for.
func decider(d *projections.Decision) string {
	if d == nil {
		return ""
	}
	text := fmt.Sprintf("by the %s %s", d.Sender.Role, d.Sender.Name)
	if d.By != "" && d.By != d.Sender.Name {
		text += " for " + d.By
	}
	if d.Action == events.Approve && (d.Sender.Role == events.Runtime || d.NotIndependent) {
		text += " (not independent)"
	}
	return text
}

func confinement(c events.Confinement) string {
	switch {
	case !c.Enforced:
		return "not confined"
	case len(c.Allow) > 0:
		return "confined, except for " + strings.Join(c.Allow, ", ")
	}
	return "confined"
}

// Audit is the report on many runs. Those with nothing to show are only counted, so that it fits a screen.
type Audit struct {
	// AllAgents says that no file was named, so that the runs are those of the agents on this machine.
	AllAgents bool

	flagged []flaggedRun
	// worst counts runs by their worst severity.
	worst                      map[projections.Severity]int
	runs, rows, low, withdrawn int
	effects                    uint64
	// defaulted counts the runs that were judged against the default declaration.
	defaulted int
}

type flaggedRun struct {
	name, about string
	rows        Rows
}

// Add takes the next run. Runs come worst first.
func (a *Audit) Add(run *projections.Document, rows Rows) {
	if a.worst == nil {
		a.worst = map[projections.Severity]int{}
	}
	effects := uint64(0)
	for _, tally := range run.Status.SideEffects {
		effects += tally.Observed
	}
	a.worst[run.Status.Severity]++
	a.runs, a.rows, a.low, a.effects = a.runs+1, a.rows+len(rows.rows), a.low+rows.low, a.effects+effects
	if a.withdrawn += rows.withdrawn; rows.defaulted {
		a.defaulted++
	}
	if len(rows.rows) > 0 {
		a.flagged = append(a.flagged, flaggedRun{RunTitle(run), list(run.Metadata.Name, run.Metadata.Labels["runtime"], Count(effects, "effect")), rows})
	}
}

// Print writes the report.
func (a *Audit) Print(p *Printer) {
	detail := Briefly
	if a.rows <= fewRows {
		detail = InFull
	}
	for i, run := range a.flagged {
		if i > 0 {
			p.Blank()
		}
		p.Titled(run.name, run.about)
		run.rows.printRows(p, detail)
	}
	if len(a.flagged) > 0 {
		p.Blank()
	}
	var verdicts []string
	for _, severity := range slices.Backward(projections.Severities()) {
		verdicts = append(verdicts, counted(a.worst[severity], string(severity)))
	}
	if worst := list(append(verdicts, counted(a.worst[""], "clean"))...); worst == "" {
		p.Heading("No run was read.")
	} else {
		p.Heading("%s with %s. Runs by their worst finding: %s.", Count(a.runs, "run"), Count(a.effects, "effect"), worst)
	}
	if a.low+a.withdrawn > 0 {
		p.Line("Not shown: %s.", notShown(a.low, a.withdrawn))
	}
	if a.defaulted > 0 {
		p.Wrapped(0, "The default declaration was used for %s: all is declared except installs, messages, secrets, spending, "+
			"permission changes, and writes or deletes outside the workspace. --declare FILE replaces it.", Count(a.defaulted, "run"))
	}
	if a.AllAgents && len(a.flagged) > 0 {
		p.Wrapped(0, "Nothing was kept. To look into a run, use `hbledger ingest --agents`, then `show` or `replay` it.")
	} else if detail == Briefly {
		p.Wrapped(0, "Nothing was kept. To look into a run, `hbledger ingest` the same files, then `show` or `replay` it.")
	}
}
