package adapter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// ReadPayload reads what a runtime writes to a hook's standard input.
func ReadPayload(r io.Reader) (gjson.Result, error) {
	raw, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), MaxLineBytes+1))
	switch {
	case err != nil:
		return gjson.Result{}, fmt.Errorf("reading the hook's input: %w", err)
	case len(raw) > MaxLineBytes:
		return gjson.Result{}, errors.New("the hook's input is over the limit of 32 MiB")
	case !IsObject(raw):
		return gjson.Result{}, errors.Join(errors.New("the hook's input is not a JSON object"), textfile.CheckEncoding(raw))
	}
	return gjson.ParseBytes(bytes.TrimSpace(raw)), nil
}

// HookSession reads the fields that Claude Code gives every hook, as do the agents that imitate it.
func HookSession(runtime string, payload gjson.Result, now time.Time) (*transcript.Session, error) {
	for _, field := range []string{"session_id", "hook_event_name"} {
		if payload.Get(field).Str == "" {
			return nil, fmt.Errorf("the hook's input has no %s", field)
		}
	}
	cwd := Path(payload.Get("cwd").Str)
	return &transcript.Session{
		Runtime: runtime, ID: Name(payload.Get("session_id").Str), Workspace: cwd, Home: Home(cwd),
		ApprovalsDisabled: payload.Get("permission_mode").Str == "bypassPermissions",
		Start:             now, End: now, Open: true,
	}, nil
}

// ToolHook is the hook of a tool call that has these effects. An empty outcome says that the call is yet to run.
func ToolHook(session *transcript.Session, payload gjson.Result, effects []events.Effect, outcome events.Outcome) *transcript.Hook {
	hook := &transcript.Hook{Session: session}
	if len(effects) == 0 {
		return hook
	}
	if outcome == "" {
		hook.Proposed = effects
	}
	id := Name(payload.Get("tool_use_id").Str)
	session.Calls = []*transcript.Call{{
		ID: id, Unlisted: id == "", Tool: Name(payload.Get("tool_name").Str), Agent: Name(payload.Get("agent_id").Str),
		Origin: events.Origin{File: Path(payload.Get("transcript_path").Str)}, Time: session.End,
		Outcome: outcome, Ran: outcome != "" && outcome != events.Blocked, Effects: Safe(effects),
	}}
	return hook
}

// PermissionDecision is a hook's answer as Claude Code reads it.
func PermissionDecision(decision Decision, reason string) any {
	return map[string]map[string]string{"hookSpecificOutput": {
		"hookEventName": "PreToolUse", "permissionDecision": string(decision), "permissionDecisionReason": reason,
	}}
}
