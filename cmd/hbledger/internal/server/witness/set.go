package witness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/verify"
)

const (
	// maxWitnesses keeps a head under the hundred signatures that note parsers take.
	maxWitnesses = 32
	// submitTimeout is the longest that a witness can delay an export.
	submitTimeout = 5 * time.Second
	// failureBackoff is how long a witness that failed is left out of rounds that someone waits for.
	failureBackoff = 30 * time.Second
)

// Options configure a [Set].
type Options struct {
	// Path is the file that the set is kept in.
	Path   string
	Ledger Ledger
	// Size returns the ledger's size once it has taken all that the stream holds.
	Size func(context.Context) (uint64, error)
	// Changed is told when a witness enters another state.
	Changed func(apiv1.WitnessStatus)
}

// Set is a ledger's witnesses. Its methods may be called from any goroutine.
type Set struct {
	options Options
	// roundLock is held for a round, an addition or a removal. Readers need only mu, and so never wait for a witness.
	roundLock *semaphore.Weighted
	mu        sync.Mutex
	all       []apiv1.WitnessStatus
}

type file struct {
	Version   uint64                `json:"version"`
	Witnesses []apiv1.WitnessStatus `json:"witnesses"`
}

// Open reads a set. Without its file it is empty.
func Open(options Options) (*Set, error) {
	var stored file
	if err := datadir.LoadJSON(options.Path, &stored); err != nil {
		return nil, err
	}
	return &Set{options: options, roundLock: semaphore.NewWeighted(1), all: stored.Witnesses}, nil
}

// List returns the witnesses in the order of their addition.
func (s *Set) List() []apiv1.WitnessStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}

func (s *Set) replace(all []apiv1.WitnessStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = all
}

func (s *Set) save(all []apiv1.WitnessStatus) error {
	content, err := json.Marshal(file{datadir.FileVersion, all}, jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return datadir.WriteJSON(s.options.Path, content)
}

// The errors of [Set.Add] and [Set.Remove] that are the caller's fault.
var (
	errInvalid = apiv1.Invalid("the witness was not added")
	errUnknown = apiv1.NotFound("there is no such witness")
)

// Add adds a witness by its submission prefix and its verifier key, or gives one that is there another URL.
func (s *Set) Add(ctx context.Context, prefix, key string) error {
	parsed, keyErr := verify.ParseWitness(key)
	prefix, urlErr := parseURL(prefix)
	if err := errors.Join(keyErr, urlErr); err != nil {
		return fmt.Errorf("%w: %w", errInvalid, err)
	}
	return s.change(ctx, parsed.Name(), func(all []apiv1.WitnessStatus, i int) ([]apiv1.WitnessStatus, error) {
		switch {
		case i >= 0 && all[i].Key != parsed.String():
			return nil, fmt.Errorf("%w: %s is there with another key; remove it first", errInvalid, parsed.Name())
		case i >= 0:
			all[i].URL = prefix
			return all, nil
		case len(all) == maxWitnesses:
			return nil, fmt.Errorf("%w: a ledger has at most %d", errInvalid, maxWitnesses)
		}
		return append(all, apiv1.WitnessStatus{Name: parsed.Name(), URL: prefix, Key: parsed.String(), State: apiv1.WitnessNew}), nil
	})
}

// Remove forgets a witness, and returns what was known of it.
func (s *Set) Remove(ctx context.Context, name string) (removed apiv1.WitnessStatus, err error) {
	err = s.change(ctx, name, func(all []apiv1.WitnessStatus, i int) ([]apiv1.WitnessStatus, error) {
		if i < 0 {
			return nil, fmt.Errorf("%w as %.80q; see `hbledger witness list`", errUnknown, name)
		}
		removed = all[i]
		return slices.Delete(all, i, i+1), nil
	})
	return removed, err
}

func (s *Set) change(ctx context.Context, name string, edit func(all []apiv1.WitnessStatus, named int) ([]apiv1.WitnessStatus, error)) error {
	if err := s.roundLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.roundLock.Release(1)
	all := s.List()
	all, err := edit(all, slices.IndexFunc(all, func(w apiv1.WitnessStatus) bool { return w.Name == name }))
	if err == nil {
		err = s.save(all)
	}
	if err == nil {
		s.replace(all)
	}
	return err
}

// Best returns the kept head with the most cosignatures, the newest of several, or nil if there is none.
func (s *Set) Best() (best []byte) {
	all := s.List()
	slices.SortStableFunc(all, func(a, b apiv1.WitnessStatus) int { return cmp.Compare(b.Records, a.Records) })
	for _, w := range all {
		head := withCosignatures([]byte(w.Head), all)
		if w.Head != "" && bytes.Count(head, []byte("\n")) > bytes.Count(best, []byte("\n")) {
			best = head
		}
	}
	return best
}

// Attach adds to a signed head the cosignatures that are kept for it.
func (s *Set) Attach(signed []byte) []byte { return withCosignatures(signed, s.List()) }

func withCosignatures(signed []byte, all []apiv1.WitnessStatus) []byte {
	head := slices.Clone(signed)
	for _, w := range all {
		if w.Head == string(signed) {
			head = append(head, w.Cosignature...)
		}
	}
	return head
}
