package service_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

var marked = strings.Join(ledgertest.Markers(), "/")

// markedRun has the markers in a label, a finding, a pending checkpoint and a rejected event.
func markedRun(subject string) []string {
	return []string{
		ledgertest.Event(subject, 1, "run.started", fmt.Sprintf(`{"labels":{"note":%q}}`, marked)),
		ledgertest.Write(subject, 2, marked),
		ledgertest.Event(subject, 3, "checkpoint.requested", fmt.Sprintf(`{"name":%q}`, marked)),
		ledgertest.Event(subject, 4, "effect.observed", fmt.Sprintf(`{"target":[%q]}`, marked)),
	}
}

func plainRun(subject string) []string {
	return []string{ledgertest.Event(subject, 1, "run.started", `{}`), ledgertest.Write(subject, 2, "stays.txt")}
}

func residue(t *testing.T, r *servicetest.Running, in ...string) []string {
	t.Helper()
	return ledgertest.Residue(t, vfs.Default, r.Options.Dir.Path(in...), ledgertest.Markers()...)
}

func mustBeGone(t *testing.T, r *servicetest.Running) {
	t.Helper()
	if found := residue(t, r); found != nil {
		t.Fatalf("the content is still in %s", found)
	}
}

// soonGone is for what the service removes without being asked.
func soonGone(t *testing.T, r *servicetest.Running) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); residue(t, r) != nil && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	mustBeGone(t, r)
}

func mustErase(t *testing.T, r *servicetest.Running, run string) apiv1.Erasure {
	t.Helper()
	e, err := r.Eraser.Erase(t.Context(), apiv1.Operator, run, "asked")
	if ledgertest.Must(t, err); !e.Scrubbed {
		t.Fatalf("the erasure waits: %s", e.Waiting)
	}
	return e
}

// projected is all that the projections show.
func projected(t *testing.T, r *servicetest.Running) string {
	t.Helper()
	ledgertest.Must(t, r.Sealer.WaitSealed(t.Context(), ""))
	var all []any
	for row, err := range r.Projections.Runs(store.Filter{}) {
		ledgertest.Must(t, err)
		all = append(all, row, r.Run(row.Value.Name))
	}
	for row, err := range r.Projections.Findings(store.Filter{}) {
		ledgertest.Must(t, err)
		all = append(all, row)
	}
	for row, err := range r.Projections.Checkpoints(store.Filter{}) {
		ledgertest.Must(t, err)
		all = append(all, row)
	}
	text, err := json.Marshal(all)
	ledgertest.Must(t, err)
	return string(text)
}

func mustRebuildTheSame(t *testing.T, r *servicetest.Running) {
	t.Helper()
	live := projected(t, r)
	ledgertest.Must(t, r.Projector.Rebuild(t.Context()))
	if rebuilt := projected(t, r); rebuilt != live {
		t.Fatalf("live:\n%s\nrebuilt:\n%s", live, rebuilt)
	}
}

func TestEraseLeavesNoTraceInAnyFile(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	r.Send(apiv1.Local, append(markedRun("gone"), plainRun("kept")...)...)
	projected(t, r)
	r = r.Restart() // which moves the logs into tables
	r.Send(apiv1.Local, ledgertest.Write("gone", 5, marked+"/more"), ledgertest.Write("kept", 3, "too.txt"))
	ledgertest.Must(t, os.MkdirAll(r.Options.Dir.Spool(), 0o700))
	for name, session := range map[string]string{"1.json.damaged": `"gone","calls":[{"command":"` + marked, "2.json.damaged": `"gone2","calls":[{`} {
		ledgertest.Must(t, os.WriteFile(filepath.Join(r.Options.Dir.Spool(), name), []byte(`{"session":{"runtime":"codex","id":`+session), 0o600))
	}
	kept, _ := json.Marshal(r.Run("local/kept"))
	projected(t, r)
	_, err := r.Alerter.Feed(t.Context())
	ledgertest.Must(t, err)
	for _, marker := range ledgertest.Markers() {
		found := strings.Join(ledgertest.Residue(t, vfs.Default, string(r.Options.Dir), marker), "\n")
		for _, pattern := range []string{`ledger/store/\d+\.sst`, `ledger/store/\d+\.log`, `projections/\d+\.sst`, `HBLEDGER/msgs`, `ALERTS/msgs`, `damaged`} {
			if !regexp.MustCompile(pattern).MatchString(filepath.ToSlash(found)) {
				t.Fatalf("before the erasure the search does not find %q in %s, only in\n%s", marker, pattern, found)
			}
		}
	}

	e := mustErase(t, r, "local/gone")
	mustBeGone(t, r)
	r.MustVerify()
	if now, _ := json.Marshal(r.Run("local/kept")); string(now) != string(kept) {
		t.Errorf("another run changed:\n%s\n%s", kept, now)
	}
	if _, err := os.Stat(filepath.Join(r.Options.Dir.Spool(), "2.json.damaged")); err != nil {
		t.Errorf("another session's file: %v", err)
	}
	if again := mustErase(t, r, "local/gone"); again.Position != e.Position || again.Records != 5 || e.Records != 5 {
		t.Errorf("erased %+v, and then %+v", e, again)
	}
	mustRebuildTheSame(t, r)

	// Late messages go while the service runs, and at the latest when it stops.
	for seq, stop := range []func(){func() { soonGone(t, r) }, func() { mustRebuildTheSame(t, r); r.Send(apiv1.Local, markedRun("gone")...); r.Stop() }} {
		if got := r.Send(apiv1.Local, ledgertest.Write("gone", 6+seq, marked), ledgertest.Write("kept", 4+seq, "late.txt")); got[0].Status != events.Erased || got[1].Status != events.Appended {
			t.Fatalf("a late message gets %+v", got)
		}
		stop()
		mustBeGone(t, r)
	}
}

func TestAnErasureThatEventsOvertakeIsScrubbedAtShutdownAndRebuildsTheSame(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	r.Send(ledgertest.Runtime, plainRun("gone")...)
	plan, err := r.Eraser.Plan(t.Context(), "bot/gone")
	ledgertest.Must(t, err)
	r.Send(ledgertest.Runtime, append(markedRun("gone")[2:], ledgertest.Event("gone", 5, "effect.observed", fmt.Sprintf(`{"type":"deleteFile","target":%q}`, marked)))...)
	projected(t, r)
	_, err = r.Submitter.Act(t.Context(), apiv1.Operator, record.Act{Run: plan.Run, Erasure: &record.Erasure{Reason: "asked", Records: plan.Records, Findings: plan.Findings}})
	ledgertest.Must(t, err)
	r.Stop()
	mustBeGone(t, r)
	r = r.Restart()
	r.MustVerify()
	if live := projected(t, r); !strings.Contains(live, "those of its first 2 records, of the 5") {
		t.Errorf("nothing says that the list of findings is short: %s", live)
	}
	mustRebuildTheSame(t, r)
}

func TestEraseBesideIngestReadersAndRebuilds(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	r.Send(ledgertest.Runtime, markedRun("gone")...)
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	repeat := func(pause time.Duration, work func(n int) error) {
		others.Go(func() {
			for n := 1; ctx.Err() == nil; n++ {
				if err := work(n); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
				time.Sleep(pause)
			}
		})
	}
	// The stream is never empty, so the erasure ends once a whole file of it has passed. Large events get there on any machine.
	for _, run := range []string{"busy1", "busy2", "busy3"} {
		repeat(2*time.Millisecond, func(n int) error {
			_, err := r.Submitter.Submit(ctx, ledgertest.Runtime, []byte(ledgertest.Event(run, n, "note", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 32<<10)))))
			return err
		})
	}
	repeat(10*time.Millisecond, func(int) error {
		return r.Operator.Get(ctx, client.Path(nil, "findings"), new(apiv1.List[apiv1.Finding]))
	})
	repeat(400*time.Millisecond, func(int) error { return r.Projector.Rebuild(ctx) })
	repeat(300*time.Millisecond, func(int) error {
		result, err := query.Verify(ctx, r.Ledger, apiv1.VerifyRequest{}, nil)
		if err == nil && !result.OK {
			return result.Fault
		}
		return err
	})
	_, err := r.Eraser.Erase(t.Context(), apiv1.Operator, "bot/gone", "asked")
	ledgertest.Must(t, err)
	mustErase(t, r, "bot/gone") // a slow machine may need the second wait
	mustBeGone(t, r)
	stop()
	others.Wait()
	r.MustVerify()
	mustRebuildTheSame(t, r)
}

func TestRetentionErasesWhatIsOldAndNotHeld(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	const old = 20
	for n := range old {
		r.Send(ledgertest.Runtime, markedRun(fmt.Sprint("old", n))...)
	}
	r.Send(ledgertest.Runtime, append(markedRun("sly"), ledgertest.Event("sly", 5, "run.finished", `{"phase":"Erased"}`))...)
	r.Send(ledgertest.Runtime, append(plainRun("held"), plainRun("resumed")...)...)
	r.Send(ledgertest.Runtime, fmt.Sprintf("%q", marked))
	ledgertest.Must(t, r.Sealer.WaitSealed(t.Context(), ""))
	time.Sleep(time.Millisecond)
	now := time.Now().Add(time.Hour)
	r.Send(ledgertest.Runtime, append(plainRun("young"), ledgertest.Write("resumed", 3, "again.txt"), `"a young stray"`)...)
	expire := func(want int64) {
		t.Helper()
		if erased, err := r.Eraser.Expire(t.Context(), time.Hour, now); err != nil || erased != want {
			t.Fatalf("%d erasures (%v), want %d", erased, err, want)
		}
	}
	change := func(do func(context.Context, events.Sender, string, string) (*apiv1.Hold, error), run string) {
		t.Helper()
		_, err := do(t.Context(), apiv1.Operator, run, "matter")
		ledgertest.Must(t, err)
	}
	change(r.Eraser.PlaceHold, "bot/held")
	change(r.Eraser.PlaceHold, "")
	expire(0)
	change(r.Eraser.ReleaseHold, "")
	expire(old + 2)
	expire(0)
	soonGone(t, r)
	for _, run := range []string{"bot/held", "bot/resumed", "bot/young"} {
		if phase := r.Run(run).Status.Phase; phase != projections.PhaseRunning {
			t.Errorf("%s is %s", run, phase)
		}
	}
	if strays, err := r.Eraser.Plan(t.Context(), ""); err != nil || strays.Records != 1 {
		t.Errorf("the strays left are %+v (%v), want the young one", strays, err)
	}
	change(r.Eraser.ReleaseHold, "bot/held")
	expire(1)
	r.MustVerify()
	mustRebuildTheSame(t, r)
}

func TestAServiceAppliesItsRetentionPeriod(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{Retention: 100 * time.Millisecond})
	r.Send(ledgertest.Runtime, markedRun("gone")...)
	soonGone(t, r)
	if erasure := r.Run("bot/gone").Status.Erasure; erasure == nil || erasure.Reason != "the retention period of 100ms is over" {
		t.Fatalf("the run's erasure is %+v", erasure)
	}
}

func TestOnlyAnAdminErasesOrHolds(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	r.Send(ledgertest.Runtime, plainRun("kept")...)
	size := r.Ledger.Size()
	refused := func(c *client.Client, status int, reason string, route ...string) {
		t.Helper()
		err := c.Call(t.Context(), http.MethodPost, client.Path(nil, route...), apiv1.NewErasure{Reason: reason}, new(any))
		if got, ok := errors.AsType[*client.Error](err); !ok || got.Status != status {
			t.Errorf("%s: %v, want status %d", route, err, status)
		}
	}
	routes := [][]string{{"runs", "bot/kept", "erasure"}, {"strays", "erasure"}, {"holds"}, {"holds", "release"}}
	for _, sender := range []events.Sender{ledgertest.Runtime, ledgertest.Approver, ledgertest.Auditor} {
		c := r.Operator.As(r.Token(sender))
		for _, route := range routes {
			refused(c, http.StatusForbidden, "asked", route...)
		}
	}
	for _, route := range routes {
		refused(r.Operator, http.StatusBadRequest, " ", route...)
		refused(r.Operator, http.StatusBadRequest, strings.Repeat("x", 1025), route...)
	}
	refused(r.Operator, http.StatusNotFound, "asked", "runs", "bot/kep", "erasure")
	refused(r.Operator, http.StatusNotFound, "asked", "holds", "release")
	if r.Ledger.Size() != size {
		t.Error("a refusal left a record")
	}
}

func TestEraseAnswersForTheStraysThatNameTheRun(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	tooEarly := func(subject string) {
		r.Send(ledgertest.Approver, ledgertest.Event("bot/"+subject, 1, "checkpoint.decided", fmt.Sprintf(`{"name":%q,"action":"approve"}`, marked)))
		r.Send(ledgertest.Runtime, plainRun(subject)...)
	}
	tooEarly("first")
	r.Send(ledgertest.Runtime, `"another's stray"`)
	mustErase(t, r, "bot/first")
	mustBeGone(t, r)

	tooEarly("second")
	if e, err := r.Eraser.Erase(t.Context(), apiv1.Operator, "bot/second", "asked"); err != nil || e.Scrubbed || e.Strays != 1 {
		t.Errorf("got %+v, %v", e, err)
	}
	if e := mustErase(t, r, ""); e.Records != 2 {
		t.Errorf("%d strays were left, want the other's too", e.Records)
	}
	mustErase(t, r, "bot/second")
	mustBeGone(t, r)
}
