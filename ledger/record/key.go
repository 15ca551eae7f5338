package record

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
)

// Key is a public key of the ledger, with its algorithm and what it may sign.
type Key struct {
	Algorithm string `json:"algorithm"`
	Purpose   string `json:"purpose"`
	Public    []byte `json:"public"`
}

const (
	algorithmEd25519 = "ed25519"
	purposeLedger    = "ledger" // heads, claims and attestations
)

// NewKey describes the ledger's signing key.
func NewKey(public ed25519.PublicKey) Key { return Key{algorithmEd25519, purposeLedger, public} }

// Check reports a key that this release cannot use.
func (k Key) Check() error {
	if k.Algorithm != algorithmEd25519 || k.Purpose != purposeLedger || len(k.Public) != ed25519.PublicKeySize {
		return fmt.Errorf("want an %s key for the purpose %s, not %.32q for %.32q", algorithmEd25519, purposeLedger, k.Algorithm, k.Purpose)
	}
	return nil
}

// Equal reports whether both are the same key.
func (k Key) Equal(other Key) bool { return bytes.Equal(k.Public, other.Public) }

// Verify reports whether signature is k's over message.
func (k Key) Verify(message, signature []byte) bool {
	return k.Check() == nil && ed25519.Verify(k.Public, message, signature)
}

// Rotation hands the ledger to a new key. Both keys sign [RotationMessage].
type Rotation struct {
	Key      Key    `json:"key"`
	Outgoing []byte `json:"outgoingSignature"`
	Incoming []byte `json:"incomingSignature"`
}

// RotationMessage returns what both keys sign. previous is the leaf hash of the latest key record, so that a
// rotation cannot be used twice or in another ledger.
func RotationMessage(previous Hash, incoming Key) []byte {
	return fmt.Appendf(nil, "hbledger rotation v1\x00%s\n%s\n%s\n%x\n", previous, incoming.Algorithm, incoming.Purpose, incoming.Public)
}

// Check reports whether the rotation follows the key record whose leaf hash is previous and whose key is outgoing.
func (r *Rotation) Check(previous Hash, outgoing Key) error {
	if err := r.Key.Check(); err != nil {
		return err
	}
	message := RotationMessage(previous, r.Key)
	switch {
	case !outgoing.Verify(message, r.Outgoing):
		return errors.New("the key rotation is not signed by the outgoing key")
	case !r.Key.Verify(message, r.Incoming):
		return errors.New("the key rotation is not signed by the incoming key")
	}
	return nil
}
