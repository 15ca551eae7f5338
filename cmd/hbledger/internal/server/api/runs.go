package api

import (
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

func (c *call) view(byDefault string) (view string, err error) {
	view = byDefault
	parameter(c, &err, "view", &view, oneOf(apiv1.ViewSummary, apiv1.ViewRun, apiv1.ViewFull))
	return view, err
}

func getRuns(c *call, reader query.Reader) error {
	view, err := c.view(apiv1.ViewRun)
	if err != nil {
		return err
	}
	filter, err := c.filter()
	if parameter(c, &err, "byOpen", &filter.ByOpen, strconv.ParseBool); err != nil {
		return err
	}
	return answerCounted(c, filter, reader.Runs, func(list *listWriter, summary projections.Summary) error {
		if view == apiv1.ViewSummary {
			if summary.Waiting, err = reader.CountWaiting(&summary); err != nil {
				return err
			}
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
	if err := reader.View(name, func(run *projections.Run) { run.AddObjects(&document.Spec) }); err != nil {
		return nil, nil, err
	}
	status := &document.Status
	status.ReportedConditions = []projections.ReportedCondition{}
	status.ObservedSideEffects, status.BlockedSideEffects = []projections.Entry{}, []projections.Entry{}
	anyBlocked, anyCondition, withdrawn := false, false, map[uint64]bool{}
	if summary.WithdrawnEffects > 0 { // which only a later record shows
		if _, err := reader.Replay(c.ctx, summary, query.Until{}, func(_ *record.Record, step *projections.Step) (bool, error) {
			for _, position := range step.Withdrawn {
				withdrawn[position] = true
			}
			return true, nil
		}); err != nil {
			return nil, nil, err
		}
	}
	writeList := func(encoder *jsontext.Encoder, list *[]projections.Entry) error {
		wantBlocked := list == &status.BlockedSideEffects
		entries := listWriter{Encoder: encoder}
		entries.tokens(jsontext.BeginArray)
		if !wantBlocked || anyBlocked {
			_, entries.err = reader.ReplayRevised(c.ctx, summary, query.Until{}, query.Until{}, func(r *record.Record, step *projections.Step) (bool, error) {
				anyCondition = anyCondition || r.Event.Type == events.TypeConditionReported
				if anyBlocked = anyBlocked || step.Verdict.Blocked; step.Effect == nil || step.Verdict.Blocked != wantBlocked || withdrawn[step.Position] {
					return true, nil
				}
				return true, entries.item(step.Entry())
			})
		}
		entries.tokens(jsontext.EndArray)
		return entries.err
	}
	writeConditions := func(encoder *jsontext.Encoder, _ *[]projections.ReportedCondition) error {
		conditions := listWriter{Encoder: encoder}
		if conditions.tokens(jsontext.BeginArray); anyCondition {
			_, conditions.err = reader.Replay(c.ctx, summary, query.Until{}, func(r *record.Record, step *projections.Step) (bool, error) {
				if reported, ok := r.Event.Data.(*events.ConditionReported); ok {
					return true, conditions.item(projections.ReportedCondition{ConditionReported: *reported, Time: step.Time, Position: step.Position})
				}
				return true, nil
			})
		}
		conditions.tokens(jsontext.EndArray)
		return conditions.err
	}
	return document, json.JoinOptions(encoding, json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(writeList), json.MarshalToFunc(writeConditions)))), nil
}

func getResolve(c *call, reader query.Reader) error {
	name, err := reader.Resolve(c.query.Get("name"))
	return c.reply(apiv1.Resolved{Name: name}, err)
}
