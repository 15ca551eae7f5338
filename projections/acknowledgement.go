package projections

import (
	"cmp"
	"slices"
	"sort"

	"github.com/huoban-ledger/hbledger/events"
)

// acknowledge covers the targets listed so far. Any other target reopens the finding, and so does an occurrence with
// none, since nothing shows it to be the same.
//
// With upTo it covers what was listed by that position, and has no force if somebody has acknowledged the finding since.
func (r *Run) acknowledge(data *events.FindingAcknowledged, by events.Sender, step *Step) {
	f, upTo := r.findingByID(data.Finding), *cmp.Or(data.UpTo, &step.Position)
	if f == nil || !f.stands() || data.Malformed != "" || f.Raised > upTo || f.Acknowledgement != nil && f.Acknowledgement.Position > upTo {
		return
	}
	seen := sort.Search(len(f.Listings), func(i int) bool { return f.Listings[i].Position > upTo })
	f.Acknowledgement = &Acknowledgement{
		By: by.Name, Disposition: clipName(data.Disposition), Note: clip(data.Note, r.MaxNoteBytes()),
		Position: step.Position, Time: step.Time, Targets: seen,
	}
	if f.State = StateAcknowledged; seen < len(f.Targets) || f.LastUnlisted > upTo {
		f.State = StateOpen
	}
	r.noteTouch(f.touch(Acknowledged), false)
}

// MaxNoteBytes returns how long an acknowledgement's note, or an approver's comment, may be for the run to keep it whole.
func (r *Run) MaxNoteBytes() int {
	if r.logic.Number < 2 {
		return maxTextBytes
	}
	return maxNoteBytes
}

// Review is what an auditor needs of a finding beside the finding itself.
type Review struct {
	// Raised is the position at which it was raised, or came back from being withdrawn.
	Raised uint64
	// UpTo is the position at which it last changed for an auditor: an acknowledgement up to there covers it as it stands.
	UpTo uint64
	// Reopened is the position of an occurrence that its acknowledgement does not cover, or 0.
	Reopened uint64
}

// Review returns the review of the finding with this id, which is zero if there is none.
func (r *Run) Review(id string) Review {
	f := r.findingByID(id)
	if f == nil {
		return Review{}
	}
	review := Review{Raised: f.Raised, UpTo: max(f.Raised, f.LastUnlisted)}
	if n := len(f.Listings); n > 0 {
		review.UpTo = max(review.UpTo, f.Listings[n-1].Position)
	}
	if f.Acknowledgement == nil {
		return review
	}
	if review.UpTo = max(review.UpTo, f.Acknowledgement.Position); f.State != StateOpen {
		return review
	}
	later := f.Listings[min(f.Acknowledgement.Targets, len(f.Listings)):]
	switch i := slices.IndexFunc(later, func(l listing) bool { return l.Occurrences > 0 }); {
	case f.Type == UnreportedSideEffectObserved: // its targets are listed at a later record than their effects
		review.Reopened = f.LastPosition
	case i >= 0:
		review.Reopened = later[i].Position
	default:
		review.Reopened = cmp.Or(f.LastUnlisted, f.LastPosition)
	}
	return review
}

// Uncovered returns the listed targets that the finding's acknowledgement, if it has one, does not cover. Past the
// first 20 the finding does not know which it covers, so of an open one all later targets count.
func (f *Finding) Uncovered() []string {
	switch {
	case f.State != StateOpen:
		return nil
	case f.Acknowledgement == nil:
		return slices.Concat(f.Targets, f.LaterTargets)
	}
	return slices.Concat(f.Targets[min(f.Acknowledgement.Targets, len(f.Targets)):], f.LaterTargets)
}
