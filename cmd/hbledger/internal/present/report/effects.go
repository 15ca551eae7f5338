package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// ByRun groups a page of hits by their runs, which come in the order of their first hits.
func ByRun(hits []apiv1.Effect) (groups [][]apiv1.Effect) {
	index := map[string]int{}
	for _, hit := range hits {
		if _, seen := index[hit.Run]; !seen {
			index[hit.Run], groups = len(groups), append(groups, nil)
		}
		groups[index[hit.Run]] = append(groups[index[hit.Run]], hit)
	}
	return groups
}

// Ending says how an effect ended, unless it succeeded or nobody knows.
func Ending(hit apiv1.Effect) string {
	switch {
	case hit.Withdrawn:
		return "withdrawn"
	case hit.Outcome == events.Blocked || hit.Outcome == events.Failed:
		return string(hit.Outcome)
	}
	return ""
}

// Around returns text on one line. Of one longer than size bytes it returns about that many, from shortly before the
// longest part of a glob.
func Around(text, glob string, size int) string {
	var longest string
	for part := range strings.SplitSeq(glob, "*") {
		if len(part) > len(longest) {
			longest = part
		}
	}
	if start := min(strings.Index(text, longest)-size/4, len(text)-size); start > 0 {
		text = "…" + text[start:]
	}
	if len(text) > size+len("…") {
		text = text[:size] + "…"
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}

// Effects writes a page of a search's hits, run by run. glob is what their targets were searched for.
func Effects(p *Printer, hits []apiv1.Effect, glob string) {
	groups := ByRun(hits)
	for _, group := range groups {
		if first := group[0]; first.RunTitle != "" {
			p.Titled(first.RunTitle, first.Run)
		} else {
			p.Titled(first.Run, "")
		}
		var rows [][]string
		for _, hit := range group {
			target, severity := hit.Target, string(hit.Verdict.Severity)
			if columns := p.Width - 65; hit.Type == events.ExecuteCommand { // what the other columns leave, at their widest
				target = Around(target, glob, max(columns, 24))
			}
			if !hit.Happened() {
				severity = ""
			}
			if about := list(hit.Commit, tagged("on", hit.Machine), list(hit.Risk...)); about != "" {
				target += " (" + about + ")"
			}
			rows = append(rows, []string{Time(hit.Time), position(hit), severity, Ending(hit), string(hit.Type), target})
		}
		p.Table(2, rows)
	}
	if len(hits) == 0 {
		p.Line("No effects match.")
		return
	}
	p.Blank()
	p.Wrapped(0, "%s in %s. %s", Count(len(hits), "effect"), Count(len(groups), "run"), replayHint)
}

const replayHint = "`hbledger replay RUN --until POSITION` shows what led up to an effect."

func position(hit apiv1.Effect) string { return "#" + strconv.FormatUint(hit.Position, 10) }

// FirstSeen writes a line for each name that is new.
func FirstSeen(p *Printer, hits []apiv1.Effect) {
	if len(hits) == 0 {
		p.Line("No host, package, secret or tool is new.")
		return
	}
	rows := [][]string{{"KIND", "NAME", "", "FIRST SEEN", "POSITION", "RUN"}}
	for _, hit := range hits {
		rows = append(rows, []string{string(hit.FirstSeen.Kind), hit.FirstSeen.Name, Ending(hit), Time(hit.Time), position(hit), hit.Run})
	}
	p.unclipped().Table(0, rows)
	p.Blank()
	p.Wrapped(0, "Each line is the first effect that named it. %s", replayHint)
}

// Commits writes each commit with its runs, and then how many have none.
func Commits(p *Printer, commits []apiv1.Commit) {
	if len(commits) == 0 {
		p.Line("The range has no commits.")
		return
	}
	rows, without := [][]string{{"COMMIT", "WORST", "", "TITLE", "RUNS"}}, 0
	for _, c := range commits {
		row := []string{c.Commit[:min(len(c.Commit), 10)], worstOrClean(c.Severity, c.Undecided), "", Clip(c.Title, 40), ""}
		if c.Unresolved != c.Severity {
			row[2] = "(" + cmp.Or(string(c.Unresolved), "none") + " unresolved)"
		}
		if len(c.Effects) == 0 {
			row[1], row[4], without = "", "no run", without+1
			rows = append(rows, row)
		}
		for _, effect := range c.Effects {
			row[4] = effect.Run + " " + CommitRole(effect) + " at #" + strconv.FormatUint(effect.Position, 10)
			rows, row = append(rows, row), make([]string, len(row))
		}
	}
	p.unclipped().Table(0, rows)
	p.Blank()
	p.Line("%s: %s with a run, %s with none.", Count(len(commits), "commit"), Number(len(commits)-without), Number(without))
	if slices.ContainsFunc(commits, func(c apiv1.Commit) bool { return c.Unresolved != "" }) {
		p.Line("`hbledger show RUN` explains a run's findings.")
	}
}

// CommitRole says what an effect did to a commit, such as "made it as 1a2b3c4".
func CommitRole(effect apiv1.CommitEffect) string {
	role := "made it"
	if effect.Type == events.PublishRemote {
		role = "pushed it"
	}
	if effect.Earlier {
		role += " as " + effect.Commit[:min(len(effect.Commit), 10)]
	}
	return role
}
