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

// ToolHook is the hook of a tool call, as [Tools.Call] gives it. An empty outcome says that the call is yet to run.
func ToolHook(session *transcript.Session, payload gjson.Result, call *transcript.Call, proposed []events.Effect, outcome events.Outcome) *transcript.Hook {
	hook := &transcript.Hook{Session: session}
	if call == nil {
		return hook
	}
	if outcome == "" {
		hook.Proposed = proposed
	}
	call.Unlisted, call.Agent, call.Time = call.ID == "", Name(payload.Get("agent_id").Str), session.End
	call.Origin = events.Origin{File: Path(payload.Get("transcript_path").Str)}
	call.Outcome, call.Ran = outcome, outcome != "" && outcome != events.Blocked
	session.Calls = []*transcript.Call{call}
	return hook
}

// PermissionDecision is a hook's answer as Claude Code reads it.
func PermissionDecision(decision Decision, reason string) any {
	return map[string]map[string]string{"hookSpecificOutput": {
		"hookEventName": "PreToolUse", "permissionDecision": string(decision), "permissionDecisionReason": reason,
	}}
}
