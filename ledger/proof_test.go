package ledger_test

import (
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// grow adds messages of 1, 2, 3 … events to three runs, so that chunks and stored nodes do not line up.
func (f *fixture) grow(size uint64) {
	for n := 1; f.Size() < size; n++ {
		var message []string
		for i := range n {
			message = append(message, lt.Write(string(rune('a'+i%3)), int(f.Size())+i, "x"))
		}
		f.take(f.stream.Send(lt.Runtime, message...))
	}
}

func proofOf(hashes []record.Hash) (proof []tlog.Hash) {
	for _, hash := range hashes {
		proof = append(proof, tlog.Hash(hash))
	}
	return proof
}

func TestProofsHoldForEveryLeafAndSize(t *testing.T) {
	f := newFixture(t)
	f.grow(140)
	var tree record.Tree
	var leaves, roots []tlog.Hash
	for _, raw := range lt.Records(t, f.Ledger) {
		leaves = append(leaves, tlog.RecordHash(raw.Leaf))
		tree.Add(record.Hash(leaves[tree.Size]), nil)
		roots = append(roots, tlog.Hash(tree.Root()))
	}
	for size := uint64(1); size <= f.Size(); size++ {
		root := roots[size-1]
		if stored, err := f.Root(size); err != nil || tlog.Hash(stored) != root {
			t.Fatalf("root of %d: %v, %v", size, stored, err)
		}
		for position := size % 3; position < size; position += 3 {
			inclusion, err := f.ProveInclusion(position, size)
			lt.Must(t, err)
			lt.Must(t, tlog.CheckRecord(proofOf(inclusion), int64(size), root, int64(position), leaves[position]))
			consistency, err := f.ProveConsistency(position+1, size)
			lt.Must(t, err)
			lt.Must(t, tlog.CheckTree(proofOf(consistency), int64(size), root, int64(position+1), roots[position]))
		}
	}
	if _, err := f.ProveInclusion(0, f.Size()+1); err == nil {
		t.Error("a proof in a tree that does not exist yet")
	}
}

func TestReadsFromAnyPoint(t *testing.T) {
	f := newFixture(t)
	f.grow(100)
	all := lt.Records(t, f.Ledger)
	sameLeaf := func(a, b record.Raw) bool { return slices.Equal(a.Leaf, b.Leaf) }
	for from := range uint64(len(all)) {
		to := min(from+10, f.Size())
		var got []record.Raw
		for batch, err := range f.Records(from, to) {
			lt.Must(t, err)
			got = append(got, batch...)
		}
		if !slices.EqualFunc(got, all[from:to], sameLeaf) {
			t.Fatalf("records %d to %d differ", from, to)
		}
	}
	runKey := record.RunKey("bot/b")
	run := slices.DeleteFunc(all, func(raw record.Raw) bool {
		leaf, err := record.ParseLeaf(raw.Leaf)
		return err != nil || leaf.RunKey != runKey
	})
	for index := range len(run) + 1 {
		var got []record.Raw
		for raw, err := range f.RunRecords(runKey, uint64(index)) {
			lt.Must(t, err)
			got = append(got, raw)
		}
		if len(run) < 20 || !slices.EqualFunc(got, run[index:], sameLeaf) {
			t.Fatalf("the run from index %d: %d records, want %d", index, len(got), len(run)-index)
		}
	}
}
