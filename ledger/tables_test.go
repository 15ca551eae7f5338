package ledger

import (
	"bytes"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/internal/pebbledb"
)

func TestTablesOfChunksAreMovedAndNotRewritten(t *testing.T) {
	l, err := Create(Options{Dir: "ledger", Disk: pebbledb.On(vfs.NewMem()), Secret: make([]byte, 32)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	const tables = 5
	for table := range uint64(tables) {
		if err := l.db.Set(key(prefixChunk, nil, table), bytes.Repeat([]byte{1}, 2<<20), pebble.NoSync); err != nil {
			t.Fatal(err)
		}
		if err := l.db.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	for patience := time.Now().Add(time.Minute); l.db.Metrics().Levels[0].TablesCount > 0 && time.Now().Before(patience); {
		time.Sleep(time.Millisecond)
	}
	if total := l.db.Metrics().Total(); total.TablesMoved != tables || total.TablesCompacted != 0 {
		t.Errorf("%d tables were moved and %d rewritten, want %d and 0", total.TablesMoved, total.TablesCompacted, tables)
	}
}
