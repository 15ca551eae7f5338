package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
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

// parameter reads an optional query parameter into its place. Errors gather in failed.
func parameter[T any](c *call, failed *error, name string, into *T, parse func(string) (T, error)) {
	if text := c.query.Get(name); text != "" {
		var err error
		if *into, err = parse(text); err != nil && *failed == nil {
			*failed = apiv1.Invalid("%s: %w", name, err)
		}
	}
}

func parseCount(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 62)
	if err != nil {
		return 0, errors.New("want a whole number from 0")
	}
	return n, nil
}

// readQuery refuses a parameter that the route does not have, so that a misspelt filter is never taken for none.
func (c *call) readQuery(pattern string) (err error) {
	if !strings.Contains(pattern, " /v1/") { // probes and scrapers add what they like
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return apiv1.Invalid("the query: %w", err)
	}
	var known []string
	for _, p := range reference[pattern].parameters {
		if p.in == "" {
			known = append(known, p.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		if !slices.Contains(known, name) {
			return apiv1.Invalid("there is no parameter %.64q; this route has %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}

var (
	findingStates = projections.States()
	runPhases     = []string{
		projections.PhaseRunning, projections.PhaseCompleted, projections.PhaseFailed,
		projections.PhaseAborted, projections.PhaseLapsed, projections.PhaseErased,
	}
)

// filter reads the query parameters that select runs, findings and checkpoints.
func (c *call) filter() (f store.Filter, err error) {
	f = store.Filter{Runtime: c.query.Get("runtime"), After: c.query.Get("after")}
	parameter(c, &err, "run", &f.Run, parseRun)
	parameter(c, &err, "severity", &f.Severity, projections.ParseSeverity)
	parameter(c, &err, "type", &f.Type, oneOf(projections.FindingTypes()...))
	parameter(c, &err, "state", &f.State, oneOf(findingStates...))
	parameter(c, &err, "phase", &f.Phase, oneOf(runPhases...))
	parameter(c, &err, "since", &f.Since, func(text string) (time.Time, error) { return parseTime(text, 0) })
	parameter(c, &err, "until", &f.Until, func(text string) (time.Time, error) { return parseTime(text, endOfDay) })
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

// parseTime reads a time, a day in UTC (which stands for intoDay after its start), or how long ago, such as 90m or 7d.
func parseTime(text string, intoDay time.Duration) (time.Time, error) {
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
	until.Time, err = parseTime(text, endOfDay)
	return until, err
}
