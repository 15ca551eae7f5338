package main

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/formats"
	"github.com/huoban-ledger/hbledger/events"
)

// findingFormats are the annotations of a command that can write findings for other tools.
var findingFormats = map[string]string{moreFormats: strings.Join(formats.Names(), " ")}

const findingFormatsHelp = "For other tools, -o also takes jsonl, csv, ocsf and sarif."

func (a *app) wantsFindings() bool { return slices.Contains(formats.Names(), a.output) }

// findings yields the findings that a query selects, each with its state if there is a baseline.
func (s session) findings(ctx context.Context, query url.Values, baseline *formats.Baseline) formats.Rows {
	return func(yield func(formats.Row, error) bool) {
		for row, err := range client.Items[formats.Row](ctx, s.Client, client.Path(query, "findings"), nil, nil) {
			if baseline != nil {
				row.Baseline = baseline.State(&row.Finding)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// printFindings writes findings in a format for other tools. file stands in where an event names no origin.
func (a *app) printFindings(ctx context.Context, s session, rows formats.Rows, file string) error {
	if a.output == formats.SARIF {
		located, err := s.locate(ctx, rows, file)
		if err != nil {
			return err
		}
		rows = func(yield func(formats.Row, error) bool) {
			for i := 0; i < len(located) && yield(located[i], nil); i++ {
			}
		}
	}
	a.status.Done()
	return formats.Write(a.stdout, a.output, version().Version, rows)
}

// locate gives each finding the origin of the effect that first raised it. It replays each run once.
func (s session) locate(ctx context.Context, rows formats.Rows, file string) (located []formats.Row, err error) {
	positions := map[string][]string{}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		if located = append(located, row); row.SideEffect != "" {
			positions[row.Run] = append(positions[row.Run], strconv.FormatUint(row.FirstPosition, 10))
		}
	}
	origins := map[uint64]events.Origin{}
	for run, wanted := range positions {
		for moment, err := range client.Items[apiv1.Moment](ctx, s.Client, client.Path(url.Values{"position": wanted}, "runs", run, "replay"), nil, nil) {
			if err != nil {
				return nil, err
			}
			if moment.Effect != nil {
				origins[moment.Effect.Position] = moment.Effect.Origin
			}
		}
	}
	for i := range located {
		if located[i].Origin = origins[located[i].FirstPosition]; located[i].Origin.File == "" {
			located[i].Origin = events.Origin{File: file}
		}
	}
	return located, nil
}
