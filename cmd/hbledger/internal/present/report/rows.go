package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/projections"
)

// Rows are findings as a person reads them: one row for each tool call, which begins with what happened, the worst first.
// A finding that is on no call, or whose call is not at hand, has a row by itself.
type Rows struct {
	rows []*row
	// low and withdrawn count the findings that have no row.
	low, withdrawn int
	// undecided counts the observed effects whose findings wait for a report.
	undecided int
	// defaulted says that the run is judged against the default declaration.
	defaulted bool
	// day is the one on which the run began. Times on it are shown without it.
	day string
}

// row is one call, or one thing that is wrong with a run.
type row struct {
	apiv1.FlaggedCall
	// raised has the findings that it raised, the worst first.
	raised []projections.Finding
	// ofCall is set if the row is about one call. Otherwise it is about all occurrences of its findings.
	ofCall bool
	// run names the row's run in a list of many.
	run string
	// allTargets says that the other targets take as many lines as they need.
	allTargets bool
	// upTo is the position up to which the row shows its findings, which their ids carry for `ack`.
	upTo uint64
	// reopenedBy says what reopened them.
	reopenedBy []string
}

// NewRows makes the rows of a run from the calls behind its findings. Low ones are only counted, unless low is set.
func NewRows(run *projections.Document, calls []apiv1.FlaggedCall, low bool) Rows {
	r := Rows{defaulted: run.Metadata.Labels[transcript.DeclarationLabel] == transcript.DefaultDeclaration, day: run.Status.FirstTime.UTC().Format(time.DateOnly)}
	r.undecided = run.Status.Undecided
	listed, inRows := map[string]projections.Finding{}, map[string]bool{}
	for _, f := range run.Status.Findings {
		switch {
		case f.State == projections.StateWithdrawn && !low:
			r.withdrawn++
		case f.Severity == projections.Low && !low:
			r.low++
		default:
			listed[f.ID] = f
		}
	}
	for _, call := range calls {
		next := &row{FlaggedCall: call, ofCall: true}
		for _, id := range call.Findings {
			if f, isListed := listed[id]; isListed {
				next.raised, inRows[id] = append(next.raised, f), true
			}
		}
		if next.raised != nil {
			r.rows = append(r.rows, next)
		}
	}
	var rest []apiv1.Finding
	for _, f := range run.Status.Findings {
		if _, isListed := listed[f.ID]; isListed && !inRows[f.ID] {
			rest = append(rest, apiv1.Finding{Finding: f})
		}
	}
	r.rows = append(r.rows, findingRows(rest)...)
	for _, row := range r.rows {
		row.upTo = run.Status.LastPosition
	}
	slices.SortStableFunc(r.rows, func(a, b *row) int { return b.raised[0].Severity.Rank() - a.raised[0].Severity.Rank() })
	return r
}

// ByCall groups findings that are sorted worst first: those that one call first raised, and erased ones of one type
// and severity.
func ByCall(findings []apiv1.Finding) (groups [][]apiv1.Finding) {
	places, commands := map[string]int{}, map[string]string{}
	for _, f := range findings {
		key := f.ID
		if isErased(f.Finding) {
			key = fmt.Sprint(f.Run, f.Type, f.Severity)
		} else if f.Occurrence.Call != "" {
			// A second command under one id is another call. What was observed of a call may not know its command.
			key = fmt.Sprintf("%q %q", f.Run, f.Occurrence.Call)
			if command := f.Occurrence.Command; command != "" && !describe.IsHidden(&f.Finding) {
				if commands[key] = cmp.Or(commands[key], command); commands[key] != command {
					key += command
				}
			}
		} else if f.SideEffect != "" {
			key = fmt.Sprint("at ", f.Described())
		}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], f)
	}
	return groups
}

// findingRows gives findings their rows, where the calls behind them are not at hand.
func findingRows(findings []apiv1.Finding) (rows []*row) {
	for _, group := range ByCall(findings) {
		first := group[max(0, slices.IndexFunc(group, func(f apiv1.Finding) bool { return describe.IsHidden(&f.Finding) && f.Severity == group[0].Severity }))]
		next := &row{FlaggedCall: apiv1.FlaggedCall{Occurrence: first.Occurrence}, run: strings.TrimSpace(first.RunTitle + "  " + first.Run)}
		next.Summary, next.Position, next.Time = cmp.Or(next.Summary, describe.Finding(&first.Finding)), first.Described(), cmp.Or(next.Time, first.FirstTime)
		for _, f := range group {
			if next.raised, next.upTo = append(next.raised, f.Finding), max(next.upTo, f.UpTo); f.ReopenedBy != nil {
				next.reopenedBy = append(next.reopenedBy, list(f.ReopenedBy.Summary, Time(f.ReopenedBy.Time)))
			}
			if other := describe.WithoutCall(f.Occurrence.Summary); other != "" && other != describe.WithoutCall(next.Summary) && !strings.HasPrefix(other, "Ran ") && !slices.Contains(next.Also, other) {
				next.Also = append(next.Also, other)
			}
		}
		rows = append(rows, next)
	}
	return rows
}

// isErased reports whether only a finding's type, severity and count are left.
func isErased(f projections.Finding) bool { return f.Reason == "" }

// fewRows is how many rows a report on several runs explains in full. With more it is brief, so that it fits a screen.
const fewRows = 4

// Detail is how much of a row is printed.
type Detail int

// The levels of detail.
const (
	// Briefly prints what happened, one line of the command, the place, the time and the reasons.
	Briefly Detail = iota
	// InFull prints more of the command, and the messages that say more than the reasons do.
	InFull
	// WithIDs prints every message, and the ids that `ack` takes.
	WithIDs
)

// Print writes the rows and the count of those left out, or says that there is no finding.
func (r Rows) Print(p *Printer, detail Detail) {
	r.printRows(p, detail)
	if r.low+r.withdrawn > 0 {
		p.Line("  %s", notShown(r.low, r.withdrawn))
	} else if len(r.rows)+r.undecided == 0 {
		p.Line("  No findings.")
	}
	if r.undecided > 0 {
		p.Wrapped(2, "Undecided: %s will raise findings unless a report comes before the run ends.", Count(r.undecided, "observed effect"))
	}
}

// notShown counts the findings that --low would list.
func notShown(low, withdrawn int) string {
	var parts []string
	if low > 0 {
		parts = append(parts, Count(low, "low finding"))
	}
	if withdrawn > 0 {
		parts = append(parts, Count(withdrawn, "withdrawn finding"))
	}
	if low+withdrawn == 1 {
		return list(parts...) + "; --low lists it"
	}
	return list(parts...) + "; --low lists them"
}

// rowIndent is where the text under a row begins: past "  critical  ".
const rowIndent = 12

// rowsPerKind is how many calls an audit shows for one finding and set of risk tags. `show` has more.
const rowsPerKind = 3

func (r Rows) printRows(p *Printer, detail Detail) {
	var shown []row
	kinds, explained := map[string][]int{}, map[string]bool{}
	for _, row := range r.rows {
		kind := fmt.Sprint(row.raised[0].ID, row.Risk)
		if same := kinds[kind]; detail != WithIDs && len(same) == rowsPerKind {
			shown[same[rowsPerKind-1]].Similar += 1 + row.Repeats + row.Similar
		} else {
			kinds[kind], shown = append(same, len(shown)), append(shown, *row)
		}
	}
	for _, row := range shown {
		row.print(p, detail, r.day, func(f projections.Finding) bool {
			// The default declaration and policy are explained once, at the report's end.
			byDefault := f.Type == projections.CheckpointBypassed && strings.HasPrefix(f.Rule, "the default") ||
				f.Type == projections.UndeclaredSideEffectObserved && r.defaulted || describe.IsHidden(&f)
			explain := !explained[f.ID] && (detail == WithIDs || f.SideEffect == "" || f.Severity == projections.Critical || detail == InFull && !byDefault)
			explained[f.ID] = true
			return explain
		})
	}
}

// print writes a row. explain says which of its findings get their message.
func (row *row) print(p *Printer, detail Detail, day string, explain func(projections.Finding) bool) {
	p.Marked(row.raised[0].Severity, "%s", row.headline())
	room := p.Width - rowIndent - len("$ ")
	if row.Command != "" {
		lines := 2
		if detail == Briefly {
			lines = 1
		}
		p.Wrapped(rowIndent, "$ %s", excerpt(row.Command, row.Summary, lines*room-(lines-1)*20))
	}
	if others := row.otherTargets(room); others != "" && row.allTargets {
		p.Wrapped(rowIndent, "%s", others)
	} else if others != "" {
		p.Line("%*s%s", rowIndent, "", Clip(others, room))
	}
	if row.run != "" {
		p.Line("%*s%s", rowIndent, "", row.run)
	}
	if isErased(row.raised[0]) {
		p.Wrapped(rowIndent, "%s", row.reasons(false))
		return
	}
	p.Wrapped(rowIndent, "%s: %s", row.place(day), row.reasons(detail == WithIDs))
	for _, cause := range slices.Compact(row.reopenedBy) {
		p.Wrapped(rowIndent, "Reopened by: %s", cause)
	}
	for _, f := range row.raised {
		if explain(f) {
			p.Wrapped(rowIndent, "%s: %s", f.Type, f.Message)
		}
	}
	if row.Similar > 0 {
		p.Line("%*s…and %s like this one", rowIndent, "", Count(row.Similar, "more call"))
		if latest := targetsAfterFirst(row.raised[0]); len(latest) > 0 {
			slices.Reverse(latest)
			latest = latest[:min(uint64(len(latest)), row.Similar)]
			p.Line("%*s%s", rowIndent, "", Clip("the latest targets: "+list(latest...), room))
		}
	}
}

// headline says what happened, and what else the same call did.
func (row *row) headline() string {
	text := row.Summary
	for _, other := range row.Also {
		text += "; " + strings.ToLower(other[:1]) + other[1:]
	}
	if row.MoreEffects > 0 {
		text += ", and " + Number(row.MoreEffects) + " more"
	}
	return text + times(row.Repeats+1)
}

// reasons lists the row's reason codes, with their risk tags, and on request their findings' ids.
func (row *row) reasons(withIDs bool) string {
	var reasons []string
	count := uint64(0)
	for _, f := range row.raised {
		reason := f.Reason
		if count += f.Count; reason == "RiskyAction" && len(row.Risk) > 0 {
			reason += " (" + list(row.Risk...) + ")"
		}
		if !row.ofCall {
			reason += times(f.Count)
		}
		if state := stateNote(f); withIDs {
			reason += " [" + list(apiv1.Seen{Finding: f.ID, UpTo: &row.upTo}.String(), state) + "]"
		} else if state != "" {
			reason += " [" + state + "]"
		}
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if first := row.raised[0]; isErased(first) {
		return string(first.Type) + times(count)
	}
	return list(reasons...)
}

// stateNote says why a finding is not open, or that it is open again.
func stateNote(f projections.Finding) string {
	if f.State == projections.StateAcknowledged && f.Acknowledgement != nil {
		return strings.TrimSpace("acknowledged by " + f.Acknowledgement.By + " " + tagged("as", f.Acknowledgement.Disposition))
	} else if f.State == projections.StateOpen && f.Acknowledgement != nil {
		return "reopened"
	} else if f.State == projections.StateOpen {
		return ""
	}
	return string(f.State)
}

// place says where and when the row's effect happened. A file is given by its name alone: that is short, and can be searched for.
func (row *row) place(day string) string {
	where := Origin(row.Origin)
	if where = where[strings.LastIndexAny(where, `/\`)+1:]; row.Origin.File == "" {
		where = fmt.Sprint("position ", row.Position)
	}
	tool := ""
	if row.Command == "" && row.Tool != "" && !strings.HasPrefix(row.Summary, "Called the tool") {
		tool = Clip(describe.Tool(row.Tool), 80) + " tool"
	}
	return list(tool, where, strings.TrimPrefix(Time(row.Time), day+" "))
}

// otherTargets lists the targets that a row's headline does not name. If they do not fit the columns, the newest come
// first, so that the old ones are cut off.
func (row *row) otherTargets(columns int) string {
	var targets []string
	more := ""
	for _, f := range row.raised {
		for _, target := range targetsAfterFirst(f) {
			if !row.ofCall && !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
		if f.MoreTargets {
			more = "and many more"
		}
	}
	if targets == nil {
		return ""
	}
	if text := "also " + list(append(targets, more)...); width(Inert(text)) <= columns {
		return text
	}
	slices.Reverse(targets)
	return "also, the latest first: " + list(append(targets, more)...)
}

// targetsAfterFirst returns the rest of a finding's targets, the newest last.
func targetsAfterFirst(f projections.Finding) []string {
	return slices.Concat(f.Targets[min(len(f.Targets), 1):], f.LaterTargets)
}

var commandSeparator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\s*(\n|;|&&|\|\|)\s*`) })

// excerpt fits a command into the given width. Of a long one it shows the part that has most words of the summary, and
// what follows that.
func excerpt(command, summary string, columns int) string {
	command = strings.TrimSpace(command)
	if width(Inert(command)) <= columns {
		return command
	}
	// "Force-pushed" is to find "push ", and "~/.aws/credentials" a path that is spelt otherwise.
	var stems []string
	for word := range strings.FieldsFuncSeq(strings.ToLower(summary), func(r rune) bool { return strings.ContainsRune(` /\-,:()`, r) }) {
		if stem, isVerb := strings.CutSuffix(word, "ed"); isVerb {
			stems = append(stems, stem+" ", stem+"e ")
		} else if len(word) > 3 && word != "with" && word != "which" || strings.ContainsAny(word, ".0123456789") {
			stems = append(stems, word)
		}
	}
	best, bestScore, start := 0, 0, 0
	for _, separator := range append(commandSeparator().FindAllStringIndex(command, -1), []int{len(command), len(command)}) {
		part, score := strings.ToLower(command[start:separator[0]])+" ", 0
		for _, stem := range stems {
			if strings.Contains(part, stem) {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = start, score
		}
		start = separator[1]
	}
	if best > 0 {
		command = "… " + command[best:]
	}
	return clip(command, columns, columns-1)
}
