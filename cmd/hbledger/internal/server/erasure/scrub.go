package erasure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerting"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/internal/purge"
	"github.com/huoban-ledger/hbledger/ledger"
)

const (
	// scrubBatch bounds the erasures that share a pass, and so its memory.
	scrubBatch = 1 << 15
	// batchWindow is how long a pass is put off while erasures keep coming, so that they share its compactions.
	batchWindow = 30 * time.Second
	// scrubTimeout is how long a caller waits to hear that content is gone, and a step for others to do their part.
	scrubTimeout = 20 * time.Second
	scrubRetry   = 10 * time.Second
	pollInterval = 250 * time.Millisecond
)

// Scrubber removes erased content from the files. What is due is listed in the ledger's store, by the commit that takes
// the erasure, so each replica scrubs its own files and a restart loses nothing.
//
// Each place has its own method and cost:
//
//   - Alerts are deleted from their stream and overwritten in its files, which are read once for a whole pass. A
//     cluster's servers write a file of up to 8 MiB again for each alert.
//   - The ledger's chunks are written again without the bodies, and the tables that held them are compacted. So are those
//     of the copies that a restore has left in the data directory.
//   - The search index's blocks are written again without the run, and then every table of the projections.
//   - Pebble's logs are flushed and the spare ones emptied, so ingest waits for two small flushes. A replaced table is
//     deleted once the reads that began earlier have ended.
//   - The stream is trimmed, as [Scrubber.scrubStream] describes.
type Scrubber struct {
	Tasks       *task.Group
	Dir         datadir.Dir
	Ledger      *ledger.Ledger
	Stream      *broker.Stream
	Consumer    *ingest.Consumer
	Projector   *projector.Projector
	Projections *store.Store
	Alerter     *alerting.Alerter

	// copiesMu is held while the copies in the data directory are scrubbed.
	copiesMu sync.Mutex

	// urgent holds a token if somebody waits. passed is raised after each pass, and blocked is why that left work.
	urgent  chan struct{}
	passes  atomic.Uint64
	passed  task.Signal
	blocked task.Condition

	// The rest belongs to the scrubbing goroutine. done has, for each place, the position of the last erasure that is gone
	// from it, so that a place that has to wait makes no other repeat its work.
	done         struct{ log, alerts, ledger, projections, spool, copies uint64 }
	stream, late streamScrub
	// These wait for the files that the last scrubs replaced. Either may be nil.
	ledgerGone, projectionsGone func(context.Context) error
}

// The errors after which a scrub is tried again shortly, and no fault is raised.
var (
	errInStream   = errors.New("the stream still holds messages from before the erasure; on a cluster they stay until every replica has taken them")
	errSpoolInUse = errors.New("an ingest holds the spool of the hooks")
	errCopyInUse  = errors.New("a command is using it")
)

func isTemporary(err error) bool {
	return errors.Is(err, purge.ErrInUse) || errors.Is(err, errInStream) || errors.Is(err, errSpoolInUse) || errors.Is(err, errCopyInUse)
}

// Start starts to scrub, first what an earlier process has left.
func (s *Scrubber) Start() {
	s.urgent = make(chan struct{}, 1)
	s.Tasks.Go(s.run)
}

func (s *Scrubber) run(ctx context.Context) error {
	seen, quietSince := 0, time.Now() // quietSince is when the erasures last stopped coming
	for pause := pollInterval; ; {
		urgent := false
		select {
		case <-ctx.Done():
			return nil
		case <-s.urgent:
			urgent = true
		case <-time.After(pause):
		}
		due, err := s.Ledger.Unscrubbed(scrubBatch)
		if len(due) > seen && !urgent && time.Since(quietSince) < batchWindow {
			seen, pause = len(due), pollInterval
			continue
		}
		if err == nil {
			err = s.scrub(ctx, due, s.Projector.WaitProjected)
		}
		if ctx.Err() != nil {
			return nil
		}
		switch pause, seen, quietSince = pollInterval, len(due), time.Now(); {
		case err == nil:
			seen = 0
			s.blocked.Clear()
		case isTemporary(err):
			s.blocked.Set(err)
		default:
			pause = scrubRetry
			s.blocked.Set(err)
			s.Tasks.Fault("erasureFailed", fmt.Sprintf("erased content is still on disk, and its removal is tried again: %v", err))
		}
		s.passes.Add(1)
		s.passed.Raise()
	}
}

// Finish is called at a graceful shutdown, after the tasks have ended and before the stores close.
func (s *Scrubber) Finish(ctx context.Context) {
	for {
		due, err := s.Ledger.Unscrubbed(scrubBatch)
		if err == nil {
			err = s.scrub(ctx, due, s.Projections.CatchUp)
		}
		if err != nil { // which is no failure of the command that happens to end now
			s.Tasks.Log.Warn("erased content is still on disk, and its removal goes on at the next start", "cause", err)
		}
		if err != nil || len(due) < scrubBatch {
			return
		}
	}
}

// scrub removes the content of these erasures from everywhere, and that of late messages from the stream. A place that
// fails holds up no other. fold brings the projections up to date.
func (s *Scrubber) scrub(ctx context.Context, due []ledger.Erasure, fold func(context.Context) error) error {
	if len(due) == 0 {
		return s.scrubLate(ctx)
	}
	var failed, waiting error
	note := func(place string, err error) {
		if isTemporary(err) {
			waiting = err
		} else if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", place, err))
		}
	}
	scrubIn := func(place string, reached *uint64, remove func([]ledger.Erasure) error) {
		if left := erasuresAfter(due, *reached); len(left) > 0 {
			err := remove(left)
			if note(place, err); err == nil {
				*reached = due[len(due)-1].Position
			}
		}
	}
	scrubIn("log of erasures", &s.done.log, s.log)
	// Alerts come before the ledger: those that are yet to be made would otherwise be made from half a run.
	scrubIn("alerts", &s.done.alerts, func(due []ledger.Erasure) error { return s.scrubAlerts(ctx, due, fold) })
	scrubIn("ledger", &s.done.ledger, func(due []ledger.Erasure) (err error) {
		s.ledgerGone, err = s.Ledger.Scrub(ctx, due)
		return err
	})
	// The projections follow the ledger, or a rebuild could bring the content back into their files.
	if last := due[len(due)-1].Position; s.done.ledger >= last {
		scrubIn("projections", &s.done.projections, func(due []ledger.Erasure) error { return s.scrubProjections(ctx, due, fold) })
	}
	scrubIn("spool", &s.done.spool, func(due []ledger.Erasure) error { return s.scrubSpool(ctx, due) })
	scrubIn("copies", &s.done.copies, func(due []ledger.Erasure) error { return s.scrubCopies(ctx, due) })
	// Erasures that come meanwhile wait for their own turn, or on a busy stream no turn would ever end.
	if s.stream.mark == 0 {
		s.stream = streamScrub{mark: due[len(due)-1].Position, sequence: s.Ledger.Cursor().Sequence}
	}
	note("stream", s.scrubStream(ctx, &s.stream))
	if err := s.scrubLate(ctx); !isTemporary(err) { // a sender that goes on sending holds no erasure open
		note("stream", err)
	}
	if s.ledgerGone != nil {
		note("ledger", s.ledgerGone(ctx))
	}
	if s.projectionsGone != nil {
		note("projections", s.projectionsGone(ctx))
	}
	if err := cmp.Or(failed, waiting); err != nil {
		return err
	}
	left := erasuresAfter(due, s.stream.mark)
	s.stream = streamScrub{}
	if err := s.Ledger.Scrubbed(due[:len(due)-len(left)]); err != nil || len(left) == 0 {
		return err
	}
	return s.scrub(ctx, left, fold)
}

// erasuresAfter returns those past a position.
func erasuresAfter(due []ledger.Erasure, position uint64) []ledger.Erasure {
	return due[sort.Search(len(due), func(i int) bool { return due[i].Position > position }):]
}

func (s *Scrubber) scrubAlerts(ctx context.Context, due []ledger.Erasure, fold func(context.Context) error) error {
	if err := fold(ctx); err != nil {
		return err
	}
	return s.Alerter.Erase(ctx, due)
}

func (s *Scrubber) scrubProjections(ctx context.Context, due []ledger.Erasure, fold func(context.Context) error) error {
	if !slices.ContainsFunc(due, func(e ledger.Erasure) bool { return e.Run != "" }) { // they hold nothing of strays
		return nil
	}
	if err := fold(ctx); err != nil {
		return err
	}
	var err error
	s.projectionsGone, err = s.Projections.Scrub(ctx)
	return err
}

func (s *Scrubber) scrubSpool(ctx context.Context, due []ledger.Erasure) error {
	var sessions []string
	for _, e := range due {
		if session, local := strings.CutPrefix(e.Run, apiv1.Local.Run("")); local {
			sessions = append(sessions, session)
		}
	}
	limited, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := hookspool.Local(s.Dir).Erase(limited, sessions)
	if errors.Is(err, context.DeadlineExceeded) {
		return errSpoolInUse
	}
	return err
}

// wait waits until the erasure's content is gone, or something has held that up for a while.
func (s *Scrubber) wait(ctx context.Context, erasure *apiv1.Erasure) (err error) {
	limited, cancel := context.WithTimeout(ctx, scrubTimeout)
	defer cancel()
	first := s.passes.Load()
	_ = s.Tasks.Await(limited, &s.passed, func() bool {
		if s.passes.Load() <= first+1 { // the one under way may have begun without it
			task.Wake(s.urgent)
		}
		err = s.fillProgress(erasure)
		return err != nil || erasure.Scrubbed || s.passes.Load() > first+1 && s.blocked.Get() != nil && !isTemporary(s.blocked.Get())
	})
	return cmp.Or(err, context.Cause(ctx))
}

func (s *Scrubber) fillProgress(e *apiv1.Erasure) error {
	oldest, err := s.Ledger.Unscrubbed(1)
	if e.Scrubbed, e.Waiting = err == nil && (len(oldest) == 0 || oldest[0].Position > e.Position), ""; !e.Scrubbed {
		e.Waiting = cmp.Or(s.blocked.Get(), errors.New("the stores are being rewritten")).Error()
	}
	return err
}
