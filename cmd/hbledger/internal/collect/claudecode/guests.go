package claudecode

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// Guests are the other agents that run the hooks in Claude Code's settings, with input of nearly the same shape. Their
// calls are recorded under their own names. Neither can be counted on to ask its user.
var Guests = []*adapter.Agent{
	{Name: copilot, Title: "Copilot CLI", Hooks: adapter.Hooks{
		Recognizes: isCopilot, Read: readCopilotHook,
		Answer: func(decision adapter.Decision, reason string) any {
			return map[string]string{"permissionDecision": string(decision), "permissionDecisionReason": reason}
		},
	}},
	{Name: cursor, Title: "Cursor", Hooks: adapter.Hooks{
		Recognizes: isCursor, Read: readCursorHook,
		Answer: func(decision adapter.Decision, reason string) any {
			return map[string]string{"permission": string(decision), "user_message": reason, "agent_message": reason}
		},
	}},
}

const (
	copilot = "copilot-cli"
	cursor  = "cursor"
)

var guestTools = maps.Clone(tools).
	With(runsBash, "Shell").
	With(adapter.Accesses(events.ReadFile, "path", "file_path"), "Read").
	With(adapter.Accesses(events.WriteFile, "path", "file_path"), "Write", "Edit").
	With(adapter.Accesses(events.DeleteFile, "path", "file_path"), "Delete").
	With(adapter.Bookkeeping, "report_intent", "ask_user", "read_bash", "stop_bash", "list_bash", "skill")

// isCopilot does not go by the environment, which a Claude Code that Copilot CLI has started would inherit.
func isCopilot(payload gjson.Result) bool {
	return payload.Get("timestamp").Exists() && !payload.Get("tool_use_id").Exists() && !payload.Get("permission_mode").Exists() &&
		!isCursor(payload) && configFolder(payload.Get("transcript_path").Str) == ""
}

func isCursor(payload gjson.Result) bool {
	return payload.Get("cursor_version").Exists() || payload.Get("conversation_id").Exists()
}

// copilotFailure ends the output of a command that failed, which Copilot CLI still calls a success.
var copilotFailure = regexp.MustCompile(`exit code [1-9]\d*>\s*$`)

func readCopilotHook(payload gjson.Result) (*adapter.Hook, error) {
	hook, err := adapter.ReadHook(copilot, payload, guestTools)
	if err != nil {
		return nil, err
	}
	switch payload.Get("hook_event_name").Str {
	case "PreToolUse":
		hook.Event = adapter.BeforeCall
	case "PostToolUse":
		hook.Event, hook.Finish = adapter.AfterCall, endsWith(copilotFailure.MatchString(payload.Get("tool_result.text_result_for_llm").Str))
	case "PostToolUseFailure":
		hook.Event, hook.Finish = adapter.AfterCall, endsWith(true)
	case "Stop", "SessionEnd":
		hook.Event = adapter.TurnEnd
	}
	return hook, nil
}

func readCursorHook(payload gjson.Result) (*adapter.Hook, error) {
	// Of two members with one name, gjson finds the first.
	session, _ := json.Marshal(cmp.Or(payload.Get("conversation_id").Str, payload.Get("session_id").Str), jsontext.AllowInvalidUTF8(true))
	hook, err := adapter.ReadHook(cursor, gjson.Parse(`{"session_id":`+string(session)+","+payload.Raw[1:]), guestTools)
	if err != nil {
		return nil, err
	}
	root := adapter.Path(payload.Get("workspace_roots.0").Str)
	hook.Dir = cmp.Or(hook.Dir, root)
	hook.Session.Workspace, hook.Session.Home = cmp.Or(root, hook.Dir), adapter.Home(hook.Dir)
	switch strings.ToLower(payload.Get("hook_event_name").Str) {
	case "pretooluse":
		hook.Event = adapter.BeforeCall
	case "posttooluse":
		hook.Event, hook.Finish = adapter.AfterCall, endsWith(gjson.Get(payload.Get("tool_output").Str, "exitCode").Int() != 0)
	case "posttoolusefailure":
		if hook.Event, hook.Finish = adapter.AfterCall, endsWith(true); payload.Get("failure_type").Str == "permission_denied" {
			hook.Finish = adapter.Ends(events.Blocked)
		}
	case "stop", "sessionend":
		hook.Event = adapter.TurnEnd
	}
	return hook, nil
}

func endsWith(failure bool) func(*transcript.Call) {
	if failure {
		return adapter.Ends(events.Failed)
	}
	return adapter.Ends(events.Succeeded)
}
