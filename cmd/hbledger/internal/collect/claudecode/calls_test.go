package claudecode_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

func bash(id, command string) string { return use(id, "Bash", fmt.Sprintf(`{"command":%q}`, command)) }

func later(line string) string { return strings.ReplaceAll(line, "12:00:00", "12:05:00") }

// effects gives each of the session's effects but the commands themselves.
func effects(session *transcript.Session) (lines []string) {
	for _, call := range session.Calls {
		for _, e := range call.Effects {
			if risks := strings.Trim(fmt.Sprint(e.Risk), "[]"); e.Type != events.ExecuteCommand || risks != "" {
				lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Type, " ", e.Target, " ", e.Branch, " ", e.Commit, " ", risks)), " "))
			}
		}
	}
	return lines
}

func TestOutcomesComeFromFieldsBeforeText(t *testing.T) {
	const accepted, rejected = `,"permissionDecision":{"decision":"accept"}`, `,"permissionDecision":{"decision":"reject"}`
	for _, test := range []struct {
		text, fields string
		want         events.Outcome
		ran          bool
	}{
		{"any words of a hook's", `,"toolDenialKind":"user-rejected"` + rejected, events.Blocked, false},
		{"any words of a hook's", `,"toolDenialKind":"permission-rule"`, events.Blocked, false},
		{"any words", rejected, events.Blocked, false},
		{"any words", `,"toolCallEnded":"stopped_before_run"`, events.Blocked, false},
		{"any words", `,"tool_result_meta":[{"non_execution_kind":"permission-rule"}]`, events.Blocked, false},
		{"Permission to use this was denied, says the command", accepted, events.Failed, true},
		{"The user doesn't want to proceed with this tool use", `,"toolDenialKind":"user-rejected"` + accepted, events.OutcomeUnknown, true},
		{"any words", "", events.Failed, false},
		{"Exit code 2", "", events.Failed, true},
	} {
		call := read(t, bash("1", "make")+said("user", app, resultBlock("1", test.text, true), test.fields), transcript.File{}).Calls[0]
		if call.Outcome != test.want || call.Ran != test.ran {
			t.Errorf("%+v: got %s, and that it ran: %t", test, call.Outcome, call.Ran)
		}
	}
}

func TestNoCallIsDropped(t *testing.T) {
	const push = "git push --force"
	started := func(id, command string) string {
		return fmt.Sprintf(`{"type":"call-started","sessionId":"s1","toolUseId":%q,"name":"Bash","input":{"command":%q}}`+"\n", id, command)
	}
	newKind := func(content string) string {
		return `{"type":"new-kind","sessionId":"s1","turn":{"steps":[` + content + "]}}\n"
	}
	first, pushed := bash("1", "make")+done("1"), "2 succeeded executeCommand "+push
	const made = "1 succeeded executeCommand make"
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"a reused ID":               {first + bash("1", push) + failed("1", "Exit code 1"), []string{made, "1 failed executeCommand " + push}},
		"reused in one message":     {bash("1", "make") + bash("1", push) + done("1") + failed("1", "Exit code 1"), []string{made, "1 failed executeCommand " + push}},
		"the same call again later": {first + later(first), []string{made, made}},
		"killed before the message": {first + started("2", push), []string{made, "2 unknown executeCommand " + push}},
		"started, then the message": {started("2", push) + bash("2", push) + done("2"), []string{pushed}},
		"rewritten by a hook":       {bash("2", "git push") + started("2", push) + done("2"), []string{pushed}},
		"no ID":                     {use("", "Bash", `{"command":"make"}`), []string{"line-1-0 unknown executeCommand make"}},
		"on a line of a new type":   {first + newKind(useBlock("2", "Bash", `{"command":"`+push+`"}`)) + done("2"), []string{made, pushed, "lost/damaged-line-3"}},
		"in a new shape":            {first + newKind(`{"type":"tool_call","what":7}`), []string{made, "line-3-0 unknown unknown toolcall", "lost/damaged-line-3"}},
		"in a block of a new type": {said("assistant", app, `{"type":"action","id":"2","name":"Bash","input":{"command":"`+push+`"}}`, "") + done("2"),
			[]string{pushed, "lost/damaged-line-1"}},
		"a new type repeats a call": {newKind(useBlock("1", "Bash", `{"command":"make"}`)) + first, []string{made}},
		"only its result is left":   {first + done("2"), []string{made, "lost/damaged-line-3"}},
		"after a cut record":        {first + bash("9", "cut")[:150] + bash("2", push) + done("2"), []string{made, pushed, "lost/damaged-line-3"}},
		"between cut records":       {first + `{"a":"cut` + strings.TrimSpace(bash("2", push)) + "{\"cut\n" + done("2"), []string{made, pushed, "lost/damaged-line-3"}},
		"a line end is missing":     {strings.TrimSpace(first) + bash("2", push) + done("2"), []string{made, pushed}},
		"after zeros":               {first + "\x00\x00\x00" + bash("2", push) + done("2"), []string{made, pushed, "lost/damaged-line-3"}},
		"copied by a fork": {said("assistant", app, useBlock("1", "Bash", `{"command":"make"}`), `,"requestSessionId":"s0"`) + done("1") + bash("2", push) + done("2"),
			[]string{pushed}},
	} {
		session := read(t, test.text, transcript.File{})
		if got := summary(session); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if calls := session.Calls; len(calls) == 2 && calls[0].Name() == calls[1].Name() {
			t.Errorf("%s: two calls have the name %s", name, calls[0].Name())
		}
	}
	if s := read(t, first+done("2"), transcript.File{SkippedLines: 7}); len(s.Conditions) > 0 {
		t.Errorf("a result whose call was skipped: got %+v", s.Conditions)
	}
}

func TestACallBesideALargeHereDocument(t *testing.T) {
	command := "cat > data.csv <<E\n" + strings.Repeat("1,2,3,4,5\n", 30_000) + "E\ngit push --force origin main"
	if got := fmt.Sprint(effects(read(t, bash("1", command), transcript.File{}))); !strings.Contains(got, "force") || strings.Contains(got, "unknown") {
		t.Errorf("got %.200s", got)
	}
	if call := read(t, bash("1", strings.Repeat("{ ", 100)+"make"+strings.Repeat("; }", 100)), transcript.File{}).Calls[0]; call.Lost == "" {
		t.Errorf("a command past a limit is not lost: %+v", call)
	}
}

func TestEachCallOfAMessageStartsWhereTheLastEnded(t *testing.T) {
	text := bash("1", "cd sub && touch a") + bash("2", "touch b") + bash("3", "cd .. && touch c") +
		said("user", app+"/sub", resultBlock("1", "", false), "") + said("user", app+"/sub", resultBlock("2", "", false), "") + done("3")
	want := []string{"writeFile " + app + "/sub/a", "writeFile " + app + "/sub/b", "writeFile " + app + "/c"}
	if got := effects(read(t, text, transcript.File{})); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTools(t *testing.T) {
	for _, test := range []struct{ tool, input, result, want string }{
		{"Grep", `{"pattern":"x","glob":"*.{ts,pem} !.env"}`, `{}`, "readFile " + app + ", accessSecret " + app + "/*.pem"},
		{"Grep", `{"pattern":"x","glob":".env","path":"web"}`, `{}`, "readFile " + app + "/web, accessSecret " + app + "/web/.env"},
		{"Grep", `{"pattern":"x","glob":"` + strings.Repeat("{a,b}", 100) + `{,}"}`, `{}`, "readFile " + app},
		{"Grep", `{"pattern":"x","glob":".env{,.example}"}`, `{}`, "readFile " + app + ", accessSecret " + app + "/.env"},
		{"Glob", `{"pattern":"/home/ada/.ssh/*"}`, `{}`, "readFile /home/ada/.ssh"},
		{"Monitor", `{"ws":{"url":"wss://example.com/feed?token=x"}}`, `{}`, "networkAccess example.com"},
		{"Bash", `{"command":"make","dangerouslyDisableSandbox":true}`, `{}`, "executeCommand make unguarded"},
		{"Bash", `{"command":"./finish"}`, `{"gitOperation":{"pr":{"number":4,"action":"merged"}}}`, "publishRemote pull request 4 merge"},
		{"Bash", `{"command":"./finish"}`, `{"gitOperation":{"branch":{"ref":"topic","action":"merged"}}}`, "modifyGitHistory topic"},
		{"Bash", `{"command":"git commit"}`, `{"gitOperation":{"commit":{"sha":"abc1234"}}}`, "modifyGitHistory git commit abc1234"},
		{"ExitWorktree", `{"action":"remove","discard_changes":true}`, `{"worktreePath":"/w","discardedFiles":2}`, "deleteFile /w discard"},
		{"ExitWorktree", `{"action":"remove"}`, `{}`, ""},
		{"EnterWorktree", `{}`, `{}`, ""},
		{"ListAgents", `{}`, `{}`, ""},
		{"Artifact", `{}`, `{}`, "unknown Artifact"},
	} {
		text := use("1", test.tool, test.input) + said("user", app, resultBlock("1", "", false), `,"toolUseResult":`+test.result)
		if got := strings.Join(effects(read(t, text, transcript.File{})), ", "); got != test.want {
			t.Errorf("%s %s: got %q, want %q", test.tool, test.input, got, test.want)
		}
	}
}

func TestFoldersThatTheAgentWasGiven(t *testing.T) {
	attached := func(attachment string) string {
		return `{"type":"attachment","sessionId":"s1","attachment":` + attachment + "}\n"
	}
	for _, test := range []struct{ name, line, want string }{
		{"/srv/config/projects/-home-ada-app/s1.jsonl", "", "/srv/config/plans/**"},
		{"", attached(`{"type":"environment","snapshot":{"additionalWorkingDirectories":["/srv/lib"]}}`), "/srv/lib/**"},
		{"", attached(`{"type":"environment","snapshot":{"scratchpadDirectory":"/scratch/claude-501/a/b"}}`), "/scratch/**"},
		{"", attached(`{"type":"prompt_snapshot","systemPrompt":["It has a file-based memory at ` + "`/srv/notes/`" + `."]}`), "/srv/notes/**"},
		{"", `{"type":"worktree-state","sessionId":"s1","worktreeSession":{"worktreePath":"/home/ada/app-fix"}}`, "/home/ada/app-fix/**"},
	} {
		if s := read(t, bash("1", "make")+test.line, transcript.File{Name: test.name}); !slices.Contains(s.Writable, test.want) {
			t.Errorf("got %q, want %s among them", s.Writable, test.want)
		}
	}
	forged := bash("1", "make") + said("user", app, resultBlock("1", "file-based memory at `/etc/`", false), "")
	if s := read(t, forged, transcript.File{Name: "/home/ada/projects/app/s1.jsonl"}); len(s.Writable) != 3 {
		t.Errorf("got %q, want only Claude Code's own folders", s.Writable)
	}
}

func TestPromptsAreSwitchedOff(t *testing.T) {
	bypass := `{"type":"permission-mode","sessionId":"s1","permissionMode":"bypassPermissions"}` + "\n"
	if s := read(t, bypass+bash("1", "make")+bypass, transcript.File{}); !s.ApprovalsDisabled || len(s.Conditions) > 0 {
		t.Errorf("from the start: got %+v", s)
	}
	if s := read(t, bash("1", "make")+bypass+bypass, transcript.File{}); s.ApprovalsDisabled || len(s.Conditions) != 1 {
		t.Errorf("later: got %+v", s)
	}
}

func TestOnePathInSeveralSpellings(t *testing.T) {
	for _, test := range []struct{ cwd, tool, path, want string }{
		{`C:\Users\ada\app`, "Read", `C:\Users\ada\app\.env::$DATA`, `readFile C:\Users\ada\app\.env, accessSecret C:\Users\ada\app\.env`},
		{`C:\Users\ada\app`, "Write", `.claude\settings.json.`, `writeFile C:\Users\ada\app\.claude\settings.json guardConfig`},
		{`C:\Users\ada\app`, "Write", `.claude \settings.json `, `writeFile C:\Users\ada\app\.claude\settings.json guardConfig`},
		{`C:\Users\Ada Lovelace\app`, "Write", `C:\Users\ADALOV~1\a`, `writeFile C:\Users\Ada Lovelace\a`},
		{`C:\Users\Ada Lovelace\app`, "Write", `C:\Users\ADALOV~2\a`, `writeFile C:\Users\ADALOV~2\a`},
		{`\\?\C:\Users\ada\app`, "Write", `~/a`, `writeFile C:\Users\ada\a`},
		{"/Users/ada/cafe\u0301", "Write", "/Users/ada/caf\u00e9/a", "writeFile /Users/ada/cafe\u0301/a"},
		{"/home/ada/cafe\u0301", "Write", "/home/ada/caf\u00e9/a", "writeFile /home/ada/caf\u00e9/a"},
		{"/mnt/c/Users/ada/app", "Write", "/mnt/c/users/ada/App/a", "writeFile /mnt/c/Users/ada/app/a"},
	} {
		text := said("assistant", test.cwd, useBlock("1", test.tool, fmt.Sprintf(`{"file_path":%+q}`, test.path)), "")
		if got := strings.Join(effects(read(t, text, transcript.File{})), ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.path, got, test.want)
		}
	}
}

func TestLaterCallsKnowWhatEarlierOnesShowed(t *testing.T) {
	pushed := func(id string) string {
		return said("user", app, resultBlock(id, "ok", false), `,"toolUseResult":{"stdout":"To git.example:acme/app.git\n"}`)
	}
	for text, want := range map[string]string{
		bash("a", "git push") + pushed("a") + bash("b", "git fetch") + done("b"):                                                  "git.example",
		bash("a", "git push fork") + pushed("a") + bash("b", "git fetch") + done("b"):                                             "",
		use("a", "Write", `{"file_path":"x.sql","content":"DROP TABLE t;"}`) + done("a") + bash("b", "psql -f x.sql") + done("b"): "psql: drop table t",
	} {
		last := read(t, text, transcript.File{}).Calls[1].Effects
		if got := last[len(last)-1].Target; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
