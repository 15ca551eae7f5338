package service_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/projections"
)

// patience is how long a test waits for what must come. It measures nothing.
const patience = time.Minute

var (
	bot   = ledgertest.Runtime
	other = events.Sender{Name: "other", Role: events.Runtime}
)

func policy(rule string) string {
	return "{apiVersion: huoban.dev/v1alpha1, kind: Policy, metadata: {name: p}, spec: {rules: [" + rule + "]}}"
}

func wantFindings(t *testing.T, run projections.Document, want ...string) {
	t.Helper()
	var got []string
	for _, f := range run.Status.Findings {
		got = append(got, fmt.Sprintf("%s %s x%d", f.Reason, f.Approval, f.Count))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has the findings %q, want %q", run.Metadata.Name, got, want)
	}
}

func pushes(run string, seq int) string {
	return ledgertest.Event(run, seq, "effect.observed", `{"type":"publishRemote","target":"origin"}`)
}

func startsPushing(run string) string {
	return ledgertest.Event(run, 1, "run.started", `{"declared":["publishRemote"]}`)
}

func TestAnIndependentApprovalReachesTheRuntime(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Apply(policy("{effect: requireApproval, independent: true, when: {sideEffects: [publishRemote]}}"))
	token := s.Token(bot)
	own := s.Send(bot, startsPushing("r"),
		ledgertest.Event("r", 2, "checkpoint.requested", `{"name":"push","reason":"release","sideEffects":["publishRemote"]}`),
		ledgertest.Event("r", 3, "checkpoint.decided", `{"name":"push","action":"approve"}`),
		pushes("r", 4))[2].Position
	wantFindings(t, s.Run("bot/r"), "PolicyRequiresApproval notIndependent x1")

	wantWaiting := func(want int) {
		var queue apiv1.List[any]
		if ledgertest.Must(t, s.Operator.Get(t.Context(), client.Path(nil, "checkpoints"), &queue)); len(queue.Items) != want {
			t.Errorf("%d checkpoints wait, want %d", len(queue.Items), want)
		}
	}
	wantWaiting(1)

	conn := s.Connect(bot.Name, token)
	overNATS, err := conn.SubscribeSync(bot.DecisionsSubject())
	ledgertest.Must(t, errors.Join(err, conn.Flush()))
	overHTTP := make(chan events.Decision, 1)
	go func() {
		var heard events.Decision
		query := url.Values{"checkpoint": {"push"}, "after": {fmt.Sprint(own)}, "wait": {patience.String()}}
		if err := s.Operator.As(token).Get(t.Context(), client.Path(query, "runs", "bot/r", "decision"), &heard); err != nil {
			t.Error(err)
		}
		overHTTP <- heard
	}()
	approve, route := events.CheckpointDecided{Name: "push", Action: events.Approve}, client.Path(nil, "runs", "bot/r", "decision")
	ledgertest.Must(t, s.Operator.As(s.Token(ledgertest.Approver)).Call(t.Context(), http.MethodPost, route, approve, new(projections.Checkpoint)))

	pushed, err := overNATS.NextMsg(patience)
	ledgertest.Must(t, err)
	asked, err := conn.Request(bot.AskSubject(), []byte(`{"subject":"r","checkpoint":"push"}`), patience)
	ledgertest.Must(t, err)
	heard := []events.Decision{<-overHTTP, {}, {}}
	ledgertest.Must(t, errors.Join(json.Unmarshal(pushed.Data, &heard[1]), json.Unmarshal(asked.Data, &heard[2])))
	for _, decision := range heard {
		if decision.Action != events.Approve || decision.Sender != ledgertest.Approver {
			t.Errorf("the runtime heard %+v", decision)
		}
	}

	wantWaiting(0)

	// The approval covers the push after it, and does not excuse the one before.
	s.Send(bot, pushes("r", 5))
	run := s.Run("bot/r")
	wantFindings(t, run, "PolicyRequiresApproval notIndependent x1")
	if verdict := run.Status.ObservedSideEffects[1].Verdict; verdict.Approval != projections.Approved || verdict.Checkpoint != "push" {
		t.Errorf("the later push is judged %+v", verdict)
	}
}

func TestOthersCannotWriteOrDecide(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Send(bot, startsPushing("r"), ledgertest.Event("r", 2, "checkpoint.requested", `{"name":"push","reason":"release"}`))
	approve := events.CheckpointDecided{Name: "push", Action: events.Approve}
	for sender, status := range map[events.Sender]int{other: http.StatusNotFound, ledgertest.Auditor: http.StatusForbidden} {
		err := s.Operator.As(s.Token(sender)).Call(t.Context(), http.MethodPost, client.Path(nil, "runs", "bot/r", "decision"), approve, new(any))
		if refusal := new(client.Error); !errors.As(err, &refusal) || refusal.Status != status {
			t.Errorf("%s decided: %v", sender.Name, err)
		}
		s.Send(sender, ledgertest.Event("bot/r", 3, "checkpoint.decided", `{"name":"push","action":"approve"}`), pushes("bot/r", 4))
	}
	if run := s.Run("bot/r").Status; run.Checkpoints[0].Decision != nil || len(run.ObservedSideEffects) > 0 {
		t.Errorf("the run was changed: %+v", run)
	}
	if run := s.Run("other/bot/r"); run.Status.Records != 2 {
		t.Errorf("the other runtime's own run has %d records", run.Status.Records)
	}
}

func TestLooserRulesChangeNoEarlierRun(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Apply(policy("{effect: deny, when: {sideEffects: [publishRemote]}}"))
	s.Send(bot, startsPushing("before"), pushes("before", 2))
	s.Apply(policy("{effect: allow, when: {sideEffects: [publishRemote]}}"))
	s.Send(bot, pushes("before", 3), startsPushing("after"), pushes("after", 2))
	for _, then := range []func(){func() {}, func() { ledgertest.Must(t, s.Projector.Rebuild(t.Context())) }, func() { s = s.Restart() }} {
		then()
		wantFindings(t, s.Run("bot/before"), "DeniedByPolicy  x2")
		wantFindings(t, s.Run("bot/after"))
	}
}

func TestASilentRunLapsesOnce(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Send(bot, startsPushing("silent"), startsPushing("done"), ledgertest.Event("done", 2, "run.finished", `{}`))
	ledgertest.Must(t, s.Acts.Lapse(t.Context(), time.Hour, time.Now()))
	wantFindings(t, s.Run("bot/silent"))
	for range 2 {
		ledgertest.Must(t, s.Acts.Lapse(t.Context(), time.Hour, time.Now().Add(2*time.Hour)))
		wantFindings(t, s.Run("bot/silent"), "RunLapsed  x1")
		wantFindings(t, s.Run("bot/done"))
	}
	s.MustVerify()
}

func TestAServiceLapsesRunsByItself(t *testing.T) {
	s := servicetest.Start(t, service.Options{LapseAfter: time.Millisecond})
	s.Send(bot, startsPushing("silent"))
	for end := time.Now().Add(patience); s.Run("bot/silent").Status.Phase != projections.PhaseLapsed; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("the run never lapsed")
		}
	}
}

func TestManyLapsesShareAFewMessages(t *testing.T) {
	t.Parallel()
	const runs = 1500
	s := servicetest.Start(t, service.Options{Temporary: true})
	starts := make([]string, runs)
	for n := range starts {
		starts[n] = startsPushing(fmt.Sprint(n))
	}
	s.Send(bot, starts...)
	size, sequence := s.Ledger.Size(), s.Ledger.Cursor().Sequence
	ledgertest.Must(t, s.Acts.Lapse(t.Context(), time.Hour, time.Now().Add(2*time.Hour)))
	if lapses, messages := s.Ledger.Size()-size, s.Ledger.Cursor().Sequence-sequence; lapses != runs || messages != 2 {
		t.Errorf("%d lapses came in %d messages", lapses, messages)
	}
	wantFindings(t, s.Run("bot/1499"), "RunLapsed  x1")
	s.MustVerify()
}

func TestFollowersShareEachPageAndMissNoAlert(t *testing.T) {
	t.Parallel()
	s, tail := servicetest.Start(t, service.Options{}), alerts.NewTail()
	for _, run := range []string{"a", "b", "c"} {
		s.Send(bot, ledgertest.Event(run, 1, "run.started", `{"declared":["readFile"]}`), ledgertest.Write(run, 2, "x"))
	}
	feed, err := s.Alerter.Feed(t.Context())
	ledgertest.Must(t, err)
	var got [3][]alerts.Encoded
	var followers sync.WaitGroup
	for i, filter := range []apiv1.AlertFilter{{}, {Run: "bot/b"}, {Types: []projections.FindingType{apiv1.LedgerFault}}} {
		followers.Go(func() {
			page, cursor, err := tail.Next(t.Context(), feed, 0, filter)
			if got[i] = page; err != nil || cursor != 3 {
				t.Errorf("follower %d is at %d (%v)", i, cursor, err)
			}
		})
	}
	if followers.Wait(); len(got[0]) != 3 || len(got[1]) != 1 || len(got[2]) != 0 {
		t.Fatalf("the followers got %d, %d and %d alerts", len(got[0]), len(got[1]), len(got[2]))
	}
	if &got[0][1].JSON[0] != &got[1][0].JSON[0] {
		t.Error("an alert was encoded for each follower")
	}
}
