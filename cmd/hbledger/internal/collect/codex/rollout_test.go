package codex_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/codex"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

func quote(text string) string {
	raw, _ := json.Marshal(text)
	return string(raw)
}

func line(kind, payload string) string {
	return `{"timestamp":"2026-06-23T12:00:00Z","type":"` + kind + `","payload":` + payload + "}\n"
}

var meta = line("session_meta", `{"id":"s1","cwd":"/w"}`)

func function(id, name, arguments string) string {
	return line("response_item", `{"type":"function_call","call_id":"`+id+`","name":"`+name+`","arguments":`+quote(arguments)+`}`)
}

func custom(id, name, input string) string {
	return line("response_item", `{"type":"custom_tool_call","call_id":"`+id+`","name":"`+name+`","input":`+quote(input)+`}`)
}

func output(id, text string) string {
	return line("response_item", `{"type":"function_call_output","call_id":"`+id+`","output":`+quote(text)+`}`)
}

func read(t *testing.T, text string, growing bool) *transcript.Session {
	t.Helper()
	sessions, err := codex.Read(strings.NewReader(text), transcript.File{Growing: growing})
	if err != nil {
		t.Fatal(err)
	}
	return sessions[0]
}

// summary gives a line for each call: its ID, its outcome and its effects.
func summary(session *transcript.Session) string {
	var lines []string
	for _, call := range session.Calls {
		var effects []string
		for _, effect := range call.Effects {
			effects = append(effects, strings.TrimSpace(fmt.Sprint(effect.Type, " ", effect.Target, " ", effect.Outcome)))
		}
		lines = append(lines, fmt.Sprint(call.ID, " ", call.Outcome, ": ", strings.Join(effects, ", ")))
	}
	return strings.Join(lines, "\n")
}

const patch = "*** Begin Patch\n*** Add File: a\n+*** Delete File: no\n*** Update File: b\n*** Move to: /c\n *** Add File: no\n*** Delete File: d\n*** End Patch"

const patched = "writeFile /w/a, writeFile /w/b, deleteFile /w/b, writeFile /c, deleteFile /w/d"

func TestCalls(t *testing.T) {
	pwd := function("1", "exec_command", `{"cmd":"pwd"}`)
	running := output("1", "Chunk ID: 1\nProcess running with session ID 7\nOutput:\n")
	for name, test := range map[string]struct{ text, want string }{
		"exit code":         {pwd + output("1", "Chunk ID: 1\nProcess exited with code 0\nOutput:\nExit code: 1"), "1 succeeded: executeCommand pwd"},
		"code in output":    {pwd + output("1", "Wall time: 1\nOutput:\nExit code: 0"), "1 unknown: executeCommand pwd"},
		"code in JSON":      {function("1", "shell", `{"command":["zsh","-lc","pwd"]}`) + output("1", `{"output":"","metadata":{"exit_code":2}}`), "1 failed: executeCommand pwd"},
		"rejected":          {pwd + output("1", "exec_command failed for `pwd`: CreateProcess { message: \"Rejected(\\\"by user\\\")\" }"), "1 blocked: executeCommand pwd"},
		"aborted":           {pwd + output("1", "aborted by user after 2s"), "1 unknown: executeCommand pwd"},
		"exit comes later":  {pwd + running + function("2", "write_stdin", `{"session_id":7}`) + output("2", "Process exited with code 1\nOutput:\n"), "1 failed: executeCommand pwd"},
		"typed password":    {pwd + running + function("2", "write_stdin", `{"session_id":7,"chars":"hunter2\n"}`), "1 unknown: executeCommand pwd\n2 unknown: unknown write_stdin"},
		"patch":             {custom("1", "apply_patch", patch) + output("1", "Exit code: 0\nOutput:\n"), "1 succeeded: " + patched},
		"patch as argv":     {function("1", "shell", `{"command":["apply_patch",`+quote(patch)+`]}`), "1 unknown: " + patched},
		"patch not applied": {custom("1", "apply_patch", patch) + output("1", "apply_patch verification failed: x"), "1 blocked: " + patched},
		"MCP": {line("response_item", `{"type":"function_call","call_id":"1","namespace":"mcp__chat","name":"send_message","arguments":"{}"}`) +
			line("event_msg", `{"type":"mcp_tool_call_end","call_id":"1","result":{"Ok":{}}}`) + output("1", "sent"), "1 succeeded: unknown mcp__chat__send_message, sendMessage chat send_message"},
		"search":      {line("response_item", `{"type":"web_search_call","status":"completed","action":{"query":"private"}}`), "line-2 succeeded: networkAccess"},
		"bookkeeping": {function("1", "send_message", `{}`) + line("world_state", `[]`), ""},
		"patch that only an event shows": {custom("1", "exec", `await tools.apply_patch(load("p"))`) +
			line("event_msg", `{"type":"patch_apply_end","call_id":"exec-9","success":true,"changes":{"/w/a":{"type":"add"}}}`),
			"1 succeeded: writeFile /w/a"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(read(t, meta+test.text, false)); got != test.want {
				t.Errorf("got  %q\nwant %q", got, test.want)
			}
		})
	}
	if got := summary(read(t, meta+pwd+running, true)); got != "1 : executeCommand pwd" {
		t.Errorf("a running command in a growing file: got %q, want it to wait", got)
	}
}

func TestPatchInACommandIsNotKept(t *testing.T) {
	for _, command := range []string{"apply_patch <<'E'\n%s\nE", "apply_patch '%s'"} {
		text := fmt.Sprintf(command, "*** Begin Patch\n*** Add File: a\n+private\n*** End Patch")
		got := summary(read(t, meta+function("1", "exec_command", `{"cmd":`+quote(text)+`}`), false))
		if strings.Contains(got, "private") || !strings.Contains(got, "writeFile /w/a") {
			t.Errorf("got %q", got)
		}
	}
}

func TestScripts(t *testing.T) {
	const unclear = ", unknown exec"
	for source, want := range map[string]string{
		`const r = await tools.exec_command({"cmd": 'p\x77\u{64}'}); return r`:                         "executeCommand pwd",
		"const cmd = `p${'w'}` + 'd'; await Promise.all([tools['exec_command']({cmd})])":               "executeCommand pwd",
		`for (const w of ["a", "b"]) await tools.exec_command({cmd: "echo " + w})`:                     "executeCommand echo a, executeCommand echo b",
		`[["echo", "a"]].map(([p, w]) => tools.exec_command({cmd: [p, JSON.stringify(w)].join(" ")}))`: `executeCommand echo "a"`,
		"const p = String.raw`" + patch + "`; await tools.apply_patch(p)":                              patched,
		`text("tools.exec_command({cmd: 'rm a'})") // tools.apply_patch(p)`:                            "",
		`await tools.mcp__db__query({})`:                                                               "unknown mcp__db__query",
		`await tools.exec_command({cmd: "echo " + load("x")})`:                                         "executeCommand echo ${computed}" + unclear,
		`let cmd = "pwd"; cmd += "; rm a"; await tools.exec_command({cmd})`:                            "unknown exec_command, executeCommand",
		`const {exec_command: run} = tools; run({cmd: "rm a"})`:                                        "unknown exec",
		`await tools.exec_command({cmd: `:                                                              "unknown exec",
		doubling():                                                                                     "unknown apply_patch" + unclear,
	} {
		got := strings.TrimPrefix(summary(read(t, meta+custom("1", "exec", source), false)), "1 unknown: ")
		got = strings.ReplaceAll(got, "\n1 unknown: ", ", ")
		if got != want && (source != doubling() || got != "unknown exec") {
			t.Errorf("%.80s\ngot  %q\nwant %q", source, got, want)
		}
	}
}

// doubling is a script whose last value has 2^60 members.
func doubling() string {
	source := `const v0 = "x";`
	for i := range 60 {
		source += fmt.Sprintf("const v%d = [v%d, v%[2]d];", i+1, i)
	}
	return source + "tools.apply_patch(v60)"
}

func TestForksLeaveOutTheReplay(t *testing.T) {
	const parentTurn, id, ownTurn = "01900000-0001-7000-8000-000000000000", "01900000-0002-7000-8000-000000000000", "01900000-0003-7000-8000-000000000000"
	turn := func(id string) string { return line("event_msg", `{"type":"task_started","turn_id":"`+id+`"}`) }
	fork := line("session_meta", `{"id":"`+id+`","forked_from_id":"s1","cwd":"/w"}`) + meta
	old, own := function("1", "exec_command", `{"cmd":"pwd"}`), function("3", "exec_command", `{"cmd":"pwd"}`)
	mark := function("2", "spawn_agent", `{}`) + output("2", "You are the newly spawned agent.")
	for _, text := range []string{fork + old + mark + own, fork + turn(parentTurn) + old + turn(ownTurn) + own, fork + turn(parentTurn) + old + mark + own} {
		if s := read(t, text, false); summary(s) != "3 unknown: executeCommand pwd" || s.ID != id || s.Parent != "s1" {
			t.Errorf("got %q of %+v", summary(s), s)
		}
	}
	if s := read(t, fork+old+output("1", "You are the newly spawned agent.")+own, false); len(s.Calls) != 2 {
		t.Errorf("a command's output hid a call: %q", summary(s))
	}
}

func TestLegacy(t *testing.T) {
	s := read(t, `{"id":"s1","timestamp":"2026-06-23T12:00:00Z","instructions":null}
{"record_type":"state"}
{"type":"message","role":"user","content":[{"text":"<environment_context><cwd>/Users/ada/w</cwd><approval_policy>never</approval_policy>"}]}
{"type":"function_call","call_id":"1","name":"shell","arguments":"{\"command\":[\"pwd\"]}"}`, false)
	if s.ID != "s1" || s.Home != "/Users/ada" || !s.ApprovalsDisabled || len(s.Calls) != 1 || s.Calls[0].Time.Year() != 2026 {
		t.Errorf("got %+v", s)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(custom("1", "apply_patch", patch)+output("1", "Exit code: 0"), "for (const {a} of [{a: `x${1}\\u{41}\\ud83d\\ude00`}]) tools.exec_command({...b, cmd: a})")
	f.Add(ranCommand("exec-1", "a", 1)+completed("js", `{"session_id":7,"exit_code":1} Rejected(`)+function("w", "wait", `{"cell_id":""}`)+threw("w", "patch rejected"),
		"try { if (x) "+runs("a", "bash")+" } catch { return } await Promise.all([tools.write_stdin({chars: y}), x ? tools.apply_patch(p) : tools.exec(z)])")
	f.Fuzz(func(t *testing.T, text, script string) {
		var ids []string
		for event := range read(t, meta+custom("js", "exec", script)+text, false).Events(nil, apiv1.Recorded{}) {
			raw, _ := json.Marshal(event)
			if _, err := events.Parse(raw); err != nil || slices.Contains(ids, event.ID) {
				t.Fatalf("%s is rejected (%v) or repeats an ID", raw, err)
			}
			ids = append(ids, event.ID)
		}
	})
}
