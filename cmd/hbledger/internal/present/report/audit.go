package report

import (
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/projections"
)

// Audit is the report on many runs. Those with nothing to show are only counted, so that it fits a screen.
type Audit struct {
	flagged []flaggedRun
	// worst counts runs by their worst severity.
	worst           map[projections.Severity]int
	runs, rows, low int
	effects         uint64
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
	if run.Metadata.Labels[transcript.DeclarationLabel] == transcript.DefaultDeclaration {
		a.defaulted, rows.defaulted = a.defaulted+1, true
	}
	if len(rows.rows) > 0 {
		about := list(run.Status.FirstTime.UTC().Format("2006-01-02"), Count(effects, "effect"), run.Spec.Workspace)
		a.flagged = append(a.flagged, flaggedRun{run.Metadata.Name, about, rows})
	}
}

// Print writes the report.
func (a *Audit) Print(p *Printer) {
	detail := Briefly
	if a.rows <= fewRows {
		detail = InFull
	}
	for _, run := range a.flagged {
		p.Titled(run.name, run.about)
		run.rows.printRows(p, detail)
	}
	if len(a.flagged) > 0 {
		p.Blank()
	}
	var verdicts []string
	for _, severity := range slices.Backward([]projections.Severity{projections.Low, projections.Medium, projections.High, projections.Critical}) {
		verdicts = append(verdicts, counted(a.worst[severity], string(severity)))
	}
	if worst := list(append(verdicts, counted(a.worst[""], "clean"))...); worst == "" {
		p.Heading("No run was read.")
	} else {
		p.Heading("%s with %s. Runs by their worst finding: %s.", Count(a.runs, "run"), Count(a.effects, "effect"), worst)
	}
	if a.low > 0 {
		p.Line("Not shown: %s; --low lists %s.", Count(a.low, "low finding"), them(a.low))
	}
	if a.defaulted > 0 {
		p.Wrapped(0, "The default declaration was used for %s: all is declared except installs, messages, secrets, spending, "+
			"permission changes, and writes or deletes outside the workspace. --declare FILE replaces it.", Count(a.defaulted, "run"))
	}
	if detail == Briefly {
		p.Wrapped(0, "Nothing was kept. To look into a run, `hbledger ingest` the same files, then `show` or `replay` it.")
	}
}
