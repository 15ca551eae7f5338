package api

import (
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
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
	only := map[uint64]bool{}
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
	return c.streamList(func(list *listWriter) error {
		count := uint64(0)
		run, err := reader.Replay(c.ctx, summary, until, func(r *record.Record, step *projections.Step) (bool, error) {
			if r.Position <= after || len(only) > 0 && !only[r.Position] {
				return true, nil
			}
			err := list.item(query.NewMoment(r, step))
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
