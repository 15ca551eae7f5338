package projections

import (
	"cmp"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// Tally counts a run's effects of one type.
type Tally struct {
	Type events.SideEffect `json:"type"`
	// Declared says that the run or one of its objects lists the type. If each that does gives globs, they are Targets.
	Declared bool     `json:"declared"`
	Targets  []string `json:"targets,omitempty"`
	// Observed counts the effects that happened. Undeclared, Approved and Flagged count those of them that were not
	// declared, that a checkpoint approved, and that raised any finding.
	Observed   uint64 `json:"observed"`
	Undeclared uint64 `json:"undeclared"`
	Approved   uint64 `json:"approved"`
	Flagged    uint64 `json:"flagged"`
	Blocked    uint64 `json:"blocked"`
}

// count is what is kept of a [Tally].
type count struct {
	Index      int
	Observed   uint64
	Undeclared uint64
	Approved   uint64
	Flagged    uint64
	Blocked    uint64
}

func (r *Run) countOf(index int) *count {
	i := slices.IndexFunc(r.state.Tallies, func(n count) bool { return n.Index == index })
	if i < 0 {
		return nil
	}
	return &r.state.Tallies[i]
}

// tally counts an effect, and returns what it added.
func (r *Run) tally(c *effectCase) count {
	n := r.countOf(c.index)
	if n == nil {
		r.state.Tallies = append(r.state.Tallies, count{Index: c.index})
		n = &r.state.Tallies[len(r.state.Tallies)-1]
	}
	if c.Outcome == events.Blocked {
		n.Blocked++
		return count{Index: c.index, Blocked: 1}
	}
	added := count{Index: c.index, Observed: 1, Undeclared: oneIf(!c.declared), Approved: oneIf(c.approval == Approved), Flagged: oneIf(c.breached > 0)}
	n.Observed, n.Undeclared, n.Approved, n.Flagged = n.Observed+1, n.Undeclared+added.Undeclared, n.Approved+added.Approved, n.Flagged+added.Flagged
	return added
}

func oneIf(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

func (r *Run) tallies(objects []*object) []Tally {
	declarations := []*declaration{r.setup.declared}
	for _, o := range objects {
		declarations = append(declarations, o.declared)
	}
	tallies := []Tally{}
	for index, of := range vocabulary {
		n := cmp.Or(r.countOf(index), &count{})
		t := Tally{Type: of.name, Observed: n.Observed, Undeclared: n.Undeclared, Approved: n.Approved, Flagged: n.Flagged, Blocked: n.Blocked}
		anyTarget := false
		for _, d := range declarations {
			if !d.lists(index) {
				continue
			}
			t.Declared, anyTarget = true, anyTarget || d.anyTarget&(1<<index) != 0
			for _, g := range d.globs[index] {
				t.Targets = append(t.Targets, g.written)
			}
		}
		if slices.Sort(t.Targets); anyTarget {
			t.Targets = nil
		}
		if t.Targets = slices.Compact(t.Targets); t.Declared || t.Observed+t.Blocked > 0 {
			tallies = append(tallies, t)
		}
	}
	return tallies
}
