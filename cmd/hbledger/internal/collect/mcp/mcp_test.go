package mcp

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

var project = shell.Context{Dir: "/home/dev/app", Home: "/home/dev", Branch: "fix-login"}

// spell writes an effect as TYPE(TARGET)+TAG@MACHINE#BRANCH. A target that is only the call's label is left out.
func spell(e events.Effect, label string) string {
	text := string(e.Type)
	if target := strings.TrimPrefix(strings.TrimPrefix(e.Target, label), ":"); target != "" {
		text += "(" + strings.TrimSpace(target) + ")"
	}
	for _, risk := range e.Risk {
		text += "+" + string(risk)
	}
	if e.Machine != "" {
		text += "@" + e.Machine
	}
	if e.Branch != "" {
		text += "#" + e.Branch
	}
	return text
}

// Each line of testdata/calls.txt is SERVER TOOL ARGUMENTS => EFFECTS, model-labelled. Effects that the shell classifier
// gives may have more beside them.
func TestCalls(t *testing.T) {
	data, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		given, want, ok := strings.Cut(strings.TrimSpace(line), " =>")
		if !ok {
			continue
		}
		parts := strings.SplitN(given, " ", 3)
		if !json.Valid([]byte(parts[2])) {
			t.Fatalf("%s: the arguments are not JSON", given)
		}
		var got []string
		// No argument that the table does not ask for is recorded.
		arguments := strings.TrimSuffix(strings.Replace(parts[2], "{", `{"note":"private",`, 1), ",}")
		for _, effect := range Effects(parts[0], parts[1], []byte(arguments), project) {
			got = append(got, spell(effect, parts[0]+" "+parts[1]))
		}
		wanted, open := strings.CutSuffix(strings.TrimSpace(want), " …")
		all := strings.Join(got, "; ")
		if strings.Contains(all, "private") || !open && all != wanted || open && !strings.Contains(all, wanted) {
			t.Errorf("%s\n got %s\nwant%s", given, all, want)
		}
	}
}

func TestARepositoryIsTheSessionsOwnByItsRemotes(t *testing.T) {
	in := project
	in.Remotes = map[string]string{"origin": "git@github.com:Acme/shop.git"}
	for repository, want := range map[string]bool{"acme/shop": true, "other/shop": false, "acme/app": false, "cme/shop": false} {
		owner, name, _ := strings.Cut(repository, "/")
		effects := Effects("github", "add_issue_comment", fmt.Appendf(nil, `{"owner":%q,"repo":%q}`, owner, name), in)
		if slices.Contains(effects[0].Risk, events.RiskRoutine) != want {
			t.Errorf("%s: %v", repository, effects)
		}
	}
}

func TestArgumentsOfTheWrongShapeAreNoFault(t *testing.T) {
	for _, r := range table() {
		server, _, _ := strings.Cut(strings.ReplaceAll(r.servers, "*", ""), "|")
		tool, _, _ := strings.Cut(strings.ReplaceAll(r.tools, "*", "x"), "|")
		for _, arguments := range []string{``, `[`, `"a"`, `{"command":7,"path":{},"sql":[null],"args":[[]],"cwd":"\u0000","branch":":"}`, `{"command":[],"args":[]}`} {
			for _, effect := range Effects(server, tool, []byte(arguments), project) {
				if !effect.Type.Known() {
					t.Errorf("%s %s %s: %v", server, tool, arguments, effect)
				}
			}
		}
	}
}

func TestSplit(t *testing.T) {
	for name, want := range map[string]string{"mcp__claude_ai_Gmail__send__now": "claude_ai_Gmail send__now true", "Bash": "Bash  false", "mcp__a": "a  false"} {
		if server, tool, ok := Split(name); fmt.Sprint(server, " ", tool, " ", ok) != want {
			t.Errorf("%s: %s, %s, %v", name, server, tool, ok)
		}
	}
}
