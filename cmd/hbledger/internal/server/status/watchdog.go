package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
)

const (
	// stuckAfter is how long a stage may have work and not advance.
	stuckAfter = 15 * time.Second
	// electionGrace is how much longer a replica waits before it raises a fault. Its cluster may be electing a leader, and
	// the requests that were under way must time out first.
	electionGrace = 45 * time.Second
)

// Stage is a part of the pipeline.
type Stage struct {
	Name string
	// Progress returns a number that changes as the stage advances, and whether it has work. It must not wait for it.
	Progress func() (position uint64, pending bool)
}

// watchdog notices the stages that have work and do not advance, whatever the cause.
type watchdog struct {
	// grace is how long a stage is stuck before that is reported.
	grace time.Duration

	mu sync.Mutex
	// marks has, for each stage with work, where it stood and since when.
	marks map[string]mark
}

type mark struct {
	position        uint64
	since           time.Time
	stuck, reported bool
}

// check looks at a stage, and returns true once when it has been stuck for the time of grace.
func (w *watchdog) check(stage Stage, now time.Time) bool {
	position, pending := stage.Progress()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marks == nil {
		w.marks = map[string]mark{}
	}
	switch last, known := w.marks[stage.Name]; {
	case !pending:
		delete(w.marks, stage.Name)
	case !known || position != last.position:
		w.marks[stage.Name] = mark{position: position, since: now}
	case !last.reported && now.Sub(last.since) > stuckAfter:
		due := now.Sub(last.since) > stuckAfter+w.grace
		w.marks[stage.Name] = mark{position, last.since, true, due}
		return due
	}
	return false
}

// Watch checks ingest, the projections and these later stages each second, and raises a fault when one is stuck.
func (r *Reporter) Watch(tasks *task.Group, clustered bool, later ...Stage) {
	if clustered {
		r.watchdog.grace = electionGrace
	}
	for _, stage := range append([]Stage{{"ingest", r.ingestProgress}, {"projection", r.projectionProgress}}, later...) {
		tasks.Go(func(ctx context.Context) error {
			return task.Every(ctx, time.Second, func() error {
				// Whatever halts ingest has raised a fault that says more.
				if r.watchdog.check(stage, time.Now()) && r.Guard.Halted() == nil {
					tasks.Fault("stuckPipeline", describeStuck(stage.Name))
				}
				return nil
			})
		})
	}
}

func describeStuck(stage string) string {
	return fmt.Sprintf("%s has work and has not advanced for over %s; see the service's log, and check its disk and its broker", stage, stuckAfter)
}

// ingestProgress counts a broker that does not answer as work that waits.
func (r *Reporter) ingestProgress() (sequence uint64, pending bool) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	bounds, err := r.Stream.Bounds(ctx)
	sequence = r.Ledger.Cursor().Sequence
	return sequence, err != nil || sequence < bounds.Last
}

func (r *Reporter) projectionProgress() (records uint64, pending bool) {
	records = r.Projections.Cursor()
	return records, records < r.Ledger.Size()
}

// Stuck says which stages have stopped advancing.
func (r *Reporter) Stuck() (problems []string) {
	r.watchdog.mu.Lock()
	defer r.watchdog.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.watchdog.marks)) {
		if r.watchdog.marks[name].stuck {
			problems = append(problems, describeStuck(name))
		}
	}
	return problems
}
