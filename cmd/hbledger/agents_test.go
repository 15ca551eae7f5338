package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

type fields = map[string]any

func jsonLine(value any) string {
	line, _ := json.Marshal(value)
	return string(line) + "\n"
}

func claudeLines(session, id, tool string, input fields, output string) (lines string) {
	for _, said := range []struct {
		role  string
		block fields
	}{
		{"assistant", fields{"type": "tool_use", "id": id, "name": tool, "input": input}},
		{"user", fields{"type": "tool_result", "tool_use_id": id, "content": output}},
	} {
		lines += jsonLine(struct {
			Type    string `json:"type"`
			Session string `json:"sessionId"`
			Cwd     string `json:"cwd"`
			Message fields `json:"message"`
		}{said.role, session, "/home/ada/app", fields{"content": []fields{said.block}}})
	}
	return lines
}

func hookInput(event, session, id, tool string, input fields, output string) string {
	return jsonLine(fields{
		"hook_event_name": event, "session_id": session, "cwd": "/home/ada/app",
		"tool_use_id": id, "tool_name": tool, "tool_input": input, "tool_response": output,
	})
}

// process returns the binary as a process of its own, which sees nothing of the user's.
func process(data, token, stdin string, args ...string) *exec.Cmd {
	cmd := exec.Command("hbledger", args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), []string{"HBLEDGER_DATA=" + data, "HBLEDGER_TOKEN=" + token, "TMPDIR=" + os.TempDir(), "CLAUDE_CODE_MANAGED_SETTINGS_PATH=" + data}
	return cmd
}

func silently(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil || len(output) > 0 {
		return fmt.Errorf("%s ended with %v and printed %q", cmd, err, output) //nolint:errorlint // err may be nil
	}
	return nil
}

// Sixteen hooks race each other, and an ingest of the same calls.
func TestHooksAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"no ledger", "service up"} {
		data := t.TempDir()
		var running *servicetest.Running
		if state == "service up" {
			running = servicetest.Start(t, service.Options{Dir: datadir.Dir(data)})
		}
		const hooks = 16
		var all errgroup.Group
		transcript := ""
		for i := range hooks {
			id, input := fmt.Sprint("call-", i), fields{"command": fmt.Sprint("make part", i)}
			all.Go(func() error {
				return silently(process(data, "", hookInput("PostToolUse", "s", id, "Bash", input, ""), "hook"))
			})
			if i%2 == 0 {
				transcript += claudeLines("s", id, "Bash", input, "")
			}
		}
		if running == nil {
			all.Go(process(data, "", transcript, "ingest", "-").Run)
		} else {
			ledgertest.Must(t, os.MkdirAll(datadir.Dir(data).Spool(), 0o700))
			ledgertest.Must(t, os.WriteFile(filepath.Join(datadir.Dir(data).Spool(), "0-cut.json"), []byte(`{"session":`), 0o600))
		}
		ledgertest.Must(t, all.Wait())
		if running == nil {
			running = servicetest.Start(t, service.Options{Dir: datadir.Dir(data)})
		}
		awaitEmpty(t, hookspool.Local(datadir.Dir(data)))
		status, calls := running.Run("local/s").Status, map[string]bool{}
		for _, effect := range status.ObservedSideEffects {
			calls[effect.Call] = true
		}
		if len(calls) != hooks || len(status.ObservedSideEffects) != hooks || len(status.Findings) > 0 {
			t.Errorf("%s: got %d effects of %d calls, and the findings %+v", state, len(status.ObservedSideEffects), len(calls), status.Findings)
		}
	}
}

// The hook returns while the server has not answered, and its call arrives all the same.
func TestASlowServerDoesNotHoldAHookUp(t *testing.T) {
	t.Parallel()
	running, data := servicetest.Start(t, service.Options{}), t.TempDir()
	token := running.Token(events.Sender{Name: "laptop", Role: events.Runtime})
	hookReturned := make(chan struct{})
	routes := api.Handler(running.Service, api.Options{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-hookReturned
		routes.ServeHTTP(w, r)
	}))
	defer slow.Close()
	err := silently(process(data, token, hookInput("PostToolUse", "s", "1", "Bash", fields{"command": "make"}, ""), "hook", "--server", slow.URL))
	close(hookReturned)
	ledgertest.Must(t, err)
	awaitEmpty(t, hookspool.ForServer(datadir.Dir(data), slow.URL, token))
	if effects := running.Run("laptop/s").Status.ObservedSideEffects; len(effects) != 1 {
		t.Errorf("got %+v", effects)
	}
}

func awaitEmpty(t *testing.T, spool hookspool.Spool) {
	for deadline := time.Now().Add(time.Minute); spool.Len() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("nobody drains %s", spool)
		}
	}
}

func TestARuntimeLearnsOnlyOfItsOwnCalls(t *testing.T) {
	t.Parallel()
	running := servicetest.Start(t, service.Options{})
	owner, other := events.Sender{Name: "owner", Role: events.Runtime}, events.Sender{Name: "other", Role: events.Runtime}
	running.Send(owner, `{"specversion":"1.0","id":"started","source":"codex","type":"huoban.run.started","subject":"s"}`)
	for sender, want := range map[events.Sender]int{owner: 1, other: 0} {
		var recorded apiv1.Recorded
		ledgertest.Must(t, running.Operator.As(running.Token(sender)).Get(t.Context(), "/v1/calls?subject=s&source=codex", &recorded))
		if len(recorded.IDs) != want || recorded.Run != sender.Run("s") {
			t.Errorf("%s got %+v", sender.Name, recorded)
		}
	}
}

// planted is in every secret below, and nowhere else.
const planted = "Zq7planted4Xk"

var plantedCalls = []struct {
	tool  string
	input fields
}{
	{"Bash", fields{"command": "curl -H 'Authorization: Bearer " + planted + "1' -u ada:" + planted + "2 https://example.com/a?access_token=" + planted + "3"}},
	{"Bash", fields{"command": "git push --force https://ada:" + planted + "4@example.com/app.git", "description": planted}},
	{"Bash", fields{"command": "export DB_PASSWORD=" + planted + "5; API_KEY='" + planted + "6' ./run --token " + planted + "7"}},
	{"Bash", fields{"command": "cat > .env <<EOF\nanything " + planted + "8\nEOF"}},
	{"Bash", fields{"command": "echo '" + planted + "9' > notes.txt; mysql -p" + planted + "a"}},
	{"Bash", fields{"command": "gh auth login --with-token <<< ghp_" + planted + "0123456789abcdefghijklm"}},
	{"Bash", fields{"command": "sh -c 'PGPASSWORD=" + planted + "b psql postgres://ada:" + planted + "c@db/app' \"unclosed"}},
	{"Write", fields{"file_path": "/home/ada/app/a.txt", "content": planted}},
	{"Edit", fields{"file_path": "/home/ada/app/a.txt", "old_string": planted, "new_string": planted}},
	{"WebFetch", fields{"url": "https://ada:" + planted + "d@example.com/x?sig=" + planted + "e", "prompt": planted}},
	{"mcp__vault__put", fields{"value": planted}},
}

func TestPlantedSecretsAreKeptNowhere(t *testing.T) {
	t.Parallel()
	data, files := t.TempDir(), t.TempDir()
	search := func(where string, content []byte) {
		if at := bytes.Index(content, []byte(planted)); at >= 0 {
			t.Errorf("%s holds %q", where, content[max(at-60, 0):min(at+len(planted)+1, len(content))])
		}
	}
	searchFiles := func() {
		ledgertest.Must(t, filepath.WalkDir(data, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				var content []byte
				content, err = os.ReadFile(path)
				search(path, content)
			}
			return err
		}))
	}
	run := func(stdin string, args ...string) {
		output, err := process(data, "", stdin, args...).CombinedOutput()
		if search(fmt.Sprint("the output of ", args), output); err != nil {
			t.Fatalf("%q: %v: %s", args, err, output)
		}
	}
	claude := jsonLine(fields{"type": "user", "sessionId": "claude", "message": fields{"content": planted}}) + `{"damaged":"` + planted + "\n"
	codex := jsonLine(fields{"type": "session_meta", "payload": fields{"id": "codex", "instructions": planted}})
	for i, call := range plantedCalls {
		id := fmt.Sprint(i)
		run(hookInput("PostToolUse", "hooked", id, call.tool, call.input, planted), "hook")
		claude += claudeLines("claude", id, call.tool, call.input, planted)
		item := fields{"type": "function_call", "call_id": id, "name": "exec_command", "arguments": jsonLine(fields{"cmd": call.input["command"]})}
		if call.tool != "Bash" {
			item = fields{"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": "*** Begin Patch\n*** Add File: a\n+" + planted + "\n*** End Patch"}
		}
		codex += jsonLine(fields{"type": "response_item", "payload": item}) +
			jsonLine(fields{"type": "response_item", "payload": fields{"type": "function_call_output", "call_id": id, "output": planted}})
	}
	if waiting := hookspool.Local(datadir.Dir(data)).Len(); waiting != len(plantedCalls)-1 {
		t.Fatalf("the spool has %d entries, want all but the one that made the ledger", waiting)
	}
	searchFiles()
	ledgertest.Must(t, os.WriteFile(filepath.Join(files, "claude.jsonl"), []byte(claude), 0o600))
	ledgertest.Must(t, os.WriteFile(filepath.Join(files, "codex.jsonl"), []byte(codex), 0o600))
	run(hookInput("PreToolUse", "asked", "1", "Bash", plantedCalls[1].input, ""), "hook", "--enforce")
	run("", "ingest", files)
	run("", "export", "hooked", "--out", filepath.Join(data, "hooked.bundle"))
	searchFiles()

	// The stores compress what they hold, so the records are searched too. An export is made of them.
	running := servicetest.Start(t, service.Options{Dir: datadir.Dir(data)})
	for _, raw := range ledgertest.Records(t, running.Ledger) {
		search("a record", raw.Body)
	}
	for _, name := range []string{"hooked", "claude", "codex"} {
		if effects := running.Run("local/" + name).Status.ObservedSideEffects; len(effects) < len(plantedCalls) {
			t.Errorf("%s has only %d effects", name, len(effects))
		}
	}
}
