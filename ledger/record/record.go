// Package record is the ledger's byte format: what is hashed, in which order, under which prefix, and what is
// admitted. It is pure: it uses no storage, network or clock.
//
// A record is a [Leaf] and a [Body]. The leaf has 154 bytes, with numbers in big-endian order:
//
//	offset  size  field
//	     0     1  format version, 1
//	     1     1  kind: 1 event, 2 rejected, 3 system
//	     2     8  position
//	    10     8  received time, in nanoseconds since 1970, signed
//	    18    32  hash of the previous leaf
//	    50    32  run key: SHA-256("hbledger run v1" 0x00 full name)
//	    82     8  index in the run
//	    90    32  hash of the run's previous leaf, or at index 0 of the rules record in force
//	   122    32  body digest: SHA-256("hbledger body v1" 0x00 salt body)
//
// A leaf's hash is SHA-256(0x00 leaf), as in RFC 6962. Those hashes link the ledger's chain and each run's chain,
// and are the leaves of the RFC 6962 tree whose size and root a [Head] signs.
//
// docs/format.md has a worked record.
package record

import (
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// Raw is a record as it is hashed, stored and exported. Nothing about it has been checked.
type Raw struct {
	Leaf []byte
	// Salt is zero and Body is nil if the body is erased.
	Salt Salt
	Body []byte
}

// Record is a record that has been read.
type Record struct {
	Leaf
	// Hash is the leaf's hash.
	Hash Hash
	// Erased says that there is no body, so that all fields below are zero.
	Erased bool
	Body
	// Run is the full name of the record's run, and empty in a reserved chain.
	Run string
	// Event is the event of an event record. In a rejected record it holds what could be read of the identity.
	Event events.Event
	// Act is the act of a system record.
	Act *Act
}

// Time returns the event's own time, or the received time if it gives none.
func (r *Record) Time() time.Time {
	if r.Event.Time.IsZero() {
		return time.Unix(0, r.Received).UTC()
	}
	return r.Event.Time
}

// Decode reads a record. It checks form alone: hashes and admission are package verify's job. The result's Bytes is
// a slice of raw.Body.
func Decode(raw Raw) (*Record, error) {
	leaf, err := ParseLeaf(raw.Leaf)
	if err != nil {
		return nil, err
	}
	r := &Record{Leaf: leaf, Hash: leaf.Hash(), Erased: raw.Body == nil}
	if r.Erased {
		return r, nil
	}
	if r.Body, err = ParseBody(raw.Body); err != nil {
		return nil, err
	}
	if r.Kind == KindSystem {
		if r.Act, err = ParseAct(r.Bytes); err != nil {
			return nil, err
		}
		r.Run = r.Act.Run
		return r, nil
	}
	if r.Event, err = events.Parse(r.Bytes); err != nil && r.Kind == KindEvent {
		return nil, fmt.Errorf("an event record holds an event that fails admission: %w", err)
	}
	if r.Kind == KindRejected {
		r.Event = identityOnly(r.Event)
	}
	if r.InRun() {
		r.Run = r.Sender.Run(r.Event.Subject)
	}
	return r, nil
}

func identityOnly(e events.Event) events.Event {
	return events.Event{ID: e.ID, Source: e.Source, Subject: e.Subject, Seq: e.Seq}
}
