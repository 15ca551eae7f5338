package verify

import (
	"crypto/ed25519"
	"errors"
	"io"
	"iter"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/internal/ledgerkeys"
	"github.com/huoban-ledger/hbledger/internal/streamzip"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// maxKeys bounds what a bundle can make a verifier hold before its key is checked: a rotation a day for 40 years.
const maxKeys = 1 << 14

// BundleOptions say what to hold a bundle against.
type BundleOptions struct {
	// Key must be one of the ledger's keys up to the bundle's head. The keys in a bundle count only through it.
	Key ed25519.PublicKey
	// SavedHead, if set, is a signed head that was saved out of the operator's reach.
	SavedHead []byte
	// Witnesses, if any, must have cosigned the bundle's head: Quorum of them, or with 0 all.
	Witnesses []Witness
	Quorum    int
	// Leaves, if set, yields the ledger's encoded leaves from position 0, one or more at a time, at least up to the
	// bundle's head and the saved one.
	Leaves iter.Seq2[[]byte, error]
}

// Bundle checks an evidence bundle and recomputes its run's findings, in one pass and in memory that does not grow
// with the run. If the bundle fails, the error is a [*Fault].
func Bundle(in io.Reader, options BundleOptions) (*BundleVerdict, error) {
	c, err := newBundleCheck(options)
	if err != nil {
		return nil, err
	}
	if err := c.check(in); err != nil {
		return nil, asFault(err)
	}
	return c.verdict(), nil
}

func newBundleCheck(options BundleOptions) (c *bundleCheck, err error) {
	if len(options.Key) != ed25519.PublicKeySize {
		return nil, errors.New("a bundle is checked under the ledger's Ed25519 public key, and none was given")
	}
	c = &bundleCheck{BundleOptions: options, compiled: new(bundle.RulesCache)}
	if options.SavedHead != nil {
		c.saved, err = parseSavedHead(options.SavedHead)
	}
	return c, err
}

// asFault turns the errors of other packages that blame the evidence into a [*Fault].
func asFault(err error) error {
	switch {
	case errors.Is(err, bundle.ErrForm), errors.Is(err, streamzip.ErrForm):
		return bundleFault(Unreadable, "%v", err)
	case errors.Is(err, ErrNotWitnessed):
		return bundleFault(Unproven, "%v", err)
	}
	return err
}

// bundleCheck holds what has been established so far. Nothing in it counts until check has returned nil.
type bundleCheck struct {
	BundleOptions
	parts    *bundle.Reader
	saved    signedHead
	compiled *bundle.RulesCache

	keys           keyChain
	keysByPosition ledgerkeys.List
	head           record.Head
	cosignatures   []Cosignature

	rules     *projections.Rules
	rulesHash record.Hash
	run       *projections.Run
	last      *record.Record
	// newest is the same run under the newest logic version. It is nil if that is the run's own.
	newest *projections.Run
	// pinned counts the run's records that are proved to lie within the saved head.
	pinned uint64
	// later counts the run's leaves beyond the bundle's head.
	later uint64
}

func (c *bundleCheck) check(in io.Reader) (err error) {
	if c.parts, err = bundle.NewReader(in); err != nil {
		return err
	}
	for _, step := range []func() error{
		c.checkKeysAndHead, c.checkSavedHead, c.checkRules, c.checkRun, c.checkClaim, c.checkAttestation, c.parts.End, c.checkLeaves,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// read returns the next record once it has passed the checks that need no other record, admission among them.
func (c *bundleCheck) read(tag bundle.Tag) (*record.Record, error) {
	raw, err := c.parts.Record(tag)
	if err != nil {
		return nil, err
	}
	var single checked
	if single.check(raw, true); single.fault != nil {
		return nil, single.fault
	}
	r, err := record.Decode(raw)
	if err != nil {
		return nil, bundleFault(Unreadable, "%s cannot be read: %v", tag, err)
	}
	return r, nil
}

func (c *bundleCheck) checkKeysAndHead() (err error) {
	var newest *record.Record
	for newest == nil || c.parts.At(bundle.Key) {
		if newest, err = c.read(bundle.Key); err != nil {
			return err
		}
		switch count := uint64(len(c.keys.all)); {
		case newest.Act == nil || newest.RunKey != record.KeysChain() || newest.Index != count || newest.RunPrevious != c.keys.last ||
			count == 0 && newest.Act.Genesis == nil:
			return bundleFault(Misplaced, "key record %d does not continue the key chain", count)
		case count == maxKeys:
			return bundleFault(Unreadable, "the bundle is too large: it may have %d keys", maxKeys)
		}
		if err := c.keys.next(&newest.Leaf, newest.Hash, newest.Act); err != nil {
			return err
		}
		c.keysByPosition = c.keysByPosition.With(newest)
	}
	if !slices.ContainsFunc(c.keys.all, record.NewKey(c.Key).Equal) {
		return bundleFault(WrongKey, "the given key is not one of the bundle's keys: the bundle is of another ledger, or forged, or older than that key (the ledger's first key checks every bundle)")
	}
	position, proof, err := c.parts.Proof(bundle.Proof)
	if err != nil {
		return err
	}
	signed, err := c.parts.Read(bundle.Head)
	if err != nil {
		return err
	}
	if c.head, err = record.OpenHead(signed, c.keys.current()); err != nil || c.head.Origin != c.keys.origin {
		return bundleFault(WrongKey, "the bundle's head is not signed by the ledger's key")
	}
	if !c.includes(newest, position, proof) {
		return bundleFault(Rewritten, "the key chain is not in the tree that the head signs")
	}
	if len(c.Witnesses) > 0 {
		c.cosignatures, err = Witnessed(signed, c.Witnesses, c.Quorum)
	}
	return err
}

func (c *bundleCheck) includes(r *record.Record, position uint64, proof []record.Hash) bool {
	return position == r.Position && position < c.head.Size &&
		tlog.CheckRecord(tlogHashes(proof), int64(c.head.Size), tlog.Hash(c.head.Root), int64(position), tlog.Hash(r.Hash)) == nil
}

func tlogHashes(proof []record.Hash) []tlog.Hash {
	hashes := make([]tlog.Hash, len(proof))
	for i, hash := range proof {
		hashes[i] = tlog.Hash(hash)
	}
	return hashes
}

// checkSavedHead fails where it cannot tell, since an operator who rewrote history would leave the proof out.
func (c *bundleCheck) checkSavedHead() (err error) {
	var older uint64
	var proof []record.Hash
	if c.parts.At(bundle.Consistency) {
		older, proof, err = c.parts.Proof(bundle.Consistency)
	}
	if err != nil || c.SavedHead == nil {
		return err
	} else if err := c.checkSavedKey(); err != nil {
		return err
	}
	switch saved := c.saved; {
	case saved.Size == c.head.Size && saved.Root != c.head.Root,
		saved.Size == older && older < c.head.Size &&
			tlog.CheckTree(tlogHashes(proof), int64(c.head.Size), tlog.Hash(c.head.Root), int64(older), tlog.Hash(saved.Root)) != nil:
		return c.rewritten()
	case c.Leaves != nil: // which settle it
	case saved.Size > c.head.Size:
		return bundleFault(Unproven, "the saved head covers %d records and the bundle's only %d: the ledger was cut, or the bundle is older than the saved head; export it again with that head, or give all leaves", saved.Size, c.head.Size)
	case saved.Size != c.head.Size && saved.Size != older:
		return bundleFault(Unproven, "the bundle does not prove that it extends the saved head, so history may have been rewritten; export it again with that head, or give all leaves")
	}
	return nil
}

func (c *bundleCheck) checkSavedKey() error {
	switch saved := c.saved; {
	case saved.Origin != c.head.Origin:
		return bundleFault(WrongKey, "the saved head is of the ledger %q, and the bundle is of %q", saved.Origin, c.head.Origin)
	case saved.Size <= c.head.Size && !saved.signedByAny(&c.keys): // a later head may be under a later key
		return bundleFault(WrongKey, "the saved head is signed by none of the ledger's keys")
	}
	return nil
}

func (c *bundleCheck) rewritten() error {
	return bundleFault(Rewritten, "history was rewritten: the ledger that the bundle is of does not begin with the %d records of the saved head", c.saved.Size)
}

func (c *bundleCheck) checkRules() error {
	if !c.parts.At(bundle.Rules) {
		return nil
	}
	r, err := c.read(bundle.Rules)
	if err != nil {
		return err
	}
	position, proof, err := c.parts.Proof(bundle.Proof)
	if err != nil {
		return err
	}
	if !c.includes(r, position, proof) {
		return bundleFault(OtherRules, "the rules are not in the tree that the head signs")
	}
	if c.rules, err = c.compiled.Compile(r); err != nil {
		return bundleFault(OtherRules, "%v", err)
	}
	c.rulesHash = r.Hash
	return nil
}

func (c *bundleCheck) checkClaim() error {
	claimed, signature, err := c.parts.Claim()
	switch {
	case err != nil:
		return err
	case !c.keys.current().Verify(claimed.Message(c.head), signature):
		return bundleFault(WrongKey, "the claim is not signed by the ledger's key for this head")
	case claimed.RunKey != c.last.RunKey:
		return bundleFault(Misplaced, "the claim is about another run")
	case claimed.Records != c.last.Index+1 || claimed.LastLeaf != c.last.Hash:
		return bundleFault(Cut, "the claim names %d records that end in %s, and the bundle has %d that end in %s",
			claimed.Records, short(claimed.LastLeaf), c.last.Index+1, short(c.last.Hash))
	}
	return nil
}
