package report

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// Warnings is the log of a pipeline that runs inside one command. A person reads it, so it has sentences and no records.
type Warnings struct {
	Status *Status
	mu     sync.Mutex
	// faults are the ledger's own. They wait for the command's end, since its error or its report may be the same fault.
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

// NoteFaults says the faults that the command's error, if it has one, does not.
func (w *Warnings) NoteFaults(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, fault := range w.faults {
		if err == nil || !strings.Contains(err.Error(), fault) {
			w.Status.Note("Warning: %s.", fault)
		}
	}
}
