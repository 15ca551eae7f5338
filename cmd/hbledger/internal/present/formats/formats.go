// Package formats writes findings as other tools read them, and reads them back as a baseline.
package formats

import (
	"bufio"
	"fmt"
	"io"
	"iter"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// The formats, as -o names them.
const (
	JSONLines = "jsonl"
	CSV       = "csv"
	OCSF      = "ocsf"
	SARIF     = "sarif"
)

// Names lists the formats.
func Names() []string { return []string{JSONLines, CSV, OCSF, SARIF} }

// Row is a finding, with what else is known of it.
type Row struct {
	apiv1.Finding
	// Baseline is set if the findings were compared with one.
	Baseline BaselineState `json:"baselineState,omitempty"`
}

// Rows are findings that end after an error.
type Rows = iter.Seq2[Row, error]

// Write writes findings in a format as they come. version is the program's.
func Write(w io.Writer, format, version string, rows Rows) error {
	switch format {
	case JSONLines:
		return writeLines(w, rows, func(row Row) any { return row })
	case OCSF:
		return writeLines(w, rows, func(row Row) any { return newDetection(row, version) })
	case CSV:
		return writeCSV(w, rows)
	case SARIF:
		return writeSARIF(w, rows, version)
	}
	return fmt.Errorf("findings have no format %q", format)
}

func writeLines(w io.Writer, rows Rows, shape func(Row) any) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for row, err := range rows {
		if err == nil {
			err = report.WriteJSON(buffered, shape(row), false)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// rule names the kind of a finding. That of an erased one has no reason.
func (r *Row) rule() string {
	if r.Reason == "" {
		return string(r.Type)
	}
	return string(r.Type) + "/" + r.Reason
}

// object is a JSON object. SARIF and OCSF nest so deeply that literals of these read better than a type for each level.
type object = map[string]any

// carried is the whole finding, where a format leaves room for it. It makes the file a baseline.
type carried struct {
	Finding *Row `json:"hbledger"`
}
