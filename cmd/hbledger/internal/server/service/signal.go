package service

import (
	"context"
	"sync"
	"time"
)

// signal wakes all who wait for something to change.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

// next returns a channel that the next raise closes. Take it before looking at what may change.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}

// await returns once done is true, looking again each time that changed is raised.
func (s *Service) await(ctx context.Context, changed *signal, done func() bool) error {
	for {
		next := changed.next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.running.Done():
			return context.Cause(s.running)
		}
	}
}

// every calls work at intervals, until ctx ends or work fails.
func every(ctx context.Context, interval time.Duration, work func() error) error {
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
