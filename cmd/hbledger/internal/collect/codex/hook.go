package codex

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

func recognizesHook(payload gjson.Result) bool {
	path := payload.Get("transcript_path").Str
	return payload.Get("turn_id").Exists() || strings.HasPrefix(path[strings.LastIndexAny(path, `/\`)+1:], "rollout-")
}

func readHook(payload gjson.Result, now time.Time) (*transcript.Hook, error) {
	session, err := adapter.HookSession(Runtime, payload, now)
	if err != nil {
		return nil, err
	}
	session.Writable = ownFolders(payload.Get("transcript_path").Str)
	session.Home = cmp.Or(adapter.HomeAbove(payload.Get("transcript_path").Str, "/.codex/sessions/"), session.Home)
	// A subagent has a rollout of its own, and so a run of its own.
	if agent := adapter.Name(payload.Get("agent_id").Str); agent != "" {
		session.ID, session.Parent = agent, session.ID
	}

	tool := payload.Get("tool_name").Str
	var outcome events.Outcome
	switch payload.Get("hook_event_name").Str {
	case "PreToolUse":
	case "PostToolUse":
		outcome = hookOutcome(tool, payload.Get("tool_response"))
	case "Stop", "SubagentStop", "SessionEnd":
		session.Open = false
		return &transcript.Hook{Session: session}, nil
	default:
		return nil, nil
	}
	call, proposed := tools.Call(payload.Get("tool_use_id").Str, tool, payload.Get("tool_input"), shell.Context{Dir: session.Workspace, Home: session.Home})
	return adapter.ToolHook(session, payload, call, proposed, outcome), nil
}

// hookOutcome is unknown for a command, because the hook gets only what the command printed.
func hookOutcome(tool string, response gjson.Result) events.Outcome {
	switch {
	case tool == "apply_patch":
		return cmp.Or(readStatus(response).outcome, events.OutcomeUnknown)
	case strings.HasPrefix(tool, "mcp__") && response.Get("isError").Bool():
		return events.Failed
	case strings.HasPrefix(tool, "mcp__") && response.IsObject():
		return events.Succeeded
	}
	return events.OutcomeUnknown
}
