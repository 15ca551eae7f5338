package projections

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Summary is what a list of runs shows and is filtered by.
type Summary struct {
	// Name is the full name: Runtime, a slash and Subject.
	Name    string            `json:"name"`
	Runtime string            `json:"runtime"`
	Subject string            `json:"subject"`
	Labels  map[string]string `json:"labels,omitempty"`
	Parent  string            `json:"parent,omitempty"`
	Phase   string            `json:"phase"`
	// Open says that the run has not finished, lapsed or been erased, so that it can lapse.
	Open          bool   `json:"open"`
	FirstPosition uint64 `json:"firstPosition"`
	LastPosition  uint64 `json:"lastPosition"`
	// FirstTime and LastTime are those of the first and last judged event, or received times if there is none.
	FirstTime    time.Time `json:"firstTime"`
	LastTime     time.Time `json:"lastTime"`
	LastReceived time.Time `json:"lastReceived"`
	// Records is the length of the run's chain, seals included.
	Records uint64 `json:"records"`
	// Effects counts those that happened.
	Effects uint64 `json:"effects"`
	// WithdrawnEffects counts those that were reported as unknown, and then as blocked.
	WithdrawnEffects uint64 `json:"withdrawnEffects,omitzero"`
	// Observed says that some effect was seen in system calls.
	Observed bool `json:"observed,omitzero"`
	// Undecided counts the observed effects that will raise a finding unless a report still comes. The run is not clean
	// while there are any.
	Undecided int `json:"undecided,omitzero"`
	// Severity is the worst of all findings but withdrawn ones, and OpenSeverity of those that are open.
	Severity     Severity      `json:"severity,omitempty"`
	OpenSeverity Severity      `json:"openSeverity,omitempty"`
	Findings     FindingCounts `json:"findings"`
	// Types lists the types of its findings, in the order in which they were first raised.
	Types []FindingType `json:"types,omitempty"`
	// Pending counts the checkpoints that have no decision, and NeedApprover those whose approval is not enough.
	Pending      int `json:"pending,omitzero"`
	NeedApprover int `json:"needApprover,omitzero"`
	// Waiting counts those of both that have not expired, and that the run can still use. That takes a clock, so the fold
	// leaves it to whoever lists runs.
	Waiting int `json:"waiting,omitzero"`
	// Rules is the leaf hash of the rules record in force at the run's first record, and zero if there was none.
	Rules record.Hash `json:"rules,omitzero"`
}

// FindingCounts counts findings, not their occurrences. A withdrawn one counts only in Withdrawn.
type FindingCounts struct {
	Critical  int `json:"critical,omitzero"`
	High      int `json:"high,omitzero"`
	Medium    int `json:"medium,omitzero"`
	Low       int `json:"low,omitzero"`
	Open      int `json:"open,omitzero"`
	Total     int `json:"total"`
	Withdrawn int `json:"withdrawn,omitzero"`
}

// Summary returns the run's summary.
func (r *Run) Summary() Summary {
	s := Summary{
		Name: r.state.Name, Phase: r.phase(), Open: r.open(), FirstPosition: r.state.FirstPosition, LastPosition: r.state.LastPosition,
		FirstTime: cmp.Or(r.state.FirstTime, r.state.FirstReceived), LastTime: cmp.Or(r.state.LastTime, r.state.LastReceived),
		LastReceived: r.state.LastReceived, Records: r.state.Records, Pending: r.index.pending, NeedApprover: r.index.needApprover, Rules: r.state.RulesHash,
		WithdrawnEffects: r.state.WithdrawnEffects, Observed: r.state.HasObserved, Undecided: r.undecided(),
	}
	s.Runtime, s.Subject, _ = strings.Cut(r.state.Name, "/")
	if r.state.Started != nil {
		s.Labels, s.Parent = r.state.Started.Labels, string(r.state.Started.Parent)
	}
	for _, c := range r.state.Tallies {
		s.Effects += c.Observed
	}
	var bySeverity [5]int
	for _, f := range r.state.Findings {
		if !f.stands() {
			s.Findings.Withdrawn++
			continue
		}
		rank := f.Severity.Rank()
		bySeverity[rank]++
		if rank > s.Severity.Rank() {
			s.Severity = f.Severity
		}
		if f.State == StateOpen {
			if s.Findings.Open++; rank > s.OpenSeverity.Rank() {
				s.OpenSeverity = f.Severity
			}
		}
		if !slices.Contains(s.Types, f.Type) {
			s.Types = append(s.Types, f.Type)
		}
	}
	s.Findings = FindingCounts{bySeverity[4], bySeverity[3], bySeverity[2], bySeverity[1], s.Findings.Open, len(r.state.Findings) - s.Findings.Withdrawn, s.Findings.Withdrawn}
	return s
}

// Started returns what the run said of itself when it started, which the caller must not change, and when it began.
func (r *Run) Started() (*events.RunStarted, time.Time) {
	return cmp.Or(r.state.Started, &events.RunStarted{}), cmp.Or(r.state.FirstTime, r.state.FirstReceived)
}
