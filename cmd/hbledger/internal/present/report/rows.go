package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Rows are a run's findings as a person reads them: one row for each type of effect, with all its reasons, the worst
// first. Findings that are on no effect share a row by their own type, and erased ones by type and severity.
type Rows struct {
	rows []*row
	// low counts the low findings that have no row.
	low int
	// defaulted says that the run is judged against the default declaration.
	defaulted bool
}

type row struct {
	name     string
	findings []projections.Finding
	// first is the effect that first raised the row's worst finding, if it is known.
	first *projections.Entry
	risks []events.Risk
}

// NewRows groups findings that are sorted worst first. Low ones are only counted, unless low is set.
func NewRows(findings []projections.Finding, low bool) (r Rows) {
	for _, f := range findings {
		if f.Severity == projections.Low && !low {
			r.low++
			continue
		}
		name := cmp.Or(string(f.SideEffect), string(f.Type))
		i := slices.IndexFunc(r.rows, func(row *row) bool {
			first := row.findings[0]
			return row.name == name && isErased(first) == isErased(f) && (!isErased(f) || first.Severity == f.Severity)
		})
		if i < 0 {
			i, r.rows = len(r.rows), append(r.rows, &row{name: name})
		}
		r.rows[i].findings = append(r.rows[i].findings, f)
	}
	return r
}

// isErased reports whether only a finding's type, severity and count are left.
func isErased(f projections.Finding) bool { return f.Reason == "" }

// Positions lists the effects that [Rows.Illustrate] can use.
func (r Rows) Positions() (positions []uint64) {
	for _, row := range r.rows {
		if row.findings[0].SideEffect != "" {
			positions = append(positions, row.findings[0].FirstPosition)
		}
	}
	return positions
}

// Illustrate lets the row that an effect began say where it was read, and what made it risky.
func (r Rows) Illustrate(effect projections.Entry) {
	for _, row := range r.rows {
		if row.findings[0].FirstPosition == effect.Position {
			row.first, row.risks = &effect, effect.Risk
		}
	}
}

// fewRows is how many rows a report on several runs explains in full. With more it is brief, so that it fits a screen.
const fewRows = 4

// Detail is how much of a row is printed.
type Detail int

// The details.
const (
	// Briefly prints its reasons, and one line of targets.
	Briefly Detail = iota
	// InFull prints more targets, and each finding's message.
	InFull
	// WithIDs adds the ids that `ack` takes.
	WithIDs
)

// Print writes the rows and the count of those left out, or says that there is no finding.
func (r Rows) Print(p *Printer, detail Detail) {
	r.printRows(p, detail)
	if r.low > 0 {
		p.Line("  %s; --low lists %s", Count(r.low, "low finding"), them(r.low))
	} else if len(r.rows) == 0 {
		p.Line("  No findings.")
	}
}

func them(n int) string {
	if n == 1 {
		return "it"
	}
	return "them"
}

// rowIndent is where the text under a row begins: past "  critical  ".
const rowIndent = 12

func (r Rows) printRows(p *Printer, detail Detail) {
	for _, row := range r.rows {
		title := row.name + ": " + row.reasons()
		p.Marked(row.findings[0].Severity, "%s%s", title, row.origin())
		printTargets(p, "", row.findings, detail)
		if detail == Briefly || isErased(row.findings[0]) {
			continue
		}
		for _, f := range row.findings {
			if detail == InFull && r.defaulted && f.Type == projections.UndeclaredSideEffectObserved {
				continue // it would list the whole default declaration, which the report's end explains
			}
			id := ""
			if detail == WithIDs {
				id = " " + idTag(f)
			}
			p.Wrapped(rowIndent, "%s: %s%s", f.Type, f.Message, id)
		}
	}
}

func idTag(f projections.Finding) string { return "[" + list(f.ID, settled(f)) + "]" }

// settled says why a finding is not open.
func settled(f projections.Finding) string {
	if f.State == projections.StateErased {
		return "erased"
	} else if f.State != projections.StateAcknowledged || f.Acknowledgement == nil {
		return ""
	}
	return strings.TrimSpace("acknowledged by " + f.Acknowledgement.By + " " + tagged("as", f.Acknowledgement.Disposition))
}

func (row *row) reasons() string {
	var reasons []string
	counts := map[string]uint64{}
	for _, f := range row.findings {
		reason := cmp.Or(f.Reason, "content erased")
		if counts[reason] == 0 {
			reasons = append(reasons, reason)
		}
		counts[reason] += f.Count
	}
	for i, reason := range reasons {
		if reasons[i] += times(counts[reason]); reason == "RiskyAction" && len(row.risks) > 0 {
			reasons[i] += " (" + list(row.risks...) + ")"
		}
	}
	return list(reasons...)
}

// origin says where the row's first effect was read, by the file's name alone: that is short, and can be searched for.
func (row *row) origin() string {
	if row.first == nil || row.first.Origin.File == "" {
		return ""
	}
	origin := Origin(row.first.Origin)
	return ", at " + origin[strings.LastIndexAny(origin, `/\`)+1:]
}

// printTargets writes the findings' targets, with lead before the first.
func printTargets(p *Printer, lead string, findings []projections.Finding, detail Detail) {
	var targets []string
	more := false
	for _, f := range findings {
		more = more || f.MoreTargets
		for _, target := range f.Targets {
			if !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	shown := min(len(targets), 1)
	if detail != Briefly {
		shown = min(len(targets), 5)
	}
	for i, target := range targets[:shown] {
		after := ""
		if i == shown-1 && more {
			after = "  and many more"
		} else if i == shown-1 && len(targets) > shown {
			after = "  and " + Number(len(targets)-shown) + " more"
		}
		p.Line("%*s%s%s%s", rowIndent, "", lead, Clip(target, max(p.Width-rowIndent-width(lead+after), 32)), after)
		lead = ""
	}
	if lead != "" {
		p.Line("%*s%s", rowIndent, "", strings.TrimSpace(lead))
	}
}
