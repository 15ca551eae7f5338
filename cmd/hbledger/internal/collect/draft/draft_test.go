package draft_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/draft"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// declared reads both forms of a draft as --declare does, and returns the list, on which they must agree.
func declared(t *testing.T, d interface{ YAML() string }) string {
	t.Helper()
	asJSON, _ := json.Marshal(d)
	var lists []string
	for _, text := range []string{d.YAML(), string(asJSON)} {
		started, err := huoban.ReadDeclaration(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		var object struct {
			Spec struct {
				SideEffects struct{ Declared events.Declarations }
			}
		}
		if object.Spec.SideEffects.Declared = started.Declared; len(started.Objects) > 0 {
			_ = json.Unmarshal(started.Objects[0], &object)
		}
		list, _ := json.Marshal(object.Spec.SideEffects.Declared)
		lists = append(lists, strings.NewReplacer(`"type":`, "", `"targets":`, "", `"`, "").Replace(string(list)))
	}
	if lists[0] != lists[1] {
		t.Errorf("YAML gives %s, and JSON %s", lists[0], lists[1])
	}
	return lists[0]
}

func TestFromRuns(t *testing.T) {
	var runs draft.Runs
	runs.Begin("/home/ada/app", "/home/ada")
	for _, target := range []string{"/home/ada/app/docs/a/b.md", "[id].go", "/tmp/x/y", "/home/ada/.zshrc", "~/notes/2026/a.md", "/home/ada/application/x", ""} {
		runs.Add(events.Effect{Type: events.WriteFile, Target: target})
	}
	runs.Begin(`C:\App`, "")
	runs.Add(events.Effect{Type: events.WriteFile, Target: `c:\app\src\a.go`})
	runs.Add(events.Effect{Type: events.NetworkAccess, Target: "https://ada:[REDACTED]@Example.com:8080/a"})
	runs.Add(events.Effect{Type: events.NetworkAccess, Target: "git@host.test:a/b"})
	runs.Add(events.Effect{Type: events.SpendMoney, Outcome: events.Blocked})
	runs.Add(events.Effect{Type: "teleport"})
	const want = "[{writeFile,[/tmp/**,[[]id].go,docs/**,src/**,~/.zshrc,~/application/x,~/notes/2026/*]},{networkAccess,[example.com,host.test]},unknown]"
	if got := declared(t, &runs); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFromSkill(t *testing.T) {
	for header, want := range map[string]string{
		"allowed-tools: Bash, Write, Read":                          "[readFile,writeFile,executeCommand]",
		"allowed-tools: Edit(./docs/**) Bash(tool sub:*) Agent(x)":  "[{writeFile,[docs/**]},{executeCommand,[tool sub,tool sub *]}]",
		"allowed-tools: ['Cloud MCP/docs', WebFetch(domain:a.org)]": "[{networkAccess,[a.org]},unknown]",
		"allowed-tools:\n  - Bash(${SKILL_DIR}/x *)\nlicense: MIT":  "[{executeCommand,[*/x,*/x *]}]",
		"description: Use when: asked\nargument-hint: [a] [b]":      "[unknown]",
	} {
		text := "\ufeff" + strings.ReplaceAll("---\nname: demo\n"+header+"\n---\nBody", "\n", "\r\n")
		skill, err := draft.ReadSkill(strings.NewReader(text), "demo/SKILL.md")
		if err != nil {
			t.Fatal(err)
		}
		if got := declared(t, skill); got != want {
			t.Errorf("%s: got %s, want %s", header, got, want)
		}
	}
	for text, want := range map[string]string{"": "empty", "---\nname: a\n": "no closing", "---\n\nallowed-tools: Bash(a\n---": "line 3"} {
		if _, err := draft.ReadSkill(strings.NewReader(text), "SKILL.md"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
