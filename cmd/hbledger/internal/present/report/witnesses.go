package report

import "github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"

// Witnesses writes a table of witnesses, and under it what is wrong with any.
func Witnesses(p *Printer, all []apiv1.WitnessStatus) {
	if len(all) == 0 {
		p.Line("There are no witnesses: hbledger witness add URL KEY")
		return
	}
	rows := [][]string{{"WITNESS", "STATE", "RECORDS", "COSIGNED", "URL"}}
	for _, w := range all {
		rows = append(rows, []string{w.Name, string(w.State), Number(w.Records), Time(w.Cosigned), w.URL})
	}
	p.Table(0, rows)
	for _, w := range all {
		if w.Problem != "" {
			p.Wrapped(0, "%s: %s.", w.Name, w.Problem)
		}
	}
}
