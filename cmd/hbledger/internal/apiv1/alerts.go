package apiv1

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Alert is a CloudEvent.
type Alert struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	// Source is the ledger's origin.
	Source string    `json:"source"`
	Type   AlertType `json:"type"`
	// Subject is the run's full name, with the characters that CloudEvents forbids spelt out.
	Subject string `json:"subject,omitempty"`
	// Time is when the ledger received the record, or met the fault.
	Time     time.Time            `json:"time"`
	Severity projections.Severity `json:"severity"`
	Data     AlertData            `json:"data"`
	// Cursor is the alert's sequence in the stream. It is set when the alert is read from there.
	Cursor uint64 `json:"cursor,omitzero,string"`
	// Mark is kept in a header. A fault has that of the alert before it.
	Mark AlertMark `json:"-"`
	// Context waits here until the alert is described, which is done outside the fold.
	Context RunContext `json:"-"`
	// Lone is the finding's latest effect if that is all there is to describe, which spares reading it again.
	Lone *events.Effect `json:"-"`
}

// AlertData has Run, Position and either Finding or Checkpoint, or else Fault.
type AlertData struct {
	Run string `json:"run,omitempty"`
	// Position is that of the record that caused the alert. Finding is as it stood after that record.
	Position uint64               `json:"position,omitzero"`
	Finding  *projections.Finding `json:"finding,omitzero"`
	Fault    *AlertFault          `json:"fault,omitzero"`
	// Checkpoint is one that has begun to wait, and Link is where the console shows it.
	Checkpoint *Checkpoint `json:"checkpoint,omitzero"`
	Link       string      `json:"link,omitempty"`
	// Description is of the finding's latest occurrence.
	Description
}

// AlertFault is something wrong with the ledger itself.
type AlertFault struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// AlertType says why an alert was made.
type AlertType string

// The types of alert.
const (
	AlertNew       AlertType = "hbledger.finding.new"
	AlertReopened  AlertType = "hbledger.finding.reopened"
	AlertRepeated  AlertType = "hbledger.finding.repeated"
	AlertExtended  AlertType = "hbledger.finding.extended"
	AlertWithdrawn AlertType = "hbledger.finding.withdrawn"
	AlertWaiting   AlertType = "huoban.checkpoint.waiting"
	AlertFaulted   AlertType = "hbledger.fault"
	// AlertTest is never in the stream.
	AlertTest AlertType = "hbledger.test"
)

// These stand where a finding's type would, in subjects and filters.
const (
	LedgerFault       projections.FindingType = "LedgerFault"
	CheckpointWaiting projections.FindingType = "CheckpointWaiting"
)

// AlertFilterTypes lists the types that a filter can name.
func AlertFilterTypes() []projections.FindingType {
	return append(projections.FindingTypes(), CheckpointWaiting, LedgerFault)
}

// FindingType returns the type of the alert's finding, or what stands for it.
func (a *Alert) FindingType() projections.FindingType {
	if a.Data.Checkpoint != nil {
		return CheckpointWaiting
	} else if a.Data.Finding == nil {
		return LedgerFault
	}
	return a.Data.Finding.Type
}

// Encode returns the alert as JSON, on one line.
func (a *Alert) Encode() ([]byte, error) { return json.Marshal(a, jsontext.AllowInvalidUTF8(true)) }

// AlertMark orders the alerts of findings: by the position of their record, and among those of one record from 1.
type AlertMark struct {
	Position uint64 `json:"position"`
	Index    uint64 `json:"index"`
}

// After reports whether m comes later than other.
func (m AlertMark) After(other AlertMark) bool {
	return m.Position > other.Position || m.Position == other.Position && m.Index > other.Index
}

func (m AlertMark) String() string { return fmt.Sprintf("%d.%d", m.Position, m.Index) }

// AlertFilter selects alerts. One must match every field that is set.
type AlertFilter struct {
	// Severity is the least that an alert has.
	Severity projections.Severity `json:"severity,omitempty"`
	// Types are among [AlertFilterTypes].
	Types []projections.FindingType `json:"types,omitempty"`
	// Run is a full name.
	Run string `json:"run,omitempty"`
}

// Check refuses a misspelt filter, which would look like a quiet ledger, and puts the types' names in their usual case.
func (f *AlertFilter) Check() error {
	if f.Severity != "" {
		if _, err := projections.ParseSeverity(string(f.Severity)); err != nil {
			return err
		}
	}
	known := AlertFilterTypes()
	for i, given := range f.Types {
		at := slices.IndexFunc(known, func(t projections.FindingType) bool { return strings.EqualFold(string(t), string(given)) })
		if at < 0 {
			return fmt.Errorf("unknown type %.64q: use one of %v", given, known)
		}
		f.Types[i] = known[at]
	}
	return nil
}
