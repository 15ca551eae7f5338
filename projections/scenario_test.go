package projections

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

type scenario struct {
	Rules  []short
	Events []short
	Expect []string
	// Logic1 is what logic 1 gives, where that differs.
	Logic1 []string
}

func scenarios(t *testing.T) map[string]scenario {
	all := map[string]scenario{}
	for _, file := range append(must(filepath.Glob("../testdata/scenarios/*.yaml")), must(filepath.Glob("testdata/*.yaml"))...) {
		var some map[string]scenario
		if err := yaml.Unmarshal(must(os.ReadFile(file)), &some); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for name, s := range some {
			all[strings.TrimSuffix(filepath.Base(file), ".yaml")+"/"+name] = s
		}
	}
	return all
}

func TestScenarios(t *testing.T) {
	for name, s := range scenarios(t) {
		t.Run(name, func(t *testing.T) {
			var ledger testLedger
			rules := rulesOf(t, s.Rules...)
			run, reloaded := NewRun("test", rules), NewRun("test", rules)
			for _, event := range s.Events {
				if rec := ledger.add(event); rec != nil {
					run.Apply(rec)
					reloaded.Apply(rec)
					reloaded = reload(reloaded)
				}
			}
			wantFindings(t, run, s.Expect...)
			if !strings.HasPrefix(name, "logic2") {
				first := NewRun("test", must(CompileStored(record.Rules{Objects: rules.Objects()})))
				for _, rec := range ledger.records {
					first.Apply(rec)
				}
				if s.Logic1 == nil {
					s.Logic1 = s.Expect
				}
				wantFindings(t, first, s.Logic1...)
			}
			if got, want := asJSON(reloaded.Document()), asJSON(run.Document()); got != want {
				t.Errorf("saved and loaded after each record:\n%s\nwant:\n%s", got, want)
			}
			for _, f := range run.Findings() {
				t.Log(f.Message)
				if !strings.HasSuffix(f.Message, ".") && !strings.HasSuffix(f.Message, "?") || strings.Contains(f.Message, "%!") {
					t.Errorf("the message of %s is no sentence: %q", f.Reason, f.Message)
				}
				if f.Type == CheckpointBypassed && (f.Approval == "" || f.Approval == Approved) {
					t.Errorf("%s does not say why there was no approval: %q", f.Reason, f.Approval)
				}
			}
		})
	}
}

func TestEveryReasonIsRaisedAndNearlyMissed(t *testing.T) {
	all := scenarios(t)
	for _, why := range reasons {
		raised, missed := why == limitExceeded, false // TestCaps raises that one
		for name, s := range all {
			expected := false
			for _, line := range s.Expect {
				expected = expected || strings.Contains(strings.ReplaceAll(line, " ", "/")+"/", "/"+why.name+"/")
			}
			raised = raised || expected
			missed = missed || !expected && strings.Contains(name, "no-"+why.name+"-")
		}
		if !raised || !missed {
			t.Errorf("%s: raised %v, nearly missed %v", why.name, raised, missed)
		}
	}
}
