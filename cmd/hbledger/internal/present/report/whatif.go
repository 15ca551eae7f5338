package report

import (
	"cmp"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/projections"
)

// WhatIf reports what other rules would change. For many runs it groups the changes by their rule.
type WhatIf struct {
	// Low lists low findings too.
	Low bool

	// first has the changes that are listed run by run. sums has all.
	first []runChanges
	sums  []*changeSum

	runs, changedRuns, listedRuns, appear, gone, recounted, hidden int
}

// fewRuns is the most runs whose changes are listed one by one.
const fewRuns = 3

type runChanges struct {
	run     string
	changes []change
}

type change struct {
	what string
	projections.Finding
}

// changeSum adds up the changes that differ only in their runs and stages.
type changeSum struct {
	change
	runs              int
	firstRun, lastRun string
}

// Add takes the changes in one run.
func (w *WhatIf) Add(d apiv1.Difference) {
	w.runs, w.appear, w.gone, w.recounted = w.runs+1, w.appear+len(d.Appear), w.gone+len(d.Go), w.recounted+len(d.Change)
	if len(d.Appear)+len(d.Go)+len(d.Change) > 0 {
		w.changedRuns++
	}
	var changes []change
	add := func(what, whatInSum string, f projections.Finding) {
		if f.Severity == projections.Low && !w.Low {
			w.hidden++
			return
		}
		changes = append(changes, change{what, f})
		w.sum(d.Run, change{whatInSum, f})
	}
	for _, f := range d.Appear {
		add("would appear", "would appear", f)
	}
	for _, f := range d.Go {
		add("would go", "would go", f)
	}
	for _, f := range d.Change {
		add("was ×"+Number(f.WasCount), "would have another count", f.Finding)
	}
	if changes != nil {
		if w.listedRuns++; w.listedRuns <= fewRuns {
			w.first = append(w.first, runChanges{d.Run, changes})
		}
	}
}

func (w *WhatIf) sum(run string, c change) {
	i := slices.IndexFunc(w.sums, func(s *changeSum) bool {
		return s.what == c.what && s.Type == c.Type && s.Reason == c.Reason && s.SideEffect == c.SideEffect && s.Severity == c.Severity && s.Rule == c.Rule
	})
	if i < 0 {
		w.sums = append(w.sums, &changeSum{c, 1, run, run})
		return
	}
	s := w.sums[i]
	if s.Count += c.Count; s.lastRun != run {
		s.runs, s.lastRun = s.runs+1, run
	}
}

// Print writes the report. rules names the file that was tried.
func (w *WhatIf) Print(p *Printer, rules string) {
	if w.changedRuns == 0 {
		p.Heading("Under %s no finding would change in %s.", rules, Count(w.runs, "run"))
		return
	}
	if w.listedRuns <= fewRuns {
		w.printRuns(p)
	} else {
		w.printSums(p)
	}
	if w.listedRuns > 0 {
		p.Blank()
	}
	p.Heading("Under %s the findings of %s of %s would change: %s.", rules, Number(w.changedRuns), Count(w.runs, "run"),
		list(counted(w.appear, "would appear"), counted(w.gone, "would go"), counted(w.recounted, "would have another count")))
	if w.hidden > 0 {
		p.Line("Not shown: %s.", notShown(w.hidden, 0))
	}
	if w.listedRuns > fewRuns {
		p.Line("Name a run to see its own changes; -o json lists those of every run.")
	}
}

func (w *WhatIf) printRuns(p *Printer) {
	for _, run := range w.first {
		p.Heading("%s", run.run)
		for _, c := range run.changes {
			p.Marked(c.Severity, "%s: %s", c.what, describe.Finding(&c.Finding))
			p.Wrapped(rowIndent, "%s", list(codes(c.Finding), tagged("stage", c.Stage), tagged("by", c.Rule), noTarget(c.Finding)))
			if len(run.changes) <= fewRows {
				p.Wrapped(rowIndent, "%s", c.Message)
			}
		}
	}
}

func (w *WhatIf) printSums(p *Printer) {
	slices.SortStableFunc(w.sums, func(a, b *changeSum) int { return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), b.runs-a.runs) })
	for _, s := range w.sums {
		p.Marked(s.Severity, "%s in %s: %s", s.what, Count(s.runs, "run"), list(string(s.SideEffect), codes(s.Finding), tagged("by", s.Rule), noTarget(s.Finding)))
		p.Wrapped(rowIndent, "%s", "such as "+s.firstRun+": "+describe.Finding(&s.Finding))
	}
}

// noTarget explains why a rule on a few targets may have fired on an effect that shows none.
func noTarget(f projections.Finding) string {
	if len(f.Targets) > 0 || f.SideEffect == "" || f.Type != projections.PolicyViolated {
		return ""
	}
	return "since the target is unknown and may match its globs"
}

func codes(f projections.Finding) string { return f.Reason + times(f.Count) }
