package formats

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

var csvHeader = []string{
	"id", "run", "severity", "type", "reason", "sideEffect", "stage", "count", "state", "firstTime", "lastTime", "firstPosition", "lastPosition",
	"targets", "moreTargets", "message", "rule", "approval", "acknowledgedBy", "disposition", "note", "baselineState",
}

func writeCSV(w io.Writer, rows Rows) error {
	out := csv.NewWriter(w)
	out.UseCRLF = true
	if err := out.Write(csvHeader); err != nil {
		return err
	}
	for row, err := range rows {
		if err == nil {
			err = out.Write(csvRecord(row))
		}
		if err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func csvRecord(f Row) []string {
	var ack projections.Acknowledgement
	if f.Acknowledgement != nil {
		ack = *f.Acknowledgement
	}
	targets := slices.Concat(f.Targets, f.LaterTargets)
	for i, target := range targets {
		targets[i] = cell(target)
	}
	return []string{
		f.ID, cell(f.Run), string(f.Severity), string(f.Type), f.Reason, cell(string(f.SideEffect)), cell(f.Stage), number(f.Count), string(f.State),
		moment(f.FirstTime), moment(f.LastTime), number(f.FirstPosition), number(f.LastPosition),
		strings.Join(targets, "\n"), strconv.FormatBool(f.MoreTargets), cell(f.Message), cell(f.Rule), string(f.Approval),
		cell(ack.By), cell(ack.Disposition), cell(ack.Note), string(f.Baseline),
	}
}

// formulaStart finds where a spreadsheet would begin a formula: at the start of a cell, or after a semicolon, which is
// the separator in many locales. Some take the full-width signs too.
var formulaStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|;)([\s\p{Zs}"]*[-=+@－＝＋＠])`) })

// cell returns a sender's text on one line, with an apostrophe before what could be a formula.
func cell(text string) string { return formulaStart().ReplaceAllString(report.Inert(text), "$1'$2") }

func number(n uint64) string { return strconv.FormatUint(n, 10) }

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
