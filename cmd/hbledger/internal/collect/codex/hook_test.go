package codex_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/codex"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestWhatAHookAfterACallSays(t *testing.T) {
	for fields, want := range map[string]events.Outcome{
		`"tool_name":"Bash","tool_input":{"command":"pwd"},"tool_response":"Exit code: 0"`:                       events.OutcomeUnknown,
		`"tool_name":"apply_patch","tool_input":{"command":"*** Delete File: a"},"tool_response":"Exit code: 0"`: events.Succeeded,
		`"tool_name":"mcp__a__b","tool_response":{"isError":true}`:                                               events.Failed,
	} {
		hook, err := codex.Agent.Hooks.Read(gjson.Parse(`{"session_id":"s1","agent_id":"s2","cwd":"/w","hook_event_name":"PostToolUse","tool_use_id":"t",` + fields + `}`))
		lt.Must(t, err)
		call, _ := hook.Call(shell.Context{})
		if hook.Finish(call); call.Outcome != want || hook.Session.ID != "s2" || hook.Session.Parent != "s1" {
			t.Errorf("%s: got %s in %+v", fields, call.Outcome, hook.Session)
		}
	}
}

func TestHooksThatCodexDoesNotTrust(t *testing.T) {
	// The hash is the one that Codex 0.177.3 gives this hook.
	const hook = `{"type":"command","command":"hbledger hook","timeout":30}`
	const trusted = "[hooks.state.'%s:post_tool_use:1:0']\ntrusted_hash = 'sha256:b852d6750d2429c6217056662ac55d2d059cfec4c4951d9b253d8687b04d1930'\n"
	folder := t.TempDir()
	file := filepath.Join(folder, "hooks.json")
	lt.Must(t, os.WriteFile(file, []byte(`{"hooks":{"PostToolUse":[{"hooks":[{"command":"other"}]},{"matcher":"*","hooks":[`+hook+`]}]}}`), 0o600))
	for config, want := range map[string]string{
		trusted: "", "#%s": "skips the hooks on PostToolUse", strings.Replace(trusted, "b85", "000", 1): "skips",
		trusted + "enabled = false": "skips", trusted + "[features]\nhooks = false": `"hooks" off`, "[%s": "cannot be read",
	} {
		lt.Must(t, os.WriteFile(filepath.Join(folder, "config.toml"), fmt.Appendf(nil, config, file), 0o600))
		if got := strings.Join(codex.Agent.Hooks.Obstacles(folder, file), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q", config, got)
		}
	}
}
