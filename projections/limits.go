package projections

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode/utf8"
	"unique"
)

// The caps that keep a run's state bounded. Past any of the first six, the fold can no longer tell whether something
// was refused, so it raises LimitExceeded and approves nothing more.
const (
	maxCheckpoints     = 16384
	maxCheckpointBytes = 16 << 20 // of their requests together
	maxStages          = 1024
	maxSources         = 256  // pairs of sender and source that number their events
	maxGaps            = 1024 // ranges of missing seq, over all sources
	maxFindings        = 2048 // those that follow are grouped without their stage

	// Only a run's latest calls can be settled as blocked.
	maxUnsettledCalls   = 256
	maxUnsettledEffects = 2048 // of those calls together
	// An observed effect is held against the run's latest reports: at least half this many. A run in which nothing has
	// been observed keeps fewer, since most runs never need them, and fewer still once it has finished for good.
	maxReports           = 8192
	maxReportsUnobserved = 512
	maxReportsFinished   = 16
	maxWaiting           = 2048 // observed effects that wait for a report; past it the oldest is decided at once
	maxPathBytes         = 4096 // of an observed target that a report's glob can cover
	maxCommandBytes      = 80   // kept of a reported command, to name the call that hid something
	// maxMatchSteps bounds, from logic 2, the matching of one effect against the run's own globs to some milliseconds.
	// A glob costs nothing unless its literal start and end fit; then it costs about its length times the target's.
	maxMatchSteps = 1 << 22

	maxTargets   = 20   // listed in a finding
	maxArtifacts = 1024 // the most subjects that a statement may have; later ones are only counted
	maxLabels    = 64
	maxRefs      = 64 // artifactRefs kept of one checkpoint

	maxNameBytes = 256 // of a stage, a checkpoint's name, a call id, a label
	maxTextBytes = 512 // of a listed target, a reason, a comment
	// maxDetailCommandBytes holds all that a hook records of a command, since an approver must be able to read to its end.
	maxDetailCommandBytes = 33 << 10
	// maxNoteBytes holds an acknowledgement's note of 500 characters in any script. In logic 1 a note is a text like the others.
	maxNoteBytes = 2048
)

// otherStages stands for the stages that are past a cap.
const otherStages = "(other stages)"

// exceed raises LimitExceeded, once for each cap.
func (r *Run) exceed(step *Step, limit int, what string) {
	if slices.Contains(r.state.Exceeded, what) {
		return
	}
	r.state.Exceeded = append(r.state.Exceeded, what)
	r.raiseOnRun(step, limitExceeded, "", what,
		fmt.Sprintf("A run may have %d %s and this one has more, so nothing more in it counts as approved.", limit, what))
}

// stage returns the name under which a stage's findings are grouped.
func (r *Run) stage(name string, step *Step) string {
	if n := len(r.state.Stages); name == "" || n > 0 && r.state.Stages[n-1] == name { // as it mostly is, which spares the map
		return name
	}
	if _, known := r.stages[name]; known {
		return name
	}
	if len(r.state.Stages) == maxStages {
		r.exceed(step, maxStages, "stages")
		return otherStages
	}
	name = shared(name)
	put(&r.stages, name, struct{}{})
	r.state.Stages = append(r.state.Stages, name)
	return name
}

// shared returns the copy of a name that other runs hold too. Each record is compared with it, and a copy for each of a
// thousand open runs would never be in the processor's cache.
func shared(name string) string { return unique.Make(name).Value() }

// clip returns text of at most limit bytes. The end of a longer one is replaced by its digest, so that texts that
// differ still do.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s…%x", cut(text, limit-len("…")-32), digest[:16])
}

func clipName[T ~string](name T) string { return clip(string(name), maxNameBytes) }

// cut returns at most limit bytes of text, in whole characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// quote puts a sender's text into a message: short, on one line, and with its control characters escaped.
func quote[T ~string](text T) string {
	const shown = 100
	if len(text) > shown {
		return fmt.Sprintf("%q", cut(string(text), shown)+"…")
	}
	return fmt.Sprintf("%q", text)
}
