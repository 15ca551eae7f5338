package report

import (
	"cmp"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// Alert writes an alert.
func Alert(p *Printer, alert apiv1.Alert) {
	if f := alert.Data.Finding; f != nil {
		p.Marked(alert.Severity, "%s #%d %s in %s [%s]", Time(alert.Time), alert.Cursor, alert.Title(), alert.Data.Run, f.ID)
	} else {
		p.Marked(alert.Severity, "%s #%d %s", Time(alert.Time), alert.Cursor, alert.Title())
	}
	p.Wrapped(rowIndent, "%s", alert.Message())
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
		rows = append(rows, []string{e.Name, string(e.State), Number(e.Delivered), fmt.Sprint(e.Cursor), Number(e.Behind), e.URL, string(e.Format), takes})
	}
	p.Table(0, rows)
	for _, e := range endpoints {
		switch e.State {
		case apiv1.WebhookRetrying:
			p.Wrapped(0, "%s: %s (%s; the next is at %s).", e.Name, e.LastError, Count(e.Failures, "attempt"), Time(e.NextAttempt))
		case apiv1.WebhookDisabled:
			p.Wrapped(0, "%s: %s; `hbledger webhook resume %s` goes on from there.", e.Name, e.LastError, e.Name)
		}
	}
}
