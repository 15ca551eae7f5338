package apiv1

import (
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Effect is a hit of a search: an effect with the full name of its run. Its position is its place there.
type Effect struct {
	Run string `json:"run"`
	projections.Entry
	// Withdrawn says that the effect did not happen after all, since its call was later reported as blocked.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// FirstSeen is what the effect was the first to name, in a search for that.
	FirstSeen Name `json:"firstSeen,omitzero"`
	// Summary and RunTitle say in plain words what it did, and in which run. They are set on request.
	Summary  string `json:"summary,omitempty"`
	RunTitle string `json:"runTitle,omitempty"`
}

// Happened is false for an attempt that was blocked.
func (e Effect) Happened() bool { return e.Outcome != events.Blocked && !e.Withdrawn }

// Name is something that effects name. A package's has no version.
type Name struct {
	Kind NameKind `json:"kind"`
	Name string   `json:"name"`
}

// NameKind says what a [Name] is of.
type NameKind string

// The kinds of name.
const (
	KindHost    NameKind = "host"
	KindPackage NameKind = "package"
	KindSecret  NameKind = "secret"
	KindTool    NameKind = "tool"
)

// MaxCommits is how many commits one [CommitsQuestion] may hold, counting their earlier forms.
const MaxCommits = 10_000

// CommitsQuestion asks which runs made or pushed some git commits.
type CommitsQuestion struct {
	Commits []CommitIDs `json:"commits"`
}

// CommitIDs names one commit. Each id is full or abbreviated.
type CommitIDs struct {
	Commit string `json:"commit"`
	// Earlier are the commits that it was amended, rebased, squashed or picked from.
	Earlier []string `json:"earlier,omitempty"`
}

// Commit is a git commit with the runs that made or pushed it, or one of its earlier forms.
type Commit struct {
	Commit string `json:"commit"`
	// Title is its subject line, which only the command line knows.
	Title string `json:"title,omitempty"`
	// Runs are full names.
	Runs []string `json:"runs"`
	// Severity is the worst of their findings. Unresolved is the worst that is open or was acknowledged as an incident.
	Severity   projections.Severity `json:"severity,omitempty"`
	Unresolved projections.Severity `json:"unresolved,omitempty"`
	// Undecided says that a run of it is, as in a [projections.Summary].
	Undecided bool `json:"undecided,omitzero"`
	// Effects are what ties it to the runs: the earliest of each type in each.
	Effects []CommitEffect `json:"effects"`
}

// CommitEffect is an effect that made or pushed a commit. Commit is the id as recorded.
type CommitEffect struct {
	Run      string            `json:"run"`
	Position uint64            `json:"position"`
	Type     events.SideEffect `json:"type"`
	Commit   string            `json:"commit"`
	// Earlier says that the id is that of an earlier form.
	Earlier bool `json:"earlier,omitzero"`
}
