package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/mask"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// BaselineState says how a finding compares with a baseline, in SARIF's words.
type BaselineState string

// The states. An updated finding is of a known kind, and has a target that the baseline lacks.
const (
	New       BaselineState = "new"
	Updated   BaselineState = "updated"
	Unchanged BaselineState = "unchanged"
)

// Baseline is the findings that an earlier audit reported, and somebody accepted.
//
// If a finding's run is audited again, the finding covers only that run, so the next session in a folder is judged afresh.
// Otherwise it covers any run, so a job whose runs get new names each time can have a baseline too.
type Baseline struct {
	rows     []apiv1.Finding
	accepted map[kind]*accepted
}

// kind is what a finding's id is made from. Without a run it stands for any.
type kind struct {
	run, reason, stage string
	of                 projections.FindingType
	effect             events.SideEffect
	severity           projections.Severity
}

func kindOf(f *projections.Finding, run string) kind {
	return kind{run, f.Reason, f.Stage, f.Type, f.SideEffect, f.Severity}
}

type accepted struct {
	targets map[string]bool
	// unlisted is the largest count of a finding with more targets than it lists.
	unlisted uint64
	// listsLater is false for a baseline of version 1.0.0, which has only the first targets.
	listsLater bool
}

// saved is any value that a baseline is made of: a list, a Run, a finding, a SARIF log or an OCSF event.
type saved struct {
	Row
	Items    []saved `json:"items"`
	Kind     string  `json:"kind"`
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Status   savedStatus `json:"status"`
	Unmapped carried     `json:"unmapped"`
	Runs     []struct {
		Results []struct {
			Properties carried `json:"properties"`
		} `json:"results"`
		Properties sarifOthers `json:"properties"`
	} `json:"runs"`
}

// savedStatus is a Run's status. That of an OCSF event is a word, and is passed over.
type savedStatus struct {
	Findings []projections.Finding `json:"findings"`
}

func (s *savedStatus) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		return decoder.SkipValue()
	}
	type plain savedStatus
	return json.UnmarshalDecode(decoder, (*plain)(s))
}

// skipTimes lets a baseline spell its times in any way, since none is compared.
var skipTimes = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *time.Time) error { return decoder.SkipValue() }))

var errNotABaseline = errors.New("this is not the output of `hbledger audit` or `hbledger findings` with -o json, jsonl, sarif or ocsf")

// ReadBaseline reads the output of an audit. An empty one, as JSON Lines are of a clean audit, accepts nothing.
func ReadBaseline(r io.Reader) (*Baseline, error) {
	text, err := io.ReadAll(textfile.NewReader(r))
	if err = cmp.Or(err, textfile.CheckEncoding(text)); err != nil {
		return nil, err
	}
	baseline := new(Baseline)
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		var value saved
		var into any = &value
		if decoder.PeekKind() == '[' {
			into = &value.Items
		}
		err := json.UnmarshalDecode(decoder, into, skipTimes)
		if errors.Is(err, io.EOF) {
			baseline.rows, err = mask.Copy(baseline.rows) // like the findings that it is compared with; v1.0.0 wrote them unmasked
			return baseline, err
		}
		offset := decoder.InputOffset()
		if syntax, is := errors.AsType[*jsontext.SyntacticError](err); is {
			offset = syntax.ByteOffset
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", errNotABaseline, err)
		} else if !baseline.add(&value) {
			err = errNotABaseline
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(int(offset), len(text))], []byte("\n")), err)
		}
	}
}

// add reports whether the value was one of ours.
func (b *Baseline) add(value *saved) bool {
	switch {
	case value.Items != nil:
		for i := range value.Items {
			if !b.add(&value.Items[i]) {
				return false
			}
		}
	case value.Runs != nil:
		for _, run := range value.Runs {
			for _, result := range run.Results {
				if !b.add(&saved{Unmapped: result.Properties}) {
					return false
				}
			}
			for _, row := range run.Properties.Findings {
				if !b.add(&saved{Row: row}) {
					return false
				}
			}
		}
	case value.Kind == "Run" && value.Status.Findings != nil:
		for _, f := range value.Status.Findings {
			b.rows = append(b.rows, apiv1.Finding{Run: value.Metadata.Name, Finding: f})
		}
	case value.Unmapped.Finding != nil:
		return b.add(&saved{Row: *value.Unmapped.Finding})
	case value.Run != "" && value.Type != "" && value.Severity != "":
		b.rows = append(b.rows, value.Finding)
	default:
		return false
	}
	return true
}

// Audited says which runs are being audited. Call it before [Baseline.State].
func (b *Baseline) Audited(runs map[string]bool) {
	b.accepted = map[kind]*accepted{}
	for _, row := range b.rows {
		if row.State == projections.StateWithdrawn { // nobody accepted it, so it must not excuse one that stands
			continue
		}
		key := kindOf(&row.Finding, "")
		if runs[row.Run] {
			key.run = row.Run
		}
		known := b.accepted[key]
		if known == nil {
			known = &accepted{targets: map[string]bool{}}
			b.accepted[key] = known
		}
		for _, target := range slices.Concat(row.Targets, row.LaterTargets) {
			known.targets[target] = true
		}
		if row.MoreTargets {
			known.unlisted, known.listsLater = max(known.unlisted, row.Count), known.listsLater || len(row.LaterTargets) > 0
		}
	}
}

// State compares a finding with the baseline. Targets past those listed cannot be compared, so there a higher count
// than the baseline's is taken for a new target.
func (b *Baseline) State(f *apiv1.Finding) BaselineState {
	own, general := b.accepted[kindOf(&f.Finding, f.Run)], b.accepted[kindOf(&f.Finding, "")]
	if own == nil && general == nil {
		return New
	}
	covered := func(covers func(*accepted) bool) bool {
		return own != nil && covers(own) || general != nil && covers(general)
	}
	for _, target := range f.Targets {
		if !covered(func(a *accepted) bool { return a.targets[target] }) {
			return Updated
		}
	}
	for _, target := range f.LaterTargets {
		if !covered(func(a *accepted) bool { return a.targets[target] || a.unlisted > 0 && !a.listsLater }) {
			return Updated
		}
	}
	if f.MoreTargets && !covered(func(a *accepted) bool { return f.Count <= a.unlisted }) {
		return Updated
	}
	return Unchanged
}

// Comparison is an audit compared with its baseline.
type Comparison struct {
	// New are the findings that the baseline does not cover, the worst first.
	New   []apiv1.Finding
	Known int
	// Rejected counts the rejected events that findings tell of.
	Rejected int
}

// Worst returns the severity of the worst new finding.
func (c Comparison) Worst() projections.Severity {
	if len(c.New) == 0 {
		return ""
	}
	return c.New[0].Severity
}

func (c Comparison) String() string {
	return fmt.Sprintf("%s new or with a new target; %s in the baseline.", report.Count(len(c.New), "finding"), report.Number(c.Known))
}

// Print lists the new findings, and counts both kinds.
func (c Comparison) Print(p *report.Printer, low bool) {
	if len(c.New) > 0 {
		report.Findings(p, c.New, low, false)
		p.Blank()
	}
	p.Heading("%s", c)
}

// Compare sorts findings whose Baseline is set into new and known ones.
func Compare(rows Rows) (c Comparison, err error) {
	for row, err := range rows {
		if err != nil {
			return c, err
		} else if row.State == projections.StateWithdrawn {
			continue
		}
		if row.Reason == "EventRejected" || row.Reason == "ConflictingEvent" {
			c.Rejected += int(row.Count)
		}
		if row.Baseline == Unchanged {
			c.Known++
		} else {
			c.New = append(c.New, row.Finding)
		}
	}
	return c, nil
}
