package api

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

func (c *call) view(standard string) (view string, err error) {
	view = standard
	parameter(c, &err, "view", &view, oneOf(apiv1.ViewSummary, apiv1.ViewRun, apiv1.ViewFull))
	return view, err
}

func getRuns(c *call, reader query.Reader) error {
	view, err := c.view(apiv1.ViewRun)
	if err != nil {
		return err
	}
	filter, err := c.filter()
	if err != nil {
		return err
	}
	return answerRows(c, reader.Runs(filter), func(list *listWriter, summary projections.Summary) error {
		if view == apiv1.ViewSummary {
			return list.item(summary)
		}
		run, options, err := c.viewOf(reader, summary.Name, view)
		if err != nil {
			return err
		}
		return list.item(run, options)
	})
}

func getRun(c *call, reader query.Reader) error {
	view, err := c.view(apiv1.ViewFull)
	if err != nil {
		return err
	}
	run, options, err := c.viewOf(reader, c.r.PathValue("run"), view)
	if err != nil {
		return err
	}
	return c.stream("application/json", func(w io.Writer) error { return json.MarshalWrite(w, run, options) })
}

// viewOf returns a value to encode, and the options to encode it with. Those of the full view replay the run as its
// lists are written, so a run of any length is sent in constant memory.
func (c *call) viewOf(reader query.Reader, name, view string) (any, json.Options, error) {
	document, summary, err := reader.Document(name)
	switch {
	case err != nil:
		return nil, nil, err
	case view == apiv1.ViewSummary:
		return summary, encoding, nil
	case view == apiv1.ViewRun:
		return document, encoding, nil
	}
	status := &document.Status
	status.ObservedSideEffects, status.BlockedSideEffects = []projections.Entry{}, []projections.Entry{}
	anyBlocked := false
	writeList := func(encoder *jsontext.Encoder, list *[]projections.Entry) error {
		wantBlocked := list == &status.BlockedSideEffects
		entries := listWriter{Encoder: encoder}
		entries.tokens(jsontext.BeginArray)
		if !wantBlocked || anyBlocked {
			_, entries.err = reader.Replay(c.ctx, summary, query.Until{}, func(_ *record.Record, step *projections.Step) (bool, error) {
				if anyBlocked = anyBlocked || step.Verdict.Blocked; step.Effect == nil || step.Verdict.Blocked != wantBlocked {
					return true, nil
				}
				return true, entries.item(step.Entry())
			})
		}
		entries.tokens(jsontext.EndArray)
		return entries.err
	}
	return document, json.JoinOptions(encoding, json.WithMarshalers(json.MarshalToFunc(writeList))), nil
}

func getResolve(c *call, reader query.Reader) error {
	name, err := reader.Resolve(c.query.Get("name"))
	if err != nil {
		return err
	}
	return c.answer(apiv1.Resolved{Name: name})
}
