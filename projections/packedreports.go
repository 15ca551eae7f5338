package projections

import (
	"bytes"
	"slices"
)

// packedReports are the latest reports of a run in which nothing has been observed, in their saved form. Most runs never
// need them, and bytes cost the garbage collector nothing.
type packedReports struct {
	Count int
	Bytes []byte
}

func (k *packedReports) add(p *report) {
	if k.Count >= maxReportsUnobserved {
		k.keepLatest(maxReportsUnobserved / 2)
	}
	if room := p.weight() + len(p.ApprovedBy); cap(k.Bytes)-len(k.Bytes) < room { // append would grow by only a quarter
		k.Bytes = slices.Grow(k.Bytes, room+len(k.Bytes))
	}
	c := codec{out: k.Bytes}
	codeReport(&c, p)
	k.Count, k.Bytes = k.Count+1, c.out
}

func (k *packedReports) keepLatest(n int) {
	c := codec{reading: true, in: string(k.Bytes)}
	for ; k.Count > n; k.Count-- {
		codeReport(&c, new(report))
	}
	k.Bytes = []byte(c.in)
}

// unpack also marks as blocked the unsettled reports of a call that a later one shows to be.
func (k *packedReports) unpack() []report {
	reports, c := make([]report, k.Count), codec{reading: true, in: string(k.Bytes)}
	for i := range reports {
		codeReport(&c, &reports[i])
	}
	blocked := map[string]bool{}
	for i := len(reports) - 1; i >= 0; i-- {
		if p := &reports[i]; p.Blocked || p.Unsettled && blocked[p.Call] {
			p.Blocked, blocked[p.Call] = true, true
		}
	}
	return reports
}

// AloneInCall reports whether the effect that was just applied is known to be the only recent report of its call. It
// looks for the call's name in the packed bytes, so it says no if other text holds that name, or anything was observed.
func (r *Run) AloneInCall(step *Step) bool {
	e := step.Effect
	return e != nil && !r.isObserved(e) && bytes.Count(r.state.Packed.Bytes, []byte(clipName(e.Call))) == 1
}
