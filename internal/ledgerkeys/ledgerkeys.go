// Package ledgerkeys says which of a ledger's keys is in force at a position. It is pure.
package ledgerkeys

import (
	"crypto/ed25519"
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// List is a ledger's keys, by rising position of the record that names each.
type List []Entry

// Entry is a key, and the position from which it is in force.
type Entry struct {
	record.Key
	Position uint64
}

// With adds the key that a genesis or a rotation names.
func (keys List) With(rec *record.Record) List {
	switch {
	case rec.Act != nil && rec.Act.Genesis != nil:
		return append(keys, Entry{rec.Act.Genesis.Key, rec.Position})
	case rec.Act != nil && rec.Act.Rotation != nil:
		return append(keys, Entry{rec.Act.Rotation.Key, rec.Position})
	}
	return keys
}

// At returns the key in force at a position, or nil.
func (keys List) At(position uint64) ed25519.PublicKey {
	for _, key := range slices.Backward(keys) {
		if key.Position <= position {
			return key.Public
		}
	}
	return nil
}
