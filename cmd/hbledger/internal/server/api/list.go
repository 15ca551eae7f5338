package api

import (
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
)

// listWriter writes a [apiv1.List] an item at a time. After an error it writes nothing.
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
	return c.streamList(func(list *listWriter) error { return writePage(list, rows, limit, write) })
}

// answerCounted is [answerRows] for the rows that a filter selects. With count=true it adds where the page lies among them.
func answerCounted[T any](c *call, filter store.Filter, rows func(store.Filter) iter.Seq2[store.Row[T], error], write func(*listWriter, T) error) (err error) {
	var counted bool
	var limit uint64
	parameter(c, &err, "count", &counted, strconv.ParseBool)
	if parameter(c, &err, "limit", &limit, parseCount); err != nil {
		return err
	}
	return c.streamList(func(list *listWriter) error {
		if err := writePage(list, rows(filter), limit, write); err != nil || !counted {
			return err
		}
		whole := filter
		whole.After, whole.CursorsOnly = "", true
		count, err := store.Count(rows(whole), filter.After, limit)
		if err != nil {
			return err
		}
		return list.field("count", count)
	})
}

func writePage[T any](list *listWriter, rows iter.Seq2[store.Row[T], error], limit uint64, write func(*listWriter, T) error) error {
	count, cursor := uint64(0), ""
	for row, err := range rows {
		if errors.Is(err, store.ErrCursor) {
			return apiv1.Invalid("after: %w", err)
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
}

func writeItem[T any](list *listWriter, value T) error { return list.item(value) }
