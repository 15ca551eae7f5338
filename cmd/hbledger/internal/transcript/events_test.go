package transcript_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

func call(id string, second int64, targets ...string) *transcript.Call {
	c := &transcript.Call{ID: id, Time: time.Unix(second, 0), Outcome: events.Succeeded}
	for _, target := range targets {
		c.Effects = append(c.Effects, events.Effect{Type: events.WriteFile, Target: target})
	}
	return c
}

func session(id string, calls ...*transcript.Call) *transcript.Session {
	return &transcript.Session{Runtime: "r", ID: id, Calls: calls, Start: calls[0].Time, End: calls[len(calls)-1].Time}
}

// Hooks and readings of a growing transcript, each of which may be cut off, end with one start, each effect once and a finish.
func TestAnyHistoryEndsWithEachEffectOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var calls []*transcript.Call
		var want, got, ids []string
		for i := range rapid.IntRange(1, 6).Draw(t, "calls") {
			targets := []string{fmt.Sprint(i, "a"), fmt.Sprint(i, "b"), fmt.Sprint(i, "c")}[:rapid.IntRange(1, 3).Draw(t, "effects")]
			calls, want = append(calls, call(fmt.Sprint("c/", i), int64(i), targets...)), append(want, targets...)
		}
		deliver := func(s *transcript.Session, limit int) {
			for event := range s.Events(nil, apiv1.Recorded{IDs: ids}) {
				if limit--; limit < 0 {
					return
				}
				if slices.Contains(ids, event.ID) || (len(ids) == 0) != (event.Data.EventType() == events.TypeRunStarted) {
					t.Fatalf("%s after %q", event.ID, ids)
				}
				if ids = append(ids, event.ID); event.Data.EventType() == events.TypeEffectObserved {
					got = append(got, event.Data.(*events.Effect).Target)
				}
			}
		}
		for range rapid.IntRange(0, 6).Draw(t, "deliveries") {
			from := rapid.IntRange(0, len(calls)-1).Draw(t, "from")
			part := session("s", calls[from:rapid.IntRange(from+1, len(calls)).Draw(t, "to")]...)
			part.Open = rapid.Bool().Draw(t, "open")
			deliver(part, rapid.IntRange(0, 10).Draw(t, "limit"))
		}
		deliver(session("s", calls...), 100)
		count := len(ids)
		deliver(session("s", calls...), 100)
		if slices.Sort(got); !slices.Equal(got, want) || len(ids) != count || !strings.HasPrefix(ids[count-1], "finished") {
			t.Fatalf("got %q by %q, want %q", got, ids, want)
		}
	})
}

func TestAnUnlistedCallStandsForOneCallOfTheTranscript(t *testing.T) {
	hooked := call(transcript.MadeUpPrefix+"random", 1, "a")
	hooked.Unlisted = true
	var ids, added []string
	for event := range session("s", hooked).Events(nil, apiv1.Recorded{}) {
		ids = append(ids, event.ID)
	}
	for range 2 {
		for event := range session("s", call("1", 1, "a"), call("2", 2, "a")).Events(nil, apiv1.Recorded{IDs: ids}) {
			if ids = append(ids, event.ID); event.Data.EventType() == events.TypeEffectObserved {
				added = append(added, event.Data.(*events.Effect).Call)
			}
		}
	}
	if !slices.Equal(added, []string{"2"}) {
		t.Errorf("added %q, want only the second call", added)
	}
}

func TestMerge(t *testing.T) {
	waiting := call("2", 2, "b")
	waiting.Outcome = ""
	parent, subagent := session("s", call("1", 1, "a"), waiting), session("s", call("2", 2, "b"), call("3", 3, "c"))
	parent.Workspace, subagent.Workspace = "/w", "/w/sub"
	resumed := session("resumed", call("1", 1, "a"), call("4", 4, "d"))
	stranger := session("stranger", call("1", 1, "other"), call("5", 5, "e"))
	var got []string
	sessions := transcript.Merge([]*transcript.Session{stranger, resumed, subagent, parent})
	if err := transcript.DropCopies(sessions, nil); err != nil {
		t.Fatal(err)
	}
	for _, s := range sessions {
		for _, c := range s.Calls {
			got = append(got, fmt.Sprint(s.ID, s.Workspace, " ", c.ID, " ", c.Outcome))
		}
	}
	want := []string{"s/w 1 succeeded", "s/w 2 succeeded", "s/w 3 succeeded", "resumed 4 succeeded", "stranger 1 succeeded", "stranger 5 succeeded"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheDefaultDeclarationIsMarked(t *testing.T) {
	s := &transcript.Session{Workspace: "/w", ApprovalsDisabled: true}
	if got := s.Started(nil); len(got.Declared) != 9 || got.Labels[transcript.DeclarationLabel] != transcript.DefaultDeclaration || got.Approvals != events.ApprovalsDisabled {
		t.Errorf("by default: got %+v", got)
	}
	if got := s.Started(&events.RunStarted{Declared: events.Declare()}); len(got.Declared) != 0 || got.Labels[transcript.DeclarationLabel] != "" || got.Workspace != "/w" {
		t.Errorf("with an empty declaration: got %+v", got)
	}
}
