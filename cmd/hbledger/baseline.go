package main

import (
	"context"
	"fmt"
	"net/url"
	"os"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/formats"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

// readBaseline returns nil if there is no path.
func readBaseline(path string) (*formats.Baseline, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w; `hbledger audit FILE... -o jsonl` writes one", err)
	}
	defer file.Close()
	baseline, err := formats.ReadBaseline(file)
	if err != nil {
		return nil, fmt.Errorf("--baseline %s: %w", path, err)
	}
	return baseline, nil
}

// comparison is an audit held against its baseline.
type comparison struct {
	// news are the findings that the baseline does not cover, the worst first.
	news  []apiv1.Finding
	known int
	// rejected counts the rejected events that findings tell of.
	rejected int
}

func (s session) compare(ctx context.Context, baseline *formats.Baseline) (c comparison, err error) {
	audited := map[string]bool{}
	for run, err := range client.Items[projections.Summary](ctx, s.Client, client.Path(url.Values{"view": {apiv1.ViewSummary}}, "runs"), nil, nil) {
		if err != nil {
			return c, err
		}
		audited[run.Name] = true
	}
	baseline.Audited(audited)
	for row, err := range s.findings(ctx, nil, baseline) {
		if err != nil {
			return c, err
		}
		if row.Reason == "EventRejected" || row.Reason == "ConflictingEvent" {
			c.rejected += int(row.Count)
		}
		if row.Baseline == formats.Unchanged {
			c.known++
		} else {
			c.news = append(c.news, row.Finding)
		}
	}
	return c, nil
}

func (c comparison) worst() projections.Severity {
	if len(c.news) == 0 {
		return ""
	}
	return c.news[0].Severity
}

func (c comparison) String() string {
	return fmt.Sprintf("%s new or with a new target; %s in the baseline.", report.Count(len(c.news), "finding"), report.Number(c.known))
}

func (c comparison) print(p *report.Printer, low bool) {
	if len(c.news) > 0 {
		report.Findings(p, c.news, low, false)
		p.Blank()
	}
	p.Heading("%s", c)
}
