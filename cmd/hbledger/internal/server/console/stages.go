package console

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
)

// stage is records in a row that belong to one day and one stage, or to no stage.
type stage struct {
	// Day is set unless the records before are of the same day.
	Day, Name string
	Stretches []stretch
	count     int
}

// stretch is unremarkable effects in a row, or other records in a row.
type stretch struct {
	Moments      []apiv1.Moment
	unremarkable bool
}

// Quiet says that the stretch is shown as one line.
func (s stretch) Quiet() bool { return s.unremarkable && len(s.Moments) >= quietStretch }

// Summary counts the stretch's effects by type, the commonest first.
func (s stretch) Summary() string {
	counts, repeats := map[events.SideEffect]int{}, 0
	for _, m := range s.Moments {
		counts[m.Effect.Type]++
		repeats += min(len(m.Findings), 1)
	}
	types := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(types, func(a, b events.SideEffect) int { return counts[b] - counts[a] })
	parts := make([]string, len(types))
	for i, of := range types {
		parts[i] = report.Number(counts[of]) + " " + report.Clip(string(of), 40)
	}
	if repeats > 0 {
		return fmt.Sprintf("%s, %s with a finding seen before: %s", report.Count(len(s.Moments), "effect"), report.Number(repeats), strings.Join(parts, ", "))
	}
	return report.Count(len(s.Moments), "clean effect") + ": " + strings.Join(parts, ", ")
}

// add appends a record. One that needs attention takes the records of its call that came just before it out of their fold.
func (s *stage) add(m apiv1.Moment, unremarkable bool) {
	moments := []apiv1.Moment{m}
	if n := len(s.Stretches); n > 0 && s.Stretches[n-1].unremarkable && !unremarkable {
		quiet := s.Stretches[n-1].Moments
		start := len(quiet)
		for start > 0 && sameCall(quiet[start-1], m) {
			start--
		}
		if moments, s.Stretches[n-1].Moments = slices.Concat(quiet[start:], moments), quiet[:start]; start == 0 {
			s.Stretches = s.Stretches[:n-1]
		}
	}
	if n := len(s.Stretches); n == 0 || s.Stretches[n-1].unremarkable != unremarkable {
		s.Stretches = append(s.Stretches, stretch{unremarkable: unremarkable})
	}
	last := &s.Stretches[len(s.Stretches)-1]
	last.Moments, s.count = append(last.Moments, moments...), s.count+1
}

// byStage groups records in their order, and never folds the one in focus. A long stage comes in parts, to bound memory.
func byStage(moments iter.Seq[apiv1.Moment], focus uint64) iter.Seq[*stage] {
	const most = 10 * momentsPerPage
	return func(yield func(*stage) bool) {
		var s *stage
		var today string
		for m := range moments {
			name, day := stageOf(m), m.Time.UTC().Format("Monday, 2006-01-02")
			if s != nil && name == "" && m.Effect == nil && m.Type != string(events.TypeRunFinished) {
				name = s.Name // a decision or an acknowledgement does not end the stage that it falls into
			}
			if s != nil && (s.Name != name || s.count == most || day != today) {
				if !yield(s) {
					return
				}
				s = nil
			}
			if s == nil {
				if s = (&stage{Name: name}); day != today {
					s.Day, today = day, day
				}
			}
			s.add(m, isUnremarkable(m) && m.Position != focus)
		}
		if s != nil {
			yield(s)
		}
	}
}
