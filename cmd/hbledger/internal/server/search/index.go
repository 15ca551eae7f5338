// Package search finds effects in all runs. Its index is part of the projections, and lives in their store.
//
// A key for each effect would cost more than the fold, so effects are kept in compressed blocks, in ledger order, with
// what a search selects by and how each was judged (block.go). A filter for each block rules most of them out
// (filter.go). Only the records of the hits are read from the ledger. Hosts, packages, secrets and tools also get a
// key for each run that names them, in the order of time, which tells when each was first seen (firstseen.go).
//
// Senders' text, and digests of it that are not keyed, are in values only. An erased run is hidden at once, and
// [Index.BeginPurge] removes it.
package search

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/projections"
)

// Index writes the index. The store's lock guards it.
//
// What it is given goes into the store's next batch, so that the index is as of the same position as all else.
type Index struct {
	db     *pebble.DB
	ledger *ledger.Ledger
	// blockSize is in effects.
	blockSize int
	unsaved   *pebble.Batch
	// resets counts the calls of Reset, for a purge to notice one.
	resets int

	// tail is the block that is being filled. Each save writes what it has gained, as a piece. pieces holds those in a
	// row, and savedLengths says where they end in each column.
	tail         builder
	pieces       []byte
	pieceCount   uint64
	savedLengths columnLengths

	// These only keep their memory for the next use.
	row    row
	names  []name
	filter *filterBuilder
}

// Open continues the index in db. blockSize is the most effects in a new block, or 0 for the default.
func Open(db *pebble.DB, l *ledger.Ledger, blockSize int) (*Index, error) {
	x := &Index{db: db, ledger: l, blockSize: cmp.Or(blockSize, blockEffects), unsaved: newBatch(db)}
	var err error
	if x.pieces, x.pieceCount, err = readTail(db); err != nil {
		return nil, err
	}
	var saved columns
	if err := errors.Join(saved.inflateAll(x.pieces), saved.eachRow(x.tail.add)); err != nil {
		return nil, err
	}
	x.markSaved()
	return x, nil
}

// maxUnsavedBytes is how much of the index may wait in memory.
const maxUnsavedBytes = 6 << 20

// newBatch returns one that keeps its memory from save to save.
func newBatch(db *pebble.DB) *pebble.Batch {
	return db.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * maxUnsavedBytes))
}

func readTail(db pebble.Reader) (pieces []byte, count uint64, err error) {
	err = each(context.Background(), db, allOf(keyTail), func(_, piece []byte) error {
		pieces, count = append(pieces, piece...), count+1
		return nil
	})
	return pieces, count, err
}

func (x *Index) markSaved() {
	for i, column := range x.tail.columns {
		x.savedLengths[i] = len(column)
	}
}

// Reset forgets everything, for a store that is being emptied.
func (x *Index) Reset() {
	*x = Index{db: x.db, ledger: x.ledger, blockSize: x.blockSize, unsaved: newBatch(x.db), resets: x.resets + 1}
}

var vocabulary = events.Vocabulary()

// typeNumber counts a type outside the vocabulary as unknown, as the fold does.
func typeNumber(t events.SideEffect) byte {
	if i := slices.Index(vocabulary, t); i >= 0 {
		return byte(i)
	}
	return typeNumber(events.Unknown)
}

// Run is what the index needs of a run that records are arriving for.
type Run struct {
	FirstPosition, Logic uint64
	// sighted only spares keys, and may be dropped at any time.
	sighted []cachedSighting
}

// Add takes what a record of a run did.
func (x *Index) Add(run *Run, step *projections.Step) error {
	if err := x.addLaterChanges(run.FirstPosition, step); err != nil || step.Effect == nil {
		return err
	}
	e, r := step.Effect, &x.row
	r.position, r.run, r.millis, r.sideEffect = step.Position, run.FirstPosition, step.Time.UnixMilli(), typeNumber(e.Type)
	r.target, r.commit, r.risks = append(r.target[:0], e.Target...), append(r.commit[:0], strings.ToLower(e.Commit)...), r.risks[:0]
	for _, tag := range e.Risk {
		r.risks = appendField(r.risks, tag)
	}
	r.verdict = appendVerdict(r.verdict[:0], run.Logic, step)
	x.tail.add(r)
	if err := x.addSightings(run, step); err != nil || !x.tail.full(x.blockSize) {
		return err
	}
	return x.closeTail(x.unsaved)
}

// Erase hides the run with this first position.
func (x *Index) Erase(run uint64) error { return x.unsaved.Set(key(keyErased, run), nil, nil) }

// NeedsSaving reports whether so much waits in memory that the store should save now.
func (x *Index) NeedsSaving() bool { return x.unsaved.Len() > maxUnsavedBytes }

// UnsavedBytes returns about how much [Index.Save] would add to a batch.
func (x *Index) UnsavedBytes() int { return x.unsaved.Len() }

// Save adds what is unsaved to batch. Call [Index.Saved] once that is committed.
func (x *Index) Save(batch *pebble.Batch) error {
	if piece := x.cutPiece(); len(piece) > 0 {
		if err := x.unsaved.Set(key(keyTail, x.pieceCount), piece, nil); err != nil {
			return err
		}
		x.pieceCount++
	}
	return batch.Apply(x.unsaved, nil)
}

// Saved follows [Index.Save].
func (x *Index) Saved() { x.unsaved.Reset() }

// cutPiece returns what the tail has gained since its last piece, if anything.
func (x *Index) cutPiece() []byte {
	start := len(x.pieces)
	if len(x.tail.columns[columnNumbers]) > x.savedLengths[columnNumbers] {
		x.pieces = x.tail.appendPiece(x.pieces, x.savedLengths)
		x.markSaved()
	}
	return x.pieces[start:]
}

// closeTail makes a block of the tail.
func (x *Index) closeTail(batch *pebble.Batch) (err error) {
	const fewPieces = 16
	if x.pieceCount > fewPieces { // small ones hardly compress
		x.pieces = x.tail.appendPiece(x.pieces[:0], columnLengths{})
	} else {
		x.cutPiece()
	}
	if x.tail.count > 0 {
		err = x.putBlock(batch, x.tail.last, &x.tail, x.pieces)
	}
	for piece := range x.pieceCount {
		err = errors.Join(err, batch.Delete(key(keyTail, piece), nil))
	}
	x.tail.reset()
	x.pieces, x.pieceCount = x.pieces[:0], 0
	x.markSaved()
	return err
}

// putBlock writes a block with its header and filter, or deletes them if there are no rows.
func (x *Index) putBlock(batch *pebble.Batch, id uint64, block *builder, pieces []byte) (err error) {
	if block.count == 0 {
		for page := range pages {
			err = errors.Join(err, batch.Delete(pageKey(page, id), nil))
		}
		return errors.Join(err, batch.Delete(key(keyHeader, id), nil), batch.Delete(key(keyBlock, id), nil))
	}
	if x.filter == nil {
		x.filter = new(filterBuilder)
	}
	filter, err := x.filter.build(&block.columns)
	for page, value := range filter {
		err = errors.Join(err, batch.Set(pageKey(page, id), value, nil))
	}
	return errors.Join(err, batch.Set(key(keyHeader, id), block.encode(), nil), batch.Set(key(keyBlock, id), pieces, nil))
}

func hasField(fields, wanted []byte) bool {
	for d := (decoder{data: fields}); d.more(); {
		if bytes.Equal(d.field(), wanted) {
			return true
		}
	}
	return false
}
