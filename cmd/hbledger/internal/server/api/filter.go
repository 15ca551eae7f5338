package api

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// filter reads the query parameters that select runs, findings and checkpoints.
func (c *call) filter() (f store.Filter, err error) {
	f = store.Filter{Runtime: c.query.Get("runtime"), After: c.query.Get("after")}
	parameter(c, &err, "run", &f.Run, parseRun)
	parameter(c, &err, "severity", &f.Severity, projections.ParseSeverity)
	parameter(c, &err, "type", &f.Type, oneOf(projections.FindingTypes()...))
	parameter(c, &err, "state", &f.State, oneOf(projections.StateOpen, projections.StateAcknowledged, projections.StateErased))
	parameter(c, &err, "phase", &f.Phase, oneOf(projections.PhaseRunning, projections.PhaseCompleted, projections.PhaseFailed,
		projections.PhaseAborted, projections.PhaseLapsed, projections.PhaseErased))
	parameter(c, &err, "since", &f.Since, func(text string) (time.Time, error) { return parseMoment(text, 0) })
	parameter(c, &err, "until", &f.Until, func(text string) (time.Time, error) { return parseMoment(text, endOfDay) })
	for _, label := range c.query["label"] {
		name, value, ok := strings.Cut(label, "=")
		if !ok {
			return f, apiv1.Invalid("label: want NAME=VALUE, not %q", label)
		}
		if f.Labels == nil {
			f.Labels = map[string]string{}
		}
		f.Labels[name] = value
	}
	return f, err
}

// parseRun refuses a bare subject, which would match nothing.
func parseRun(text string) (string, error) {
	if !strings.Contains(text, "/") {
		return "", fmt.Errorf("want a full name, RUNTIME/SUBJECT, not %.64q; /v1/resolve?name= finds it", text)
	}
	return text, nil
}

// oneOf refuses any other word, so that a misspelt filter never looks like a clean result.
func oneOf[T ~string](words ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if i := slices.IndexFunc(words, func(word T) bool { return strings.EqualFold(string(word), text) }); i >= 0 {
			return words[i], nil
		}
		return "", fmt.Errorf("%q is not one of %v", text, words)
	}
}

const endOfDay = 24*time.Hour - time.Nanosecond

// parseMoment reads a time, a day in UTC (which stands for intoDay after its start), or how long ago, such as 90m or 7d.
func parseMoment(text string, intoDay time.Duration) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay), nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago.Abs()), nil
	}
	if number, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Now().AddDate(0, 0, -int(days)), nil
		}
	}
	moment, err := events.ParseTime(text)
	if err != nil {
		return moment, fmt.Errorf("%w, a day such as 2026-06-23, or how long ago, such as 90m or 7d", err)
	}
	return moment, nil
}

func parseUntil(text string) (until query.Until, err error) {
	if position, err := parseCount(text); err == nil {
		return query.Until{Position: &position}, nil
	}
	until.Time, err = parseMoment(text, endOfDay)
	return until, err
}
