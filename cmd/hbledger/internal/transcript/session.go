// Package transcript holds what the adapters for coding agents have in common: a [Session] of tool calls, read from
// transcripts or from hooks, and the events that bring a ledger's run level with it.
//
// A session holds no prompt, file content or tool output, and its targets are redacted.
package transcript

import (
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// File describes a transcript to the adapter that reads it.
type File struct {
	// Name goes into the origin of each effect.
	Name string
	// Growing says that the runtime may still be writing. A cut last line and a call without a result then wait for
	// a later reading. Otherwise the line is damaged, and the call's outcome is unknown.
	Growing bool
	// Warn, if set, hears of each damaged line. The cause quotes nothing of the line.
	Warn func(line int, cause string)
}

// Session is one conversation with a coding agent, or a part of one. It becomes one run.
type Session struct {
	// Runtime is the source of the run's events, and ID their subject.
	Runtime string `json:"runtime"`
	ID      string `json:"id"`
	// Parent is the session that this one was forked or spawned from.
	Parent    string `json:"parent,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Home      string `json:"home,omitempty"`
	// Writable lists globs outside the workspace that the runtime sets aside for the agent.
	Writable          []string      `json:"writable,omitempty"`
	ApprovalsDisabled bool          `json:"approvalsDisabled,omitzero"`
	Labels            events.Labels `json:"labels,omitempty"`
	Start             time.Time     `json:"start,omitzero"`
	End               time.Time     `json:"end,omitzero"`
	// Open says that more is expected, so that the run is not finished.
	Open  bool    `json:"open,omitzero"`
	Calls []*Call `json:"calls,omitempty"`
}

// Call is a tool call that has side effects.
type Call struct {
	ID string `json:"id"`
	// Unlisted says that no transcript will know the call by this ID, so that it must be known by its effects.
	Unlisted bool   `json:"unlisted,omitzero"`
	Tool     string `json:"tool,omitempty"`
	Agent    string `json:"agent,omitempty"`
	// Skill is the skill that the runtime says was at work.
	Skill  string        `json:"skill,omitempty"`
	Origin events.Origin `json:"origin,omitzero"`
	Time   time.Time     `json:"time,omitzero"`
	// Outcome is empty while the call waits for its result. Such a call gives no events.
	Outcome events.Outcome `json:"outcome,omitempty"`
	// Ran says that the call was not refused, even if its outcome is unknown.
	Ran bool `json:"ran,omitzero"`
	// Asked is why a hook had the runtime ask its user before the call.
	Asked string `json:"asked,omitempty"`
	// Effects have a type, a target, a basis and risk tags. The rest is the call's.
	Effects []events.Effect `json:"effects"`
}

// Hook is what a runtime told one of its hooks.
type Hook struct {
	// Session has at most one call. Its ID is empty if the runtime gave none.
	Session *Session
	// Proposed is set if that call is yet to run. It holds the call's effects as they are, for a policy to judge.
	// They are not redacted: never record or print them.
	Proposed []events.Effect
}
