package claudecode_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/claudecode"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestWhatAHookAfterACallSays(t *testing.T) {
	for event, want := range map[string]events.Outcome{
		`"PostToolUse"`: events.Succeeded, `"PostToolUse","tool_response":{"backgroundTaskId":"b"}`: events.OutcomeUnknown,
		`"PostToolUseFailure"`: events.Failed, `"PostToolUseFailure","is_interrupt":true`: events.OutcomeUnknown,
		`"PermissionDenied"`: events.Blocked,
	} {
		hook, err := claudecode.Agent.Hooks.Read(gjson.Parse(`{"session_id":"s1","cwd":"/srv/app/web","tool_name":"Bash","tool_use_id":"t1",
			"transcript_path":"/data/ada/.claude/projects/-srv-app/s1.jsonl","tool_input":{"command":"make"},"hook_event_name":` + event + `}`))
		lt.Must(t, err)
		call, _ := hook.Call(shell.Context{})
		if hook.Finish(call); call.Outcome != want || hook.Session.Workspace != "/srv/app" || hook.Session.Home != "/data/ada" {
			t.Errorf("%s: got %s in %+v", event, call.Outcome, hook.Session)
		}
	}
}

func TestFoldersOnTheCommandLine(t *testing.T) {
	t.Setenv("CLAUDE_CODE_MANAGED_SETTINGS_PATH", t.TempDir())
	arguments := strings.Fields("claude prompt --add-dir ../a ~/b --model m --add-dir=/c -- --add-dir /d")
	got := claudecode.Agent.Hooks.GrantedFolders(t.TempDir(), "/srv/app", "/home/ada", arguments)
	if want := []string{filepath.Clean("/srv/a"), filepath.Clean("/home/ada/b"), filepath.Clean("/c")}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSettingsThatTurnHooksOff(t *testing.T) {
	const off = `{"disableAllHooks":true}`
	for _, test := range []struct{ managed, project, user, want string }{
		{user: off, want: "disableAllHooks"},
		{project: off, want: "disableAllHooks"},
		{project: `{"disableAllHooks":false}`, user: off},
		{managed: `{"allowManagedHooksOnly":true}`, want: "allowManagedHooksOnly"},
		{user: `{"env":{"CLAUDE_CODE_SIMPLE":"1"}}`, want: "--bare"},
	} {
		root := t.TempDir()
		t.Chdir(root)
		t.Setenv("CLAUDE_CODE_MANAGED_SETTINGS_PATH", root)
		t.Setenv("CLAUDE_CODE_SIMPLE", "")
		lt.Must(t, os.Mkdir(".claude", 0o700))
		for name, content := range map[string]string{"managed-settings.json": test.managed, ".claude/settings.json": test.project, "settings.json": test.user} {
			lt.Must(t, os.WriteFile(name, []byte(content), 0o600))
		}
		got := strings.Join(claudecode.Agent.Hooks.Obstacles(root, filepath.Join(root, "settings.json")), "\n")
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
