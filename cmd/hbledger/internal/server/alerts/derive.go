package alerts

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/occurrence"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// derive appends the alerts that a record causes. It is called while the fold waits, so it leaves encoding for later.
func derive(to []apiv1.Alert, l *ledger.Ledger, run *projections.Run, r *record.Record, step *projections.Step) []apiv1.Alert {
	start := len(to)
	add := func(why apiv1.AlertType, f projections.Finding) {
		for _, told := range to[start:min(len(to), start+len(step.Findings))] {
			if told.Data.Finding.ID == f.ID {
				return
			}
		}
		if isRefusal(run, &f) && !representsCall(l, run, r, step) {
			return
		}
		alert := newAlert(why, f.ID, r, len(to)-start)
		alert.Severity, alert.Data.Finding, alert.Context = f.Severity, &f, occurrence.OfRun(run)
		to = append(to, alert)
		if f.LastPosition == r.Position && f.SideEffect != "" {
			to[len(to)-1].Lone = occurrence.Lone(run, step)
		}
	}
	for _, touch := range step.Findings {
		switch f, _ := run.Finding(touch.ID); {
		case touch.Change == projections.New:
			add(apiv1.AlertNew, f)
		case touch.Change == projections.Reopened:
			add(apiv1.AlertReopened, f)
		case touch.Change == projections.Withdrawn:
			add(apiv1.AlertWithdrawn, f)
		case touch.Change == projections.Repeated && f.State == projections.StateOpen && powerOfTen(f.Count):
			add(apiv1.AlertRepeated, f)
		case touch.NewTarget && f.State == projections.StateOpen && f.Severity != projections.Low && (!f.MoreTargets || f.Count < floodCount):
			add(apiv1.AlertExtended, f)
		}
	}
	if step.Ends {
		for _, f := range run.Findings() {
			if f.State == projections.StateOpen && f.LastPosition > max(step.Ended, f.FirstPosition) && !powerOfTen(f.Count) &&
				(!isRefusal(run, &f) || needsSummary(l, &f)) {
				add(apiv1.AlertRepeated, f)
			}
		}
	}
	if c := step.Checkpoint; c != nil && startsToWait(l, run, r, c) {
		alert, checkpoint := newAlert(apiv1.AlertWaiting, "checkpoint", r, len(to)-start), apiv1.NewCheckpoint(run, new(run.Summary()), *c)
		alert.Severity, alert.Data.Checkpoint, alert.Data.Link = projections.Medium, &checkpoint, apiv1.CheckpointPath(r.Run, c.Name)
		to = append(to, alert)
	}
	return to
}

// newAlert returns one that a record causes, after so many others.
func newAlert(why apiv1.AlertType, about string, r *record.Record, earlier int) apiv1.Alert {
	return apiv1.Alert{
		// The leaf's hash makes the id differ between ledgers, and between forks of one.
		ID:   fmt.Sprintf("%s-%d-%x", about, r.Position, r.Hash[:4]),
		Type: why, Time: time.Unix(0, r.Received).UTC(),
		Data: apiv1.AlertData{Run: r.Run, Position: r.Position},
		Mark: apiv1.AlertMark{Position: r.Position, Index: uint64(earlier + 1)},
	}
}

// startsToWait reports whether a record leaves a checkpoint to an approver. One that is sent together with its decision, as
// from a file, has not waited, unless that decision is not enough. Runs of logic 1 had no such alert, and get none now.
func startsToWait(l *ledger.Ledger, run *projections.Run, r *record.Record, c *projections.Checkpoint) bool {
	expired := c.ExpiredAt(time.Unix(0, r.Received))
	if !c.Waits() || c.Decider == events.DeciderUser || expired || run.Logic() < 2 || !run.CanStillUse(*c) {
		return false
	}
	return cmp.Or((&occurrence.Finder{Ledger: l}).DecisionWith(c), c.Position) == r.Position
}

// floodCount is the count from which a finding with many targets is a flood, and only summaries tell of it.
const floodCount = 1000

// coalesce leaves out each alert of a new target that a later one of its finding lists too. The rest stay in order.
func coalesce(alerts []apiv1.Alert) []apiv1.Alert {
	if !slices.ContainsFunc(alerts, isExtended) {
		return alerts
	}
	var kept []apiv1.Alert
	next := map[string]*projections.Finding{} // by id, as the next alert that is kept has it
	for _, alert := range slices.Backward(alerts) {
		if f := alert.Data.Finding; f != nil {
			if later := next[f.ID]; later != nil && isExtended(alert) && lists(later, newestTarget(f)) {
				continue
			}
			next[f.ID] = f
		}
		kept = append(kept, alert)
	}
	slices.Reverse(kept)
	return kept
}

func isExtended(alert apiv1.Alert) bool { return alert.Type == apiv1.AlertExtended }

func newestTarget(f *projections.Finding) string {
	if n := len(f.LaterTargets); n > 0 {
		return f.LaterTargets[n-1]
	}
	return f.Targets[len(f.Targets)-1]
}

func lists(f *projections.Finding, target string) bool {
	return slices.Contains(f.Targets, target) || slices.Contains(f.LaterTargets, target)
}

func powerOfTen(n uint64) bool {
	for n >= 10 && n%10 == 0 {
		n /= 10
	}
	return n == 1
}

// faultPeriod is how long a fault that has been told is not told again.
const faultPeriod = time.Hour

func newFault(fault apiv1.AlertFault, epoch uint64, now time.Time) apiv1.Alert {
	digest := sha256.Sum256(fmt.Appendf(nil, "hbledger fault v1\x00%s\x00%s\x00%d\x00%d", fault.Kind, fault.Message, epoch, now.Truncate(faultPeriod).Unix()))
	return apiv1.Alert{ID: fmt.Sprintf("fault-%x", digest[:10]), Type: apiv1.AlertFaulted, Time: now.UTC(), Severity: projections.Critical, Data: apiv1.AlertData{Fault: &fault}}
}

// NewTest returns an alert that is about nothing, to try a way of delivery with.
func NewTest(id, origin string) apiv1.Alert {
	alert := apiv1.Alert{ID: id, Type: apiv1.AlertTest, Time: time.Now().UTC(), Severity: projections.Low}
	complete(&alert, origin)
	return alert
}
