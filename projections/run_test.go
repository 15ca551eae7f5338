package projections

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func TestRepeatsAreOneFinding(t *testing.T) {
	f := newFeeder(nil)
	f.feed(&events.RunStarted{Declared: events.Declare(events.ReadFile)})
	for i := range 10_000 {
		step := f.feed(&events.Effect{Type: events.WriteFile, Target: fmt.Sprint("file-", i/2)})
		if first := i == 0; len(step.Findings) != 1 || (step.Findings[0].Change == New) != first || step.Changed != first {
			t.Fatalf("write %d gave %+v", i, step)
		}
	}
	findings := f.run.Findings()
	if got := findings[0]; len(findings) != 1 || got.Count != 10_000 || len(got.Targets) != 20 || got.Targets[19] != "file-19" ||
		!got.MoreTargets || got.FirstPosition != 2 || got.LastPosition != 10_001 || got.Rule != "the run: [readFile]" {
		t.Fatalf("got %+v", findings)
	}
}

func TestAMisspeltRiskTagIsAFinding(t *testing.T) {
	for effect, want := range map[string]bool{
		"risk: [forse]": true, "risk: [x-own, SkipHooks]": true, "risk: [remote_code]": true,
		"risk: [x-forse, killProcess]": false, "risk: [destructive]": false, "risk: [forse], outcome: blocked": false,
	} {
		run := startRun(nil, "run.started: {declared: [executeCommand]}", "effect.observed: {type: executeCommand, "+effect+"}")
		if got := slices.ContainsFunc(run.Findings(), func(f Finding) bool {
			return f.Reason == "DeclarationInvalid" && strings.Contains(f.Message, "did you mean")
		}); got != want {
			t.Errorf("%s: got %+v", effect, run.Findings())
		}
	}
}

func TestAnIDDependsOnTheRunAndTheGroupAlone(t *testing.T) {
	const start, write = "run.started: {declared: []}", "effect.observed: {type: writeFile, target: a, stage: one}"
	id := startRun(nil, start, write).Findings()[0].ID
	if want := "7d004b1aae825125"; id != want {
		t.Errorf("the id is %s, and was %s: acknowledgements in existing ledgers name it", id, want)
	}
	longer := startRun(nil, start, "effect.observed: {type: writeFile, target: b, stage: two}", write).Findings()
	if longer[0].ID == id || longer[1].ID != id {
		t.Errorf("got %+v, want only the second to have the id %s", longer, id)
	}
	other := startRun(nil, start)
	other.state.Key = record.RunKey("agent/other")
	if other.send(write).Findings[0].ID == id {
		t.Error("another run's finding has the same id")
	}
}

func TestAnotherTargetReopensAnAcknowledgedFinding(t *testing.T) {
	run := startRun(nil, "run.started: {declared: []}")
	write := func(target string) string {
		return fmt.Sprintf("effect.observed: {type: writeFile, target: %q}", target)
	}
	id := run.send(write("a")).Findings[0].ID
	ack := fmt.Sprintf("{finding.acknowledged: {finding: %q, disposition: expected}, as: auditor}", id)
	expect := func(line string, change Change, state State) {
		t.Helper()
		step := run.send(line)
		if f, _ := run.Finding(id); step.Findings[0].Change != change || f.State != state || (run.Summary().OpenSeverity == "") != (state == StateAcknowledged) {
			t.Fatalf("%s: got %s and %s, want %s and %s", line, step.Findings[0].Change, f.State, change, state)
		}
	}
	expect(ack, Acknowledged, StateAcknowledged)
	expect(write("a"), Repeated, StateAcknowledged)
	expect(write("b"), Reopened, StateOpen)
	expect(write("a"), Repeated, StateOpen)
	expect(ack, Acknowledged, StateAcknowledged)
	expect(write("b"), Repeated, StateAcknowledged)
	expect(write(""), Reopened, StateOpen)
	for i := range maxTargets {
		run.send(write(fmt.Sprint(i)))
	}
	expect(ack, Acknowledged, StateAcknowledged)
	expect(write("b"), Repeated, StateAcknowledged)
	expect(write("19"), Reopened, StateOpen) // seen before, but never listed

	if step := run.send("{finding.acknowledged: {finding: unheard-of}, as: auditor}"); step.Findings != nil {
		t.Errorf("an unknown id touched %v", step.Findings)
	}
}

func TestABypassSaysWhyThereWasNoApproval(t *testing.T) {
	rules := rulesOf(t, parseShort("{kind: Policy, name: p, spec: {rules: [{effect: requireApproval, independent: true}]}}"))
	const request = `checkpoint.requested: {name: c, reason: r, expiresAt: "2026-06-23T12:01:00Z"}`
	decide := func(action string) string {
		return "{checkpoint.decided: {name: c, action: " + action + "}, as: approver}"
	}
	for want, lines := range map[Approval][]string{
		ApprovalNone:             nil,
		ApprovalPending:          {request},
		ApprovalRejected:         {request, decide("reject")},
		ApprovalChangesRequested: {request, decide("revise")},
		ApprovalSkipped:          {request, decide("skip")},
		ApprovalExpired:          {strings.Replace(request, "01:00", "00:03", 1), decide("approve")},
		ApprovalNotIndependent:   {request, "checkpoint.decided: {name: c, action: approve}"},
	} {
		run := startRun(rules, append([]string{"run.started: {declared: [writeFile]}"}, lines...)...)
		step := run.send("effect.observed: {type: writeFile, target: a}")
		if f := run.Findings(); len(f) != 1 || f[0].Approval != want || step.Verdict.Approval != want || f[0].Rule != `Policy "p" rule 1` {
			t.Errorf("want %s, got %+v and %+v", want, f, step.Verdict)
		}
	}
}

func TestAnApprovedEffectStaysUndeclaredAndShowsItsCheckpoint(t *testing.T) {
	run := startRun(nil, "run.started: {declared: [readFile]}")
	if step := run.send("checkpoint.requested: {name: push, reason: r, call: t1}"); step.Checkpoint.Phase != "Pending" || run.Summary().Pending != 1 {
		t.Fatalf("got %+v", step.Checkpoint)
	}
	heard := run.send("{checkpoint.decided: {name: push, action: approve, by: alice}, as: approver}").Checkpoint.Wire("run")
	if heard.Action != events.Approve || heard.By != "alice" || heard.Sender.Role != events.Approver || run.Summary().Pending != 0 {
		t.Fatalf("the runtime hears %+v", heard)
	}
	if step := run.send("checkpoint.decided: {name: push, action: reject}"); step.Checkpoint != nil {
		t.Fatalf("the runtime's decision had force: %+v", step.Checkpoint)
	}
	step := run.send("effect.observed: {type: publishRemote, target: origin, call: t1}")
	want := `{"type":"publishRemote","target":"origin","call":"t1","time":"2026-06-23T12:00:05Z","position":18,"findings":["` + run.Findings()[0].ID + `"],` +
		`"checkpoint":"push","verdict":{"declared":false,"declaration":"the run","policy":"requireApproval","rule":"the default for sensitive side effects",` +
		`"needsApproval":true,"approval":"approved","checkpoint":"push","decidedBy":"the-approver","severity":"high"}}`
	if got := asJSON(step.Entry()); got != want {
		t.Errorf("entry:\n%s\nwant:\n%s", got, want)
	}
}

func TestDocument(t *testing.T) {
	run := startRun(nil,
		`run.started: {declared: [{type: readFile, targets: ["src/**"]}], sandbox: {network: true, secrets: false}, labels: {team: docs}}`,
		"effect.observed: {type: writeFile, target: a}", "effect.observed: {type: deleteFile, target: a}",
		"effect.observed: {type: writeFile, outcome: blocked}", "artifact.produced: {name: a, hash: 'sha256:00'}")
	conditions := func() (list []string) {
		for _, c := range run.Document().Status.Conditions {
			list = append(list, c.Type+" "+c.Status+" "+c.Reason)
		}
		return list
	}
	want := []string{
		"UndeclaredSideEffectObserved True RuntimeObservedUnexpectedWrite", "SideEffectBlocked True BlockedByRuntime",
		"SandboxDeclared True DeclaredByRuntime", "RecordComplete False RunNotFinished",
	}
	if got := conditions(); !slices.Equal(got, want) {
		t.Errorf("conditions %q, want %q", got, want)
	}
	if step := run.send("run.finished: {phase: Failed}"); !step.Changed || conditions()[3] != "RecordComplete True RunFinished" {
		t.Errorf("once finished, conditions are %q", conditions())
	}
	if run.send("effect.observed: {}"); conditions()[4] != "RecordComplete False EventRejected" {
		t.Errorf("after a rejection, conditions are %q", conditions())
	}

	d := run.Document()
	tallies := []Tally{
		{Type: events.ReadFile, Declared: true, Targets: []string{"src/**"}},
		{Type: events.WriteFile, Observed: 1, Undeclared: 1, Flagged: 1, Blocked: 1},
		{Type: events.DeleteFile, Observed: 1, Undeclared: 1, Flagged: 1},
	}
	if !reflect.DeepEqual(d.Status.SideEffects, tallies) || d.Status.Phase != PhaseFailed || d.Status.Records != 7 || len(d.Status.Artifacts) != 1 ||
		d.Metadata.Subject != "run" || d.Metadata.Labels["team"] != "docs" || d.Status.Findings[0].Severity != High {
		t.Errorf("got %s", asJSON(d))
	}
	if got := run.Summary().Findings; got != (FindingCounts{High: 1, Medium: 2, Low: 1, Open: 4, Total: 4}) {
		t.Errorf("counts %+v", got)
	}
}

func TestPhases(t *testing.T) {
	run := startRun(nil)
	for _, c := range []struct {
		line, phase string
		open        bool
	}{
		{"run.started: {declared: [readFile], resumable: true}", PhaseRunning, true},
		{"lapse: {records: 1}", PhaseLapsed, false},
		{"checkpoint.requested: {name: c, reason: r}", PhaseRunning, true},
		{"run.finished: {}", PhaseCompleted, false},
		{"effect.observed: {type: readFile}", PhaseRunning, true},
		{"checkpoint.decided: {name: c, action: abort}", PhaseAborted, true},
		{"run.finished: {}", PhaseAborted, false},
	} {
		if step, s := run.send(c.line), run.Summary(); !step.Changed || s.Phase != c.phase || s.Open != c.open {
			t.Fatalf("%s: changed %v, phase %s, open %v", c.line, step.Changed, s.Phase, s.Open)
		}
	}
}

func TestCaps(t *testing.T) {
	blocked := func(t events.SideEffect, stage int) *events.Effect {
		return &events.Effect{Type: t, Stage: fmt.Sprint(stage), Outcome: events.Blocked}
	}
	for name, c := range map[string]struct {
		room int // beside the run's own checkpoint and source
		one  func(f *feeder, i int)
	}{
		"checkpoints": {maxCheckpoints - 1, func(f *feeder, i int) { f.feed(&events.CheckpointRequested{Name: fmt.Sprint(i), Reason: "r"}) }},
		"bytes of checkpoints": {127, func(f *feeder, i int) {
			scope := events.Declarations{{Type: events.SendMessage, Targets: []string{strings.Repeat("x", 128<<10)}}}
			f.feed(&events.CheckpointRequested{Name: fmt.Sprint(i), Reason: "r", SideEffects: scope})
		}},
		"stages":   {maxStages, func(f *feeder, i int) { f.feed(blocked(events.ReadFile, i)) }},
		"findings": {maxFindings, func(f *feeder, i int) { f.feed(blocked(vocabulary[i%8].name, i/8)) }},
		"gaps": {maxGaps, func(f *feeder, _ int) {
			f.rec.Event.Seq++
			f.feed(nil)
		}},
		"sources": {maxSources - 1, func(f *feeder, i int) {
			f.rec.Event.Source, f.rec.Event.Seq = fmt.Sprint(i), 0
			f.feed(nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(nil)
			f.feed(&events.RunStarted{Declared: events.Declare(events.SpendMoney)})
			f.approve(&events.CheckpointRequested{Name: "pay", Reason: "r", SideEffects: events.Declare(events.SpendMoney)})
			approval := func() Approval { return f.run.Check(events.Effect{Type: events.SpendMoney}, noon).Approval }
			for i := range c.room {
				c.one(f, i)
			}
			if approval() != Approved {
				t.Fatalf("at the cap: %s, %v", approval(), f.run.state.Exceeded)
			}
			for i := range 20 {
				c.one(f, c.room+i)
			}
			weight := f.run.Weight()
			for i := range 200 {
				c.one(f, c.room+20+i)
			}
			worst := f.run.Findings()[0]
			if worst.Reason != "LimitExceeded" || worst.Severity != High || worst.Count != 1 || worst.Targets[0] != name || approval() != ApprovalNone {
				t.Errorf("past the cap: %s, %+v", approval(), worst)
			}
			if grown := f.run.Weight() - weight; grown > 4096 { // stages have a cap of their own
				t.Errorf("past the cap, the run grew by %d bytes", grown)
			}
		})
	}
}

func TestLongTextIsClippedButStaysDistinct(t *testing.T) {
	long := strings.Repeat("é", 50_000)
	f := newFeeder(nil)
	f.feed(&events.RunStarted{Declared: events.Declarations{}})
	f.approve(&events.CheckpointRequested{Name: long, Reason: long, Call: long + "a"})
	if step := f.feed(&events.Effect{Type: events.SpendMoney, Call: long + "a", Target: long + "a", Stage: long}); step.Verdict.Approval != Approved {
		t.Errorf("the same call is %s", step.Verdict.Approval)
	}
	if step := f.feed(&events.Effect{Type: events.SpendMoney, Call: long + "b", Target: long + "b", Stage: long}); step.Verdict.Approval != ApprovalNone {
		t.Errorf("another call is %s", step.Verdict.Approval)
	}
	_, known := f.run.Checkpoint(long)
	targets := f.run.Findings()[0].Targets
	if size := len(must(f.run.MarshalBinary())); !known || size > 8<<10 || len(targets) != 2 || !utf8.ValidString(targets[0]) {
		t.Errorf("known %v, %d bytes, targets %q", known, size, targets)
	}
}

func TestAMessageKeepsASendersTextInert(t *testing.T) {
	run := startRun(nil, "run.started: {declared: []}", `effect.observed: {type: "x\e[2J", target: "a\r\n\u202eb", stage: "\e[H"}`)
	for _, f := range run.Findings() {
		if strings.ContainsAny(f.Message, "\x1b\r\n\u202e") {
			t.Errorf("message %q", f.Message)
		}
	}
}
