// Package task is the plumbing for a service's background work: a group of goroutines that stop together, and the
// signals and conditions that they share.
package task

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Group is the goroutines of one service, and what has to be closed after them.
type Group struct {
	Log *slog.Logger
	// Fault logs and alerts a fault of the ledger's own. kind is a word such as brokenStream or lowDisk. It never blocks.
	Fault func(kind, message string)

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	closers []func() error
}

// ErrClosed is the cause with which a group stops when nothing has failed.
var ErrClosed = errors.New("the service is shutting down")

// NewGroup returns a group that runs until it is stopped, whatever becomes of ctx.
func NewGroup(ctx context.Context, log *slog.Logger) *Group {
	g := &Group{Log: log}
	g.ctx, g.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	return g
}

// Context ends with [ErrClosed], or with the error of the task that failed.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs a task until the group stops. If the task fails first, it stops the group.
func (g *Group) Go(task func(ctx context.Context) error) {
	g.running.Go(func() {
		if err := task(g.ctx); err != nil {
			g.stop(err)
		}
	})
}

// Repeat calls work at intervals until the group stops. An error is logged under warning, once while it lasts.
func (g *Group) Repeat(interval time.Duration, warning string, work func(ctx context.Context) error) {
	logged := ""
	g.Go(func(ctx context.Context) error {
		return Every(ctx, interval, func() error {
			if err := work(ctx); err == nil {
				logged = ""
			} else if err.Error() != logged && ctx.Err() == nil {
				logged = err.Error()
				g.Log.Warn(warning, "error", err)
			}
			return nil
		})
	})
}

// Await returns once done is true, and asks it again each time that changed is raised.
func (g *Group) Await(ctx context.Context, changed *Signal, done func() bool) error {
	for {
		next := changed.Next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-g.ctx.Done():
			return context.Cause(g.ctx)
		}
	}
}

// Defer adds a function for [Group.Close] to call. Only the goroutine that starts the service may call it.
func (g *Group) Defer(closer func() error) { g.closers = append(g.closers, closer) }

// Stop ends the tasks, waits for them, and returns the error of the one that failed, if any did.
func (g *Group) Stop() error {
	g.stop(ErrClosed)
	g.running.Wait()
	if err := context.Cause(g.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Close stops the group, and calls the deferred functions, the last first.
func (g *Group) Close() (err error) {
	_ = g.Stop() // whoever wants the error has asked for it
	for _, closer := range slices.Backward(g.closers) {
		err = errors.Join(err, closer())
	}
	g.closers = nil
	return err
}

// Every calls work at intervals, until ctx ends or work fails.
func Every(ctx context.Context, interval time.Duration, work func() error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := work(); err != nil {
				return err
			}
		}
	}
}

// Signal wakes all who wait for something to change.
type Signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

// Next returns a channel that the next raise closes. Take it before looking at what may change.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

// Raise wakes all who wait.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}

// Condition holds the cause of a problem while it lasts, so that it is reported once and not each time that it is seen.
type Condition struct{ cause atomic.Pointer[error] }

// Get returns the cause, or nil if the condition does not hold.
func (c *Condition) Get() error {
	if cause := c.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Set stores the cause, and reports whether the condition has just begun.
func (c *Condition) Set(cause error) bool { return c.cause.Swap(&cause) == nil }

// Clear ends the condition, and reports whether it held.
func (c *Condition) Clear() bool { return c.cause.Swap(nil) != nil }

// Wake puts a token into a channel of capacity 1, unless it has one.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep returns after a while, or with its cause when ctx ends.
func Sleep(ctx context.Context, while time.Duration) error {
	select {
	case <-time.After(while):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
