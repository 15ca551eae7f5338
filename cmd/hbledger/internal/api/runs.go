package api

import (
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

func (c *call) reader() (service.Reader, error) {
	reader, err := c.service.Read(c.ctx, c.sender)
	if err == nil {
		err = c.service.Sealed(c.ctx)
	}
	return reader, err
}

// The views of a run, from the cheapest.
const (
	ViewSummary = "summary" // a projections.Summary
	ViewRun     = "run"     // a Huoban Run without its lists of effects
	ViewFull    = "full"    // a Huoban Run with them
)

func (c *call) view(standard string) (view string, err error) {
	view = standard
	parameter(c, &err, "view", &view, oneOf(ViewSummary, ViewRun, ViewFull))
	return view, err
}

func getRuns(c *call) error {
	view, err := c.view(ViewRun)
	if err != nil {
		return err
	}
	filter, err := c.filter()
	if err != nil {
		return err
	}
	reader, err := c.reader()
	if err != nil {
		return err
	}
	return answerRows(c, reader.Runs(filter), func(list *listWriter, summary projections.Summary) error {
		if view == ViewSummary {
			return list.item(summary)
		}
		run, options, err := c.viewOf(reader, summary.Name, view)
		if err != nil {
			return err
		}
		return list.item(run, options)
	})
}

func getRun(c *call) error {
	view, err := c.view(ViewFull)
	if err != nil {
		return err
	}
	reader, err := c.reader()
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
func (c *call) viewOf(reader service.Reader, name, view string) (any, json.Options, error) {
	document, summary, err := reader.Document(name)
	switch {
	case err != nil:
		return nil, nil, err
	case view == ViewSummary:
		return summary, encoding, nil
	case view == ViewRun:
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
			_, entries.err = reader.Replay(c.ctx, summary, service.Until{}, func(_ *record.Record, step *projections.Step) (bool, error) {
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

// Resolved is the full name of a run.
type Resolved struct {
	Name string `json:"name"`
}

func getResolve(c *call) error {
	reader, err := c.reader()
	if err != nil {
		return err
	}
	name, err := reader.Resolve(c.query.Get("name"))
	if err != nil {
		return err
	}
	return c.answer(Resolved{name})
}

// getReplay sends a list of moments, and beside it under "run" the run as it stands after them. If the query names
// positions, it sends only those and ends at the last.
func getReplay(c *call) (err error) {
	var until service.Until
	var after, limit uint64
	parameter(c, &err, "until", &until, parseUntil)
	parameter(c, &err, "after", &after, parseCount)
	only := map[uint64]bool{}
	for _, text := range c.query["position"] {
		position, err := parseCount(text)
		if err != nil {
			return refuse(http.StatusBadRequest, "position: %w", err)
		}
		if only[position] = true; until.Position == nil || position > *until.Position {
			until.Position = &position
		}
	}
	if parameter(c, &err, "limit", &limit, parseCount); err != nil {
		return err
	}
	reader, err := c.reader()
	if err != nil {
		return err
	}
	summary, err := reader.Summary(c.r.PathValue("run"))
	if err != nil {
		return err
	}
	return c.streamList(func(list *listWriter) error {
		count := uint64(0)
		run, err := reader.Replay(c.ctx, summary, until, func(r *record.Record, step *projections.Step) (bool, error) {
			if r.Position <= after || len(only) > 0 && !only[r.Position] {
				return true, nil
			}
			err := list.item(service.NewMoment(r, step))
			if count++; count == limit && r.Position < summary.LastPosition {
				return false, list.field("next", strconv.FormatUint(r.Position, 10))
			}
			return true, err
		})
		if err != nil || run.Summary().Records == 0 {
			return err
		}
		return list.field("run", run.Document())
	})
}

func parseUntil(text string) (until service.Until, err error) {
	if position, err := parseCount(text); err == nil {
		return service.Until{Position: &position}, nil
	}
	until.Time, err = parseMoment(text, endOfDay)
	return until, err
}

func getFindings(c *call) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	reader, err := c.reader()
	if err != nil {
		return err
	}
	return answerRows(c, reader.Findings(filter), writeItem)
}

func getFinding(c *call) error {
	reader, err := c.reader()
	if err != nil {
		return err
	}
	finding, err := reader.Finding(c.r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.answer(finding)
}

func postAcknowledgement(c *call) error {
	var word events.FindingAcknowledged
	if err := c.decode(&word); err != nil {
		return err
	}
	word.Finding = c.r.PathValue("id")
	finding, err := c.service.Acknowledge(c.ctx, c.sender, word)
	if err != nil {
		return err
	}
	return c.answer(finding)
}
