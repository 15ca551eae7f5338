package verify

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// ParseKey reads a ledger's public key in PEM, as "hbledger key show" prints it.
func ParseKey(text []byte) (ed25519.PublicKey, error) {
	if block, _ := pem.Decode(text); block != nil {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if public, ok := key.(ed25519.PublicKey); err == nil && ok {
			return public, nil
		}
	}
	return nil, errors.New("not an Ed25519 public key in PEM, as `hbledger key show` prints")
}

// keyChain follows genesis and the key rotations.
type keyChain struct {
	origin string
	all    []record.Key
	last   record.Hash // of the latest key record
}

func (k *keyChain) current() record.Key { return k.all[len(k.all)-1] }

// next takes any record. act is nil unless it is a system record.
func (k *keyChain) next(leaf *record.Leaf, hash record.Hash, act *record.Act) error {
	isGenesis := act != nil && act.Genesis != nil
	switch {
	case isGenesis != (leaf.Position == 0):
		return fault(leaf.Position, Inadmissible, "genesis is the first record, and no other")
	case isGenesis:
		if err := act.Genesis.Key.Check(); err != nil {
			return fault(0, Inadmissible, "genesis: %v", err)
		}
		k.origin, k.all, k.last = act.Genesis.Origin, []record.Key{act.Genesis.Key}, hash
	case act != nil && act.Rotation != nil:
		if err := act.Rotation.Check(k.last, k.current()); err != nil {
			return fault(leaf.Position, WrongKey, "%v", err)
		}
		k.all, k.last = append(k.all, act.Rotation.Key), hash
	}
	return nil
}
