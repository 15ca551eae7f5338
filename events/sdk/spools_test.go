package sdk

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// withDefaultSpools returns a function that opens a client on them, which delivers nothing.
func withDefaultSpools(t *testing.T) func(token string, limit int64) *Client {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("HBLEDGER_SPOOL", "")
	server := unavailable(t)
	return func(token string, limit int64) *Client {
		c, err := Open(Options{Server: server, Token: token, SpoolBytes: limit, FinishWait: -1, OnError: func(error) {}})
		must(t, err)
		t.Cleanup(func() { _ = abandon(c) })
		return c
	}
}

func subjectsIn(t *testing.T, c *Client) string {
	var subjects []string
	for _, event := range spooled(t, c) {
		subjects = append(subjects, event.Subject)
	}
	return strings.Join(subjects, " ")
}

func TestProcessesOfOneProgramRunAtOnceAndLeaveNothingBehind(t *testing.T) {
	start := withDefaultSpools(t)
	var clients []*Client
	for i := range 4 {
		clients = append(clients, start("token-a", 0))
		must(t, resume(t, clients[i], fmt.Sprint("run", i)).Finish())
	}
	for _, ended := range []int{0, 2, 3} {
		_ = abandon(clients[ended])
	}
	if other := start("token-b", 0); subjectsIn(t, other) != "" || strings.Contains(other.spoolDir, "token-b") {
		t.Errorf("another token's client has %q in %s", subjectsIn(t, other), other.spoolDir)
	}
	next := start("token-a", 0)
	must(t, resume(t, next, "new").Finish())
	for want, c := range map[string]*Client{"run0 run2 run3 new": next, "run1": clients[1], "": start("token-a", 0)} {
		if got := subjectsIn(t, c); got != want {
			t.Errorf("%s holds %q, want %q", c.spoolDir, got, want)
		}
	}
}

func TestARunIsResumedAfterWhatACrashedProcessLeftOfIt(t *testing.T) {
	start := withDefaultSpools(t)
	crashed, running := start("token", 0), start("token", 0)
	must(t, resume(t, crashed, "r").Effect(events.Effect{Type: events.AccessSecret}))
	_ = abandon(crashed)
	must(t, resume(t, running, "r").Finish())
	if got := spooled(t, running); len(got) != 2 || got[0].Type != events.TypeEffectObserved {
		t.Errorf("the spool holds %+v", got)
	}
}

func TestEventsAreAdoptedPastTheLimit(t *testing.T) {
	start := withDefaultSpools(t)
	first, second := start("token", 0), start("token", 0)
	large := events.Effect{Type: events.ReadFile, Target: strings.Repeat("x/", minSpoolBytes/3)}
	must(t, errors.Join(resume(t, first, "first").Effect(large), resume(t, second, "second").Effect(large)))
	_, _ = abandon(first), abandon(second)
	next := start("token", minSpoolBytes)
	if got := subjectsIn(t, next) + "," + subjectsIn(t, start("token", minSpoolBytes)); got != "first second," {
		t.Errorf("the spools hold %s", got)
	}
	if err := resume(t, next, "new").Finish(); !errors.Is(err, ErrSpoolFull) {
		t.Errorf("a new event past the limit: %v", err)
	}
}

func TestAFinishedRunIsInTheLedgerWithoutClose(t *testing.T) {
	for _, transport := range transports {
		dir, subject := t.TempDir(), "unclosed-"+transport
		c := open(t, Options{Server: shared.urls[transport], Token: shared.token, Spool: dir, FinishWait: time.Minute})
		run, err := c.Start(subject, events.RunStarted{})
		must(t, errors.Join(err, run.Effect(events.Effect{Type: events.AccessSecret}), run.Finish()))
		c.stop() // as the end of the process would
		if got := shared.show(t, subject); got.Phase != "Completed" || len(got.ObservedSideEffects) != 1 {
			t.Errorf("%s: %+v", transport, got)
		}
		if left, _ := filepath.Glob(filepath.Join(dir, "*.spool")); len(left) > 0 {
			t.Errorf("%s: delivered events are left in %s", transport, left)
		}
	}
}

func TestEventsThatAreLeftBehindAreReported(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("HBLEDGER_SPOOL", "")
	down := httptest.NewServer(nil)
	down.Close()
	var mu sync.Mutex
	var heard []error
	start := func(token string) *Client {
		c, err := Open(Options{Server: down.URL, Token: token, FinishWait: time.Hour, OnError: func(err error) {
			mu.Lock()
			defer mu.Unlock()
			heard = append(heard, err)
		}})
		must(t, err)
		t.Cleanup(func() { _ = abandon(c) })
		return c
	}
	old := start("old")
	count := func(stranded bool) (n int) {
		mu.Lock()
		defer mu.Unlock()
		for _, err := range heard {
			if errors.Is(err, ErrSpoolStranded) == stranded && strings.Contains(err.Error(), old.spoolDir) {
				n++
			}
		}
		return n
	}
	must(t, errors.Join(resume(t, old, "a").Finish(), resume(t, old, "b").Fail())) // neither waits out an outage
	if start("other"); count(false) != 1 || count(true) != 0 {
		t.Errorf("while the spool is in use: %d reports of a run's end, and %d of stranding", count(false), count(true))
	}
	_ = abandon(old)
	if start("new"); count(true) != 1 {
		t.Errorf("%d reports of stranding", count(true))
	}
}
