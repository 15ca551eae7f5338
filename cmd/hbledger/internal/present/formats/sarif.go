package formats

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifRule struct {
	ID          string       `json:"id"`
	Description sarifMessage `json:"shortDescription"`
}

type sarifMessage struct {
	Text string `json:"text"`
}

type sarifResult struct {
	RuleID       string             `json:"ruleId"`
	RuleIndex    int                `json:"ruleIndex"`
	Level        string             `json:"level"`
	Rank         int                `json:"rank"`
	Message      sarifMessage       `json:"message"`
	Locations    []sarifLocation    `json:"locations"`
	Count        uint64             `json:"occurrenceCount,omitzero"`
	Fingerprints map[string]string  `json:"partialFingerprints"`
	Suppressions []sarifSuppression `json:"suppressions"`
	Baseline     BaselineState      `json:"baselineState,omitempty"`
	Properties   carried            `json:"properties"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
	Logical []sarifLogical `json:"logicalLocations"`
}

type sarifLogical struct {
	Name string `json:"fullyQualifiedName"`
	Kind string `json:"kind"`
}

type sarifSuppression struct {
	Kind          string `json:"kind"`
	Status        string `json:"status"`
	Justification string `json:"justification"`
}

var descriptions = map[projections.FindingType]string{
	projections.UndeclaredSideEffectObserved: "A run had a side effect that it did not declare.",
	projections.PolicyViolated:               "A run had a side effect that a policy denies.",
	projections.CheckpointBypassed:           "A side effect needed an approval that it did not have.",
	projections.CheckpointInvalid:            "A checkpoint's request or decision had no force.",
	projections.SandboxViolated:              "A run left its sandbox, or lacked one that was required.",
	projections.TrustOverstated:              "A Skill or Adapter claims more trust than it can show.",
	projections.RunStateViolated:             "A side effect came after the run's end, or in a dry run.",
	projections.RecordIncomplete:             "The record of a run is not whole.",
	projections.SideEffectBlocked:            "The runtime blocked a side effect.",
}

func writeSARIF(w io.Writer, rows Rows, version string) error {
	var run sarifRun
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "hbledger", version
	for row, err := range rows {
		if err != nil {
			return err
		}
		at := slices.IndexFunc(driver.Rules, func(rule sarifRule) bool { return rule.ID == row.rule() })
		if at < 0 {
			at, driver.Rules = len(driver.Rules), append(driver.Rules, sarifRule{row.rule(), sarifMessage{cmp.Or(descriptions[row.Type], row.rule())}})
		}
		run.Results = append(run.Results, newResult(row, at))
	}
	return report.WriteJSON(w, sarifLog{sarifSchema, "2.1.0", []sarifRun{run}}, true)
}

// sarifInert keeps text from being read as a placeholder or as a link.
var sarifInert = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func newResult(f Row, ruleIndex int) sarifResult {
	result := sarifResult{
		RuleID: f.rule(), RuleIndex: ruleIndex, Level: "error", Rank: 25 * f.Severity.Rank(), Count: f.Count, Baseline: f.Baseline,
		Message:      sarifMessage{sarifInert.Replace(report.Inert(fmt.Sprintf("%s (%s, in the run %s)", f.Message, f.Severity, f.Run)))},
		Fingerprints: map[string]string{"hbledgerFinding/v1": f.ID}, Properties: carried{&f},
	}
	switch f.Severity {
	case projections.Low:
		result.Level = "note"
	case projections.Medium:
		result.Level = "warning"
	}
	if word := f.Acknowledgement; word != nil && f.State == projections.StateAcknowledged && word.Disposition != "incident" {
		why := report.Inert(cmp.Or(word.Note, word.Disposition, "acknowledged"))
		result.Suppressions = []sarifSuppression{{"external", "accepted", word.By + ": " + why}}
	}
	location := sarifLocation{Logical: []sarifLogical{{f.Run, "resource"}}}
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = "runs/"+url.PathEscape(f.Run), max(f.Origin.Line, 1)
	if f.Origin.File != "" {
		location.Physical.Artifact.URI = fileURI(f.Origin.File)
	}
	result.Locations = []sarifLocation{location}
	return result
}

// fileURI returns a file URI or a relative reference, and never one of a scheme or a host that a sender chose.
func fileURI(path string) string {
	if len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/') { // a drive
		path = "/" + strings.ReplaceAll(path, `\`, "/")
	}
	path = filepath.ToSlash(path)
	if strings.HasPrefix(path, "/") {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimLeft(path, "/")}).String()
	}
	return (&url.URL{Path: path}).String()
}

// Locate gives each finding the origin of the effect that first raised it, or else file. It asks once for each run.
func Locate(rows Rows, file string, effectsAt func(run string, positions []uint64) ([]projections.Entry, error)) Rows {
	return func(yield func(Row, error) bool) {
		var all []Row
		positions, origins := map[string][]uint64{}, map[uint64]events.Origin{}
		for row, err := range rows {
			if err != nil {
				yield(row, err)
				return
			} else if all = append(all, row); row.SideEffect != "" {
				positions[row.Run] = append(positions[row.Run], row.FirstPosition)
			}
		}
		for _, row := range all {
			effects, err := effectsAt(row.Run, positions[row.Run])
			delete(positions, row.Run)
			for _, effect := range effects {
				origins[effect.Position] = effect.Origin
			}
			if row.Origin = origins[row.FirstPosition]; row.Origin.File == "" {
				row.Origin = events.Origin{File: file}
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}
