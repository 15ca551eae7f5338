// Package alerts delivers findings, and the ledger's own faults, through a durable stream.
//
// The alerts of findings are a function of the ledger: the same records give the same alerts, byte for byte and in the
// same order, whichever replica folds them and however often it is restarted. So each has a place, its [Mark], and the
// newest one in the stream says where to go on. No clock decides anything but whether a fault is told again.
package alerts

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/projections"
)

// Alert is a CloudEvent.
type Alert struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	// Source is the ledger's origin.
	Source string `json:"source"`
	Type   Type   `json:"type"`
	// Subject is the run's full name, with the characters that CloudEvents forbids spelt out.
	Subject string `json:"subject,omitempty"`
	// Time is when the ledger received the record, or met the fault.
	Time     time.Time            `json:"time"`
	Severity projections.Severity `json:"severity"`
	Data     Data                 `json:"data"`
	// Cursor is the alert's sequence in the stream. It is set when the alert is read from there.
	Cursor uint64 `json:"cursor,omitzero,string"`
	// Mark is kept in a header. A fault has that of the alert before it.
	Mark Mark `json:"-"`
}

// Data has Run, Position and Finding, or else Fault.
type Data struct {
	Run string `json:"run,omitempty"`
	// Position is that of the record that caused the alert. Finding is as it stood after that record.
	Position uint64               `json:"position,omitzero"`
	Finding  *projections.Finding `json:"finding,omitzero"`
	Fault    *Fault               `json:"fault,omitzero"`
}

// Fault is something wrong with the ledger itself.
type Fault struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// Type says why an alert was made.
type Type string

// The types of alert.
const (
	New      Type = "hbledger.finding.new"
	Reopened Type = "hbledger.finding.reopened"
	Repeated Type = "hbledger.finding.repeated"
	Faulted  Type = "hbledger.fault"
	// Test is never in the stream.
	Test Type = "hbledger.test"
)

// LedgerFault stands where a finding's type would, in subjects and filters.
const LedgerFault projections.FindingType = "LedgerFault"

// FindingType returns the type of the alert's finding, or [LedgerFault].
func (a *Alert) FindingType() projections.FindingType {
	if a.Data.Finding == nil {
		return LedgerFault
	}
	return a.Data.Finding.Type
}

// subject is made of our own words alone, so no sender's text can steer it.
func (a *Alert) subject() string {
	return broker.AlertsPrefix + string(a.Severity) + "." + string(a.FindingType())
}

// Encode returns the alert as JSON, on one line.
func (a *Alert) Encode() ([]byte, error) { return json.Marshal(a, jsontext.AllowInvalidUTF8(true)) }

func decode(stored broker.Alert) (alert Alert, err error) {
	if err := json.Unmarshal(stored.Data, &alert); err != nil {
		return alert, fmt.Errorf("the alert at sequence %d is unreadable: %w", stored.Sequence, err)
	}
	alert.Cursor, alert.Mark = stored.Sequence, parseMark(stored.Mark)
	return alert, nil
}

// Mark orders the alerts of findings: by the position of their record, and among those of one record from 1.
type Mark struct {
	Position uint64 `json:"position"`
	Index    uint64 `json:"index"`
}

// After reports whether m comes later than other.
func (m Mark) After(other Mark) bool {
	return m.Position > other.Position || m.Position == other.Position && m.Index > other.Index
}

func (m Mark) String() string { return fmt.Sprintf("%d.%d", m.Position, m.Index) }

func parseMark(text string) (m Mark) {
	_, _ = fmt.Sscanf(text, "%d.%d", &m.Position, &m.Index) // the zero mark repeats alerts, and loses none
	return m
}

// complete fills in what follows from the rest.
func (a *Alert) complete(origin string) {
	a.SpecVersion, a.Source, a.Subject = "1.0", sourceOf(origin), spelt(a.Data.Run)
}

// sourceOf returns an origin as the URI reference that CloudEvents asks for. Most are one already.
func sourceOf(origin string) string {
	if origin == "" { // before genesis
		return "hbledger"
	}
	if u, err := url.Parse(origin); err == nil && u.String() == origin {
		return origin
	}
	return url.PathEscape(origin)
}

// spelt returns text on one line, with control and formatting characters spelt out as in Go.
func spelt(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
