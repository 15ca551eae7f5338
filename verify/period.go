package verify

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/internal/parallel"
	"github.com/huoban-ledger/hbledger/internal/streamzip"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// maxInflation bounds the content of a period's file, as a multiple of the file's size. Export does not compress, and
// ordinary evidence that is packed again shrinks to about a quarter.
const maxInflation = 100

// Period checks the evidence of a period: every bundle in it as [Bundle] does with all leaves, and that no run with a
// record in the period is left out. The file has its own leaves, so options must give none. Memory grows neither with the
// period nor with the ledger. If the file fails, the error is a [*Fault].
//
// each, if given, hears of every run once its bundle has passed. None of that counts until Period has returned nil.
func Period(file io.ReaderAt, size int64, options BundleOptions, each func(*PeriodRun) error) (*PeriodVerdict, error) {
	return period(file, size, options, each, bundle.BatchRuns)
}

func period(file io.ReaderAt, size int64, options BundleOptions, each func(*PeriodRun) error, batchRuns int) (*PeriodVerdict, error) {
	if options.Leaves != nil {
		return nil, errors.New("a period's evidence holds its own leaves, and is checked against no others")
	}
	base, err := newBundleCheck(options)
	if err != nil {
		return nil, err
	}
	c := &periodCheck{bundleCheck: base, each: each}
	if c.zip, err = streamzip.NewReader(file, size); err != nil {
		return nil, asFault(err)
	}
	if err := c.check(uint64(size), batchRuns); err != nil {
		return nil, asFault(err)
	}
	return c.periodVerdict(), nil
}

// periodCheck holds what has been established so far. Its bundleCheck has the keys and the head.
type periodCheck struct {
	*bundleCheck
	zip                      *streamzip.Reader
	periodEntry, leavesEntry streamzip.Entry
	each                     func(*PeriodRun) error

	period bundle.Period
	span   bundle.Span
	found  PeriodVerdict
}

// periodRun is a run's entry, and what the leaves say of the run.
type periodRun struct {
	key      record.Hash
	entry    streamzip.Entry
	chain    runScan
	inPeriod bool
}

func (c *periodCheck) check(size uint64, batchRuns int) error {
	if err := c.checkEntries(size); err != nil {
		return err
	}
	if err := c.checkPeriod(); err != nil {
		return err
	}
	if err := c.checkAllLeaves(); err != nil {
		return err
	}
	for batch := bundle.NewBatch[*periodRun](batchRuns); batch != nil; batch = batch.Next() {
		if err := c.checkRuns(batch); err != nil {
			return err
		}
	}
	return nil
}

// checkEntries refuses any entry that would go unchecked, since whoever unpacks the file would take it for evidence.
func (c *periodCheck) checkEntries(size uint64) error {
	room := maxInflation * size
	var unexpected *streamzip.Entry
	for entry, err := range c.zip.Entries() {
		if err != nil {
			return err
		} else if entry.Size > room {
			return bundleFault(Unreadable, "the file is too large: unpacked, it may have %d times its size; pack it without compression, as `hbledger export` does", maxInflation)
		}
		room -= entry.Size
		_, isRun := bundle.ParseRunEntry(entry.Name)
		switch {
		case entry.Name != "" && (entry.Name == c.periodEntry.Name || entry.Name == c.leavesEntry.Name):
			return repeatedEntry(entry)
		case entry.Name == bundle.PeriodEntry:
			c.periodEntry = entry
		case entry.Name == bundle.LeavesEntry:
			c.leavesEntry = entry
		case unexpected == nil && !isRun && (entry.Name != bundle.RunsFolder || entry.Size > 0):
			unexpected = &entry
		}
	}
	switch {
	case c.periodEntry.Name == "":
		return bundleFault(Unreadable, "the zip file has no entry %q, so it is not what `hbledger export --since` writes", bundle.PeriodEntry)
	case c.leavesEntry.Name == "":
		return bundleFault(Unproven, "the file has no entry %q, so nothing shows that no run is left out", bundle.LeavesEntry)
	case unexpected != nil:
		return bundleFault(Misplaced, "an entry was added that is no part of the evidence: %.100q", unexpected.Name)
	}
	return nil
}

func repeatedEntry(entry streamzip.Entry) error {
	return bundleFault(Misplaced, "an entry was added: the file has %q twice", entry.Name)
}

func (c *periodCheck) checkPeriod() error {
	content, err := c.zip.Open(c.periodEntry)
	if err == nil {
		c.parts, err = bundle.NewPeriodReader(content)
	}
	if err == nil {
		err = c.checkKeysAndHead()
	}
	if err != nil {
		return err
	}
	var signature []byte
	if c.period, signature, err = c.parts.Period(); err != nil {
		return err
	}
	switch {
	case !c.keys.current().Verify(c.period.Message(c.head), signature):
		return bundleFault(Altered, "the period was altered: the ledger's key did not sign these times for this head")
	case c.SavedHead == nil:
	case c.saved.Origin == c.head.Origin && c.saved.Size > c.head.Size:
		return bundleFault(Unproven, "the saved head covers %d records and the file's only %d: the ledger was cut, or the file is older than the saved head and may lack runs; export it again", c.saved.Size, c.head.Size)
	default:
		if err := c.checkSavedKey(); err != nil {
			return err
		}
	}
	return c.parts.End()
}

// eachLeaf visits the file's leaves, which must be as many as the head covers.
func (c *periodCheck) eachLeaf(visit func(leaf *record.Leaf, position uint64) error) error {
	if size := c.leavesEntry.Size; size%record.LeafSize != 0 || size/record.LeafSize != c.head.Size {
		return bundleFault(Misplaced, "leaves were dropped or added: the head covers %d, and the file has %d bytes of them, at %d each", c.head.Size, size, record.LeafSize)
	}
	content, err := c.zip.Open(c.leavesEntry)
	if err != nil {
		return err
	}
	leaves := bufio.NewReaderSize(content, 256<<10)
	var encoded [record.LeafSize]byte
	var leaf record.Leaf
	for position := uint64(0); ; position++ {
		if _, err := io.ReadFull(leaves, encoded[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if leaf, err = record.ParseLeaf(encoded[:]); err != nil {
			return fault(position, Unreadable, "the leaf cannot be read: %v", err)
		}
		if err := visit(&leaf, position); err != nil {
			return err
		}
	}
}

// checkAllLeaves shows that the leaves are the head's, and finds the period's edges in them.
func (c *periodCheck) checkAllLeaves() error {
	var tree record.Tree
	var scan ledgerScan
	var savedRoot record.Hash
	var sinceFirst spanCounts
	err := c.eachLeaf(func(leaf *record.Leaf, position uint64) error {
		hash := leaf.Hash()
		if tree.Add(hash, nil); tree.Size == c.saved.Size {
			savedRoot = tree.Root()
		}
		if c.span.Extend(c.period, leaf); c.span.To > 0 {
			sinceFirst.add(c.period, leaf)
		}
		if c.span.To == position+1 {
			c.found.Strays, c.found.Misdated = sinceFirst.strays, sinceFirst.misdated
		}
		c.found.Closed, c.found.LastReceived = leaf.Received > c.period.Until, receivedTime(leaf)
		return scan.next(leaf, hash, position)
	})
	switch {
	case err != nil:
		return err
	case tree.Root() != c.head.Root:
		return bundleFault(Rewritten, "the leaves are not those that the head signs: they were changed and chained anew, or the last was altered")
	case savedRoot != c.saved.Root:
		return c.rewritten()
	}
	return scan.end(&c.keys)
}

type spanCounts struct{ strays, misdated uint64 }

func (s *spanCounts) add(period bundle.Period, leaf *record.Leaf) {
	if leaf.RunKey == record.StrayChain() && leaf.Kind == record.KindRejected {
		s.strays++
	}
	if !period.Contains(leaf.Received) {
		s.misdated++
	}
}

// checkRuns checks the runs whose keys the batch covers: that the leaves and the file have the same, and each bundle.
func (c *periodCheck) checkRuns(batch *bundle.Batch[*periodRun]) error {
	for entry, err := range c.zip.Entries() {
		if err != nil {
			return err
		}
		if key, isRun := bundle.ParseRunEntry(entry.Name); isRun && batch.Covers(key) && batch.Add(key, &periodRun{key: key, entry: entry}) {
			return repeatedEntry(entry)
		}
	}
	keys := batch.Keys()
	if err := c.followRuns(batch); err != nil {
		return err
	}
	runs := func(yield func(*periodRun, error) bool) {
		for i := 0; i < len(keys) && yield(batch.Value(keys[i]), nil); i++ {
		}
	}
	type outcome struct {
		run *PeriodRun
		err error
	}
	for checked := range parallel.Map(runs, func(run *periodRun) (o outcome) {
		o.run, o.err = c.checkBundle(run)
		o.err = inEntry(run.entry.Name, o.err)
		return o
	}) {
		if checked.err != nil {
			return checked.err
		}
		if c.found.add(checked.run); c.each != nil {
			if err := c.each(checked.run); err != nil {
				return err
			}
		}
	}
	return nil
}

// followRuns follows the chains of the batch's runs through the leaves, and fails on a run of the period that it lacks.
func (c *periodCheck) followRuns(batch *bundle.Batch[*periodRun]) error {
	var rules record.Hash
	return c.eachLeaf(func(leaf *record.Leaf, position uint64) error {
		if leaf.RunKey == record.RulesChain() {
			rules = leaf.Hash()
		}
		if !batch.Covers(leaf.RunKey) || !leaf.InRun() {
			return nil
		}
		if run := batch.Value(leaf.RunKey); run != nil {
			run.inPeriod = run.inPeriod || c.span.Contains(position)
			return inEntry(run.entry.Name, run.chain.next(leaf, leaf.Hash(), rules))
		} else if c.span.Contains(position) {
			return fault(position, RunMissing, "a run is left out: this record of it, received on %s, is in the period, and the file has no %s",
				receivedTime(leaf).Format(timeLayout), bundle.RunEntry(leaf.RunKey))
		}
		return nil
	})
}

// checkBundle may run on any goroutine.
func (c *periodCheck) checkBundle(run *periodRun) (*PeriodRun, error) {
	if !run.inPeriod {
		return nil, bundleFault(Misplaced, "a run was added that has no record in the period")
	}
	content, err := c.zip.Open(run.entry)
	if err != nil {
		return nil, err
	}
	b := &bundleCheck{BundleOptions: BundleOptions{Key: c.Key}, compiled: c.compiled}
	switch err := b.check(content); {
	case err != nil:
		return nil, err
	case b.head != c.head:
		return nil, bundleFault(Misplaced, "the bundle is under another head than the period, one of %d records where the period's has %d", b.head.Size, c.head.Size)
	case b.keys.last != c.keys.last:
		return nil, bundleFault(WrongKey, "the bundle is signed by a retired key")
	case b.last.RunKey != run.key:
		return nil, bundleFault(Misplaced, "the bundle is of another run than its name says")
	}
	return newPeriodRun(run.entry.Name, b), run.chain.end(b.last)
}

// inEntry has a fault name the entry that it is in.
func inEntry(name string, err error) error {
	if err == nil {
		return nil
	} else if f, ok := errors.AsType[*Fault](asFault(err)); ok {
		return &Fault{f.Position, f.Cause, fmt.Sprintf("%s: %s", name, f.Detail)}
	}
	return err
}
