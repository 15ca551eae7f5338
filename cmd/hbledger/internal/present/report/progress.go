package report

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Status is standard error: notes that stay, and below them one line of progress that shows only on a terminal, and
// only once the work has proved long.
type Status struct {
	w     io.Writer
	width int // 0 unless w is a terminal

	mu      sync.Mutex
	due     time.Time
	showing bool
}

// NewStatus returns a status on w.
func NewStatus(w io.Writer) *Status {
	s := &Status{w: w, due: time.Now().Add(time.Second / 2)}
	if width, ok := terminalWidth(w); ok {
		s.width = max(width, 40)
	}
	return s
}

// Note writes an inert line.
func (s *Status) Note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	fmt.Fprintln(s.w, Inert(fmt.Sprintf(format, args...)))
}

// Live reports whether progress can be seen.
func (s *Status) Live() bool { return s.width > 0 }

// Progress replaces the line of progress.
func (s *Status) Progress(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Live() && time.Now().After(s.due) {
		fmt.Fprintf(s.w, "\r%s\x1b[K", Clip(fmt.Sprintf(format, args...), s.width-1))
		s.due, s.showing = time.Now().Add(time.Second/10), true
	}
}

// Done removes the line of progress.
func (s *Status) Done() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
}

func (s *Status) clear() {
	if s.showing {
		fmt.Fprint(s.w, "\r\x1b[K")
		s.showing = false
	}
}
