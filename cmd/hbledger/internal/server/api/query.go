package api

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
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
