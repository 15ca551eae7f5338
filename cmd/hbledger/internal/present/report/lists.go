package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/projections"
)

// Runs writes a line for each run.
func Runs(p *Printer, runs []projections.Summary) {
	if len(runs) == 0 {
		p.Line("No runs.")
		return
	}
	rows := [][]string{{"WORST", "", "LAST EVENT", "RUN", "PHASE", "EFFECTS", "FINDINGS"}}
	for _, run := range runs {
		f := run.Findings
		findings := list(counted(f.Critical, "critical"), counted(f.High, "high"), counted(f.Medium, "medium"), counted(f.Low, "low"))
		if run.Phase != projections.PhaseErased {
			findings = list(findings, counted(f.Total-f.Open, "acknowledged"))
		}
		repository := ""
		if run.Labels[describe.RepositoryLabel] != "" {
			rows[0][1], repository = "REPOSITORY", describe.Run(run.Labels, "", time.Time{})
		}
		rows = append(rows, []string{worstOrClean(run.Severity, run.Undecided > 0), repository, Time(run.LastTime), run.Name, run.Phase, Number(run.Effects), findings})
	}
	p.unclipped().Table(0, rows)
}

// worstOrClean names the worst finding. Where there is none, it does not call clean what is still undecided.
func worstOrClean(worst projections.Severity, undecided bool) string {
	if undecided {
		return cmp.Or(string(worst), "undecided")
	}
	return cmp.Or(string(worst), "clean")
}

// unclipped is for a table that ends in a count or a run's name, which would mislead if it were cut.
func (p *Printer) unclipped() *Printer {
	wide := *p
	wide.Width = math.MaxInt32
	return &wide
}

// Findings writes a page of findings that are sorted worst first, and returns how many low ones it only counted. more
// says that the list goes on.
func Findings(p *Printer, findings []apiv1.Finding, low, more bool) (hidden int) {
	listed := findings
	if !low {
		listed = slices.DeleteFunc(slices.Clone(findings), func(f apiv1.Finding) bool { return f.Severity == projections.Low })
	}
	briefly := len(listed) > fewRows && slices.ContainsFunc(listed, func(f apiv1.Finding) bool { return f.Run != listed[0].Run })
	for _, row := range findingRows(listed) {
		row.allTargets = !briefly
		row.print(p, WithIDs, "", func(f projections.Finding) bool { return !briefly })
	}
	switch hidden = len(findings) - len(listed); {
	case len(findings) == 0:
		p.Line("No findings.")
	case hidden > 0 && more:
		p.Line("Not shown: over %s; --low lists them.", Count(hidden, "low finding"))
	case hidden > 0:
		p.Line("Not shown: %s.", notShown(hidden, 0))
	}
	if briefly {
		p.Line("`hbledger findings RUN` explains those of one run.")
	}
	return hidden
}

// Alert writes an alert.
func Alert(p *Printer, alert apiv1.Alert) {
	p.Marked(alert.Severity, "%s", alert.Headline())
	data, about := &alert.Data, fmt.Sprintf("%s #%d", Time(alert.Time), alert.Cursor)
	if data.Occurrence.Command != "" {
		p.Line("%*s$ %s", rowIndent, "", excerpt(data.Occurrence.Command, data.Occurrence.Summary, p.Width-rowIndent-2))
	}
	if data.Finding != nil {
		p.Line("%*s%s", rowIndent, "", strings.TrimSpace(data.RunTitle+"  "+data.Run))
		about += fmt.Sprintf(" %s [%s]", alert.Title(), data.Finding.ID)
	}
	if c := data.Checkpoint; c != nil {
		if c.Details.Command != "" {
			p.Wrapped(rowIndent, "$ %s", c.Details.Command)
		}
		p.Line("%*s%s", rowIndent, "", strings.TrimSpace(c.Place()+"  "+data.Run))
		about += " " + alert.Title()
	}
	p.Wrapped(rowIndent, "%s", about)
	p.Wrapped(rowIndent, "%s", alert.Message())
	if strings.HasPrefix(data.Link, "http") {
		p.Line("%*s%s", rowIndent, "", data.Link)
	}
}

// Webhooks writes a line for each endpoint, and then why any is failing.
func Webhooks(p *Printer, page apiv1.List[apiv1.WebhookStatus]) {
	endpoints := page.Items
	if len(endpoints) == 0 {
		p.Line("There are no webhooks yet: hbledger webhook add NAME URL")
		return
	}
	rows := [][]string{{"NAME", "STATE", "DELIVERED", "CURSOR", "BEHIND", "HOST", "FORMAT", "TAKES"}}
	for _, e := range endpoints {
		takes := cmp.Or(list(tagged("at least", e.Severity), list(e.Types...), tagged("run", e.Run)), "all")
		format := string(e.Format)
		if e.Format == apiv1.FormatCloudEvent && e.ContentType == apiv1.JSONType {
			format += " as " + e.ContentType
		}
		rows = append(rows, []string{e.Name, string(e.State), Number(e.Delivered), fmt.Sprint(e.Cursor), Number(e.Behind), e.URL, format, takes})
	}
	p.Table(0, rows)
	for _, e := range endpoints {
		switch e.State {
		case apiv1.WebhookRetrying:
			p.Wrapped(0, "%s: %s (%s; the next is at %s).", e.Name, e.LastError, Count(e.Failures, "attempt"), Time(e.NextAttempt))
		case apiv1.WebhookDisabled:
			p.Wrapped(0, "%s: %s; `hbledger webhook resume %s` goes on from there.", e.Name, e.LastError, e.Name)
		}
		if len(e.SetAside) > 0 {
			p.Wrapped(0, "%s has refused %s, the first of them #%s: %s. `hbledger webhook resume %s` tries again now, and with `--after %d` gives up on them.",
				e.Name, Count(len(e.SetAside), "alert"), e.SetAside[0], e.Refusal, e.Name, e.Cursor)
		}
	}
}
