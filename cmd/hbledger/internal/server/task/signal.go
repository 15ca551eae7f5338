package task

import (
	"sync"
	"sync/atomic"
)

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
