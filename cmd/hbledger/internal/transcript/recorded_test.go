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

// run stands for a ledger that holds one run, and answers only what it is asked.
type run struct {
	ids []string
	// told has a line for each event but starts and finishes, and listed counts the questions for all IDs.
	told   []string
	listed int
}

func (r *run) ask(ids []string) (apiv1.Recorded, error) {
	if ids == nil || len(r.ids) == 0 {
		r.listed += min(len(r.ids), 1)
		return apiv1.Recorded{IDs: r.ids}, nil
	}
	held := slices.DeleteFunc(slices.Clone(r.ids), func(id string) bool { return !slices.Contains(ids, id) })
	return apiv1.Recorded{IDs: held, Count: len(r.ids), Last: r.ids[len(r.ids)-1]}, nil
}

// hook sends a session as hooks do, and ingest as a whole transcript is sent.
func (r *run) hook(s *transcript.Session) {
	recorded, _ := s.Lookup(r.ask)
	r.take(s, recorded)
}

func (r *run) ingest(s *transcript.Session) { r.take(s, apiv1.Recorded{IDs: r.ids}) }

func (r *run) take(s *transcript.Session, recorded apiv1.Recorded) {
	for event := range s.Events(nil, recorded) {
		if slices.Contains(r.ids, event.ID) {
			r.told = append(r.told, "conflict at "+event.ID)
		}
		r.ids = append(r.ids, event.ID)
		switch data := event.Data.(type) {
		case *events.Effect:
			r.told = append(r.told, fmt.Sprint(data.Call, " ", data.Target, " ", data.Outcome))
		case *events.CheckpointDecided:
			r.told = append(r.told, fmt.Sprint(data.Name, " ", data.Action))
		case *events.ConditionReported:
			r.told = append(r.told, data.Type)
		}
	}
}

// seen is a call as a hook sees it, and read as a transcript has it.
func seen(id, target string, outcome events.Outcome, changes ...func(*transcript.Call)) *transcript.Call {
	c := call(id, 1, target)
	c.Key, c.Outcome = transcript.Key(target), outcome
	for _, change := range changes {
		change(c)
	}
	return c
}

func read(id, target string, outcome events.Outcome, changes ...func(*transcript.Call)) *transcript.Call {
	return seen(id, target, outcome, append(changes, func(c *transcript.Call) { c.Origin.Line = 1 })...)
}

func unlisted(c *transcript.Call) { c.Unlisted = true }
func computed(c *transcript.Call) { c.Unlisted, c.Computed = true, true }
func asked(c *transcript.Call)    { c.Asked = "why" }
func ran(c *transcript.Call)      { c.Ran = true }
func inScript(c *transcript.Call) { c.Script = "script" }

const (
	unknown  = events.OutcomeUnknown
	randomID = "toolu_01ABCDEFGHIJKLMNOPQRSTUV"
)

func TestAccountsOfOneCall(t *testing.T) {
	type calls = []*transcript.Call
	for name, test := range map[string]struct {
		first, then calls
		want        string
	}{
		"a refusal settles an unknown outcome": {calls{seen("1", "a", unknown)}, calls{read("1", "a", events.Blocked)}, "1 a unknown, 1 a blocked"},
		"a success does not":                   {calls{seen("1", "a", unknown)}, calls{read("1", "a", events.Succeeded)}, "1 a unknown"},
		"a refusal hides nothing that ran":     {calls{seen("1", "a", events.Failed)}, calls{read("1", "a", events.Blocked)}, "1 a failed"},
		"it ran in spite of a refusal":         {calls{seen("1", "a", events.Blocked)}, calls{read("1", "a", events.Succeeded)}, "1 a blocked, 1 a succeeded"},
		"an error may be the refusal":          {calls{seen("1", "a", events.Blocked)}, calls{read("1", "a", events.Failed)}, "1 a blocked"},
		"an error is no approval":              {calls{seen("1", "a", "", asked)}, calls{read("1", "a", events.Failed)}, "1 a failed"},
		"a start is one":                       {calls{seen("1", "a", "", asked)}, calls{read("1", "a", events.Failed, ran)}, "1 approve, 1 a failed"},
		"asked and refused":                    {calls{seen("1", "a", "", asked)}, calls{read("1", "a", events.Blocked)}, "1 reject, 1 a blocked"},
		"a reused ID":                          {calls{seen("1", "a", unknown)}, calls{read("1", "b", unknown)}, "1 a unknown, 1 b unknown"},
		"input that a hook rewrote":            {calls{seen(randomID, "rtk a", unknown)}, calls{read(randomID, "a", unknown)}, randomID + " rtk a unknown"},
		"a refused call of a script, twice": {
			calls{seen("exec-1", "a", events.Blocked)}, calls{read("s1", "a", events.Blocked, unlisted), read("s2", "a", events.Blocked, unlisted)},
			"exec-1 a blocked, s2 a blocked",
		},
		"a refusal is not the same call that ran": {
			calls{seen("exec-1", "a", unknown)}, calls{read("s1", "a", events.Blocked, unlisted), read("exec-1", "a", events.Succeeded)},
			"exec-1 a unknown, s1 a blocked",
		},
		"a refused call that was computed, twice": {
			calls{seen("exec-1", "a", events.Blocked)}, calls{read("s1", "?", events.Blocked, computed), read("s2", "?", events.Blocked, computed)},
			"exec-1 a blocked, s2 ? blocked",
		},
		"a script's call is settled under the hook's ID": {calls{seen("exec-1", "a", unknown)}, calls{read("s1", "a", events.Blocked, unlisted)}, "exec-1 a unknown, exec-1 a blocked"},
		"an item that comes late":                        {calls{read("script", "a", unknown, unlisted)}, calls{read("exec-1", "a", events.Succeeded, inScript)}, "script a unknown"},
		"a limit is one loss":                            {calls{seen("1", "a", unknown, func(c *transcript.Call) { c.Lost = "x" })}, calls{read("1", "a", unknown)}, "RecordLost, 1 a unknown"},
	} {
		var r run
		r.hook(session("s", test.first...))
		r.ingest(session("s", test.then...))
		r.ingest(session("s", test.then...))
		if got := strings.Join(r.told, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// However hooks and readings interleave, and whatever each resolves, a call is recorded once and no hook lists the run.
func TestHooksAndTranscriptsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r run
		count := rapid.IntRange(1, 5).Draw(t, "calls")
		account := func(i int) *transcript.Call { // IDs repeat, and readers find different numbers of effects
			c := seen(fmt.Sprint(i%2), fmt.Sprint("main-", i), events.Succeeded)
			c.Effects = append(call("", 0, "x", "y").Effects[:rapid.IntRange(0, 2).Draw(t, "more")], c.Effects...)
			return c
		}
		whole := func(count int) *transcript.Session {
			var calls []*transcript.Call
			for i := range count {
				calls = append(calls, account(i))
			}
			s := session("s", calls...)
			s.Lose("line", "", time.Time{})
			return s
		}
		for range rapid.IntRange(0, 8).Draw(t, "deliveries") {
			if i := rapid.IntRange(0, count-1).Draw(t, "call"); rapid.Bool().Draw(t, "hook") {
				r.hook(session("s", account(i)))
			} else {
				r.ingest(whole(i + 1))
			}
		}
		r.hook(whole(count))
		got := slices.DeleteFunc(r.told, func(line string) bool { return strings.Contains(line, " x ") || strings.Contains(line, " y ") })
		if slices.Sort(got); len(slices.Compact(slices.Clone(got))) != count+1 || len(got) != count+1 || r.listed > 0 {
			t.Fatalf("got %q and %d listings, want %d calls and one loss", got, r.listed, count)
		}
	})
}

func TestApprovalsAreDisabledOnce(t *testing.T) {
	for atStart, want := range map[bool]int{false: 1, true: 0} {
		var r run
		first, hooked, later := session("s", call("1", 1, "a")), session("s", call("2", 2, "b")), session("s", call("3", 3, "c"))
		first.ApprovalsDisabled, hooked.ApprovalsDisabled = atStart, true
		later.DisableApprovals(time.Unix(2, 0))
		for _, s := range []*transcript.Session{first, hooked, later, hooked} {
			r.hook(s)
		}
		if got := strings.Count(fmt.Sprint(r.told), events.ConditionApprovalsDisabled); got != want || len(r.told) != 3+want {
			t.Errorf("disabled at the start %t: got %q", atStart, r.told)
		}
	}
}

func TestARunOfRelease1GetsOnlyWhatIsNew(t *testing.T) {
	r := run{ids: []string{
		"started", "call/1/2/1", "call/2/2/1", "call/1/1/script", "call/1/1/damaged-line-4",
		"unlisted/0000000000000000/1/1/exec-1", "unlisted/1b422cbad0eb6235/1/1/exec-refused", "finished/7",
	}}
	s := session("s", read("1", "a", events.Succeeded), read("exec-0", "b", events.Succeeded, inScript), read("exec-1", "c", events.Succeeded),
		read("other", "d", events.Blocked, unlisted), read("1", "e", events.Succeeded, func(c *transcript.Call) { c.Reused = true }), read("2", "f", unknown))
	s.Lose("damaged-line-4", "", time.Time{})
	r.hook(s)
	r.ingest(s)
	if want := []string{"1~" + transcript.Key("e") + " e succeeded", "2 f unknown"}; !slices.Equal(r.told, want) || len(r.ids) != 11 {
		t.Errorf("got %q by %q, want %q", r.told, r.ids, want)
	}
}

func TestComplete(t *testing.T) {
	resolved := func(c *transcript.Call) { c.Effects[0].Target = "resolved" }
	pushed := func(c *transcript.Call) {
		c.Effects = append(c.Effects, events.Effect{Type: events.PublishRemote, Target: "pushed"})
	}
	hooked := session("s", seen("exec-1", "a", unknown, resolved, ran), seen("exec-2", "b", ""), seen("exec-3", "c", unknown, ran), seen("exec-4", "d", ""))
	hooked.Complete(session("s", read("exec-1", "a", events.Failed, pushed), read("s2", "b", events.Blocked, unlisted),
		read("s3", "c", events.Blocked, unlisted), read("typed", "e", unknown)))
	var r run
	r.hook(hooked)
	want := []string{"exec-1 resolved failed", "exec-1 pushed failed", "exec-2 b blocked", "exec-3 c unknown", "typed e unknown"}
	if !slices.Equal(r.told, want) {
		t.Errorf("got %q, want %q", r.told, want)
	}
}

func TestACopyStaysWithOneSession(t *testing.T) {
	for name, test := range map[string]struct {
		change         func(a, b *transcript.Session)
		inLedger, want string
	}{
		"the one that ended first": {func(_, _ *transcript.Session) {}, "", "b"},
		"the one that began first": {func(_, b *transcript.Session) { b.Start = time.Unix(2, 0) }, "", "a"},
		"not the background one":   {func(_, b *transcript.Session) { b.Lineage.Background = true }, "", "a"},
		"the one that says so":     {func(a, _ *transcript.Session) { a.Lineage.ContinuedIn = []string{"b"} }, "", "a"},
		"the one that has it":      {func(_, _ *transcript.Session) {}, "a", "a"},
		"another line is no copy":  {func(a, _ *transcript.Session) { a.Calls[0].LineID = "other" }, "", "ab"},
		"nor is another agent's":   {func(a, _ *transcript.Session) { a.Runtime = "other" }, "", "ab"},
	} {
		a, b := session("a", call("1", 1, "push"), call("9", 9, "x")), session("b", call("1", 1, "push"), call("4", 4, "y"))
		test.change(a, b)
		var r run
		r.ingest(session("any", call("1", 1, "push")))
		err := transcript.DropCopies([]*transcript.Session{a, b}, func(s *transcript.Session) (apiv1.Recorded, error) {
			return map[string]apiv1.Recorded{test.inLedger: {IDs: r.ids}}[s.ID], nil
		})
		if got := strings.Repeat("a", len(a.Calls)-1) + strings.Repeat("b", len(b.Calls)-1); got != test.want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, test.want)
		}
	}
}
