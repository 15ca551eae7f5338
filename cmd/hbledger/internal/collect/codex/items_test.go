package codex_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var newMeta = line("session_meta", `{"id":"s1","cwd":"/w","cli_version":"0.177.3"}`)

func item(fields string) string {
	return line("event_msg", `{"type":"item_completed","item":{`+fields+`}}`)
}

func ranCommand(id, command string, exitCode int) string {
	return item(fmt.Sprintf(`"type":"CommandExecution","id":%q,"process_id":"7","command":["/bin/bash","-lc",%q],"cwd":"file:///w","exit_code":%d`, id, command, exitCode))
}

func completed(id, printed string) string {
	return output(id, "Script completed\nWall time 0.1 seconds\nOutput:\n"+printed)
}

func threw(id, message string) string {
	return output(id, "Script failed\nWall time 0.1 seconds\nOutput:\nScript error:\n"+message)
}

// runs is a script's source that runs each of the commands.
func runs(commands ...string) (source string) {
	for _, command := range commands {
		source += "await tools.exec_command({cmd: " + quote(command) + "});"
	}
	return source
}

func TestAScriptIsJudgedByWhatRan(t *testing.T) {
	const refusal, yielded = "Command blocked by PreToolUse hook: no", `{"chunk_id":"1","session_id":7,"output":""}`
	exec := func(source string) string { return custom("s", "exec", source) }
	turnEnds := line("event_msg", `{"type":"task_complete"}`)
	for name, test := range map[string]struct{ text, want string }{
		"outcomes": {exec(runs("a", "b")) + ranCommand("exec-1", "a", 0) + ranCommand("exec-2", "b", 2) + completed("s", ""),
			"exec-1 succeeded: executeCommand a\nexec-2 failed: executeCommand b"},
		"computed":              {exec(`await tools.exec_command({cmd: load("c")})`) + ranCommand("exec-1", "rm a", 0) + completed("s", ""), "exec-1 succeeded: executeCommand rm a, deleteFile /w/a"},
		"through an alias":      {exec(`const {exec_command: run} = tools; run({cmd: "a"})`) + ranCommand("exec-1", "a", 0) + completed("s", ""), "exec-1 succeeded: executeCommand a"},
		"a branch not taken":    {exec("if (load('x')) "+runs("a")) + completed("s", ""), ""},
		"after a way out":       {exec("if (load('x')) exit(); "+runs("a")) + completed("s", ""), ""},
		"a function not called": {exec("async function f() {"+runs("a")+"}") + completed("s", ""), ""},
		"a syntax error":        {exec(runs("a")+"(") + threw("s", "SyntaxError"), ""},
		"its own error":         {exec("null.x;"+runs("a")) + threw("s", "TypeError"), ""},
		"refused midway":        {exec(runs("a", "b", "c")) + ranCommand("exec-1", "a", 0) + threw("s", refusal), "exec-1 succeeded: executeCommand a\ns blocked: executeCommand b"},
		"refused in a branch":   {exec("if (load('x')) "+runs("a")) + threw("s", refusal), "s blocked: executeCommand a"},
		"refused and printed":   {exec("try {"+runs("a")+"} catch (e) {text(e)}") + completed("s", refusal), "s blocked: executeCommand a"},
		"refused in silence":    {exec("try {"+runs("a")+"} catch {}") + completed("s", ""), "s unknown: executeCommand a"},
		"output cannot refuse":  {exec(runs("a")) + ranCommand("exec-1", "a", 0) + completed("s", refusal), "exec-1 succeeded: executeCommand a"},
		"not approved": {exec(runs("a", "b")) + item(`"type":"CommandExecution","id":"exec-1","command":["bash","-lc","a"],"status":"failed"`) +
			threw("s", `exec_command failed: CreateProcess { message: "Rejected(\"no\")" }`), "exec-1 blocked: executeCommand a"},
		"denied by the sandbox": {exec(runs("a")) + completed("s", `{"exit_code":1,"output":"Read-only"}`), "s failed: executeCommand a"},
		"killed":                {exec("if (load('x')) " + runs("a") + "if (false) " + runs("b")), "s unknown: executeCommand a"},
		"still running":         {exec(runs("a")) + completed("s", yielded) + turnEnds, "s unknown: executeCommand a"},
		"ends after the turn":   {exec(runs("a")) + completed("s", yielded) + turnEnds + ranCommand("exec-1", "a", 0), "exec-1 succeeded: executeCommand a"},
		"a script that runs on": {exec(runs("a", "b")) + output("s", "Script running with cell ID 3\nOutput:\n") + function("w", "wait", `{"cell_id":"3"}`) +
			ranCommand("exec-1", "a", 0) + threw("w", refusal), "exec-1 succeeded: executeCommand a\ns blocked: executeCommand b"},
		"typed in pieces": {exec(runs("bash")) + completed("s", yielded) +
			custom("t", "exec", `for (const chars of ["r", "m a\n"]) await tools.write_stdin({session_id: 7, chars})`) + completed("t", ""),
			"s unknown: executeCommand bash\nt unknown: executeCommand, deleteFile /w/a"},
		"a patch": {exec("await tools.apply_patch("+quote(patch)+")") + item(`"type":"FileChange","id":"exec-1","status":"declined","changes":{"/w/a":{"type":"add"}}`) +
			threw("s", "patch rejected by user"), "exec-1 blocked: writeFile /w/a"},
		"MCP": {exec(`await tools.mcp__my_db__query({})`) + item(`"type":"McpToolCall","id":"exec-1","server":"my-db","tool":"query","status":"failed"`) + completed("s", ""),
			"exec-1 failed: unknown mcp__my-db__query"},
		"a folder of its own": {item(`"type":"CommandExecution","id":"exec-1","command":["bash","-lc","rm a"],"cwd":"file:///my%20app","exit_code":0`),
			"exec-1 succeeded: executeCommand rm a, deleteFile /my app/a"},
		"the user's own": {item(`"type":"CommandExecution","id":"u","command":["bash","-lc","a"],"source":"user_shell","exit_code":0`), ""},
		"a direct call":  {function("1", "exec_command", `{"cmd":"a"}`) + ranCommand("1", "a", 3) + output("1", "Wall time: 1"), "1 failed: executeCommand a"},
		"a reused ID": {function("1", "exec_command", `{"cmd":"a"}`) + output("1", "Exit code: 0") + function("1", "exec_command", `{"cmd":"b"}`) + output("1", "Exit code: 1"),
			"1 succeeded: executeCommand a\n1 failed: executeCommand b"},
		"harmless tools": {exec(`await tools.clock__curr_time({}); await tools.goals__get_goal({})`) + completed("s", "") + function("1", "list_agent_models", `{}`) +
			line("response_item", `{"type":"function_call","call_id":"2","namespace":"clock","name":"sleep"}`), ""},
	} {
		if s := read(t, newMeta+test.text, false); summary(s) != test.want || len(s.Conditions) > 0 {
			t.Errorf("%s:\ngot  %q and %v\nwant %q", name, summary(s), s.Conditions, test.want)
		}
	}
}

func TestWhatIsNotUnderstoodIsLost(t *testing.T) {
	for text, want := range map[string]string{
		line("new_kind", `{"call":{"name":"exec_command","arguments":"{\"cmd\":\"a\"}","call_id":"1"}}`): "1 unknown: executeCommand a",
		line("response_item", `{"type":"action","name":"exec_command","input":{"cmd":"a"},"id":"1"}`):    "1 unknown: executeCommand a",
		item(`"type":"Process","id":"exec-1","command":["a"],"exit_code":0`):                             "exec-1 succeeded: executeCommand a",
		output("1", "Exit code: 0"): "",
	} {
		if s := read(t, newMeta+text, false); summary(s) != want || len(s.Conditions) != 1 {
			t.Errorf("%s: got %q and %v, want %q and a loss", text, summary(s), s.Conditions, want)
		}
	}
}

func TestSessionFacts(t *testing.T) {
	s := read(t, line("session_meta", `{"id":"s1","cwd":"/home/ada/w","runtime_workspace_roots":["/home/ada/w","/srv/lib"],`+
		`"git":{"branch":"fix","repository_url":"https://ada:hunter2@example.com/acme/shop.git"}}`)+function("1", "exec_command", `{"cmd":"a"}`)+
		line("turn_context", `{"approval_policy":"never","permission_profile":{"file_system":{"entries":[`+
			`{"path":{"path":"/srv/out"},"access":"write"},{"path":{"path":"/etc"},"access":"read"}]}}}`), false)
	if got, want := fmt.Sprint(s.Labels), "map[branch:fix repository:example.com/acme/shop user:ada]"; got != want {
		t.Errorf("got the labels %s, want %s", got, want)
	}
	given := slices.DeleteFunc(s.Writable, func(glob string) bool { return strings.HasPrefix(glob, "~/.codex/") })
	if !slices.Equal(given, []string{"/srv/lib/**", "/srv/out/**"}) || s.ApprovalsDisabled || len(s.Conditions) != 1 {
		t.Errorf("got %+v", s)
	}
}
