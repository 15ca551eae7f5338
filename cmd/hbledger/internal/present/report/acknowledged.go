package report

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/projections"
)

// ToAcknowledge writes the findings that an acknowledgement would cover, with all their listed targets.
func ToAcknowledge(p *Printer, findings []apiv1.Finding) {
	if len(findings) == 0 {
		p.Line("No finding matches, so nothing was recorded.")
		return
	}
	upTo := uint64(0)
	for _, f := range findings {
		upTo = max(upTo, f.UpTo)
		p.Marked(f.Severity, "%s: %s in %s", f.Seen(), list(f.Reason, stateNote(f.Finding)), f.Run)
		listTargets(p, rowIndent, "", slices.Concat(f.Targets, f.LaterTargets))
	}
	p.Line("Nothing was recorded. To acknowledge %s and nothing later, give --up-to %d in place of --dry-run.", Count(len(findings), "finding"), upTo)
}

// Acknowledged writes what came of acknowledging findings: the targets that are covered, and any that are not.
func Acknowledged(p *Printer, results []apiv1.Acknowledged) {
	bySeverity := map[projections.Severity]int{}
	for _, f := range results {
		if f.Refused != "" {
			p.Wrapped(0, "Not acknowledged: %s in %s: %s.", f.ID, f.Run, f.Refused)
			continue
		}
		bySeverity[f.Severity]++
		p.Line("Acknowledged %s: %s in %s.", f.ID, f.Reason, f.Run)
		all, later := slices.Concat(f.Targets, f.LaterTargets), f.Uncovered()
		if listTargets(p, 2, "covers ", all[:len(all)-len(later)]); f.State == projections.StateOpen {
			p.Line("  It stays open, since it has occurred again after what you saw.")
			listTargets(p, 2, "not covered: ", later)
		}
		if old := f.Replaced; old != nil {
			p.Line("  It replaces the acknowledgement by %s.", strings.TrimSpace(old.By+" "+tagged("as", old.Disposition)))
		}
	}
	if len(results) > 1 && len(bySeverity) > 0 {
		p.Line("In all: %s.", list(counted(bySeverity[projections.Critical], "critical"), counted(bySeverity[projections.High], "high"),
			counted(bySeverity[projections.Medium], "medium"), counted(bySeverity[projections.Low], "low")))
	}
}

func listTargets(p *Printer, indent int, before string, targets []string) {
	for _, target := range targets {
		p.Wrapped(indent, "%s%s", before, target)
	}
}
