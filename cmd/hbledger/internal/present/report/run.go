package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Run writes all about one run but its single effects.
func Run(p *Printer, run *projections.Document, rows Rows) {
	status, spec := &run.Status, &run.Spec
	p.Titled(run.Metadata.Name, status.Phase)
	p.Line("  %s at positions %d to %d, from %s to %s", Count(status.Records, "record"), status.FirstPosition, status.LastPosition,
		Time(status.FirstTime), Time(status.LastTime))
	if about := list(tagged("workspace", spec.Workspace), tagged("actor", spec.Actor), tagged("parent", spec.Parent), tagged("mode", spec.Mode),
		tagged("approvals", spec.Approvals), pairs(run.Metadata.Labels)); about != "" {
		p.Wrapped(2, "%s", about)
	}
	if erasure := status.Erasure; erasure != nil {
		p.Wrapped(2, "Its content was erased at position %d, on %s: %s", erasure.Position, Time(erasure.Time), erasure.Reason)
	}
	p.Section("Findings")
	rows.Print(p, WithIDs)
	if len(status.SideEffects) > 0 {
		p.Section("Declared against observed")
		Tallies(p, status.SideEffects)
	}
	section(p, "Checkpoints", status.Checkpoints, func(c projections.Checkpoint) []string {
		return []string{c.Name, c.Phase, decider(c.Decision), "covers " + scope(c)}
	})
	section(p, "Trust", status.Trust, func(t projections.Trust) []string {
		return []string{t.Kind + " " + t.Name, string(t.Level), list(t.Basis, tagged("claims", t.Claimed))}
	})
	section(p, "Sandbox", slices.Sorted(maps.Keys(status.Sandbox)), func(key string) []string {
		return []string{key, confinement(status.Sandbox[key])}
	})
	section(p, "Artifacts", status.Artifacts, func(a projections.Artifact) []string { return []string{a.Name, a.Hash} })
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
