// Package ledgertest makes real ledgers for tests, fed from a stream in memory.
package ledgertest

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Origin is that of every test ledger.
const Origin = "ledger.test"

// The senders of tests.
var (
	Runtime  = events.Sender{Name: "bot", Role: events.Runtime}
	Approver = events.Sender{Name: "lead", Role: events.Approver}
	Auditor  = events.Sender{Name: "audit", Role: events.Auditor}
	Operator = events.Sender{Name: "operator", Role: events.Admin}
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Fatal(args ...any)
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// PrivateKey returns the nth test key. Genesis names the 0th.
func PrivateKey(n byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))
}

// Key returns the public half of [PrivateKey].
func Key(n byte) record.Key { return record.NewKey(PrivateKey(n).Public().(ed25519.PublicKey)) }

// Options returns the options of a ledger on fs.
func Options(fs vfs.FS) ledger.Options {
	return ledger.Options{Dir: "ledger", Disk: pebbledb.On(fs), Secret: bytes.Repeat([]byte("s"), 32), Signer: func(key record.Key) (signature.Signer, error) {
		for n := range byte(8) {
			if Key(n).Equal(key) {
				return signature.LoadED25519Signer(PrivateKey(n))
			}
		}
		return nil, fmt.Errorf("no test key is %x", key.Public)
	}}
}

// Stream numbers and stamps messages as a broker would.
type Stream struct{ Messages []ledger.Message }

// NewStream returns a stream that holds genesis.
func NewStream() *Stream {
	s := new(Stream)
	s.Act(record.Act{Genesis: &record.Genesis{Origin: Origin, Key: Key(0), Format: record.FormatV1, Admission: record.AdmissionV1}})
	return s
}

// Send adds a message of these events.
func (s *Stream) Send(sender events.Sender, elements ...string) ledger.Message {
	return s.add(sender, false, []byte("["+strings.Join(elements, ",")+"]"))
}

// Act adds an act of the operator.
func (s *Stream) Act(act record.Act) ledger.Message {
	data, err := act.Encode()
	if err != nil {
		panic(err)
	}
	return s.add(Operator, true, data)
}

func (s *Stream) add(sender events.Sender, act bool, data []byte) ledger.Message {
	const noon = 1782216000e9 // 2026-06-23T12:00:00Z
	sequence := uint64(len(s.Messages) + 1)
	s.Messages = append(s.Messages, ledger.Message{Stream: 1, Sequence: sequence, Received: noon + int64(sequence)*1e9, Sender: sender, Act: act, Data: data})
	return s.Messages[sequence-1]
}

// Event writes an event of the type "huoban."+kind. With seq 0 it has none.
func Event(subject string, seq int, kind, data string) string {
	numbered := ""
	if seq != 0 {
		numbered = fmt.Sprintf(`"seq":%d,`, seq)
	}
	return fmt.Sprintf(`{"specversion":"1.0","id":"e%d","source":"test","type":"huoban.%s","subject":%q,%s"data":%s}`, seq, kind, subject, numbered, data)
}

// Write writes the event of a write to target.
func Write(subject string, seq int, target string) string {
	return Event(subject, seq, "effect.observed", fmt.Sprintf(`{"type":"writeFile","target":%q}`, target))
}

// Create makes a ledger on fs and appends the stream so far. The caller closes it.
func Create(t T, fs vfs.FS, stream *Stream) *ledger.Ledger {
	t.Helper()
	l, err := ledger.Create(Options(fs))
	Must(t, err)
	_, err = l.Append(stream.Messages)
	Must(t, err)
	return l
}

// Records returns all records of a ledger.
func Records(t T, l *ledger.Ledger) (all []record.Raw) {
	t.Helper()
	for batch, err := range l.Records(0, l.Size()) {
		Must(t, err)
		all = append(all, batch...)
	}
	return all
}
