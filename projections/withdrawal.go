package projections

import (
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// Settling a call (from logic 2).
//
// An effect whose outcome is unknown counts as having happened. If its call is later reported as blocked, it did not:
// its occurrences are withdrawn, and so is a finding that has no others. Only a run's latest calls can be settled, and
// no observed effect can. Effects come from the run's runtime alone, so both reports have the same sender.

// unsettledCall is a call with effects whose outcome is unknown.
type unsettledCall struct {
	ID      string
	Effects []unsettledEffect
}

// unsettledEffect is what one effect added to its run.
type unsettledEffect struct {
	Position uint64
	Counted  count
	// Findings are ids, and Target is as they list it.
	Findings []string
	Target   string
}

func (r *Run) unsettledCall(id string) int {
	for i := len(r.state.Unsettled) - 1; i >= 0; i-- {
		if r.state.Unsettled[i].ID == id {
			return i
		}
	}
	return -1
}

// awaitOutcome keeps what it takes to withdraw an effect.
func (r *Run) awaitOutcome(call string, effect unsettledEffect) {
	i := r.unsettledCall(call)
	if i < 0 {
		i, r.state.Unsettled = len(r.state.Unsettled), append(r.state.Unsettled, unsettledCall{ID: call})
	}
	r.state.Unsettled[i].Effects = append(r.state.Unsettled[i].Effects, effect)
	for r.unsettledEffects++; len(r.state.Unsettled) > maxUnsettledCalls || r.unsettledEffects > maxUnsettledEffects; {
		r.forgetCall(0)
	}
}

func (r *Run) forgetCall(i int) {
	r.unsettledEffects -= len(r.state.Unsettled[i].Effects)
	r.state.Unsettled = slices.Delete(r.state.Unsettled, i, i+1)
}

// settle takes back the unknown effects of a call that was blocked.
func (r *Run) settle(blocked *events.Effect, step *Step) {
	i := r.unsettledCall(clipName(blocked.Call))
	if i < 0 || blocked.Basis == events.Observed {
		return
	}
	for _, effect := range r.state.Unsettled[i].Effects {
		n := r.countOf(effect.Counted.Index)
		n.Observed, n.Undeclared = n.Observed-1, n.Undeclared-effect.Counted.Undeclared
		n.Approved, n.Flagged = n.Approved-effect.Counted.Approved, n.Flagged-effect.Counted.Flagged
		for _, id := range effect.Findings {
			r.withdraw(r.findingByID(id), effect)
		}
		step.Withdrawn = append(step.Withdrawn, effect.Position)
		r.state.WithdrawnEffects++
	}
	r.forgetCall(i)
	for _, f := range r.state.Findings {
		if f.State != StateWithdrawn {
			r.dropWithdrawnTargets(f)
			if f.DescribedWithdrawn && len(f.Candidates) > 0 {
				f.describe(f.Candidates[0])
			}
		}
	}
	step.Changed = true
}

func (r *Run) withdraw(f *finding, effect unsettledEffect) {
	if i := slices.Index(f.Targets, effect.Target); i >= 0 && f.Listings[i].Occurrences > 0 {
		f.Listings[i].Occurrences--
	}
	if f.Withdrawn++; f.Withdrawn == f.Count {
		f.State = StateWithdrawn
		r.noteTouch(f.touch(Withdrawn), false)
	}
	f.DescribedWithdrawn = f.DescribedWithdrawn || effect.Position == f.Described()
	f.Candidates = slices.DeleteFunc(f.Candidates, func(d description) bool { return d.Position == effect.Position })
}

// description is what a finding says of one occurrence.
type description struct {
	Position      uint64
	Rule, Message string
	Approval      Approval
	// Final says that the occurrence cannot be withdrawn.
	Final bool
}

// needsCandidate reports whether all the occurrences that the finding can describe may be withdrawn.
func (f *finding) needsCandidate() bool {
	return f.DescribedWithdrawn || len(f.Candidates) > 0 && !f.Candidates[len(f.Candidates)-1].Final
}

// offer describes the finding by a new occurrence, or keeps that as a candidate: the earliest few, and the latest.
func (f *finding) offer(d description, first bool) {
	const maxCandidates = 8
	if first || f.DescribedWithdrawn {
		if f.describe(d); d.Final {
			return
		}
	}
	f.Candidates = append(f.Candidates[:min(len(f.Candidates), maxCandidates-1)], d)
}

func (f *finding) describe(d description) {
	f.Rule, f.Message, f.Approval, f.DescribedWithdrawn = d.Rule, d.Message, d.Approval, false
	if d.Position != f.FirstPosition {
		f.DescribedPosition = d.Position
	}
}

// dropWithdrawnTargets leaves the targets of the occurrences that stand.
func (r *Run) dropWithdrawnTargets(f *finding) {
	for i := len(f.Targets) - 1; i >= 0; i-- {
		if f.Listings[i].Occurrences > 0 {
			continue
		}
		r.targetBytes -= targetWeight(f.Targets[i])
		f.Targets, f.Listings = slices.Delete(f.Targets, i, i+1), slices.Delete(f.Listings, i, i+1)
		if f.Acknowledgement != nil && i < f.Acknowledgement.Targets {
			f.Acknowledgement = new(*f.Acknowledgement) // views share it
			f.Acknowledgement.Targets--
		}
	}
}
