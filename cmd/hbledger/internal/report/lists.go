package report

import (
	"cmp"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/projections/store"
)

// Runs writes a line for each run.
func Runs(p *Printer, runs []projections.Summary) {
	if len(runs) == 0 {
		p.Line("No runs.")
		return
	}
	rows := [][]string{{"WORST", "RUN", "PHASE", "LAST EVENT", "EFFECTS", "FINDINGS"}}
	for _, run := range runs {
		f := run.Findings
		findings := list(counted(f.Critical, "critical"), counted(f.High, "high"), counted(f.Medium, "medium"), counted(f.Low, "low"),
			counted(f.Total-f.Open, "acknowledged"))
		rows = append(rows, []string{cmp.Or(string(run.Severity), "clean"), run.Name, run.Phase, Time(run.LastTime), Number(run.Effects), findings})
	}
	p.Table(0, rows)
}

// Findings writes a page of findings that are sorted worst first, and returns how many low ones it only counted. more
// says that the list goes on.
func Findings(p *Printer, findings []store.Finding, low, more bool) (hidden int) {
	for _, f := range findings {
		if f.Severity == projections.Low && !low {
			hidden++
			continue
		}
		p.Marked(f.Severity, "%s in %s [%s]", title(f.Finding), f.Run, list(f.ID, acknowledged(f.Finding)))
		if f.Message != "" {
			p.Wrapped(rowIndent, "%s", f.Message)
		}
	}
	switch {
	case len(findings) == 0:
		p.Line("No findings.")
	case hidden > 0 && more:
		p.Line("Not shown: over %s; --low lists them.", Count(hidden, "low finding"))
	case hidden > 0:
		p.Line("Not shown: %s; --low lists %s.", Count(hidden, "low finding"), them(hidden))
	}
	return hidden
}

func title(f projections.Finding) string {
	text := string(f.Type)
	if f.Reason != "" {
		text += "/" + f.Reason
	}
	return text + times(f.Count)
}

// Waiting writes the approver's queue: what is asked, why, and its exact scope.
func Waiting(p *Printer, checkpoints []store.Checkpoint) {
	for _, c := range checkpoints {
		p.Titled(c.Run+" "+c.Name, list("asked "+Time(c.Time), tagged("expires", Time(c.ExpiresAt))))
		p.Wrapped(2, "Reason: %s", c.Reason)
		p.Wrapped(2, "Covers: %s", scope(c.Checkpoint))
		if c.NeedsApprover {
			p.Wrapped(2, "The runtime has approved it, but a rule wants an approver's word.")
		}
		if len(c.ArtifactRefs) > 0 {
			p.Wrapped(2, "Artifacts: %s", list(c.ArtifactRefs...))
		}
		if len(c.RequiredActions) > 0 {
			p.Wrapped(2, "Takes only: %s", list(c.RequiredActions...))
		}
		p.Blank()
	}
	if len(checkpoints) == 0 {
		p.Line("No checkpoint waits.")
	} else {
		p.Line("hbledger decide RUN CHECKPOINT %s|%s|%s|%s|%s", events.Approve, events.RequestChanges, events.Reject, events.Skip, events.Abort)
	}
}
