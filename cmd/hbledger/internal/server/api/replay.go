package api

import (
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/occurrence"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// getReplay sends a list of moments, and beside it under "run" the run as it stands after them. If the query names
// positions, it sends only those and ends at the last.
func getReplay(c *call, reader query.Reader) (err error) {
	var until query.Until
	var after, limit uint64
	parameter(c, &err, "until", &until, parseUntil)
	parameter(c, &err, "after", &after, parseCount)
	horizon, only := until, map[uint64]bool{}
	for _, text := range c.query["position"] {
		position, err := parseCount(text)
		if err != nil {
			return apiv1.Invalid("position: %w", err)
		}
		if only[position] = true; until.Position == nil || position > *until.Position {
			until.Position = &position
		}
	}
	if parameter(c, &err, "limit", &limit, parseCount); err != nil {
		return err
	}
	summary, err := reader.Summary(c.r.PathValue("run"))
	if err != nil {
		return err
	}
	described, err := reader.Context(summary.Name)
	if err != nil {
		return err
	}
	return c.streamList(func(list *listWriter) error {
		count, calls := uint64(0), occurrence.NewCalls(described, "")
		run, err := reader.ReplayRevised(c.ctx, summary, until, horizon, func(r *record.Record, step *projections.Step) (bool, error) {
			call := calls.Add(step)
			if r.Position <= after || len(only) > 0 && !only[r.Position] {
				return true, nil
			}
			moment := query.NewMoment(r, step)
			if call != nil {
				moment.Summary = call.Judged(step.Effect, &step.Verdict)
			}
			err := list.item(moment)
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
