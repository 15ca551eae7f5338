package store

import (
	"crypto/ed25519"
	"errors"
	"sync/atomic"

	"github.com/huoban-ledger/hbledger/internal/ledgerkeys"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

func sealEntries(runKey record.Hash, name string, run *projections.Run) []entry {
	if !run.Unsealed() {
		return nil
	}
	return []entry{{key(prefixUnsealed, runKey[:]), []byte(name)}}
}

// Unsealed returns the full names of up to limit runs that have ended and lack their seal.
func (s *Store) Unsealed(limit int) (names []string, err error) {
	snapshot, err := s.snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	entries, err := snapshot.NewIter(under([]byte{prefixUnsealed}))
	if err != nil {
		return nil, err
	}
	for valid := entries.First(); valid && len(names) < limit; valid = entries.Next() {
		names = append(names, string(entries.Value()))
	}
	return names, errors.Join(entries.Error(), entries.Close())
}

// keyCache holds the ledger's key chain.
type keyCache struct{ atomic.Pointer[keyChain] }

type keyChain struct {
	ledgerkeys.List
	last record.Hash // of the latest key record
}

// at returns the key in force at a committed position, or nil if the key records cannot be read, which
// `hbledger verify` then reports.
func (c *keyCache) at(l *ledger.Ledger, position uint64) ed25519.PublicKey {
	keys := c.Load()
	if _, last := l.Key(); keys == nil || keys.last != last {
		keys = new(keyChain)
		for r, err := range l.DecodeRun(record.KeysChain()) {
			if err != nil {
				return nil
			}
			keys.List, keys.last = keys.With(r), r.Hash
		}
		c.Store(keys)
	}
	return keys.At(position)
}
