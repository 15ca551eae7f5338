package verify

import (
	"time"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// PeriodVerdict describes a period's evidence that passed.
type PeriodVerdict struct {
	Origin string `json:"origin"`
	// HeadSize and Root are those of the file's head. All else is as of that head.
	HeadSize uint64      `json:"headSize"`
	Root     record.Hash `json:"root"`
	// Since and Until are received times, and both are in the period. Until is zero if it goes on up to the head.
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	// LastReceived is the time of the head's last record. Closed says that this is after the period.
	LastReceived time.Time `json:"lastReceived"`
	Closed       bool      `json:"closed"`
	// The period's records are the Records from FirstPosition on: from the first that was received in it to the last that
	// was. Misdated counts those among them whose own time is outside it, and Strays the rejected ones of no run.
	FirstPosition uint64 `json:"firstPosition"`
	Records       uint64 `json:"records"`
	Misdated      uint64 `json:"misdated"`
	Strays        uint64 `json:"strays"`
	// RunCount counts the open and the erased runs too.
	RunCount   uint64 `json:"runCount"`
	OpenRuns   uint64 `json:"openRuns"`
	ErasedRuns uint64 `json:"erasedRuns"`
	// Severity is the worst of all runs.
	Severity     projections.Severity `json:"severity,omitempty"`
	Cosignatures []Cosignature        `json:"cosignatures,omitempty"`
	// These three say in plain words what the pass means. Their wording may change.
	Proved        []string `json:"proved"`
	OperatorsWord []string `json:"operatorsWord"`
	NotExcluded   []string `json:"notExcluded"`
}

// PeriodRun is one run of a period, as its bundle gives it.
type PeriodRun struct {
	Name string `json:"name"`
	// Entry names the run's bundle in the zip file.
	Entry string `json:"entry"`
	Phase string `json:"phase"`
	// Open says that the run had neither finished nor lapsed as of the head.
	Open    bool   `json:"open"`
	Erased  bool   `json:"erased"`
	Records uint64 `json:"records"`
	Logic   uint64 `json:"logic"`
	// Severity is the worst of Findings. Those of an erased run are the ones that its erasure lists.
	Severity projections.Severity  `json:"severity,omitempty"`
	Findings []projections.Finding `json:"findings"`
	// Undecided is as in a [projections.Summary].
	Undecided int `json:"undecided,omitzero"`
	// Newest is as in a [BundleVerdict].
	Newest *NewestFindings `json:"newest,omitzero"`
}

func newPeriodRun(entry string, c *bundleCheck) *PeriodRun {
	s := c.run.Summary()
	return &PeriodRun{
		Name: s.Name, Entry: entry, Phase: s.Phase, Open: s.Open, Erased: c.run.Erasure() != nil, Records: s.Records, Logic: c.run.Logic(),
		Severity: s.Severity, Findings: c.run.Findings(), Undecided: s.Undecided, Newest: c.newestFindings(),
	}
}

func (v *PeriodVerdict) add(run *PeriodRun) {
	if v.RunCount++; run.Open {
		v.OpenRuns++
	} else if run.Erased {
		v.ErasedRuns++
	}
	v.Severity = projections.Worse(v.Severity, run.Severity)
}

const timeLayout = "2006-01-02 15:04:05Z"

func receivedTime(leaf *record.Leaf) time.Time { return time.Unix(0, leaf.Received).UTC() }

func (c *periodCheck) periodVerdict() *PeriodVerdict {
	v := c.found
	v.Origin, v.HeadSize, v.Root, v.Cosignatures = c.head.Origin, c.head.Size, c.head.Root, c.cosignatures
	v.FirstPosition, v.Records = c.span.From, c.span.To-c.span.From
	v.Since, v.Until = c.period.Times()

	say(&v.Proved, "No run with a record in the period is left out: all %d leaves under the signed head were checked.", v.HeadSize)
	if v.RunCount > 0 {
		say(&v.Proved, "Each run is whole and unaltered as of that head, under the rules that were in force when it began.")
	}
	if v.RunCount > v.ErasedRuns {
		say(&v.Proved, "The attested findings are exactly those that the runs' records give.")
	}
	if len(c.keys.all) > 1 {
		say(&v.Proved, keysAreLinked)
	}
	say(&v.OperatorsWord, "When each record was received, which is what puts it in a period. The times in events do not.")
	say(&v.OperatorsWord, "Who sent each event and in what order, and that no event was withheld from the ledger or made up.")
	v.sayGaps()
	v.sayHistory(c.saved.Size)
	say(&v.NotExcluded, "That an agent did more than its runtime reported.")
	return &v
}

// sayGaps says what the file does not show of the period.
func (v *PeriodVerdict) sayGaps() {
	if v.Closed {
		say(&v.NotExcluded, "That records after this head belong to these runs, or were dated back into the period.")
	} else {
		say(&v.NotExcluded, "That the period has more records after this head, whose last was received on %s. A newer head (--head) would show that the ledger went on.", v.LastReceived.Format(timeLayout))
	}
	if v.OpenRuns > 0 {
		say(&v.NotExcluded, "That the open runs have gone on since this head.")
	}
	if v.ErasedRuns > 0 {
		say(&v.OperatorsWord, "The findings that erasures list, and their reasons. The erasures themselves are proved.")
		say(&v.NotExcluded, "That a legal hold forbade an erasure. A check of the whole ledger would show that.")
	}
	if v.Strays > 0 {
		say(&v.OperatorsWord, "That the rejected records of no run were rightly rejected. The file has only their leaves.")
	}
}

func (v *PeriodVerdict) sayHistory(saved uint64) {
	pinned := min(max(saved, v.FirstPosition)-v.FirstPosition, v.Records)
	if saved > 0 {
		say(&v.Proved, "The ledger extends the saved head, which covers %d of the period's %d records. Those were not rewritten since it was saved.", pinned, v.Records)
	}
	switch {
	case v.Cosignatures != nil:
		sayWitnessed(&v.Proved, &v.NotExcluded, v.Cosignatures)
	case saved == 0:
		say(&v.NotExcluded, mayBeRewritten)
	case saved < v.HeadSize:
		say(&v.NotExcluded, "That the key's holder rewrote or dropped records after the first %d, which the saved head does not vouch for.", saved)
	}
}
