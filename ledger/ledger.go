// Package ledger keeps records: it appends a stream's messages to hash-chained Pebble storage, reads them back, and
// proves them against signed heads. Package record defines the bytes.
//
// The ledger is a function of its stream and its secret. How messages are batched, when the process restarts and
// what the local clock says never change a byte.
package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Options say where a ledger lives and what it signs with.
type Options struct {
	// Dir holds the Pebble store and, beside it, the newest signed head.
	Dir string
	// Disk is for hbledger's own use. Leave it zero.
	Disk pebbledb.Disk
	// Secret makes the salts. It has at least 32 random bytes and never changes.
	Secret []byte
	// Signer returns the signer for a key that the ledger names. A read-only ledger needs none.
	Signer func(record.Key) (signature.Signer, error)
	// ReadOnly opens the store as it is, even if it disagrees with the newest head, so that it can be examined.
	ReadOnly bool
	// Anchor, if set, is a signed head that was kept outside Dir. The store is compared with it as with its own, so
	// that a Dir that was rolled back whole is noticed.
	Anchor []byte
	// Restored lets a store open that is behind those heads. It signs nothing until it has reached them.
	Restored bool
	// CheckHead, if set, is asked before each head is handed out, and can withhold it. It may use the ledger.
	CheckHead func(signed []byte) error
	// Damaged, if set, is told whenever a read or a compaction meets a damaged file. It must not block.
	Damaged func(error)
	// Logger takes the store's errors. Nil discards them.
	Logger *slog.Logger
}

func (o Options) files() vfs.FS { return pebbledb.Files(o.Disk) }

// Ledger is an open ledger. Its methods may be called from any goroutine. These always hold:
//
//  1. Positions have no gaps, and each leaf commits to the one before it and to its run's one before it.
//  2. Records, indexes, tree and cursor are all as of one message: they commit in one synced batch. Part of a
//     run's index may be only implied by that batch's leaves; see [chains].
//  3. Readers see only what is durable. Pebble shows a write before its sync ends, so they go by committed.
//  4. No head is signed for records that are not durable, and none is handed out until it is durable itself.
type Ledger struct {
	db        *pebble.DB
	options   Options
	secret    *secret
	compactor *tableCompactor

	// committed is replaced, never changed, after each commit.
	committed atomic.Pointer[state]

	// appendMu guards the fields below it, and makes Append the one writer.
	appendMu sync.Mutex
	chains   chains
	scratch  scratch
	failed   error // after a failed write the chains may be ahead of the disk, so only reopening helps

	head headStore
}

// ErrDamaged marks stored data that is unreadable or contradicts itself or the newest head. Such data is evidence:
// nothing here repairs it.
var ErrDamaged = errors.New("the ledger is damaged")

// Create makes an empty ledger. Its first message must be a genesis act.
func Create(options Options) (*Ledger, error) { return open(options, true) }

// Open opens a ledger that Create made. It refuses a store that is behind the newest head or disagrees with it.
func Open(options Options) (*Ledger, error) { return open(options, false) }

func open(options Options, create bool) (*Ledger, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	secret, err := newSecret(options.Secret)
	if err != nil {
		return nil, err
	}
	l := &Ledger{options: options, secret: secret, compactor: newTableCompactor(), chains: chains{cached: map[record.Hash]*chain{}}}
	// Opening a store for writing replaces its log with what could be read of it, and so would destroy the evidence
	// of a cut or damaged tail. So it is first examined as it lies.
	if !create && !options.ReadOnly {
		options.ReadOnly = true
		if err := l.load(options, false); err != nil {
			return nil, err
		}
		if err := errors.Join(l.check(), l.db.Close()); err != nil {
			return nil, err
		}
	}
	if err := l.load(l.options, create); err != nil {
		return nil, err
	}
	// A store that is only examined opens even if its chains are damaged.
	if l.failed = l.recoverChains(l.committed.Load()); l.options.ReadOnly {
		return l, nil
	}
	if l.failed == nil {
		l.failed = l.openHead()
	}
	if l.failed != nil {
		return nil, errors.Join(l.failed, l.Close())
	}
	l.compactor.start(l.db)
	return l, nil
}

func (l *Ledger) load(options Options, create bool) (err error) {
	if l.db, err = openStore(options, create, l.compactor.flushed); err != nil {
		return err
	}
	s, err := loadState(l.db)
	if err = errors.Join(err, l.head.read(options)); err != nil {
		return errors.Join(err, l.db.Close())
	}
	l.committed.Store(s)
	return nil
}

func (l *Ledger) check() error {
	s := l.committed.Load()
	if s.Tree.Size > 0 && s.SecretCheck != l.secret.check() {
		return fmt.Errorf("%w: its secret is not the one that it was written with; put the original back from a backup", ErrDamaged)
	}
	if err := cmp.Or(l.checkStamps(), l.checkHeads(s)); err != nil {
		return withRecoveryHint(err)
	}
	return nil
}

// withRecoveryHint says of a store that must not be written to what its operator can do.
func withRecoveryHint(cause error) error {
	if !errors.Is(cause, ErrDamaged) {
		cause = fmt.Errorf("%w: %w", ErrDamaged, cause)
	}
	return fmt.Errorf("%w. Leave the files as they are, run `hbledger verify`, and see `hbledger restore --help`", cause)
}

// Close closes the ledger. No other call may be under way or follow.
func (l *Ledger) Close() error {
	l.compactor.stop()
	err := errors.Join(l.closeChains(), l.head.close())
	if err == nil && l.failed == nil && !l.options.ReadOnly {
		pebbledb.ShortenLog(l.db)
	}
	return errors.Join(err, l.db.Close())
}

// Size returns the number of committed records.
func (l *Ledger) Size() uint64 { return l.committed.Load().Tree.Size }

// Origin returns the name that genesis gave the ledger.
func (l *Ledger) Origin() string { return l.committed.Load().Origin }

// Key returns the key in force, and the leaf hash of the record that names it.
func (l *Ledger) Key() (record.Key, record.Hash) {
	s := l.committed.Load()
	return s.Key, s.KeyRecord
}

// Rules returns the leaf hash of the rules record in force, or zero if there is none.
func (l *Ledger) Rules() record.Hash { return l.committed.Load().Rules }

// Cursor returns the last message that the ledger has taken.
func (l *Ledger) Cursor() Cursor { return l.committed.Load().Cursor }
