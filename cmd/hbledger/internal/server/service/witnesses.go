package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
)

// DefaultWitnessInterval is gentle on public witnesses, which limit how often a log may ask.
const DefaultWitnessInterval = time.Minute

// WitnessOptions say how heads are submitted. The witnesses themselves are kept in the data directory.
type WitnessOptions struct {
	// Interval is the time between submissions of a service that stays up. 0 means the default.
	Interval time.Duration
}

// witnessing is the state of those submissions. Ingest shares nothing with it, so no witness can hold that up.
type witnessing struct{ set *witness.Set }

func (s *Service) startWitnessing(context.Context) (err error) {
	interval := cmp.Or(s.options.Witnesses.Interval, DefaultWitnessInterval)
	if interval < 0 {
		return invalid("the interval for witnesses must be above zero")
	}
	s.witnessing.set, err = witness.Open(witness.Options{
		Path: s.options.Dir.Witnesses(), Ledger: s.Ledger, Changed: s.witnessChanged,
		Size: func(ctx context.Context) (uint64, error) {
			err := s.Committed(ctx)
			return s.Ledger.Size(), err
		},
	})
	if err != nil || !s.options.Serving {
		return err
	}
	s.spawn(func(ctx context.Context) error {
		submit := func() error {
			if len(s.Witnesses().List()) == 0 {
				return nil
			}
			if _, err := s.Witnesses().Submit(ctx, witness.Behind); err != nil && ctx.Err() == nil {
				s.log.Warn("no head was submitted to the witnesses", "error", err)
			}
			return nil
		}
		_ = submit() // at once, so that a store that was rolled back is noticed before it grows
		return every(ctx, interval, submit)
	})
	return nil
}

func (s *Service) witnessChanged(w apiv1.WitnessStatus) {
	switch {
	case w.State == apiv1.WitnessForked:
		s.fault("witnessedFork", fmt.Sprintf("the witness %s refuses this ledger's head: %s. "+
			"The ledger was rolled back or rewritten, or a copy of it signs under the same origin. "+
			"Keep all files as they are, and hold the ledger against an earlier head with `hbledger verify --head`", w.Name, w.Problem))
	case !s.options.Serving: // the command says it
	case w.State == apiv1.WitnessCosigning:
		s.log.Info("a witness is cosigning", "witness", w.Name)
	default:
		s.log.Warn("a witness is not cosigning", "witness", w.Name, "cause", w.Problem)
	}
}

// Witnesses returns the ledger's witnesses.
func (s *Service) Witnesses() *witness.Set { return s.witnessing.set }

// Cosigned returns the newest head with its cosignatures. Witnesses that have not cosigned it are asked first, for a
// few seconds at most; one that fails is left out, and is no error.
func (s *Service) Cosigned(ctx context.Context) ([]byte, error) {
	return s.Witnesses().Submit(ctx, witness.Likely)
}
