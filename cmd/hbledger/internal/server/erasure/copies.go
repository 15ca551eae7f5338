package erasure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// portable returns the erasures in the terms of other copies of the ledger.
func (s *Scrubber) portable(due []ledger.Erasure) (erasures []*ledger.PortableErasure, _ error) {
	seen := map[string]bool{} // strays may be erased many times
	for _, e := range due {
		if seen[e.Run] {
			continue
		}
		erasure, err := s.Ledger.ErasureOf(e.Run)
		if err != nil {
			return nil, err
		} else if seen[e.Run] = true; erasure != nil {
			erasures = append(erasures, erasure)
		}
	}
	return erasures, nil
}

// log keeps the erasures where a restore finds them.
func (s *Scrubber) log(due []ledger.Erasure) error {
	erasures, err := s.portable(due)
	lines := make([][]byte, len(erasures))
	for i := 0; i < len(lines) && err == nil; i++ {
		lines[i], err = json.Marshal(erasures[i])
	}
	if err != nil {
		return err
	}
	return s.Dir.LogErasures(lines)
}

// scrubCopies fails only if trying again can help. A copy that cannot be scrubbed must not keep later erasures from being
// done, so it raises a fault, and is a problem in the status until the operator deletes it.
func (s *Scrubber) scrubCopies(ctx context.Context, due []ledger.Erasure) error {
	failures, err := s.eraseInCopies(ctx, due)
	for _, failure := range failures {
		if isTemporary(failure) {
			err = cmp.Or(err, error(failure))
		} else if ctx.Err() == nil {
			s.Tasks.Fault("erasureFailed", failure.Error())
			err = cmp.Or(err, failure.dir.MarkNotErased(failure))
		}
	}
	return cmp.Or(err, context.Cause(ctx))
}

// copyFailure is why erased content may still be in a copy of the ledger.
type copyFailure struct {
	dir   datadir.Dir
	cause error
}

func (f copyFailure) Unwrap() error { return f.cause }

func (f copyFailure) Error() string {
	if isTemporary(f.cause) {
		return fmt.Sprintf("it may still be in %s, as %v", f.dir, f.cause)
	}
	return fmt.Sprintf("erased content may still be in %s, which is left as it is for its other runs' sake; delete that folder once you no longer need it (%v)", f.dir, f.cause)
}

// eraseInCopies erases in the ledgers that restores have left in the data directory, and in those within them.
func (s *Scrubber) eraseInCopies(ctx context.Context, due []ledger.Erasure) (failures []copyFailure, _ error) {
	s.copiesMu.Lock()
	defer s.copiesMu.Unlock()
	copies, err := s.Dir.AllCopies()
	if err != nil || len(copies) == 0 {
		return nil, err
	}
	erasures, err := s.portable(due)
	if err != nil {
		return nil, err
	}
	for _, dir := range copies {
		if err := s.eraseInCopy(ctx, dir, erasures); err != nil && s.mayHold(dir, erasures) {
			failures = append(failures, copyFailure{dir, err})
		}
	}
	return failures, nil
}

func (s *Scrubber) eraseInCopy(ctx context.Context, dir datadir.Dir, erasures []*ledger.PortableErasure) (err error) {
	if !dir.HasStore() {
		return nil
	}
	lock, err := dir.TryLock()
	if lock == nil {
		return cmp.Or(err, errCopyInUse)
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	secret, err := s.Dir.Secret() // any will do: no salt is needed to remove a body
	if err != nil {
		return err
	}
	applied, err := ledger.EraseInCopy(ctx, ledger.Options{Dir: dir.Ledger(), Secret: secret}, s.Ledger.Origin(), slices.Values(erasures))
	if len(applied) == 0 {
		return err
	}
	// Reading a copy with --data derives these there.
	return errors.Join(err, os.RemoveAll(dir.Projections()), os.RemoveAll(dir.AlertCursor()), broker.RemoveAlerts(dir.Stream()))
}

// mayHold reports false if a copy that cannot be read was of this history, and set aside before any of the runs began.
func (s *Scrubber) mayHold(dir datadir.Dir, erasures []*ledger.PortableErasure) bool {
	setAside, err := dir.SetAsideAt()
	signed, _ := ledger.KeptHead(dir.Ledger())
	if head, headErr := record.ParseHead(signed); cmp.Or(err, headErr) != nil || head.Size > s.Ledger.Size() || s.Ledger.CheckConsistent(head) != nil {
		return true
	}
	return slices.ContainsFunc(erasures, func(e *ledger.PortableErasure) bool {
		next, stop := iter.Pull2(s.Ledger.DecodeRun(record.RunKey(e.Run)))
		defer stop()
		first, err, found := next() // none for strays
		return !found || err != nil || time.Unix(0, first.Received).Before(setAside.Add(time.Second))
	})
}

// checkCopies erases once more in the copies, which the ledger's list of work says nothing about, and notes any failure.
func (s *Scrubber) checkCopies(ctx context.Context, e *apiv1.Erasure) error {
	failures, err := s.eraseInCopies(ctx, []ledger.Erasure{{Run: e.Run}})
	if len(failures) > 0 {
		e.Scrubbed, e.Waiting = false, failures[0].Error()
	}
	return err
}
