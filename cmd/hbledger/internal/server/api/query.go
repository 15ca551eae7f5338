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

// readQuery refuses a parameter that the route does not have, or takes only once, so that no filter is silently ignored.
func (c *call) readQuery(pattern string) (err error) {
	if !strings.Contains(pattern, " /v1/") { // probes and scrapers add what they like
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return apiv1.Invalid("the query: %w", err)
	}
	var known []string
	for _, p := range reference[pattern].parameters {
		if len(c.query[p.name]) > 1 && p.schema.Type != "array" {
			return apiv1.Invalid("%s: give this parameter only once", p.name)
		} else if p.in == "" {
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
		projections.PhaseRunning, projections.PhaseWaiting, projections.PhaseCompleted, projections.PhaseFailed,
		projections.PhaseAborted, projections.PhaseLapsed, projections.PhaseErased,
	}
)

// filter reads the query parameters that select runs, findings and checkpoints.
func (c *call) filter() (f store.Filter, err error) {
	f = store.Filter{
		Runtime: query.Trim(c.query.Get("sender")), RuntimeOrLabel: query.Trim(c.query.Get("runtime")), Name: query.Trim(c.query.Get("name")),
		After: c.query.Get("after"),
	}
	parameter(c, &err, "run", &f.Run, parseRun)
	parameter(c, &err, "severity", &f.Severity, parseSeverity)
	parameter(c, &err, "atMost", &f.AtMost, parseSeverity)
	parameter(c, &err, "type", &f.Type, oneOf(projections.FindingTypes()...))
	parameter(c, &err, "state", &f.State, oneOf(findingStates...))
	parameter(c, &err, "phase", &f.Phase, oneOf(runPhases...))
	parameter(c, &err, "since", &f.Since, func(text string) (time.Time, error) { return parseTime(text, 0) })
	parameter(c, &err, "until", &f.Until, func(text string) (time.Time, error) { return parseTime(text, endOfDay) })
	for _, label := range c.query["label"] {
		name, value, ok := strings.Cut(label, "=")
		if !ok {
			return f, apiv1.Invalid("label: want NAME=VALUE, not %q", label)
		} else if earlier, given := f.Labels[name]; given && earlier != value {
			return f, apiv1.Invalid("label: no run has two values of %.64q", name)
		}
		if f.Labels == nil {
			f.Labels = map[string]string{}
		}
		f.Labels[name] = value
	}
	return f, err
}

func parseSeverity(text string) (projections.Severity, error) {
	return projections.ParseSeverity(strings.ToLower(query.Trim(text)))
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
		if i := slices.IndexFunc(words, func(word T) bool { return strings.EqualFold(string(word), query.Trim(text)) }); i >= 0 {
			return words[i], nil
		}
		return "", fmt.Errorf("%q is not one of %v", text, words)
	}
}
