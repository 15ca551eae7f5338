package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Time writes a time in UTC, to the second, and the zero time as nothing.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

// Origin writes a place in a file as editors take it.
func Origin(origin events.Origin) string {
	if origin.Line == 0 {
		return origin.File
	}
	return fmt.Sprintf("%s:%d", origin.File, origin.Line)
}

// list joins the parts that are not empty.
func list[T ~string](parts ...T) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, string(part))
		}
	}
	return strings.Join(kept, ", ")
}

// tagged puts a word before a value, unless the value is empty.
func tagged[T ~string](word string, value T) string {
	if value == "" {
		return ""
	}
	return word + " " + string(value)
}

// counted writes a number and what it counts, unless it is 0.
func counted[N int | uint64](n N, what string) string {
	if n == 0 {
		return ""
	}
	return strings.TrimSpace(Number(n) + " " + what)
}

func times(count uint64) string {
	if count <= 1 {
		return ""
	}
	return " ×" + Number(count)
}

func pairs(labels map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		parts = append(parts, name+"="+labels[name])
	}
	return list(parts...)
}

func declarations(entries events.Declarations) string {
	var parts []string
	for _, entry := range entries {
		if entry.Targets == nil {
			parts = append(parts, string(entry.Type))
		} else {
			parts = append(parts, string(entry.Type)+" on "+strings.Join(entry.Targets, " or "))
		}
	}
	return list(parts...)
}

// scope says which effects a checkpoint covers.
func scope(c projections.Checkpoint) string {
	if text := list(declarations(c.SideEffects), tagged("stage", c.Stage), tagged("call", c.Call), tagged("the exact call with the digest", c.CallDigest)); text != "" {
		return text
	}
	return "any effect that is not sensitive, risky or unknown"
}

// Phrases returns the wording of the terminal's reports as template functions, so that pages say the same. Their
// results are not yet inert.
func Phrases() map[string]any {
	return map[string]any{
		"happened":    func(m apiv1.Moment) string { return happened(m) },
		"judged":      judgedAt,
		"scope":       scope,
		"confinement": confinement,
		"origin":      Origin,
	}
}
