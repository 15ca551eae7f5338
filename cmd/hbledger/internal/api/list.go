package api

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/projections/store"
)

// List is a page of a list. Next is the cursor to ask for the rest with, and absent on the last page.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// listWriter writes a [List] an item at a time. After an error it writes nothing.
type listWriter struct {
	*jsontext.Encoder
	err error
}

func (c *call) streamList(write func(*listWriter) error) error {
	return c.stream("application/json", func(w io.Writer) error {
		list := &listWriter{Encoder: jsontext.NewEncoder(w, encoding)}
		list.tokens(jsontext.BeginObject, jsontext.String("items"), jsontext.BeginArray)
		if err := write(list); err != nil {
			return err
		}
		list.endItems()
		list.tokens(jsontext.EndObject)
		return list.err
	})
}

func (l *listWriter) tokens(tokens ...jsontext.Token) {
	for _, token := range tokens {
		if l.err == nil {
			l.err = l.WriteToken(token)
		}
	}
}

func (l *listWriter) item(value any, options ...json.Options) error {
	if l.err == nil {
		l.err = json.MarshalEncode(l.Encoder, value, append(options, json.Deterministic(true))...)
	}
	return l.err
}

func (l *listWriter) endItems() {
	if l.StackDepth() > 1 {
		l.tokens(jsontext.EndArray)
	}
}

// field ends the items, and adds a field beside them.
func (l *listWriter) field(name string, value any) error {
	l.endItems()
	l.tokens(jsontext.String(name))
	return l.item(value)
}

// answerRows sends the page of rows that the query's limit asks for, or all of them. write writes one row, or none.
func answerRows[T any](c *call, rows iter.Seq2[store.Row[T], error], write func(*listWriter, T) error) (err error) {
	var limit uint64
	if parameter(c, &err, "limit", &limit, parseCount); err != nil {
		return err
	}
	return c.streamList(func(list *listWriter) error {
		count, cursor := uint64(0), ""
		for row, err := range rows {
			if errors.Is(err, store.ErrCursor) {
				return refuse(http.StatusBadRequest, "after: %w", err)
			} else if err != nil {
				return err
			}
			if limit > 0 && count == limit {
				return list.field("next", cursor)
			}
			if err := write(list, row.Value); err != nil {
				return err
			}
			count, cursor = count+1, row.Cursor
		}
		return nil
	})
}

func writeItem[T any](list *listWriter, value T) error { return list.item(value) }

// filter reads the query parameters that select runs, findings and checkpoints.
func (c *call) filter() (f store.Filter, err error) {
	f = store.Filter{Run: c.query.Get("run"), Runtime: c.query.Get("runtime"), After: c.query.Get("after")}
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
			return f, refuse(http.StatusBadRequest, "label: want NAME=VALUE, not %q", label)
		}
		if f.Labels == nil {
			f.Labels = map[string]string{}
		}
		f.Labels[name] = value
	}
	return f, err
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
