package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/internal/purge"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// scrubBytes ends a batch of rewritten chunks, which ingest has to wait for.
const scrubBytes = 1 << 20

// Scrub removes the bodies that these erasures account for from the chunks, the logs and the live tables. Appends and
// reads go on meanwhile, but no other Scrub may. After a crash at any point the ledger verifies, and Scrub can be
// called again. The bytes are gone once gone returns nil, which earlier reads hold up.
//
// It costs as much as the segments that the records lie in, so many erasures are best given together.
func (l *Ledger) Scrub(ctx context.Context, erasures []Erasure) (gone func(context.Context) error, _ error) {
	w := l.newScrubber(erasures)
	segments, err := w.rewrite(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.files().Logs(ctx); err != nil {
		return nil, storeError(err)
	}
	for _, chunks := range segments {
		if err := l.files().Range(ctx, key(prefixChunk, nil, chunks.first), append(key(prefixChunk, nil, chunks.last), 0)); err != nil {
			return nil, storeError(err)
		}
	}
	return l.files().Gone()
}

// ErasedPositions returns the positions of the records whose bodies these erasures account for, in order.
func (l *Ledger) ErasedPositions(erasures []Erasure) ([]uint64, error) {
	return l.newScrubber(erasures).positions()
}

func (l *Ledger) newScrubber(erasures []Erasure) *scrubber {
	w := &scrubber{Ledger: l, records: map[record.Hash]uint64{}, stored: reader{ledger: l}}
	for _, e := range erasures {
		chain := erasureChain(e.Run)
		w.records[chain] = max(w.records[chain], e.records)
	}
	return w
}

func (l *Ledger) files() purge.Store {
	return purge.Store{DB: l.db, FS: l.options.files(), Dir: l.options.files().PathJoin(l.options.Dir, "store"), Writers: &l.appendMu}
}

// scrubber rewrites chunks. A committed chunk has no other writer.
type scrubber struct {
	*Ledger
	// records is how many of each chain's first records lose their bodies.
	records map[record.Hash]uint64
	stored  reader
	chunk   chunkWriter
	// rewritten are the chunks for the next batch.
	rewritten []rewrittenChunk
	size      int
}

type rewrittenChunk struct{ key, value []byte }

// chunkRange gives chunks by their first positions.
type chunkRange struct{ first, last uint64 }

// rewrite returns the chunks of each segment that hold the records, be they rewritten now or before a crash.
func (w *scrubber) rewrite(ctx context.Context) (segments []chunkRange, err error) {
	positions, err := w.positions()
	if err != nil {
		return nil, err
	}
	defer func() { w.stored.close() }()
	next := uint64(0) // the first position after the last chunk
	for _, position := range positions {
		if position < next {
			continue
		}
		if _, err := w.stored.at(position); err != nil {
			return nil, err
		}
		first := w.stored.first
		next = first + uint64(len(w.stored.records))
		if n := len(segments); n == 0 || segments[n-1].first/segmentRecords != first/segmentRecords {
			segments = append(segments, chunkRange{first: first})
		}
		segments[len(segments)-1].last = first
		if err := errors.Join(w.strip(first, w.stored.records), context.Cause(ctx)); err != nil {
			return nil, err
		}
		if w.size >= scrubBytes {
			if err := w.store(); err != nil {
				return nil, err
			}
		}
	}
	return segments, w.store()
}

func (w *scrubber) positions() (positions []uint64, err error) {
	for runKey, left := range w.records {
		if left == 0 {
			continue
		}
		err := w.runPositions(runKey, 0, func(position uint64) bool {
			positions, left = append(positions, position), left-1
			return left > 0
		})
		if err != nil {
			return nil, err
		} else if left > 0 {
			return nil, fmt.Errorf("%w: the index of run %s lacks %d records; run `hbledger verify`", ErrDamaged, runKey, left)
		}
	}
	slices.Sort(positions)
	return positions, nil
}

// strip goes by the leaves, so that a damaged index can never cost another run a body.
func (w *scrubber) strip(first uint64, records []record.Raw) error {
	changed := false
	for _, raw := range records {
		leaf, err := record.ParseLeaf(raw.Leaf)
		if err != nil {
			return errChunk
		}
		// The system records among strays are their earlier erasures.
		if raw.Body != nil && leaf.Index < w.records[leaf.RunKey] && (leaf.InRun() || leaf.Kind != record.KindSystem) {
			raw.Body, changed = nil, true
		}
		w.chunk.add(&leaf, raw.Body)
	}
	if value := w.chunk.finish(); changed {
		w.rewritten, w.size = append(w.rewritten, rewrittenChunk{key(prefixChunk, nil, first), slices.Clone(value)}), w.size+len(value)
	}
	return nil
}

func (w *scrubber) store() error {
	w.stored.close() // or it would pin every table that is compacted meanwhile
	chunks := w.rewritten
	w.stored, w.rewritten, w.size = reader{ledger: w.Ledger}, nil, 0
	return w.write(func(batch *pebble.Batch) (err error) {
		for _, chunk := range chunks {
			err = errors.Join(err, batch.Set(chunk.key, chunk.value, nil))
		}
		return err
	})
}
