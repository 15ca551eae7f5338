package transparency

import (
	"bytes"
	"errors"
	"net/url"
	"testing"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
)

func hashEntries(raw []byte) (hashes [][]byte, err error) {
	var bundle api.EntryBundle
	err = bundle.UnmarshalText(raw)
	for _, entry := range bundle.Entries {
		hashes = append(hashes, rfc6962.DefaultHasher.HashLeaf(entry))
	}
	return hashes, err
}

func TestTesseraAuditsTheServiceAndTheFolder(t *testing.T) {
	l, folder := newLedger(t), t.TempDir()
	key := l.verifier()
	address, _ := l.serve()
	prefix, err := url.Parse(address + "/v1/log/")
	must(t, err)
	served, err := client.NewHTTPFetcher(prefix, nil)
	must(t, err)
	if _, err := served.ReadCheckpoint(t.Context()); err == nil {
		t.Fatal("read the log without a token")
	}
	served.SetAuthorizationHeader("Bearer " + l.token("auditor"))

	l.run("tiles", "--out", folder)
	fetchers := []fsck.Fetcher{served, client.FileFetcher{Root: folder}}
	var trackers []*client.LogStateTracker
	for _, f := range fetchers {
		tracker, err := client.NewLogStateTracker(t.Context(), f.ReadTile, nil, key, origin, client.UnilateralConsensus(f.ReadCheckpoint))
		must(t, err)
		trackers = append(trackers, tracker)
	}
	size := uint64(2)
	for _, next := range []uint64{7, 256, 257, 1000, 65536, 70000} {
		l.grow(int(next-size), "marker")
		l.run("tiles", "--out", folder)
		size = next
		for i, f := range fetchers {
			_, _, _, err := trackers[i].Update(t.Context()) // checks the signature and consistency
			must(t, err)
			head := trackers[i].Latest()
			if head.Size != size {
				t.Fatalf("the checkpoint has %d entries, want %d", head.Size, size)
			}
			builder, err := client.NewProofBuilder(t.Context(), size, f.ReadTile)
			must(t, err)
			for _, index := range []uint64{0, size / 2, size - 1} {
				bundle, err := client.GetEntryBundle(t.Context(), f.ReadEntryBundle, index/256, size)
				must(t, err)
				leaf := bundle.Entries[index%256]
				if len(leaf) != 154 || bytes.Contains(leaf, []byte("marker")) {
					t.Fatalf("entry %d is %q", index, leaf)
				}
				path, err := builder.InclusionProof(t.Context(), index)
				must(t, err)
				must(t, proof.VerifyInclusion(rfc6962.DefaultHasher, index, size, rfc6962.DefaultHasher.HashLeaf(leaf), path, head.Hash))
			}
		}
	}
	for _, f := range fetchers {
		must(t, fsck.New(origin, key, f, hashEntries, fsck.Opts{N: 2}).Check(t.Context()))
	}
}

func TestTesseraCatchesAFork(t *testing.T) {
	l, folder := newLedger(t), t.TempDir()
	fork := l.copy()
	l.grow(300, "a")
	fork.grow(400, "b")
	fork.run("tiles", "--out", folder)
	f := client.FileFetcher{Root: folder}
	tracker, err := client.NewLogStateTracker(t.Context(), f.ReadTile, []byte(l.run("head")), l.verifier(), origin, client.UnilateralConsensus(f.ReadCheckpoint))
	must(t, err)
	if _, _, _, err := tracker.Update(t.Context()); !errors.As(err, new(client.ErrInconsistency)) {
		t.Fatalf("got %v", err)
	}
}
