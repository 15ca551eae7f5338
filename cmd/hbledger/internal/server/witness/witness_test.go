package witness_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// mock is a witness that checks consistency, and trusts any signature. CI runs the real one too.
type mock struct {
	*httptest.Server
	name    string
	private ed25519.PrivateKey
	key     verify.Witness
	asked   atomic.Int64
	// instead, if set, answers in its place.
	instead atomic.Pointer[http.HandlerFunc]

	mu   sync.Mutex
	held record.Head
}

func keyOf(t testing.TB, name string, n byte) verify.Witness {
	text, err := note.NewEd25519VerifierKey(name, lt.Key(n).Public)
	lt.Must(t, err)
	key, err := verify.ParseWitness(text)
	lt.Must(t, err)
	return key
}

func addMock(t *testing.T, s *servicetest.Running, n byte) *mock {
	m := &mock{name: fmt.Sprint("witness.test/", n), private: lt.PrivateKey(n)}
	m.key, m.Server = keyOf(t, m.name, n), httptest.NewServer(m)
	t.Cleanup(m.Close)
	lt.Must(t, s.Witnesses.Add(t.Context(), m.URL+"/", m.key.String()))
	return m
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.asked.Add(1)
	body, _ := io.ReadAll(r.Body)
	if instead := m.instead.Load(); instead != nil {
		(*instead)(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before, signed, _ := bytes.Cut(body, []byte("\n\n"))
	lines := strings.Split(string(before), "\n")
	var proof tlog.TreeProof
	for _, line := range lines[1:] {
		hash, _ := tlog.ParseHash(line)
		proof = append(proof, hash)
	}
	switch head, err := record.ParseHead(signed); {
	case err != nil || r.URL.Path != "/add-checkpoint":
		w.WriteHeader(http.StatusBadRequest)
	case lines[0] != fmt.Sprint("old ", m.held.Size):
		http.Error(w, fmt.Sprint(m.held.Size), http.StatusConflict)
	case m.held.Size > 0 && tlog.CheckTree(proof, int64(head.Size), tlog.Hash(head.Root), int64(m.held.Size), tlog.Hash(m.held.Root)) != nil:
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		m.held = head
		fmt.Fprint(w, cosign(m.name, m.private, signed))
	}
}

const noon = 1782216000

func cosign(name string, private ed25519.PrivateKey, signed []byte) string {
	text, _, _ := bytes.Cut(signed, []byte("\n\n"))
	id := sha256.Sum256(slices.Concat([]byte(name+"\n\x04"), private[32:]))
	signature := ed25519.Sign(private, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", noon, text))
	return fmt.Sprintf("— %s %s\n", name, base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint64(id[:4], noon), signature...)))
}

func (m *mock) answer(status int, body string) {
	m.instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})))
}

func (m *mock) hold(head record.Head) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = head
}

func grow(s *servicetest.Running) { s.Send(lt.Runtime, lt.Write("run", int(s.Ledger.Size()), "a")) }

func wantState(t *testing.T, set *witness.Set, state apiv1.WitnessState, problem string) {
	t.Helper()
	_, err := set.Submit(t.Context(), witness.All)
	if w := set.List()[0]; err != nil || w.State != state || !strings.Contains(w.Problem, problem) {
		t.Fatalf("want %s with %q, got %s with %q, %v", state, problem, w.State, w.Problem, err)
	}
}

func TestCosignaturesAreKeptAndOneWitnessDownCostsOnlyItsOwn(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	one, two := addMock(t, s, 1), addMock(t, s, 2)
	both := []verify.Witness{one.key, two.key}
	var head []byte
	for range 5 {
		grow(s)
		var err error
		head, err = s.Witnesses.Submit(t.Context(), witness.Responsive)
		lt.Must(t, err)
		if found, err := verify.Witnessed(head, both, 0); err != nil || found[1].Time.Unix() != noon {
			t.Fatal(found, err)
		}
	}
	s = s.Restart()
	if again, err := s.Witnesses.Submit(t.Context(), witness.Responsive); err != nil || !bytes.Equal(again, head) || one.asked.Load() != 5 {
		t.Fatalf("after %d requests and a restart: %s, %v", one.asked.Load(), again, err)
	}

	two.answer(http.StatusServiceUnavailable, "")
	for range 3 {
		grow(s)
		head, _ = s.Witnesses.Submit(t.Context(), witness.Responsive)
	}
	if _, err := verify.Witnessed(head, both, 0); !errors.Is(err, verify.ErrNotWitnessed) || two.asked.Load() != 6 {
		t.Errorf("after %d requests: %v", two.asked.Load(), err)
	}
	_, err := verify.Witnessed(head, both, 1)
	if lt.Must(t, err); !bytes.Equal(s.Witnesses.Best(), head) {
		t.Errorf("the best head is %s", s.Witnesses.Best())
	}
}

func TestAWitnessThatHangsStopsNeitherIngestNorShutdown(t *testing.T) {
	s := servicetest.Start(t, service.Options{Serving: true, WitnessInterval: time.Millisecond})
	m, hanging := addMock(t, s, 1), make(chan context.Context, 1)
	m.instead.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging <- r.Context()
		<-r.Context().Done()
	})))
	grow(s)
	request := <-hanging
	grow(s)
	if len(s.Witnesses.List()) != 1 || request.Err() != nil {
		t.Fatal("ingest or the list waited for the witness")
	}
	s.Stop()
	if state := s.Witnesses.List()[0].State; state == apiv1.WitnessUnavailable {
		t.Fatal("the shutdown waited for the witness, or blamed it")
	}
}

func TestEachAnswerGivesItsState(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	m := addMock(t, s, 1)
	head, err := s.Ledger.Head()
	lt.Must(t, err)
	other := []byte("other.test\n1\n" + strings.Repeat("A", 43) + "=\n\n")
	for _, c := range []struct {
		status  int
		body    string
		state   apiv1.WitnessState
		problem string
	}{
		{404, "", apiv1.WitnessRefusing, "key show --note"},
		{403, "", apiv1.WitnessRefusing, "the key in force"},
		{429, "", apiv1.WitnessUnavailable, "429"},
		{307, "", apiv1.WitnessUnavailable, "307"},
		{409, "soon", apiv1.WitnessUnavailable, "without the size"},
		{409, "0\n", apiv1.WitnessUnavailable, "again and again"},
		{200, "", apiv1.WitnessUnavailable, "no valid cosignature"},
		{200, cosign(m.name, lt.PrivateKey(2), head), apiv1.WitnessUnavailable, "no valid cosignature"},
		{200, cosign(m.name, m.private, other), apiv1.WitnessUnavailable, "no valid cosignature"},
		{200, cosign("stranger", lt.PrivateKey(2), head) + cosign(m.name, m.private, head), apiv1.WitnessCosigning, ""},
		{409, "2\n", apiv1.WitnessForked, "does not extend"},
	} {
		m.answer(c.status, c.body)
		wantState(t, s.Witnesses, c.state, c.problem)
	}
	if best := s.Witnesses.Best(); string(best) != string(head)+cosign(m.name, m.private, head) {
		t.Errorf("kept %s", best)
	}
}

func TestAForkIsToldOnceAndOutlastsAnOutage(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	m := addMock(t, s, 1)
	var told []apiv1.WitnessState
	size := s.Ledger.Size
	open := func() *witness.Set {
		set, err := witness.Open(witness.Options{
			Path: s.Options.Dir.Witnesses(), Ledger: s.Ledger, Changed: func(w apiv1.WitnessStatus) { told = append(told, w.State) },
			Size: func(context.Context) (uint64, error) { return size(), nil },
		})
		lt.Must(t, err)
		return set
	}
	grow(s)
	wantState(t, open(), apiv1.WitnessCosigning, "")
	m.hold(record.Head{}) // it lost its state
	wantState(t, open(), apiv1.WitnessCosigning, "")

	m.hold(record.Head{Size: 4})
	size = func() uint64 { return 4 } // another replica was quicker
	wantState(t, open(), apiv1.WitnessCosigning, "")
	size = s.Ledger.Size
	wantState(t, open(), apiv1.WitnessForked, "a head of 4 records, and this ledger has 3")
	grow(s)
	grow(s)
	wantState(t, open(), apiv1.WitnessForked, "does not extend")
	m.instead.Store(new(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })))
	wantState(t, open(), apiv1.WitnessForked, "does not extend")
	if !slices.Equal(told, []apiv1.WitnessState{apiv1.WitnessCosigning, apiv1.WitnessForked}) {
		t.Errorf("told %v", told)
	}
}

func TestAQuorumCountsEachKeyOnceAndEachByte(t *testing.T) {
	head := []byte("ledger.test\n1\n" + strings.Repeat("A", 43) + "=\n\n")
	head = append(head, cosign("a", lt.PrivateKey(1), head)+cosign("alias", lt.PrivateKey(1), head)...)
	a, alias, b := keyOf(t, "a", 1), keyOf(t, "alias", 1), keyOf(t, "b", 2)
	if _, err := verify.Witnessed(head, []verify.Witness{a, alias, a, b}, 2); !errors.Is(err, verify.ErrNotWitnessed) {
		t.Errorf("one key under two names: %v", err)
	}
	if _, err := verify.Witnessed(head, []verify.Witness{a}, 2); err == nil || errors.Is(err, verify.ErrNotWitnessed) {
		t.Errorf("a quorum above the witnesses: %v", err)
	}
	_, err := a.Cosignature(head)
	lt.Must(t, err)
	for i := range bytes.Index(head, []byte("==\n")) - 1 { // the last digit has spare bits
		changed := bytes.Clone(head)
		changed[i] ^= 1
		if got, err := a.Cosignature(changed); err == nil {
			t.Errorf("byte %d changed, and gave %+v", i, got)
		}
	}
}

func FuzzWitness(f *testing.F) {
	key := keyOf(f, "a", 1)
	head := []byte("ledger.test\n1\n" + strings.Repeat("A", 43) + "=\n\n")
	f.Add(key.String(), append(head, cosign("a", lt.PrivateKey(1), head)...))
	f.Fuzz(func(t *testing.T, text string, signed []byte) {
		if parsed, err := verify.ParseWitness(text); err == nil {
			if again, err := verify.ParseWitness(parsed.String()); err != nil || again != parsed {
				t.Fatalf("%q is written as %q", text, parsed)
			}
		}
		if got, err := key.Cosignature(signed); err == nil && (!bytes.HasPrefix(signed, head) || got.Time.Unix() != noon) {
			t.Fatalf("nobody cosigned %q", signed)
		}
	})
}
