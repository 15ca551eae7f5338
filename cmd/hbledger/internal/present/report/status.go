package report

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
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

// Warnings is the log of a pipeline that runs inside one command. A person reads it, so it has sentences and no records.
type Warnings struct {
	Status *Status
	mu     sync.Mutex
	// faults are held until the command ends, since its error or its report may name the same fault.
	faults []string
}

func (*Warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w *Warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w *Warnings) WithGroup(string) slog.Handler                  { return w }

func (w *Warnings) Handle(_ context.Context, r slog.Record) error {
	text, isFault := r.Message, false
	for attr := range r.Attrs {
		switch attr.Key {
		case "fault":
			isFault = true
		case "error", "cause":
			text += ": " + attr.Value.String()
		default:
			text += fmt.Sprintf(" (%s %s)", attr.Key, attr.Value)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !isFault {
		w.Status.Note("Warning: %s.", text)
	} else if !slices.Contains(w.faults, text) {
		w.faults = append(w.faults, text)
	}
	return nil
}

// NoteFaults writes the faults that the command's error does not already name.
func (w *Warnings) NoteFaults(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, fault := range w.faults {
		if err == nil || !strings.Contains(err.Error(), fault) {
			w.Status.Note("Warning: %s.", fault)
		}
	}
}
