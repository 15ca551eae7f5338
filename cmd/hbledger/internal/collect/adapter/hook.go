package adapter

import (
	"fmt"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// Hook is what an agent told one of its hooks.
type Hook struct {
	Event HookEvent
	// Session has the facts that the input gives, and no calls.
	Session *transcript.Session
	// Dir is the agent's working directory, and Transcript the file that tells of this event, if any.
	Dir, Transcript string
	// Worktree is set if the agent shows that it has moved the session to that folder.
	Worktree string
	// Subagent is set if the event is of a subagent that shares the session's run.
	Subagent string

	// CallID is empty if the agent gives its calls none. With Nested, the event is only a step of that call.
	CallID string
	Nested bool
	// Input is what the agent gives the tool.
	Input gjson.Result
	// Unattended, if set, reports whether the agent would answer a prompt by itself, with no person to see it.
	Unattended func() bool
	// Call reads the call, as [Tools.Call] does.
	Call func(in shell.Context) (call *transcript.Call, proposed []events.Effect)
	// Finish is set for [AfterCall]. It gives the call its outcome, or leaves that for the transcript to tell.
	Finish func(*transcript.Call)
	// Output is what the call printed, if it has ended and ran a command. Only the ids of commits are taken from it.
	Output string
}

// HookEvent says when a hook was called.
type HookEvent int

// The events.
const (
	// Ignored says nothing about side effects.
	Ignored HookEvent = iota
	// Started begins a new session.
	Started
	// Resumed begins a session whose transcript begins with earlier calls, its own or another's.
	Resumed
	BeforeCall
	AfterCall
	// TurnEnd is a subagent's if [Hook.Subagent] is set.
	TurnEnd
	SessionEnd
)

// ReadHook reads the fields that Claude Code gives every hook, as do the agents that imitate it. Tools are the agent's.
func ReadHook(runtime string, payload gjson.Result, tools Tools) (*Hook, error) {
	field := func(name string) string { return payload.Get(name).Str }
	for _, name := range []string{"session_id", "hook_event_name"} {
		if field(name) == "" {
			return nil, fmt.Errorf("the hook's input has no %s", name)
		}
	}
	hook := &Hook{Dir: Path(field("cwd")), Transcript: field("transcript_path"), CallID: Name(field("tool_use_id"))}
	hook.Session = &transcript.Session{
		Runtime: runtime, ID: Name(field("session_id")), Workspace: hook.Dir, Home: Home(hook.Dir),
		ApprovalsDisabled: field("permission_mode") == "bypassPermissions",
	}
	hook.Output = Output(payload.Get("tool_response")) + field("error")
	hook.Input = payload.Get("tool_input")
	hook.Call = func(in shell.Context) (*transcript.Call, []events.Effect) {
		return tools.Call(hook.CallID, field("tool_name"), hook.Input, in)
	}
	return hook, nil
}

// StartsIn says that the call has named the folder that it runs in, which its action resolves against the agent's own. The
// hook then describes the repository that is there.
func (h *Hook) StartsIn(folder string) {
	if folder == "" {
		return
	}
	own, read := h.Dir, h.Call
	h.Dir = Path(filepath.Clean(Within(own, folder)))
	h.Call = func(in shell.Context) (*transcript.Call, []events.Effect) {
		in.Dir = own
		return read(in)
	}
}

// Ends returns the [Hook.Finish] of a call that has this outcome.
func Ends(outcome events.Outcome) func(*transcript.Call) {
	return func(call *transcript.Call) { call.Outcome, call.Ran = outcome, outcome != events.Blocked }
}

// PermissionDecision is a hook's answer as Claude Code reads it.
func PermissionDecision(decision Decision, reason string) any {
	return map[string]map[string]string{"hookSpecificOutput": {
		"hookEventName": "PreToolUse", "permissionDecision": string(decision), "permissionDecisionReason": reason,
	}}
}
