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
	"github.com/huoban-ledger/hbledger/ledger/record"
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
	s := &Set{options: options, roundLock: semaphore.NewWeighted(1)}
	content, err := datadir.ReadJSON(options.Path)
	if err != nil {
		return nil, err
	} else if content == nil {
		return s, nil
	}
	var kept file
	if err := datadir.Unmarshal(content, &kept); err != nil {
		return nil, fmt.Errorf("reading %s: %w", options.Path, err)
	}
	s.all = kept.Witnesses
	return s, nil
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

// Selection says which witnesses a round asks.
type Selection int

// The choices.
const (
	All        Selection = iota
	behindHead           // those that have not cosigned the head
	Responsive           // those behind, unless they failed just now
)

func (whom Selection) includes(w apiv1.WitnessStatus, head []byte) bool {
	behind := w.Head != string(head) || w.State != apiv1.WitnessCosigning
	return whom == All || behind && (whom == behindHead || w.State == apiv1.WitnessCosigning || time.Since(w.Asked).Abs() > failureBackoff)
}

// Submit asks witnesses, all at once, to cosign the newest head, and returns it with the cosignatures that it has then.
// A witness that fails is no error: its state tells.
func (s *Set) Submit(ctx context.Context, whom Selection) ([]byte, error) {
	if err := s.roundLock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.roundLock.Release(1)
	signed, err := s.options.Ledger.Head()
	if err != nil {
		return nil, err
	}
	before, after := s.List(), s.List()
	var asking sync.WaitGroup
	for i, w := range before {
		if whom.includes(w, signed) {
			asking.Go(func() { after[i] = s.ask(ctx, w, signed) })
		}
	}
	asking.Wait()
	if !slices.Equal(before, after) {
		s.replace(after)
		for i, w := range after {
			if w.State != before[i].State {
				s.options.Changed(w)
			}
		}
		_ = s.save(after) // a full disk costs only cosignatures that the witnesses give again
	}
	return withCosignatures(signed, after), context.Cause(ctx)
}

func (s *Set) ask(ctx context.Context, w apiv1.WitnessStatus, signed []byte) apiv1.WitnessStatus {
	brief, cancel := context.WithTimeoutCause(ctx, submitTimeout, fmt.Errorf("it was given %s", submitTimeout))
	defer cancel()
	head, headErr := record.ParseHead(signed)
	key, keyErr := verify.ParseWitness(w.Key)
	var cosignature verify.Cosignature
	err := errors.Join(headErr, keyErr)
	if err == nil {
		cosignature, err = submission{w.URL, key, s.options.Ledger, signed, head.Size}.send(brief, w.Records)
	}
	state := apiv1.WitnessUnavailable
	switch ahead := new(aheadError); {
	case err == nil:
		w.Head, w.Cosignature, w.Records, w.Cosigned = string(signed), cosignature.Line, head.Size, cosignature.Time
		w.State, w.Problem, w.Asked = apiv1.WitnessCosigning, "", time.Now().UTC()
		return w
	case errors.As(err, &ahead):
		if size, err := s.options.Size(brief); err != nil || size >= ahead.held {
			return w // another replica was quicker, and the next round shows whether this one agrees
		}
		state = apiv1.WitnessForked
	case errors.Is(err, errForked):
		state = apiv1.WitnessForked
	case errors.Is(err, errRefused):
		state = apiv1.WitnessRefusing
	case ctx.Err() != nil:
		return w // the caller left, which says nothing of the witness
	}
	if w.Asked = time.Now().UTC(); w.State != apiv1.WitnessForked || state == apiv1.WitnessForked {
		w.State, w.Problem = state, err.Error()
	}
	return w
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
