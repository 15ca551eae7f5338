package codex

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

func recognizesHook(payload gjson.Result) bool {
	return payload.Get("turn_id").Exists() || strings.HasPrefix(adapter.Stem(payload.Get("transcript_path").Str), "rollout-")
}

func readHook(payload gjson.Result) (*adapter.Hook, error) {
	hook, err := adapter.ReadHook(Runtime, payload, tools)
	if err != nil {
		return nil, err
	}
	s := hook.Session
	s.Writable = ownFolders(hook.Transcript)
	s.Home = cmp.Or(adapter.HomeAbove(hook.Transcript, "/.codex/sessions/"), s.Home)
	// A subagent has a rollout of its own, and so a run of its own.
	if agent := adapter.Name(payload.Get("agent_id").Str); agent != "" {
		s.ID, s.Parent = agent, s.ID
	}
	// A patch that a shell command applies is told of once more, under an ID that the rollout does not have.
	if parent := adapter.Name(payload.Get("parent_tool_use_id").Str); parent != "" {
		hook.CallID, hook.Nested = parent, true
	}
	switch payload.Get("hook_event_name").Str {
	case "PreToolUse":
		hook.Event = adapter.BeforeCall
	case "PostToolUse":
		hook.Event, hook.Finish = adapter.AfterCall, func(call *transcript.Call) {
			call.Outcome, call.Ran = hookOutcome(payload.Get("tool_name").Str, payload.Get("tool_response")), true
			if call.Outcome == events.OutcomeUnknown && hook.Transcript != "" {
				call.Outcome = itemOutcome(hook.Transcript, call.ID)
			}
		}
	case "SubagentStop":
		hook.Event, hook.Transcript = adapter.TurnEnd, payload.Get("agent_transcript_path").Str
	case "Stop", "SessionEnd":
		hook.Event = adapter.TurnEnd
	}
	return hook, nil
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

// itemOutcome looks for a call's item at the end of the rollout, where Codex writes it about when it calls the hook. If it
// is not there yet, the result is empty.
func itemOutcome(rollout, id string) events.Outcome {
	const endBytes = 512 << 10
	end := textfile.ReadEnd(rollout, endBytes)
	if end == nil {
		return events.OutcomeUnknown
	}
	var outcome events.Outcome
	for line := range bytes.Lines(end) {
		if !bytes.Contains(line, []byte(id)) || !adapter.IsObject(line) {
			continue
		}
		if item := gjson.GetBytes(line, "payload.item"); item.Get("id").Str == id && gjson.GetBytes(line, "payload.type").Str == "item_completed" {
			outcome = reportedOutcome(item)
		}
	}
	return outcome
}
