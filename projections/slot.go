package projections

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Signature slots.
//
// A slot shows the latest signature sent for it, except that one which is verified stays until a judged record
// supersedes it: nobody can spoil a slot by sending a bad signature. The key decides who may fill a slot, not the sender.

// The slots.
const (
	SlotLedger   = "ledger"
	SlotRuntime  = "runtime"
	SlotReviewer = "reviewer"
)

// Slots lists the signature slots.
func Slots() []string { return []string{SlotLedger, SlotRuntime, SlotReviewer} }

// SlotStatus is what a slot holds.
type SlotStatus string

// The statuses.
const (
	SlotUnsigned   SlotStatus = "unsigned"
	SlotVerified   SlotStatus = "verified"
	SlotUnknownKey SlotStatus = "unknownKey"
	SlotInvalid    SlotStatus = "invalid"
	SlotSuperseded SlotStatus = "superseded"
)

// SealSource is the source of a seal: the event in which the ledger fills its own slot when a run ends.
const SealSource = "hbledger/seal"

// Signature is the content of one slot.
type Signature struct {
	Slot   string     `json:"slot"`
	Status SlotStatus `json:"status"`
	// Key is the name of the Key in the rules under which it verified, or the origin for the ledger's own.
	Key string `json:"key,omitempty"`
	// Records is how many of the run's records the signed statement is about.
	Records  uint64        `json:"records,omitzero"`
	Sender   events.Sender `json:"sender,omitzero"`
	Position uint64        `json:"position,omitzero"`
	Time     time.Time     `json:"time,omitzero"`
	// Message says why it is not verified.
	Message string `json:"message,omitempty"`
}

// seals is what is kept about the ledger's own signatures.
type seals struct {
	// Due and Sealed count the run's records up to its latest finish or lapse, and up to what the ledger's key signed.
	Due, Sealed uint64
	Count       uint64
}

// UseLedgerKey tells the run the ledger's key at each position, which may fill the ledger slot. A run's own records do
// not say, so call it after [NewRun] and [LoadRun].
func (r *Run) UseLedgerKey(at func(position uint64) ed25519.PublicKey) { r.ledgerKey = at }

// Unsealed reports whether the run has finished or lapsed, and the ledger has not signed it since.
func (r *Run) Unsealed() bool { return r.state.Seals.Due > r.state.Seals.Sealed }

func (r *Run) attach(data *events.SignatureAttached, rec *record.Record, step *Step) {
	if rec.Event.Source == SealSource && rec.Sender.Role == events.Admin {
		r.state.Seals.Count++
	}
	s := Signature{Slot: clipName(data.Slot), Records: data.Records, Sender: rec.Sender, Position: step.Position, Time: step.Time}
	s.Status, s.Message = r.checkSignature(&s, data.Bundle)
	known := slices.Contains(Slots(), s.Slot)
	// Misspelt slots share one place, so that the slip shows and the state stays bounded.
	i := slices.IndexFunc(r.state.Signed, func(held Signature) bool {
		return held.Slot == s.Slot || !known && !slices.Contains(Slots(), held.Slot)
	})
	switch {
	case i < 0:
		r.state.Signed = append(r.state.Signed, s)
	case s.Status == SlotVerified || r.standing(r.state.Signed[i]).Status != SlotVerified:
		r.state.Signed[i] = s
	}
}

// checkSignature also sets s.Key.
func (r *Run) checkSignature(s *Signature, bundle []byte) (status SlotStatus, message string) {
	if !slices.Contains(Slots(), s.Slot) {
		return SlotInvalid, "There is no such slot; the slots are ledger, runtime and reviewer."
	}
	var audit Audit
	signed, err := envelope.ParseBundle(bundle)
	if err == nil {
		audit, err = ParseAudit(signed.Statement)
	}
	if err != nil {
		return SlotInvalid, fmt.Sprintf("The signature %v.", err)
	}
	current := s.Records == r.state.Judged.Records
	switch {
	case audit.Logic != r.Logic():
		return SlotInvalid, fmt.Sprintf("The statement names logic version %d, and the run is judged by version %d.", audit.Logic, r.Logic())
	case audit.Origin != r.state.Origin:
		return SlotInvalid, fmt.Sprintf("The signature is over a run of another ledger, %s.", quote(audit.Origin))
	case audit.Run != r.state.Name:
		return SlotInvalid, fmt.Sprintf("The signature is over another run, %s.", quote(audit.Run))
	case audit.Records != s.Records:
		return SlotInvalid, fmt.Sprintf("The event says that the statement is about %d records, and the statement says %d.", s.Records, audit.Records)
	case s.Records > r.state.Judged.Records, current && audit.LastLeaf != r.state.Judged.LastLeaf:
		return SlotInvalid, "The signature is over other records than the run has."
	}
	if s.Slot == SlotLedger && r.ledgerKey != nil && signed.By(r.ledgerKey(s.Position)) {
		s.Key, r.state.Seals.Sealed = r.state.Origin, max(r.state.Seals.Sealed, s.Records)
	} else if s.Key, status, message = r.rules.signerOf(signed, s.Slot); s.Key == "" {
		return status, message
	}
	switch {
	case !current:
		return SlotSuperseded, "The run had gone on when the signature arrived, so its statement was not compared with the records."
	case !bytes.Equal(signed.Statement, r.Statements().Audit):
		return SlotInvalid, "The signed statement is not the one that the run's records give."
	}
	return SlotVerified, ""
}

// signerOf names the Key that made a signature and may fill the slot, or else says what is wrong.
func (r *Rules) signerOf(signed *envelope.Signed, slot string) (name string, status SlotStatus, message string) {
	status, message = SlotUnknownKey, fmt.Sprintf("The rules that the run began under name no such Key for the slot %s.", slot)
	for _, key := range r.keys {
		switch permitted := slices.Contains(key.Slots, slot); {
		case permitted && signed.By(key.Public):
			return key.Name, "", ""
		case envelope.Hint(key.Public) != signed.Hint:
		case permitted:
			status, message = SlotInvalid, fmt.Sprintf("The signature does not verify under the Key %s, which it names.", quote(key.Name))
		case status != SlotInvalid:
			message = fmt.Sprintf("The rules do not let the Key %s fill the slot %s.", quote(key.Name), slot)
		}
	}
	return "", status, message
}

// standing returns a signature as it stands after the records since.
func (r *Run) standing(s Signature) Signature {
	if s.Status == SlotVerified && s.Records < r.state.Judged.Records {
		s.Status, s.Message = SlotSuperseded, fmt.Sprintf("The signature is over the run's first %d records, and a later one was judged.", s.Records)
	}
	return s
}

// Signatures returns the three slots, and after them the latest signature for a slot that does not exist, if any.
func (r *Run) Signatures() []Signature {
	var list []Signature
	for _, slot := range Slots() {
		list = append(list, Signature{Slot: slot, Status: SlotUnsigned})
	}
	for _, s := range r.state.Signed {
		if i := slices.Index(Slots(), s.Slot); i >= 0 {
			list[i] = r.standing(s)
		} else {
			list = append(list, s)
		}
	}
	return list
}
