package identity

import (
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Digest changes whenever a token is issued or revoked. Registries that have been merged have the same.
func (r *Registry) Digest() record.Hash {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.digest
}

// Entries are identities with their hashed tokens, as replicas share them.
type Entries []entry

// Merge makes the registry and shared the same, and returns whether shared changed, and their digest. Of two entries of
// one name the later token counts, and of two with one token the revoked, so the order of merges does not matter.
func (r *Registry) Merge(shared *Entries) (changed bool, digest record.Hash, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	merged := slices.Clone(*shared)
	index := make(map[string]int, len(merged))
	for i, e := range merged {
		index[e.Name] = i
	}
	for _, own := range r.entries {
		if i, found := index[own.Name]; !found {
			merged, changed = append(merged, own), true
		} else if own.supersedes(merged[i]) {
			merged[i], changed = own, true
		}
	}
	*shared = merged
	same := func(a, b entry) bool { return a.TokenHash == b.TokenHash && a.Revoked.Equal(b.Revoked) }
	if !slices.EqualFunc(merged, r.entries, same) {
		err = r.save(slices.Clone(merged))
	}
	return changed, r.digest, err
}

func (e entry) supersedes(other entry) bool {
	if e.TokenHash == other.TokenHash {
		return other.Revoked.IsZero() && !e.Revoked.IsZero()
	}
	return e.Created.After(other.Created)
}
