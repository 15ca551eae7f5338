package hookspool

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// Ledger is where a spool drains to.
type Ledger struct {
	// Recorded asks what a session's run has.
	Recorded func(*transcript.Session) (apiv1.Recorded, error)
	// Submit returns once every event of a message has its receipt.
	Submit func(message []byte) error
	// Damaged hears of a file that was set aside.
	Damaged func(path string)
}

const (
	batchEntries = 1024
	messageBytes = 1 << 20
)

func (s Spool) lock() *flock.Flock { return flock.New(s.path("lock"), flock.SetPermissions(0o600)) }

// Drain moves the entries into the ledger, unless another process holds the spool. That one then does.
func (s Spool) Drain(to Ledger) error {
	for {
		// Looking again after the unlock finds the entry of a hook that found the spool held.
		if names, err := s.names(); len(names) == 0 || err != nil {
			return err
		}
		lock := s.lock()
		if locked, err := lock.TryLock(); !locked {
			return err
		}
		if err := errors.Join(s.drain(to), lock.Unlock()); err != nil {
			return err
		}
	}
}

// Flush waits for the spool, and drains it.
func (s Spool) Flush(ctx context.Context, to Ledger) error {
	return s.Hold(ctx, to, func() error { return nil })
}

// Hold waits for the spool, drains it, and calls work while nobody else can add to the runs of coding agents.
func (s Spool) Hold(ctx context.Context, to Ledger, work func() error) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	lock := s.lock()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	err := s.drain(to)
	if err == nil {
		err = work()
	}
	if err := errors.Join(err, lock.Unlock()); err != nil {
		return err
	}
	return s.Drain(to)
}

// drain removes a file only after its receipts. After a crash between the two, the run has the calls and they are skipped.
func (s Spool) drain(to Ledger) error {
	names, err := s.names()
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, batchEntries) {
		runs, err := s.gather(batch, to.Damaged)
		if err != nil {
			return err
		}
		for _, run := range runs {
			if err := run.send(to); err != nil {
				return err
			}
			for _, name := range run.names {
				if err := os.Remove(s.path(name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// runEntries are the entries of one run, joined into the first.
type runEntries struct {
	*Entry
	names []string
	// onlyEnds says that they tell of nothing but the ends of turns.
	onlyEnds bool
}

func (s Spool) gather(names []string, damaged func(path string)) (runs []*runEntries, err error) {
	byRun := map[[2]string]*runEntries{}
	for _, name := range names {
		entry, err := s.read(name)
		if err != nil {
			return nil, err
		} else if entry == nil {
			damaged(s.path(name + ".damaged"))
			continue
		}
		next := entry.Session
		key := [2]string{next.Runtime, next.ID}
		run := byRun[key]
		if run == nil {
			run = &runEntries{Entry: entry, onlyEnds: true}
			byRun[key], runs = run, append(runs, run)
		} else {
			run.Session.Append(next)
		}
		run.names, run.onlyEnds = append(run.names, name), run.onlyEnds && !next.Open
	}
	return runs, nil
}

func (r *runEntries) send(to Ledger) error {
	recorded, err := to.Recorded(r.Session)
	// A conversation without any call is no run.
	if err != nil || recorded.Erased || r.onlyEnds && len(recorded.IDs) == 0 {
		return err
	}
	var message []byte
	for event := range r.Session.Events(r.Declaration, recorded) {
		raw, err := event.MarshalJSON()
		if err != nil {
			return err
		}
		message = append(append(message, raw...), '\n')
		if len(message) >= messageBytes {
			if err := to.Submit(message); err != nil {
				return err
			}
			message = nil
		}
	}
	if message == nil {
		return nil
	}
	return to.Submit(message)
}
