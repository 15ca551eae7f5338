package projections

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func unreported(run *testRun) (found []Finding) {
	return slices.DeleteFunc(run.Findings(), func(f Finding) bool { return f.Type != UnreportedSideEffectObserved })
}

func TestAHiddenEffectIsRaisedLateAtItsOwnPosition(t *testing.T) {
	run := startRun(nil, "run.started: {declared: [executeCommand]}")
	seen := run.send("effect.observed: {type: writeFile, target: /etc/hosts, call: c1, basis: observed}")
	before := run.send("effect.observed: {type: executeCommand, target: make check, call: c1}")
	lapse := run.send(fmt.Sprintf("lapse: {records: %d}", run.state.Records))
	found := unreported(run)
	if len(found) != 1 || found[0].FirstPosition != seen.Position || found[0].HiddenIn != "make check" || len(lapse.Revisions) != 1 {
		t.Fatalf("got %+v", found)
	}
	if seen.Revise(lapse.Revisions[0]); !seen.Verdict.Hidden || !slices.Contains(seen.Entry().Findings, found[0].ID) {
		t.Errorf("the revised effect is %+v", seen.Entry())
	}
	// The auditor had seen the observation, but not the finding.
	run.send(fmt.Sprintf("{finding.acknowledged: {finding: %q, upTo: %d}, as: auditor}", found[0].ID, before.Position))
	if state := unreported(run)[0].State; state != StateOpen {
		t.Errorf("the finding is %s", state)
	}
}

func TestWhatWaitsForAReportIsBounded(t *testing.T) {
	for call, want := range map[string]int{"c1": 1, `""`: 0} {
		run := startRun(nil, "run.started: {declared: []}")
		for i := range maxWaiting + 3 {
			run.send(fmt.Sprintf("effect.observed: {type: writeFile, target: /f%d, call: %s, basis: observed}", i, call))
		}
		run.send("effect.observed: {type: writeFile, target: '/*', call: " + call + ", basis: inferred}")
		run.send("run.finished: {}")
		if found := unreported(run); len(found) != want || want > 0 && found[0].Count != 3 || run.state.Waiting != nil {
			t.Errorf("under the call %s: %+v", call, found)
		}
	}
}

func TestARunsWeightCountsTheTextOfItsReports(t *testing.T) {
	run, long := startRun(nil, "run.started: {declared: [writeFile]}"), strings.Repeat("a", 4000)
	empty := run.Weight()
	run.send("effect.observed: {type: writeFile, call: c1, target: " + long[:500] + "}")
	reported := run.Weight()
	run.send("effect.observed: {type: writeFile, risk: [guardConfig], call: c1, basis: observed, target: " + long + "}")
	if reported-empty < 500 || run.Weight()-reported < len(long) || reload(run.Run).Weight() != run.Weight() {
		t.Errorf("the run weighed %d, %d and %d", empty, reported, run.Weight())
	}
}

func TestTheLatestReportsOfAnUnobservedRunStillAccountForWhatIsSeen(t *testing.T) {
	run := startRun(nil, "run.started: {declared: []}")
	const last = 3 * maxReportsUnobserved
	for i := range last + 1 {
		run.send(fmt.Sprintf("effect.observed: {type: writeFile, target: /f%d, call: c%d}", i, i))
	}
	run.send("effect.observed: {type: writeFile, target: /refused, call: refused, outcome: unknown}")
	run.send("effect.observed: {type: executeCommand, call: refused, outcome: blocked}")
	if kept := reload(run.Run).reports(); len(kept) < maxReportsUnobserved/2 || len(kept) > maxReportsUnobserved {
		t.Fatalf("%d reports are kept", len(kept))
	}
	run.send(fmt.Sprintf("effect.observed: {type: writeFile, target: /f%d, call: c%d, basis: observed}", last, last))
	hidden := run.send("effect.observed: {type: writeFile, target: /refused, call: refused, basis: observed}")
	run.send("run.finished: {}")
	if found := unreported(run); len(found) != 1 || found[0].Count != 1 || found[0].FirstPosition != hidden.Position {
		t.Errorf("got %+v", found)
	}
}

func TestAnEffectIsAloneOnlyIfItsCallHasNoOther(t *testing.T) {
	run := startRun(nil, "run.started: {declared: [writeFile]}")
	for _, c := range []struct {
		effect string
		alone  bool
	}{
		{"call: first", true},
		{"call: second", true},
		{"call: first", false},
		{"call: second, basis: observed, outcome: blocked", false},
		{"call: third, basis: observed", false},
		{"call: third", false},
	} {
		step := run.send("effect.observed: {type: writeFile, target: /a, " + c.effect + "}")
		if alone := run.AloneInCall(&step); alone != c.alone {
			t.Errorf("%s: alone is %t", c.effect, alone)
		}
	}
}
