package witness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// Selection says which witnesses a round asks.
type Selection int

// The selections.
const (
	All        Selection = iota
	behindHead           // those that have not cosigned the head
	Responsive           // those behind, unless they failed just now
)

func (selection Selection) includes(w apiv1.WitnessStatus, head []byte) bool {
	behind := w.Head != string(head) || w.State != apiv1.WitnessCosigning
	return selection == All || behind && (selection == behindHead || w.State == apiv1.WitnessCosigning || time.Since(w.Asked).Abs() > failureBackoff)
}

// Submit asks witnesses, all at once, to cosign the newest head, and returns it with the cosignatures that it has then.
// A witness that fails is no error: its state tells.
func (s *Set) Submit(ctx context.Context, selection Selection) ([]byte, error) {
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
		if selection.includes(w, signed) {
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
	limited, cancel := context.WithTimeoutCause(ctx, submitTimeout, fmt.Errorf("it was given %s", submitTimeout))
	defer cancel()
	head, headErr := record.ParseHead(signed)
	key, keyErr := verify.ParseWitness(w.Key)
	var cosignature verify.Cosignature
	err := errors.Join(headErr, keyErr)
	if err == nil {
		cosignature, err = submission{w.URL, key, s.options.Ledger, signed, head.Size}.send(limited, w.Records)
	}
	state := apiv1.WitnessUnavailable
	switch ahead, isAhead := errors.AsType[*aheadError](err); {
	case err == nil:
		w.Head, w.Cosignature, w.Records, w.Cosigned = string(signed), cosignature.Line, head.Size, cosignature.Time
		w.State, w.Problem, w.Asked = apiv1.WitnessCosigning, "", time.Now().UTC()
		return w
	case isAhead:
		if size, err := s.options.Size(limited); err != nil || size >= ahead.held {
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
