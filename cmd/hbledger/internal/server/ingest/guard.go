// Package ingest takes messages from senders to the ledger: the [Submitter] puts them into the stream, the [Consumer]
// commits them from there, and the [Guard] says when neither may.
//
// Why no crash loses an event that has a receipt is told at [Consumer.commit].
package ingest

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// pollInterval is how often the stream and the disk are checked, and how soon ingest tries again.
const pollInterval = 250 * time.Millisecond

// Guard opens the ledger, and knows at each moment whether it may take events and sign. Reads go on whatever it says.
type Guard struct {
	Tasks *task.Group
	Dir   datadir.Dir
	// Serving says that the service stays up, and so can wait for a full disk to get room.
	Serving bool
	// MinFree is the free space, in bytes, under which senders are pushed back. With 0 it suits the disk.
	MinFree uint64

	// Ledger is set by [Guard.Open].
	Ledger *ledger.Ledger
	// Changed is raised after each commit, and when ingest stops or resumes.
	Changed task.Signal

	// halted is why ingest has stopped for good, and paused why it waits for the stream or the broker to be repaired.
	halted, paused task.Condition
	// diskLow holds under MinFree, and diskFull while a write of the stores waits for room.
	diskLow, diskFull  task.Condition
	damage, streamFull task.Condition
	// waitForRoom is set once a service that stays up has started.
	waitForRoom atomic.Bool
	// notify tells the submitter that refusals have changed. With a cause, no awaited receipt will come.
	notify func(cause error)
}

// Open opens or creates the ledger, so that a rolled-back folder, a damaged file and a full disk are noticed. It returns
// the file system that the other stores must use.
func (g *Guard) Open(options ledger.Options, create bool) (_ pebbledb.Disk, err error) {
	g.notify = func(error) {}
	if options.Disk, err = g.openDisk(); err != nil {
		return options.Disk, err
	}
	if options.Anchor, err = g.Dir.Anchor(); err != nil {
		return options.Disk, err
	}
	options.Restored, options.Damaged = g.Dir.Restored(), func(cause error) { g.damage.Set(cause) }
	open := ledger.Open
	if create {
		open = ledger.Create
	}
	if g.Ledger, err = open(options); err == nil {
		g.Tasks.Defer(g.Ledger.Close)
	}
	return options.Disk, err
}

// watch checks the disk from now on, and raises a fault at the first damaged file.
func (g *Guard) watch() {
	g.waitForRoom.Store(g.Serving)
	damageReported := false
	check := func() error {
		g.checkDisk()
		g.notify(nil)
		if damage := g.damage.Get(); damage != nil && !damageReported {
			damageReported = true
			g.Tasks.Fault("damagedLedger", damage.Error())
		}
		return nil
	}
	_ = check()
	g.Tasks.Go(func(ctx context.Context) error { return task.Every(ctx, pollInterval, check) })
}

// Halted says why no events are taken, or returns nil if they are.
func (g *Guard) Halted() error { return cmp.Or(g.Stalled(), g.diskLow.Get()) }

// Stalled says why not even an act is taken. Acts are still taken on a low disk, since an erasure makes room.
func (g *Guard) Stalled() error {
	return cmp.Or(g.halted.Get(), g.CheckCaughtUp(), g.diskFull.Get(), g.paused.Get(), context.Cause(g.Tasks.Context()))
}

// Problems returns what is wrong but does not stop ingest. Some may be nil.
func (g *Guard) Problems() []error { return []error{g.damage.Get(), g.streamFull.Get()} }

// DiskFull reports whether a write of the stores waits for room.
func (g *Guard) DiskFull() bool { return g.diskFull.Get() != nil }

// Halt stops ingest until the service is started again, and raises a fault of this kind.
func (g *Guard) Halt(kind string, cause error) { g.stall(&g.halted, kind, cause) }

// stall begins a condition under which no receipts come, and tells all who wait for one.
func (g *Guard) stall(c *task.Condition, kind string, cause error) {
	began := c.Set(cause)
	g.notify(cause)
	g.Changed.Raise()
	if began {
		g.Tasks.Fault(kind, cause.Error())
	}
}

const adviceBehind = "Restore a newer backup, or go on under another name with `hbledger restore FILE --new-origin NAME`"

// CheckCaughtUp fails while a restored ledger is behind a head that was signed. It then takes only what the stream
// holds already, as anything new would be a second history.
func (g *Guard) CheckCaughtUp() error {
	head, waiting := g.Ledger.Awaited()
	if !waiting {
		return nil
	}
	return fmt.Errorf("the restored ledger has %d records, and signs and takes nothing new until it extends the head of %d. If the stream no longer holds the rest, it never will. %s",
		g.Ledger.Size(), head.Size, adviceBehind)
}

// CheckMaySign says why a restored ledger signs nothing yet.
func (g *Guard) CheckMaySign() error {
	if g.Dir.Restored() && (g.CheckCaughtUp() != nil || g.paused.Get() != nil) {
		return fmt.Errorf("%w: it was restored, and signs nothing until ingest continues; see `hbledger status`", apiv1.ErrUnavailable)
	}
	return nil
}

// CheckKey says why the key in force cannot be loaded, if it cannot.
func (g *Guard) CheckKey() error {
	if g.Ledger.Size() == 0 {
		return nil
	}
	key, _ := g.Ledger.Key()
	_, err := g.Dir.Signer(key)
	return err
}

// Signer returns the signer of statements for one of the ledger's keys.
func (g *Guard) Signer(key record.Key) (envelope.Signer, error) {
	if err := g.CheckMaySign(); err != nil {
		return envelope.Signer{}, err
	}
	signer, err := g.Dir.Signer(key)
	if err != nil {
		return envelope.Signer{}, fmt.Errorf("loading the signing key: %w", err)
	}
	return envelope.NewSigner(ed25519.PublicKey(key.Public), signer.SignMessage), nil
}

var errNotExtended = apiv1.Conflict("the ledger does not extend the saved head")

// SavedSize returns the size of a saved head of this ledger, and an error unless the ledger begins with it.
func SavedSize(l *ledger.Ledger, signed string) (uint64, error) {
	saved, err := record.ParseHead([]byte(signed))
	switch size := l.Size(); {
	case err != nil || saved.Size == 0:
		return 0, apiv1.Invalid("the saved head is not one that `hbledger head` printed")
	case saved.Origin != l.Origin():
		return 0, fmt.Errorf("%w: that is of the ledger %.128q, and this is %q", errNotExtended, saved.Origin, l.Origin())
	case saved.Size > size:
		return saved.Size, fmt.Errorf("%w: that covers %d records, and there are only %d", errNotExtended, saved.Size, size)
	}
	root, err := l.Root(saved.Size)
	if err == nil && root != saved.Root {
		err = fmt.Errorf("%w: its first %d records are others", errNotExtended, saved.Size)
	}
	return saved.Size, err
}
