package transparency

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/witness/persistence/inmemory"
	"github.com/transparency-dev/witness/witness"
	"golang.org/x/mod/sumdb/note"
)

// realWitness is transparency-dev's witness on loopback. It knows no log but ours.
type realWitness struct {
	*httptest.Server
	key      string
	verifier note.Verifier
	logKey   atomic.Value
	down     atomic.Bool
}

func startWitness(t *testing.T, l *ledger) *realWitness {
	private, public, err := note.GenerateKey(rand.Reader, "witness.test/w1")
	must(t, err)
	signer, err := cosignature.NewSignerForCosignatureV1(private)
	must(t, err)
	w := &realWitness{verifier: signer.Verifier()}
	w.key, err = cosignature.VKeyToCosignatureV1(public)
	must(t, err)
	w.logKey.Store(l.verifier())
	core, err := witness.New(t.Context(), witness.Opts{
		Persistence: inmemory.New(), Signers: []note.Signer{signer},
		VerifierForLog: func(_ context.Context, name string) (note.Verifier, bool, error) {
			return w.logKey.Load().(note.Verifier), name == origin, nil
		},
	})
	must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /add-checkpoint", func(answer http.ResponseWriter, r *http.Request) {
		if w.down.Load() {
			panic(http.ErrAbortHandler)
		}
		witness.NewHTTPHandler(core).AddCheckpoint(answer, r)
	})
	w.Server = httptest.NewServer(mux)
	t.Cleanup(w.Close)
	return w
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func TestTheWitnessCosignsAsTheLedgerGrowsAndRotates(t *testing.T) {
	l := newLedger(t)
	w, first := startWitness(t, l), l.file(l.run("key", "show"))
	mustContain(t, l.run("witness", "add", w.URL, w.key), "cosigning")
	l.serve("--witness-interval", "20ms")
	for _, n := range []int{1, 300, 5} {
		l.grow(n, "a")
		head, cosigned := l.run("head"), ""
		for deadline := time.Now().Add(time.Minute); !strings.HasPrefix(cosigned, head); time.Sleep(20 * time.Millisecond) {
			if cosigned = l.run("head", "--cosigned"); time.Now().After(deadline) {
				t.Fatal(l.run("witness", "list"))
			}
		}
		if opened, err := note.Open([]byte(cosigned), note.VerifierList(l.verifier(), w.verifier)); err != nil || len(opened.Sigs) != 2 {
			t.Fatalf("%s: %v", cosigned, err)
		}
	}

	l.run("key", "rotate")
	refusal, _ := l.exits(1, "witness", "submit")
	mustContain(t, refusal, "refusing", "key show --note")
	w.logKey.Store(l.verifier())
	l.run("witness", "submit")

	l.grow(1, "a")
	witnessed, bare := filepath.Join(t.TempDir(), "witnessed"), filepath.Join(t.TempDir(), "bare")
	l.run("export", "run", "--out", witnessed)
	mustContain(t, l.run("verify", witnessed, "--key", first, "--witness", w.key), "witness.test/w1")

	w.down.Store(true)
	l.grow(1, "a")
	l.run("export", "run", "--out", bare)
	l.run("verify", bare, "--key", first)
	l.exits(1, "verify", bare, "--key", first, "--witness", w.key)
	mustContain(t, l.run("witness", "list"), "unavailable")
}

func TestTheWitnessRefusesAFork(t *testing.T) {
	l := newLedger(t)
	w := startWitness(t, l)
	l.run("witness", "add", w.URL, w.key)
	forks := map[int]*ledger{5: l.copy(), 10: l.copy(), 20: l.copy()}
	l.grow(10, "a")
	l.run("witness", "submit")
	for n, fork := range forks {
		fork.grow(n, "b")
		stdout, stderr := fork.exits(1, "witness", "submit")
		mustContain(t, stdout, "forked")
		mustContain(t, stderr, "refuses this ledger's head")
		mustContain(t, fork.run("alerts", "-o", "json"), "witnessedFork")
		if _, stderr := fork.exits(1, "witness", "submit"); stderr != "" {
			t.Errorf("the fault was told again: %s", stderr)
		}
	}
	l.grow(1, "a")
	l.run("witness", "submit")
}
