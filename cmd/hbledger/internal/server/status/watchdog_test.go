package status

import (
	"testing"
	"time"
)

func TestAStageIsStuckOnlyWhileItHasWorkAndStandsStill(t *testing.T) {
	var r Reporter
	position, pending, now := uint64(0), false, time.Now()
	stage := Stage{"alerting", func() (uint64, bool) { return position, pending }}
	for i, step := range []struct {
		after            time.Duration
		position         uint64
		pending          bool
		stuck, announced bool
	}{
		{0, 1, false, false, false},
		{time.Hour, 1, true, false, false}, // it was idle, and has only now got work
		{stuckAfter, 1, true, false, false},
		{time.Second, 2, true, false, false},
		{stuckAfter + 1, 2, true, true, true},
		{time.Hour, 2, true, true, false},
		{time.Second, 3, true, false, false},
		{time.Hour, 3, true, true, true},
		{time.Second, 3, false, false, false},
	} {
		position, pending, now = step.position, step.pending, now.Add(step.after)
		if announced := r.watchdog.check(stage, now); announced != step.announced || (len(r.Stuck()) == 1) != step.stuck {
			t.Errorf("step %d: announced %t, stuck %q", i, announced, r.Stuck())
		}
	}
}

func TestAnElectionFailsTheStatusAndRaisesNoFault(t *testing.T) {
	w, began := watchdog{grace: electionGrace}, time.Unix(0, 0)
	stage := Stage{"alerting", func() (uint64, bool) { return 1, true }}
	w.check(stage, began)
	if w.check(stage, began.Add(stuckAfter+electionGrace)) || !w.marks[stage.Name].stuck {
		t.Error("within the grace, want a stuck stage and no fault")
	}
	if late := began.Add(stuckAfter + electionGrace + 1); !w.check(stage, late) || w.check(stage, late) {
		t.Error("after the grace, want one fault")
	}
}
