package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

// PeriodRuns is the list of a period's runs. It is kept in a file, as the items of a JSON array.
type PeriodRuns struct {
	file     *os.File
	buffered *bufio.Writer
	// worst counts the runs by their worst finding.
	worst map[projections.Severity]int
}

// NewPeriodRuns returns an empty list in an empty file.
func NewPeriodRuns(file *os.File) *PeriodRuns {
	return &PeriodRuns{file, bufio.NewWriter(file), map[projections.Severity]int{}}
}

// Add adds a run.
func (l *PeriodRuns) Add(run *verify.PeriodRun) error {
	if len(l.worst) > 0 {
		_ = l.buffered.WriteByte(',') // the next write repeats an error
	}
	l.worst[run.Severity]++
	item, err := Marshal(run)
	if err == nil {
		_, err = io.Copy(l.buffered, item)
	}
	return err
}

// JSON returns the list as an array.
func (l *PeriodRuns) JSON() (io.Reader, error) {
	if err := l.buffered.Flush(); err != nil {
		return nil, err
	}
	_, err := l.file.Seek(0, io.SeekStart)
	return io.MultiReader(strings.NewReader("["), bufio.NewReaderSize(l.file, 64<<10), strings.NewReader("]")), err
}

// print writes a row for each run whose worst finding has this severity, and unless that is low, what happened.
func (l *PeriodRuns) print(p *Printer, severity projections.Severity) error {
	list, err := l.JSON()
	if err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(list)
	for _, err = decoder.ReadToken(); err == nil && decoder.PeekKind() != ']'; {
		var run verify.PeriodRun
		if err = json.UnmarshalDecode(decoder, &run); err == nil && run.Severity == severity {
			p.Marked(cmp.Or(severity, "none"), "%s: %s", run.Name, describePeriodRun(&run))
			if i := slices.IndexFunc(run.Findings, func(f projections.Finding) bool {
				return f.Severity == severity && f.State != projections.StateWithdrawn
			}); i >= 0 && severity != projections.Low {
				p.Wrapped(rowIndent, "%s", describe.Finding(&run.Findings[i]))
			}
			err = p.Err()
		}
	}
	return err
}

func describePeriodRun(run *verify.PeriodRun) string {
	state := run.Phase
	if run.Open {
		state = "open"
	} else if run.Erased {
		state = "erased"
	}
	standing := 0
	for _, f := range run.Findings {
		if f.State != projections.StateWithdrawn {
			standing++
		}
	}
	text := list(state, Count(standing, "finding"), counted(run.Undecided, "undecided"))
	if newest := run.Newest; newest != nil && newest.Severity.Rank() > run.Severity.Rank() {
		text += fmt.Sprintf("; %s under logic version %d, which nobody attested", newest.Severity, newest.Logic)
	}
	return text
}

// Period writes the verdict on a period's evidence that passed, with every run, the worst first.
func Period(p *Printer, v *verify.PeriodVerdict, runs *PeriodRuns) error {
	p.Heading("OK: the evidence of the period holds under the given key, and no run is left out.")
	period := "from " + Time(v.Since) + " to " + Time(v.Until)
	if v.Until.IsZero() {
		period = "since " + Time(v.Since)
	}
	p.Wrapped(2, "It covers what the ledger %s received %s.", v.Origin, period)
	if !v.Closed {
		p.Wrapped(2, "The period had not ended when the file was written, so it goes only up to %s.", Time(v.LastReceived))
	}
	p.Wrapped(2, "%s.", list(Count(v.RunCount, "run"), counted(v.OpenRuns, "open"), counted(v.ErasedRuns, "erased")))
	if v.Strays > 0 {
		p.Wrapped(2, "%s of no run, of which the file has only the leaves.", Count(v.Strays, "rejected record"))
	}
	if v.Misdated > 0 {
		p.Wrapped(2, "The ledger's clock ran backwards. %s dated outside the period, but lying within it, counted as part of it.", Count(v.Misdated, "record"))
	}
	if v.RunCount > 0 {
		p.Section("Runs, by their worst finding")
	}
	for _, severity := range []projections.Severity{projections.Critical, projections.High, projections.Medium, projections.Low, ""} {
		if runs.worst[severity] == 0 {
			continue
		} else if err := runs.print(p, severity); err != nil {
			return err
		}
	}
	if v.Severity != "" {
		p.Wrapped(2, "For a run's full report, unzip its bundle and verify that. -o json names it, as `entry`, and lists all findings.")
	}
	whatAPassMeans(p, v.Proved, v.OperatorsWord, v.NotExcluded)
	return nil
}
