// Package identity keeps the senders and their tokens.
package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The ways in which a change is refused.
var (
	errInvalid = apiv1.Invalid("invalid identity")
	errExists  = apiv1.Conflict("the identity exists")
	errUnknown = apiv1.NotFound("there is no such identity")
)

type entry struct {
	apiv1.Identity
	// A token is 130 random bits, so a plain hash of it cannot be searched.
	TokenHash record.Hash `json:"tokenHash"`
	// Bcrypt is the token's hash in the only form that an external NATS server takes.
	Bcrypt  string         `json:"bcrypt"`
	Earlier []revokedToken `json:"earlier,omitempty"`
}

type file struct {
	Version    uint64  `json:"version"`
	Identities []entry `json:"identities"`
}

// Registry is the identities of one data directory. They are kept outside the ledger, so that a token can be
// revoked even while the stream takes nothing.
type Registry struct {
	path string
	seen lastSeen

	mu      sync.RWMutex
	entries []entry
	byToken map[record.Hash]events.Sender
	byName  map[string]int // the index in entries
	digest  record.Hash
	// revocations has the error for each revoked token.
	revocations map[record.Hash]error
}

// Open reads the registry at path, which need not exist yet.
func Open(path string) (*Registry, error) {
	var stored file
	if err := datadir.LoadJSON(path, &stored); err != nil {
		return nil, err
	}
	r := &Registry{path: path, seen: lastSeen{times: map[string]time.Time{}}}
	r.use(stored.Identities)
	return r, nil
}

func (r *Registry) use(entries []entry) {
	r.entries, r.byToken, r.byName = entries, make(map[record.Hash]events.Sender, len(entries)), make(map[string]int, len(entries))
	digest := sha256.New()
	for i, e := range entries {
		if r.byName[e.Name] = i; e.Revoked.IsZero() {
			r.byToken[e.TokenHash] = e.Sender
		}
		digest.Write(strconv.AppendBool(e.TokenHash[:], e.Revoked.IsZero()))
	}
	digest.Sum(r.digest[:0])
	r.indexRevocations()
}

func (r *Registry) save(entries []entry) error {
	content, err := json.MarshalIndent(file{datadir.FileVersion, entries}, "", "  ")
	if err == nil {
		err = datadir.WriteJSON(r.path, content)
	}
	if err == nil {
		r.use(entries)
	}
	return err
}

func (r *Registry) find(name string) int {
	if i, found := r.byName[name]; found {
		return i
	}
	return -1
}

// Lookup returns the identity of this name, or the zero identity.
func (r *Registry) Lookup(name string) apiv1.Identity {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if i := r.find(name); i >= 0 {
		return r.entries[i].Identity
	}
	return apiv1.Identity{}
}

// A name is part of NATS subjects and of runs' full names.
var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`) })

// Add issues a token. A revoked name gets a new one, in its old role only: records name their sender for ever.
func (r *Registry) Add(sender events.Sender) (token string, err error) {
	switch {
	case !validName().MatchString(sender.Name):
		return "", fmt.Errorf("%w: a name has 1 to 64 letters, digits, - and _", errInvalid)
	case !sender.Role.Known():
		return "", fmt.Errorf("%w: the role must be runtime, approver, auditor or admin", errInvalid)
	case sender.Name == apiv1.Operator.Name || sender.Name == apiv1.Local.Name:
		return "", fmt.Errorf("%w: the name %s is kept for commands run on the data directory", errInvalid, sender.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	token = "hbl_" + rand.Text()
	forNATS, err := bcrypt.GenerateFromPassword([]byte(token), bcrypt.MinCost)
	if err != nil {
		return "", err
	}
	added := entry{apiv1.Identity{Sender: sender, Created: time.Now().UTC()}, sha256.Sum256([]byte(token)), string(forNATS), nil}
	entries := slices.Clone(r.entries)
	switch i := r.find(sender.Name); {
	case i < 0:
		entries = append(entries, added)
	case entries[i].Revoked.IsZero():
		return "", fmt.Errorf("%w: for a new token, run `hbledger identity revoke %s` first", errExists, sender.Name)
	case entries[i].Role != sender.Role:
		return "", fmt.Errorf("%w: %s had the role %s; choose another name", errExists, sender.Name, entries[i].Role)
	default:
		if earlier := entries[i].Created; !added.Created.After(earlier) { // by another replica's clock
			added.Created = earlier.Add(time.Nanosecond)
		}
		added.Earlier = entries[i].revokedTokens()
		entries[i] = added
	}
	return token, r.save(entries)
}

// Revoke ends a token.
func (r *Registry) Revoke(name string) (apiv1.Identity, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.find(name)
	if i < 0 {
		return apiv1.Identity{}, fmt.Errorf("%w: %q; see `hbledger identity list`", errUnknown, name)
	}
	entries := slices.Clone(r.entries)
	if entries[i].Revoked.IsZero() {
		entries[i].Revoked = time.Now().UTC()
	}
	return entries[i].Identity, r.save(entries)
}

// List returns all identities, revoked ones too, oldest first, with when each was last seen.
func (r *Registry) List() []apiv1.Identity {
	r.mu.RLock()
	defer r.mu.RUnlock()
	list := make([]apiv1.Identity, len(r.entries))
	for i, e := range r.entries {
		list[i] = e.Identity
		list[i].LastSeen = r.seen.of(e.Name)
	}
	return list
}

// Authenticate returns the sender that a token belongs to.
func (r *Registry) Authenticate(token string) (events.Sender, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	sender, ok := r.byToken[sha256.Sum256([]byte(token))]
	return sender, ok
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
