package crashtest

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/events"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

// audit checks the promises on a copy of the files, and returns the ledger's size.
func (w *world) audit(t *testing.T, mem *vfs.MemFS) uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	fs := whole(mem)
	l, err := ledger.Open(lt.Options(fs))
	if err != nil {
		t.Fatalf("broken promise: the ledger does not start: %v", err)
	}
	defer l.Close()
	head, err := l.Head()
	lt.Must(t, err)
	verdict, err := verify.Ledger(l.Records(0, l.Size()), verify.LedgerOptions{Head: head, Key: lt.Key(0).Public, Admission: true})
	if err != nil {
		t.Fatalf("broken promise: the verifier fails: %v", err)
	}
	if root, err := w.reference.Root(l.Size()); err != nil || root != verdict.Root {
		t.Fatalf("broken promise: the first %d records differ from those written without faults (%v)", l.Size(), err)
	}
	for _, signed := range w.heads {
		told, err := record.OpenHead(signed, lt.Key(0))
		lt.Must(t, err)
		if root, err := l.Root(told.Size); err != nil || root != told.Root {
			t.Fatalf("broken promise: the head of %d records is contradicted (%v)", told.Size, err)
		}
	}
	// A store that lost a tail and its head would take that tail again, but would sign from behind what others hold.
	if kept, _ := read(mem, "ledger/head"); len(w.heads) > 0 && sizeOf(t, kept) < sizeOf(t, w.heads[len(w.heads)-1]) {
		t.Fatal("broken promise: a head was handed out and is not kept")
	}
	stored := lt.Records(t, l)
	w.auditReceipts(t, stored)
	auditChains(t, l, stored)
	if kept, rebuilt := projected(t, l, fs), projected(t, l, vfs.NewMem()); !bytes.Equal(kept, rebuilt) {
		t.Fatalf("broken promise: the projections differ from a rebuild:\n%s\n%s", kept, rebuilt)
	}
	// All that was ever sent, sent again, adds nothing.
	size, again := l.Size(), slices.Clone(w.stream.Messages[:l.Cursor().Sequence])
	for i := range again {
		again[i].Sequence += uint64(len(again))
	}
	if _, err := l.Append(again); err != nil || l.Size() != size {
		t.Fatalf("broken promise: duplicates added %d records (%v)", l.Size()-size, err)
	}
	return size
}

// auditChains holds each run's index against the leaves.
func auditChains(t *testing.T, l *ledger.Ledger, stored []record.Raw) {
	runs := map[record.Hash][]record.Raw{}
	for _, raw := range stored {
		leaf, err := record.ParseLeaf(raw.Leaf)
		lt.Must(t, err)
		runs[leaf.RunKey] = append(runs[leaf.RunKey], raw)
	}
	for runKey, want := range runs {
		var indexed []record.Raw
		for raw, err := range l.RunRecords(runKey, 0) {
			lt.Must(t, err)
			indexed = append(indexed, raw)
		}
		if !reflect.DeepEqual(indexed, want) {
			t.Fatalf("broken promise: a run's index gives %d records, and it has %d", len(indexed), len(want))
		}
	}
}

func sizeOf(t *testing.T, signed []byte) uint64 {
	head, err := record.ParseHead(signed)
	lt.Must(t, err)
	return head.Size
}

func (w *world) auditReceipts(t *testing.T, stored []record.Raw) {
	positions := map[string][]uint64{}
	for position, raw := range stored {
		body, err := record.ParseBody(raw.Body)
		lt.Must(t, err)
		positions[string(body.Bytes)] = append(positions[string(body.Bytes)], uint64(position))
	}
	for sequence, receipts := range w.receipts {
		for i, sent := range slices.Collect(events.Split(w.stream.Messages[sequence-1].Data)) {
			if found := positions[string(sent)]; !slices.Equal(found, []uint64{receipts[i].Position}) {
				t.Fatalf("broken promise: event %d of message %d has a receipt for position %d, and is at %v", i, sequence, receipts[i].Position, found)
			}
		}
	}
}

// projected brings the projections on fs up to date, and returns all that they show.
func projected(t *testing.T, l *ledger.Ledger, fs vfs.FS) []byte {
	s, err := store.Open(l, store.Options{Dir: projectionsDir, Disk: pebbledb.On(fs)})
	lt.Must(t, err)
	defer s.Close()
	lt.Must(t, s.CatchUp(t.Context()))
	runs := collect(t, s.Runs(store.Filter{}))
	shown, err := json.Marshal([]any{runs, collect(t, s.Findings(store.Filter{})), collect(t, s.Checkpoints(store.Filter{}))})
	lt.Must(t, err)
	for _, summary := range runs {
		_, err := s.View(summary.Name, func(run *projections.Run) {
			state, err := run.MarshalBinary()
			lt.Must(t, err)
			shown = append(shown, state...)
		})
		lt.Must(t, err)
	}
	return shown
}

func collect[T any](t *testing.T, rows iter.Seq2[store.Row[T], error]) (values []T) {
	for row, err := range rows {
		lt.Must(t, err)
		values = append(values, row.Value)
	}
	return values
}
