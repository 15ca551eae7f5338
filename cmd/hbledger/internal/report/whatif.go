package report

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/projections"
)

// WhatIf tells what other rules would change, a run at a time.
type WhatIf struct {
	*Printer
	// Low lists low findings too.
	Low bool

	runs, changedRuns, appear, gone, recounted, hidden int
}

// Add writes the changes in one run, if there are any.
func (w *WhatIf) Add(d service.Difference) {
	w.runs, w.appear, w.gone, w.recounted = w.runs+1, w.appear+len(d.Appear), w.gone+len(d.Go), w.recounted+len(d.Change)
	if len(d.Appear)+len(d.Go)+len(d.Change) > 0 {
		w.changedRuns++
	}
	named := false
	tell := func(change string, f projections.Finding) {
		if f.Severity == projections.Low && !w.Low {
			w.hidden++
			return
		}
		if !named {
			named = true
			w.Heading("%s", d.Run)
		}
		w.Marked(f.Severity, "%s: %s", change, title(f))
		w.Wrapped(rowIndent, "%s", f.Message)
	}
	for _, f := range d.Appear {
		tell("would appear", f)
	}
	for _, f := range d.Go {
		tell("would go", f)
	}
	for _, f := range d.Change {
		tell("was ×"+Number(f.WasCount), f.Finding)
	}
}

// End sums up.
func (w *WhatIf) End(rules string) {
	if w.changedRuns == 0 {
		w.Heading("Under %s no finding would change in %s.", rules, Count(w.runs, "run"))
		return
	}
	w.Blank()
	w.Heading("Under %s the findings of %s of %s would change: %s.", rules, Number(w.changedRuns), Count(w.runs, "run"),
		list(counted(w.appear, "would appear"), counted(w.gone, "would go"), counted(w.recounted, "would have another count")))
	if w.hidden > 0 {
		w.Line("Not shown: %s; --low lists %s.", Count(w.hidden, "low finding"), them(w.hidden))
	}
}
