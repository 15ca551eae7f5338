package verify

import (
	"crypto/ed25519"
	"iter"
	"slices"

	"github.com/huoban-ledger/hbledger/internal/parallel"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// LedgerOptions say what to hold a ledger against.
type LedgerOptions struct {
	// Head is the ledger's own newest signed head.
	Head []byte
	// SavedHead, if set, is a signed head that was saved earlier.
	SavedHead []byte
	// Key, if set, must be one of the ledger's keys. Without it the keys that the ledger names are taken on trust.
	Key ed25519.PublicKey
	// Admission also reruns admission on every event, which takes about three times as long.
	Admission bool
}

// LedgerVerdict describes a ledger that passed.
type LedgerVerdict struct {
	Origin   string      `json:"origin"`
	Records  uint64      `json:"records"`
	Root     record.Hash `json:"root"`
	Runs     uint64      `json:"runs"`
	Rejected uint64      `json:"rejected"`
	Erased   uint64      `json:"erased"`
	// Signed is how many records the ledger's own head covers: all, except just after a crash.
	Signed uint64 `json:"signed"`
	// Saved is how many records the saved head covers.
	Saved uint64 `json:"saved,omitzero"`
}

// Ledger checks a whole ledger, given as batches of records from position 0. If it fails, the error is a [*Fault].
// An error that records yields is a fault at that position. Memory grows with the number of runs only.
func Ledger(records iter.Seq2[[]record.Raw, error], options LedgerOptions) (*LedgerVerdict, error) {
	heads, err := parseHeads(options)
	if err != nil {
		return nil, err
	}
	c := &ledgerCheck{heads: heads, runs: runChains{ends: map[record.Hash]*runEnd{}}, holds: holds{}, revoked: revocations{}}
	for batch, err := range parallel.Map(records, func(batch []record.Raw) []checked { return checkEach(batch, options.Admission) }) {
		if err != nil {
			batch = []checked{{unreadable: err}}
		}
		for i := range batch {
			if err := c.next(&batch[i]); err != nil {
				return nil, err
			}
		}
	}
	if err := c.end(); err != nil {
		return nil, err
	}
	if options.Key != nil && !slices.ContainsFunc(c.vouched, record.NewKey(options.Key).Equal) {
		return nil, fault(0, WrongKey, "the given key is not one of this ledger's keys up to its head")
	}
	c.verdict.Origin, c.verdict.Records, c.verdict.Root, c.verdict.Runs = c.keys.origin, c.tree.Size, c.tree.Root(), c.runs.count
	c.verdict.Signed = heads[0].Size
	if options.SavedHead != nil {
		c.verdict.Saved = heads[1].Size
	}
	return &c.verdict, nil
}

// ledgerCheck follows what links one record to the next.
type ledgerCheck struct {
	heads []signedHead
	tree  record.Tree
	last  record.Hash
	keys  keyChain
	// vouched are the keys that the ledger's own head covers. Anyone can copy a rotation to a place beyond it.
	vouched []record.Key
	runs    runChains
	holds   holds
	revoked revocations
	verdict LedgerVerdict

	// unlinked is a record that does not name the hash of the one before it. Which of the two was altered is told
	// by what comes next.
	unlinked *checked
}

func (c *ledgerCheck) next(r *checked) error {
	position := c.tree.Size
	switch {
	case c.unlinked != nil:
		return c.blameLink(r.unreadable == nil && r.Previous != c.unlinked.hash)
	case r.unreadable != nil:
		return fault(position, Unreadable, "the record cannot be read: %v", r.unreadable)
	case r.Position < position:
		return fault(position, Misplaced, "found record %d again in its place: a record was repeated or moved", r.Position)
	case r.Position > position:
		return fault(position, Misplaced, "found record %d in its place: a record was dropped or moved", r.Position)
	case r.Previous != c.last && position == 0:
		return fault(0, Altered, "the first record names a record before it")
	case r.Previous != c.last:
		c.unlinked = r
		return nil
	case r.fault != nil:
		return r.fault
	}
	if err := c.keys.next(&r.Leaf, r.hash, r.act); err != nil {
		return err
	}
	if err := c.runs.next(r); err != nil {
		return err
	}
	if r.act != nil {
		if err := c.holds.next(position, r.act); err != nil {
			return err
		}
	}
	if err := c.revoked.next(position, r); err != nil {
		return err
	}
	if r.erased {
		c.verdict.Erased++
	} else if r.Kind == record.KindRejected {
		c.verdict.Rejected++
	}
	c.last = r.hash
	if c.tree.Add(r.hash, nil); c.tree.Size == c.heads[0].Size {
		c.vouched = c.keys.all
	}
	for _, head := range c.heads {
		if head.Size == c.tree.Size {
			if err := head.check(&c.keys, c.tree.Root()); err != nil {
				return err
			}
		}
	}
	return nil
}

// blameLink names the altered one of two records that don't link. If the later one was, nothing names its hash either.
func (c *ledgerCheck) blameLink(laterAltered bool) error {
	r := c.unlinked
	if laterAltered {
		return fault(r.Position, Altered, "the record was altered: it names %s as the one before it, which is %s", short(r.Previous), short(c.last))
	}
	return fault(r.Position-1, Altered, "the record was altered: its hash is %s, but the next record names %s", short(c.last), short(r.Previous))
}

func (c *ledgerCheck) end() error {
	if c.unlinked != nil {
		// The last record has only the head after it. If mending its link gives the head's root, that link was altered.
		mended := c.unlinked.Leaf
		mended.Previous = c.last
		c.tree.Add(mended.Hash(), nil)
		return c.blameLink(c.tree.Root() == c.heads[0].Root)
	}
	if err := c.runs.end(); err != nil {
		return err
	}
	for _, head := range c.heads {
		if head.Size > c.tree.Size {
			return head.beyond(&c.keys, c.tree.Size)
		}
	}
	return nil
}
