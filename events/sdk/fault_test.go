package sdk

// These tests use stand-ins, for faults that the real service cannot be made to show on cue.

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/events"
)

// A standIn keeps the order in which it first saw each event, and pushes back a third of the messages.
type standIn struct {
	mu     sync.Mutex
	random *rand.Rand
	seen   []uint64
}

func newStandIn() *standIn { return &standIn{random: rand.New(rand.NewPCG(1, 2))} }

func (s *standIn) chance() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(3) == 0
}

func (s *standIn) take(message []byte) (receipts []events.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for raw := range events.Split(message) {
		event, _ := events.Parse(raw)
		if !slices.Contains(s.seen, event.Seq) {
			s.seen = append(s.seen, event.Seq)
		}
		receipts = append(receipts, events.Receipt{ID: event.ID, Status: events.Appended})
	}
	return receipts
}

// expectInOrder sends enough to fill many small segments, each of which is at least one message.
func (s *standIn) expectInOrder(t *testing.T, options Options) {
	const count = 300
	options.SpoolBytes = 16 << 10
	c := open(t, options)
	run := resume(t, c, "r")
	for i := 0; i < count; i++ {
		if err := run.Effect(events.Effect{Type: events.ReadFile}); errors.Is(err, ErrSpoolFull) {
			must(t, c.Flush(soon(t)))
			i--
		} else {
			must(t, err)
		}
	}
	must(t, c.Close(soon(t)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.seen) != count || !slices.IsSorted(s.seen) {
		t.Errorf("the events came as %v", s.seen)
	}
}

func answerWith(w http.ResponseWriter, receipts []events.Receipt) {
	_ = json.NewEncoder(w).Encode(events.Receipts{Receipts: receipts})
}

// asRuntime tells every caller that it is a runtime, and leaves the rest to next.
func asRuntime(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/whoami" {
			_ = json.NewEncoder(w).Encode(events.Sender{Name: "rt", Role: events.Runtime})
			return
		}
		next(w, r)
	}
}

func quietTLSServer(t *testing.T, handler http.HandlerFunc) (*httptest.Server, *tls.Config) {
	server := httptest.NewUnstartedServer(asRuntime(handler))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, server.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestHTTPSKeepsOrderThroughPushBackAndLostAnswers(t *testing.T) {
	t.Parallel()
	s := newStandIn()
	server, trust := quietTLSServer(t, func(w http.ResponseWriter, r *http.Request) {
		message, err := io.ReadAll(r.Body)
		if err != nil || s.chance() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		receipts := s.take(message)
		if !s.chance() {
			w.WriteHeader(http.StatusProcessing)
		}
		if unlucky := s.chance(); unlucky && s.chance() {
			receipts = receipts[1:]
		}
		answerWith(w, receipts)
	})
	s.expectInOrder(t, Options{Server: server.URL, TLS: trust})
	expectRefusal(t, Options{Server: server.URL}, "certificate")
}

func expectRefusal(t *testing.T, options Options, saying string) {
	t.Helper()
	c := open(t, options)
	must(t, resume(t, c, "r").Finish())
	for range 2 {
		if err := c.Flush(soon(t)); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), saying) || len(spooled(t, c)) != 1 {
			t.Errorf("want a refusal that says %q, got %v", saying, err)
		}
	}
}

func TestTheAuthoritiesComeFromTheEnvironment(t *testing.T) {
	s, file := newStandIn(), filepath.Join(t.TempDir(), "ca.pem")
	server, _ := quietTLSServer(t, func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body)
		answerWith(w, s.take(message))
	})
	t.Setenv("HBLEDGER_CA", file)
	must(t, os.WriteFile(file, []byte("no certificate"), 0o600))
	if _, err := Open(Options{Server: server.URL, InMemory: true}); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("with a bad file: %v", err)
	}
	must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	s.expectInOrder(t, Options{Server: server.URL})
}

func TestAWaitThatEndsNamesTheLastFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(soon(t))
	defer cancel()
	var asked atomic.Int32
	server := httptest.NewServer(asRuntime(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) > 1 {
			cancel()
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	_, err := resume(t, open(t, Options{Server: server.URL}), "r").Wait(ctx, "push")
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "502 Bad Gateway") {
		t.Errorf("got %v", err)
	}
}

func TestSeveralMessagesAreInFlight(t *testing.T) {
	s, arrived, release := newStandIn(), make(chan struct{}, maxInFlight), make(chan struct{})
	server := httptest.NewServer(asRuntime(func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body)
		receipts := s.take(message)
		w.WriteHeader(http.StatusProcessing)
		arrived <- struct{}{}
		<-release
		answerWith(w, receipts)
	}))
	defer server.Close()
	c := open(t, Options{Server: server.URL})
	for range maxInFlight {
		must(t, resume(t, c, "r").Effect(events.Effect{Type: events.ReadFile}))
		select {
		case <-arrived: // with no Flush, and no receipt for those before it
		case <-soon(t).Done():
			t.Error("an event was held back")
		}
	}
	close(release)
	must(t, c.Close(soon(t)))
}

func TestAnAnswerWithoutReceiptsReleasesNothing(t *testing.T) {
	for _, body := range []string{"<html>Sign in</html>", "{}", `{"receipts":[{}]}`} {
		server := httptest.NewServer(asRuntime(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		t.Cleanup(server.Close)
		failed := make(chan struct{}, 1)
		c := open(t, Options{Server: server.URL, OnError: func(error) { signal(failed) }})
		must(t, resume(t, c, "r").Finish())
		select {
		case <-failed:
		case <-soon(t).Done():
		}
		if len(spooled(t, c)) != 1 {
			t.Errorf("%s was taken for a receipt", body)
		}
	}
}

// serveNATS starts a broker on which the runtime "rt" has the token "token", and hands its messages to take.
func serveNATS(t testing.TB, config *tls.Config, take func(msg *nats.Msg, tell func(events.Receipts))) (url string) {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, Username: "rt", Password: "token", TLSConfig: config})
	must(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	if !broker.ReadyForConnections(time.Minute) {
		t.Fatal("the broker did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(broker), nats.UserInfo("rt", "token"))
	must(t, err)
	t.Cleanup(conn.Close)
	sender := events.Sender{Name: "rt", Role: events.Runtime}
	_, err = conn.Subscribe(sender.InSubject(), func(msg *nats.Msg) {
		take(msg, func(part events.Receipts) {
			data, _ := json.Marshal(part)
			_ = conn.Publish(sender.ReceiptsSubject(), data)
		})
	})
	must(t, errors.Join(err, conn.Flush()))
	return "://rt@" + broker.Addr().String()
}

func TestNATSOverTLSKeepsOrderThroughPushBackAndRepeatedParts(t *testing.T) {
	t.Parallel()
	s := newStandIn()
	certified, trust := quietTLSServer(t, nil)
	url := "tls" + serveNATS(t, &tls.Config{Certificates: certified.TLS.Certificates}, func(msg *nats.Msg, tell func(events.Receipts)) {
		if s.chance() {
			_ = msg.Respond([]byte(`{"error":{"code":503,"description":"maximum bytes exceeded"}}`))
			return
		}
		receipts, name := s.take(msg.Data), msg.Header.Get(events.RequestHeader)
		tell(events.Receipts{Request: "another process's", Receipts: []events.Receipt{{Status: events.Rejected}}, Total: 1})
		for i := range receipts {
			for range 2 { // as from two replicas
				tell(events.Receipts{Request: name, Receipts: receipts[i : i+1], Offset: i, Total: len(receipts)})
			}
		}
		_ = msg.Respond([]byte(`{"stream":"HBLEDGER","seq":` + strconv.Itoa(len(receipts)) + `}`))
	})
	s.expectInOrder(t, Options{Server: url, TLS: trust})
	expectRefusal(t, Options{Server: url}, "certificate")
}
