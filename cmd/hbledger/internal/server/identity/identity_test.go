package identity

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestRegistriesAgreeOnceMergedInAnyOrder(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		var shared Entries
		var replicas [3]*Registry
		for i := range replicas {
			var err error
			replicas[i], err = Open(filepath.Join(t.TempDir(), "identities.json"))
			ledgertest.Must(t, err)
		}
		merge := func(r *Registry) {
			_, digest, err := r.Merge(&shared)
			if ledgertest.Must(t, err); digest != r.Digest() {
				t.Fatalf("seed %d: a merge returns another digest than the registry has", seed)
			}
		}
		var revoked []string
		tokens := map[*Registry]map[string]string{replicas[0]: {}, replicas[1]: {}, replicas[2]: {}}
		for range 40 {
			r, name := replicas[random.IntN(len(replicas))], strconv.Itoa(random.IntN(5))
			before := r.Digest()
			switch known := r.Lookup(name); {
			case random.IntN(3) == 0:
				merge(r)
				clear(tokens[r])
				continue
			case known.Name == "" || !known.Revoked.IsZero():
				token, err := r.Add(events.Sender{Name: name, Role: events.Runtime})
				ledgertest.Must(t, err)
				tokens[r][name] = token
			default:
				_, err := r.Revoke(name)
				ledgertest.Must(t, err)
				revoked = append(revoked, tokens[r][name])
			}
			if r.Digest() == before {
				t.Fatalf("seed %d: a change left the digest as it was, so it would not be shared", seed)
			}
		}
		for _, r := range slices.Concat(replicas[:], replicas[:]) {
			merge(r)
		}
		for _, r := range replicas {
			if r.Digest() != replicas[0].Digest() || slices.ContainsFunc(revoked, func(token string) bool { _, good := r.Authenticate(token); return good }) {
				t.Errorf("seed %d: the replicas differ, or a revoked token is good", seed)
			}
		}
	}
}
