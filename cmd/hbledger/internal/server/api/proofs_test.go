package api_test

import (
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestProofsCheckWithAStockLibrary(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	for seq := range 5 {
		s.Send(ledgertest.Runtime, ledgertest.Write("r", seq+1, "a.txt"))
	}
	fetch := func(path string) (leaf []byte, hashes []tlog.Hash) {
		var proof apiv1.Proof
		ledgertest.Must(t, s.Operator.Get(t.Context(), "/v1/proofs/"+path, &proof))
		for _, hash := range proof.Hashes {
			hashes = append(hashes, tlog.Hash(hash))
		}
		return proof.Leaf, hashes
	}
	root := func(size uint64) tlog.Hash {
		hash, err := s.Ledger.Root(size)
		ledgertest.Must(t, err)
		return tlog.Hash(hash)
	}
	leaf, hashes := fetch("inclusion?position=2&size=5")
	ledgertest.Must(t, tlog.CheckRecord(hashes, 5, root(5), 2, tlog.RecordHash(leaf)))
	_, hashes = fetch("consistency?from=3")
	ledgertest.Must(t, tlog.CheckTree(hashes, 7, root(7), 3, root(3)))
	for _, path := range []string{"inclusion", "inclusion?position=7", "inclusion?position=1&size=8", "consistency?from=0", "consistency?from=6&size=5"} {
		if s.Operator.Get(t.Context(), "/v1/proofs/"+path, new(apiv1.Proof)) == nil {
			t.Errorf("%s was answered", path)
		}
	}
}
