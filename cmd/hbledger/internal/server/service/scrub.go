package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/internal/purge"
	"github.com/huoban-ledger/hbledger/ledger"
)

const (
	// scrubBatch bounds the erasures that share a pass, and so its memory.
	scrubBatch = 1 << 15
	// gatherFor is how long a pass is put off while erasures keep coming, so that they share its compactions.
	gatherFor = 30 * time.Second
	// scrubPatience is how long a caller waits to hear that content is gone, and a step for others to do their part.
	scrubPatience = 20 * time.Second
	scrubRetry    = 10 * time.Second
)

// erasing is the state of the removal of erased content. What is due is listed in the ledger's store, by the commit
// that takes the erasure, so each replica scrubs its own files and a restart loses nothing.
type erasing struct {
	// hurry holds a token if somebody waits. passed is raised after each pass, and blocked is why that left work.
	hurry   chan struct{}
	passes  atomic.Uint64
	passed  signal
	blocked condition

	// The rest is the scrubbing task's. Each place has the position of the last erasure that is gone from it, so that
	// one that has to wait makes no other repeat its work.
	alerts, ledger, projections, spool uint64
	stream, late                       streamScrub
	// These wait for the files that the last scrubs replaced. Either may be nil.
	ledgerGone, projectionsGone func(context.Context) error
}

// The reasons to try again shortly that are nobody's fault.
var (
	errInStream   = errors.New("the stream still holds messages from before the erasure; on a cluster they stay until every replica has taken them")
	errSpoolInUse = errors.New("an ingest holds the spool of the hooks")
)

func onlyWaits(err error) bool {
	return errors.Is(err, purge.ErrInUse) || errors.Is(err, errInStream) || errors.Is(err, errSpoolInUse)
}

func (s *Service) startErasing(context.Context) error {
	s.erasing.hurry = make(chan struct{}, 1)
	s.spawn(s.keepScrubbing)
	s.startRetention()
	return nil
}

func (s *Service) keepScrubbing(ctx context.Context) error {
	e := &s.erasing
	seen, calm := 0, time.Now() // calm is when the erasures last stopped coming
	for pause := lookEvery; ; {
		hurried := false
		select {
		case <-ctx.Done():
			return nil
		case <-e.hurry:
			hurried = true
		case <-time.After(pause):
		}
		due, err := s.Ledger.Unscrubbed(scrubBatch)
		if len(due) > seen && !hurried && time.Since(calm) < gatherFor {
			seen, pause = len(due), lookEvery
			continue
		}
		if err == nil {
			err = s.scrub(ctx, due, s.Settle)
		}
		if ctx.Err() != nil {
			return nil
		}
		switch pause, seen, calm = lookEvery, len(due), time.Now(); {
		case err == nil:
			seen = 0
			e.blocked.clear()
		case onlyWaits(err):
			e.blocked.set(err)
		default:
			pause = scrubRetry
			e.blocked.set(err)
			s.fault("erasureFailed", fmt.Sprintf("erased content is still on disk, and its removal is tried again: %v", err))
		}
		e.passes.Add(1)
		e.passed.raise()
	}
}

// finishErasing is called at a graceful shutdown, after the tasks have ended and before the stores close.
func (s *Service) finishErasing(ctx context.Context) error {
	for {
		due, err := s.Ledger.Unscrubbed(scrubBatch)
		if err == nil {
			err = s.scrub(ctx, due, s.Projections.CatchUp)
		}
		if err != nil { // which is no failure of the command that happens to end now
			s.log.Warn("erased content is still on disk, and its removal goes on at the next start", "cause", err)
		}
		if err != nil || len(due) < scrubBatch {
			return nil
		}
	}
}

// scrub removes the content of these erasures from everywhere, and that of late messages from the stream. A place that
// fails holds up no other. fold brings the projections up to date.
func (s *Service) scrub(ctx context.Context, due []ledger.Erasure, fold func(context.Context) error) error {
	if len(due) == 0 {
		return s.scrubLate(ctx)
	}
	e := &s.erasing
	var failed, waiting error
	note := func(place string, err error) {
		if onlyWaits(err) {
			waiting = err
		} else if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", place, err))
		}
	}
	in := func(place string, reached *uint64, remove func([]ledger.Erasure) error) {
		if left := erasuresAfter(due, *reached); len(left) > 0 {
			err := remove(left)
			if note(place, err); err == nil {
				*reached = due[len(due)-1].Position
			}
		}
	}
	// Alerts come first: those that are yet to be made would otherwise be made from half a run.
	in("alerts", &e.alerts, func(due []ledger.Erasure) error { return s.scrubAlerts(ctx, due, fold) })
	in("ledger", &e.ledger, func(due []ledger.Erasure) (err error) {
		e.ledgerGone, err = s.Ledger.Scrub(ctx, due)
		return err
	})
	// The projections follow the ledger, or a rebuild could bring the content back into their files.
	if last := due[len(due)-1].Position; e.ledger >= last {
		in("projections", &e.projections, func(due []ledger.Erasure) error { return s.scrubProjections(ctx, due, fold) })
	}
	in("spool", &e.spool, func(due []ledger.Erasure) error { return s.scrubSpool(ctx, due) })
	// Erasures that come meanwhile wait for their own turn, or on a busy stream no turn would ever end.
	if e.stream.mark == 0 {
		e.stream = streamScrub{mark: due[len(due)-1].Position, sequence: s.Ledger.Cursor().Sequence}
	}
	note("stream", s.scrubStream(ctx, &e.stream))
	if err := s.scrubLate(ctx); !onlyWaits(err) { // a sender that goes on sending holds no erasure open
		note("stream", err)
	}
	if e.ledgerGone != nil {
		note("ledger", e.ledgerGone(ctx))
	}
	if e.projectionsGone != nil {
		note("projections", e.projectionsGone(ctx))
	}
	if err := cmp.Or(failed, waiting); err != nil {
		return err
	}
	left := erasuresAfter(due, e.stream.mark)
	e.stream = streamScrub{}
	if err := s.Ledger.Scrubbed(due[:len(due)-len(left)]); err != nil || len(left) == 0 {
		return err
	}
	return s.scrub(ctx, left, fold)
}

// erasuresAfter returns those past a position.
func erasuresAfter(due []ledger.Erasure, position uint64) []ledger.Erasure {
	return due[sort.Search(len(due), func(i int) bool { return due[i].Position > position }):]
}

func (s *Service) scrubAlerts(ctx context.Context, due []ledger.Erasure, fold func(context.Context) error) error {
	if err := fold(ctx); err != nil {
		return err
	}
	for _, e := range due {
		if e.Run == "" {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, 3*scrubPatience)
		err := s.eraseAlerts(brief, e.Run)
		if cancel(); err != nil {
			return err
		}
		s.erasing.alerts = e.Position
	}
	return nil
}

func (s *Service) scrubProjections(ctx context.Context, due []ledger.Erasure, fold func(context.Context) error) error {
	if !slices.ContainsFunc(due, func(e ledger.Erasure) bool { return e.Run != "" }) { // they hold nothing of strays
		return nil
	}
	if err := fold(ctx); err != nil {
		return err
	}
	var err error
	s.erasing.projectionsGone, err = s.Projections.Scrub(ctx)
	return err
}

func (s *Service) scrubSpool(ctx context.Context, due []ledger.Erasure) error {
	var sessions []string
	for _, e := range due {
		if session, local := strings.CutPrefix(e.Run, apiv1.Local.Run("")); local {
			sessions = append(sessions, session)
		}
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := hookspool.For(s.options.Dir, "").Erase(brief, sessions)
	if errors.Is(err, context.DeadlineExceeded) {
		return errSpoolInUse
	}
	return err
}

// awaitScrubbed waits until the erasure's content is gone, or something has held that up for a while.
func (s *Service) awaitScrubbed(ctx context.Context, erasure *apiv1.Erasure) (err error) {
	e := &s.erasing
	brief, cancel := context.WithTimeout(ctx, scrubPatience)
	defer cancel()
	first := e.passes.Load()
	_ = s.await(brief, &e.passed, func() bool {
		if e.passes.Load() <= first+1 { // the one under way may have begun without it
			nudge(e.hurry)
		}
		err = s.noteScrubbed(erasure)
		return err != nil || erasure.Scrubbed || e.passes.Load() > first+1 && e.blocked.get() != nil && !onlyWaits(e.blocked.get())
	})
	return cmp.Or(err, context.Cause(ctx))
}

func (s *Service) noteScrubbed(e *apiv1.Erasure) error {
	oldest, err := s.Ledger.Unscrubbed(1)
	if e.Scrubbed, e.Waiting = err == nil && (len(oldest) == 0 || oldest[0].Position > e.Position), ""; !e.Scrubbed {
		e.Waiting = cmp.Or(s.erasing.blocked.get(), errors.New("the stores are being rewritten")).Error()
	}
	return err
}
