package apiv1

import (
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/projections"
)

// MaxAcknowledgements is how many findings one request may acknowledge.
const MaxAcknowledgements = 1000

// Incident is the disposition that confirms a finding, where the others close it.
const Incident = "incident"

// Dispositions lists what a finding may turn out to be.
func Dispositions() []string { return []string{"expected", "falseAlarm", Incident} }

// NewFinding returns one of a run's findings as lists have it.
func NewFinding(run *projections.Run, name string, f projections.Finding) Finding {
	review := run.Review(f.ID)
	finding := Finding{Run: name, Finding: f, UpTo: review.UpTo}
	if review.Reopened > 0 {
		finding.ReopenedBy = &Occurrence{Position: review.Reopened}
	}
	return finding
}

// Seen is a finding as somebody saw it.
type Seen struct {
	Finding string `json:"finding"`
	// UpTo is the finding's upTo then, or any later position that was seen too. Without it, it is the finding as it stands.
	UpTo *uint64 `json:"upTo,omitzero"`
}

// Seen returns what names the finding as it is here.
func (f Finding) Seen() Seen { return Seen{f.ID, &f.UpTo} }

// String returns the form that people and forms pass on: ID@POSITION, or the id alone.
func (s Seen) String() string {
	if s.UpTo == nil {
		return s.Finding
	}
	return s.Finding + "@" + strconv.FormatUint(*s.UpTo, 10)
}

// ParseSeen reads what [Seen.String] wrote, in any letter case and with spaces around it.
func ParseSeen(text string) (Seen, error) {
	id, position, given := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "@")
	if !given {
		return Seen{Finding: id}, nil
	}
	upTo, err := strconv.ParseUint(position, 10, 53)
	if err != nil {
		return Seen{}, Invalid("%.64q is not a finding's id, or ID@POSITION", text)
	}
	return Seen{id, &upTo}, nil
}

// Acknowledgements is a request to acknowledge several findings.
type Acknowledgements struct {
	Findings    []Seen `json:"findings"`
	Disposition string `json:"disposition,omitempty"`
	Note        string `json:"note,omitempty"`
}

// Acknowledged is a finding as it stands after a request to acknowledge it. It is still open if it has a later target.
type Acknowledged struct {
	Finding
	// Replaced is the acknowledgement that this one took the place of.
	Replaced *projections.Acknowledgement `json:"replaced,omitzero"`
	// Refused says why the request had no force for this finding.
	Refused string `json:"refused,omitempty"`
}
