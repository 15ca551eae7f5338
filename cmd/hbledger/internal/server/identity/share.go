package identity

import (
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// Entries are identities with their hashed tokens, as replicas share them.
type Entries []entry

// Merge makes the registry and shared the same, and reports whether shared changed. Of two entries of one name the
// later token counts, and of two with one token the revoked, so the order of merges does not matter.
func (r *Registry) Merge(shared *Entries) (changed bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	merged := slices.Clone(*shared)
	for _, own := range r.entries {
		i := slices.IndexFunc(merged, func(e entry) bool { return e.Name == own.Name })
		if i < 0 {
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
	return changed, err
}

func (e entry) supersedes(other entry) bool {
	if e.TokenHash == other.TokenHash {
		return other.Revoked.IsZero() && !e.Revoked.IsZero()
	}
	return e.Created.After(other.Created)
}

// EachLogin calls visit with each sender whose token is good, and the bcrypt hash of that.
func (r *Registry) EachLogin(visit func(apiv1.Identity, string)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, e := range r.entries {
		if e.Revoked.IsZero() {
			visit(e.Identity, e.Bcrypt)
		}
	}
}
