package sdk

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
)

// withDefaultSpools returns a function that opens a client on them, which delivers nothing.
func withDefaultSpools(t *testing.T) func(token string, limit int64) *Client {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("HBLEDGER_SPOOL", "")
	server := unavailable(t)
	return func(token string, limit int64) *Client {
		c, err := Open(Options{Server: server, Token: token, SpoolBytes: limit})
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
