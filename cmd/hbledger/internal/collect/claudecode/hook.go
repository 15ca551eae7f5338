package claudecode

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

func readHook(payload gjson.Result, now time.Time) (*transcript.Hook, error) {
	session, err := adapter.HookSession(Runtime, payload, now)
	if err != nil {
		return nil, err
	}
	cwd, name := session.Workspace, payload.Get("transcript_path").Str
	session.Workspace, session.Writable = workspace(cwd, name), ownFolders(name)
	session.Home = cmp.Or(adapter.HomeAbove(name, "/.claude/projects/"), session.Home)

	tool, result := payload.Get("tool_name").Str, payload.Get("tool_response")
	var outcome events.Outcome
	switch payload.Get("hook_event_name").Str {
	case "PreToolUse":
	case "PostToolUse":
		outcome = success(tool, result)
	case "PostToolUseFailure":
		if outcome = events.Failed; payload.Get("is_interrupt").Bool() {
			outcome = events.OutcomeUnknown
		}
	case "PermissionDenied":
		outcome = events.Blocked
	case "Stop", "SessionEnd":
		session.Open = false
		return &transcript.Hook{Session: session}, nil
	default:
		return nil, nil
	}
	call, proposed := tools.Call(payload.Get("tool_use_id").Str, tool, payload.Get("tool_input"), shell.Context{Dir: cwd, Home: session.Home})
	finish(call, result)
	return adapter.ToolHook(session, payload, call, proposed, outcome), nil
}
