package ledger

import (
	"context"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// segmentRecords is how many positions a table of chunks may span: some 15 MB. A table that held an old chunk,
// rewritten, beside a new one would overlap all between them, and compacting it would rewrite the whole ledger.
const segmentRecords = 1 << 16

// tableSpans tells Pebble where a table that starts at a key must end: before the chunks, or with their segment.
func tableSpans(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	first := key(prefixChunk, nil, 0)
	switch {
	case len(start) == 0 || start[0] < prefixChunk:
		end = first[:1]
	case len(start) == len(first) && start[0] == prefixChunk:
		end = key(prefixChunk, nil, (lastNumber(start)/segmentRecords+1)*segmentRecords)
	}
	return pebble.SpanPolicy{}, end, nil
}

// tableCompactor takes each large new table of chunks out of Pebble's level 0. Compacted by itself, a table that overlaps no
// other is only renamed; left to Pebble, hundreds gather there and are then all written a second time.
type tableCompactor struct {
	tables chan pebble.KeyRange
	stop   func()
}

// flushed must not block. What it drops, Pebble compacts in its own time.
func (m *tableCompactor) flushed(info pebble.FlushInfo) {
	const large = 1 << 20 // smaller tables are better merged
	for _, table := range info.Output {
		if table.Size >= large && table.Smallest.UserKey[0] == prefixChunk {
			select {
			case m.tables <- pebble.KeyRange{Start: table.Smallest.UserKey, End: slices.Concat(table.Largest.UserKey, []byte{0})}:
			default:
			}
		}
	}
}

func newTableCompactor() *tableCompactor {
	return &tableCompactor{tables: make(chan pebble.KeyRange, 64), stop: func() {}}
}

func (m *tableCompactor) start(db *pebble.DB) {
	ctx, cancel := context.WithCancel(context.Background())
	var moving sync.WaitGroup
	moving.Go(func() {
		for {
			select {
			case table := <-m.tables:
				_ = db.Compact(ctx, table.Start, table.End, false) // Pebble logs a failure, and the table stays valid
			case <-ctx.Done():
				return
			}
		}
	})
	m.stop = func() { cancel(); moving.Wait() }
}
