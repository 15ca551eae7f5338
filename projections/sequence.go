package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Gaps.
//
// seq counts from 1 per run, sender and source. Each range of missing seq counts one when the run finishes or lapses,
// and stays raised if it is filled later. A rejected event fills its seq.

type source struct {
	Sender string
	Name   string
	Last   uint64
	Gaps   []gap
}

// gap is a range of missing seq that has not been reported yet.
type gap struct {
	From uint64
	To   uint64
}

// unsourced is the seq of a rejected event whose source could not be read. It fills a gap of any of its sender's.
type unsourced struct {
	Sender string
	Seq    uint64
}

func (r *Run) fillSeq(rec *record.Record, step *Step) {
	sender, name, seq := rec.Sender.Name, rec.Event.Source, rec.Event.Seq
	switch {
	case seq == 0:
		return
	case name == "" && len(r.state.Unsourced) == maxGaps:
		r.exceed(step, maxGaps, "gaps")
		return
	case name == "":
		r.state.Unsourced = append(r.state.Unsourced, unsourced{sender, seq})
		return
	}
	for _, s := range r.state.Sources {
		if s.Name == name && s.Sender == sender {
			r.fill(s, seq, step)
			return
		}
	}
	if len(r.state.Sources) == maxSources {
		r.exceed(step, maxSources, "sources")
		return
	}
	r.state.Sources = append(r.state.Sources, &source{Sender: shared(sender), Name: shared(name)})
	r.fill(r.state.Sources[len(r.state.Sources)-1], seq, step)
}

func (r *Run) fill(s *source, seq uint64, step *Step) {
	if seq > s.Last {
		if seq > s.Last+1 && r.roomForGap(step) {
			s.Gaps = append(s.Gaps, gap{s.Last + 1, seq - 1})
		}
		s.Last = seq
		return
	}
	i, _ := slices.BinarySearchFunc(s.Gaps, seq, func(g gap, seq uint64) int { return cmp.Compare(g.To, seq) })
	if i == len(s.Gaps) || s.Gaps[i].From > seq {
		return
	}
	switch g := &s.Gaps[i]; {
	case g.From == g.To:
		s.Gaps = slices.Delete(s.Gaps, i, i+1)
	case seq == g.From:
		g.From++
	case seq == g.To:
		g.To--
	case r.roomForGap(step):
		rest := gap{seq + 1, g.To}
		g.To = seq - 1
		s.Gaps = slices.Insert(s.Gaps, i+1, rest)
	}
}

func (r *Run) roomForGap(step *Step) bool {
	gaps := 0
	for _, s := range r.state.Sources {
		gaps += len(s.Gaps)
	}
	if gaps >= maxGaps {
		r.exceed(step, maxGaps, "gaps")
	}
	return gaps < maxGaps
}

func (r *Run) reportGaps(step *Step) {
	for _, s := range r.state.Sources {
		for i := 0; i < len(r.state.Unsourced) && len(s.Gaps) > 0; i++ {
			if u := r.state.Unsourced[i]; u.Sender == s.Sender && u.Seq < s.Last {
				r.fill(s, u.Seq, step)
			}
		}
		for _, g := range s.Gaps {
			missing := fmt.Sprintf("seq %d", g.From)
			if g.To > g.From {
				missing += fmt.Sprintf(" to %d", g.To)
			}
			r.raiseOnRun(step, sequenceGap, "", s.Name+" "+missing, fmt.Sprintf(
				"Expected every event up to seq %d from source %s, but %s had not arrived when the run ended.", s.Last, quote(s.Name), missing))
		}
		s.Gaps = nil
	}
}
