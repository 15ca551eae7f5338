// Package events is what runtimes say to the ledger: the CloudEvents envelope, its payloads, Huoban's
// vocabulary, and the receipts that come back.
//
// A message is one CloudEvents 1.0 JSON event, an array of them, or several in a row:
//
//	{"specversion":"1.0","id":"e7","source":"my-runtime","type":"huoban.effect.observed","subject":"docs-42",
//	 "seq":7,"time":"2026-06-23T12:00:00Z","data":{"type":"writeFile","target":"docs/model.mdx"}}
//
// [Split] cuts a message into events without reading them, and [Parse] reads one. The ledger stores and hashes the
// bytes that it received, never a re-encoding, so unknown fields and unknown event types survive untouched.
//
// The package is pure: it uses no storage, network or clock.
package events

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits. They are part of admission, so a ledger's records depend on them.
const (
	// MaxEventBytes leaves room for a run's objects or a signature bundle.
	MaxEventBytes = 256 << 10
	// MaxMessageBytes is the largest message that the broker takes.
	MaxMessageBytes = 8 << 20
	// MaxMessageEvents bounds how many records one message can cause.
	MaxMessageEvents = 1 << 16

	maxDepth     = 64
	maxNameBytes = 1024 // of id, source and subject, which receipts and listings repeat
)

// Type is a CloudEvents type.
type Type string

// The event types. Events of any other type are stored and otherwise ignored.
const (
	TypeRunStarted          Type = "huoban.run.started"
	TypeEffectObserved      Type = "huoban.effect.observed"
	TypeCheckpointRequested Type = "huoban.checkpoint.requested"
	TypeCheckpointDecided   Type = "huoban.checkpoint.decided"
	TypeCheckpointUsed      Type = "huoban.checkpoint.used"
	TypeConditionReported   Type = "huoban.condition.reported"
	TypeArtifactProduced    Type = "huoban.artifact.produced"
	TypeRunFinished         Type = "huoban.run.finished"
	TypeSignatureAttached   Type = "huoban.signature.attached"
	TypeFindingAcknowledged Type = "huoban.finding.acknowledged"
)

// Event is one CloudEvent. Its identity is its run, its sender, Source and Seq, with ID in place of an absent Seq.
type Event struct {
	ID     string
	Source string
	// Type may be left empty when Data is set.
	Type Type
	// Subject names the run. A runtime gives its own short name for it; other roles give "<runtime>/<subject>".
	Subject string
	// Seq counts from 1 per run, sender and source. 0 means absent.
	Seq uint64
	// Time is zero if absent; the received time then stands in.
	Time time.Time
	// Data is nil for an unknown Type.
	Data Data
}

// MarshalJSON encodes e in CloudEvents' structured form, always to the same bytes. Invalid UTF-8 in a string
// becomes U+FFFD, so that an odd file name does not cost the event.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Type == "" && e.Data != nil {
		e.Type = e.Data.EventType()
	}
	return json.Marshal(&struct {
		SpecVersion string    `json:"specversion"`
		ID          string    `json:"id"`
		Source      string    `json:"source"`
		Type        Type      `json:"type"`
		Subject     string    `json:"subject"`
		Seq         uint64    `json:"seq,omitzero"`
		Time        time.Time `json:"time,omitzero"`
		Data        Data      `json:"data,omitzero"`
	}{specVersion, e.ID, e.Source, e.Type, e.Subject, e.Seq, e.Time, e.Data}, stableEncoding)
}

var stableEncoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// UnmarshalJSON is [Parse].
func (e *Event) UnmarshalJSON(raw []byte) (err error) {
	*e, err = Parse(raw)
	return err
}
