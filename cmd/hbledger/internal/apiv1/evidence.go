package apiv1

import (
	"crypto/ed25519"
	"time"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// The kinds of statement about a run.
const (
	ProvenanceStatement = "provenance"
	AuditStatement      = "audit"
)

// ExportRequest asks for an evidence bundle.
type ExportRequest struct {
	// SavedHead, if set, is a signed head that the bundle is to prove that it extends.
	SavedHead string `json:"savedHead,omitempty"`
}

// Proof is an RFC 6962 proof in the tree of Size records.
type Proof struct {
	Size uint64 `json:"size"`
	// Leaf is the encoded leaf, in a proof of inclusion.
	Leaf   []byte        `json:"leaf,omitempty"`
	Hashes []record.Hash `json:"hashes"`
}

// VerifyRequest says what to hold the ledger against. The fields are those of [verify.LedgerOptions].
type VerifyRequest struct {
	SavedHead string            `json:"savedHead,omitempty"`
	Key       ed25519.PublicKey `json:"key,omitempty"`
	Admission bool              `json:"admission,omitzero"`
}

// VerifyResult holds either a verdict or a fault.
type VerifyResult struct {
	OK     bool                  `json:"ok"`
	Ledger *verify.LedgerVerdict `json:"ledger,omitzero"`
	Fault  *verify.Fault         `json:"fault,omitzero"`
}

// Key is the ledger's public key.
type Key struct {
	Origin    string `json:"origin"`
	PublicKey string `json:"publicKey"`
	// NoteKey is the same key as transparency-log clients and witnesses take it.
	NoteKey string `json:"noteKey"`
}

// KeyRecord is one of the ledger's keys, with the record that brought it into force.
type KeyRecord struct {
	Key
	ID       string    `json:"id"`
	Position uint64    `json:"position"`
	Since    time.Time `json:"since"`
}

// RotationRequest names the incoming key, which the service's data directory must know. Without one it makes one.
type RotationRequest struct {
	Key ed25519.PublicKey `json:"key,omitempty"`
}

// Rotated is the answer to a rotation.
type Rotated struct {
	Outgoing KeyRecord `json:"outgoing"`
	Incoming KeyRecord `json:"incoming"`
}

// WitnessRequest names a witness by its submission prefix and its verifier key.
type WitnessRequest struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

// WitnessStatus is a witness, and what is known of it.
type WitnessStatus struct {
	Name    string       `json:"name"`
	URL     string       `json:"url"`
	Key     string       `json:"key"`
	State   WitnessState `json:"state"`
	Problem string       `json:"problem,omitempty"`
	// Asked is when the last submission ended.
	Asked time.Time `json:"asked,omitzero"`
	// Head is the newest that it cosigned, of Records records, at the time Cosigned by its own clock.
	Head        string    `json:"head,omitempty"`
	Cosignature string    `json:"cosignature,omitempty"`
	Records     uint64    `json:"records"`
	Cosigned    time.Time `json:"cosigned,omitzero"`
}

// WitnessState is how the last submission to a witness ended.
type WitnessState string

// The states.
const (
	WitnessNew         WitnessState = "new" // nothing was submitted yet
	WitnessCosigning   WitnessState = "cosigning"
	WitnessUnavailable WitnessState = "unavailable"
	WitnessRefusing    WitnessState = "refusing" // it does not know the ledger's origin or key
	// WitnessForked says that it has cosigned a head that the ledger does not extend. Only a cosignature ends this state.
	WitnessForked WitnessState = "forked"
)
