package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/projections"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	ledgertest.Must(t, err)
	return content
}

// execute runs a command in this process, and returns its standard output.
func execute(t *testing.T, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	a := &app{stdout: &stdout, stderr: t.Output(), out: report.NewPrinter(&stdout), status: report.NewStatus(t.Output())}
	root := a.rootCommand()
	root.SetArgs(args)
	err := errors.Join(root.ExecuteContext(t.Context()), a.out.Flush())
	return stdout.Bytes(), err
}

// TestConformanceThroughAudit takes the whole path. Package projections folds all scenarios directly.
func TestConformanceThroughAudit(t *testing.T) {
	var scenarios map[string]struct {
		Rules  []any
		Events []map[string]any
		Expect []string
	}
	ledgertest.Must(t, yaml.Unmarshal(readFile(t, "../../testdata/scenarios/conformance.yaml"), &scenarios))
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			var written []any
			for i, short := range scenario.Events {
				written = append(written, fullEvent(i+1, short))
			}
			args := []string{"audit", "-o", "json", writeJSON(t, written)}
			if scenario.Rules != nil {
				args = append(args, "--rules", writeJSON(t, fullObjects(scenario.Rules)))
			}
			stdout, err := execute(t, args...)
			var runs apiv1.List[projections.Document]
			ledgertest.Must(t, json.Unmarshal(stdout, &runs))

			got, want, wantFailure := map[string]uint64{}, map[string]uint64{}, false
			for _, f := range runs.Items[0].Status.Findings {
				got[strings.TrimSuffix(fmt.Sprintf("%s %s/%s/%s", f.Severity, f.Type, f.Reason, f.SideEffect), "/")] += f.Count
			}
			for _, line := range scenario.Expect {
				finding, count, _ := strings.Cut(line, " x")
				n, _ := strconv.ParseUint(count, 10, 64)
				want[finding], wantFailure = max(n, 1), wantFailure || !strings.HasPrefix(line, "low ")
			}
			if !maps.Equal(got, want) || errors.Is(err, errCheckFailed) != wantFailure {
				t.Errorf("got %v and the error %v, want %v", got, err, want)
			}
		})
	}
}

func writeJSON(t *testing.T, value any) string {
	path := filepath.Join(t.TempDir(), "file.json")
	data, err := json.Marshal(value)
	ledgertest.Must(t, errors.Join(err, os.WriteFile(path, data, 0o600)))
	return path
}

func fullEvent(n int, short map[string]any) map[string]any {
	event := map[string]any{"specversion": "1.0", "source": "test", "subject": "run", "id": fmt.Sprint("e", n), "seq": n,
		"time": time.Date(2026, 6, 23, 12, 0, n, 0, time.UTC)}
	for key, value := range short {
		if data, isData := value.(map[string]any); isData {
			if objects, has := data["objects"].([]any); has {
				data["objects"] = fullObjects(objects)
			}
			event["type"], event["data"] = "huoban."+key, data
		} else if event[key] = value; value == nil {
			delete(event, key)
		}
	}
	return event
}

func fullObjects(short []any) (objects []any) {
	for _, each := range short {
		object := maps.Clone(each.(map[string]any))
		object["apiVersion"], object["metadata"] = huoban.APIVersion, map[string]any{"name": object["name"]}
		delete(object, "name")
		objects = append(objects, object)
	}
	return objects
}
