// Package transcript is the model that the adapters for coding agents share. An adapter reads a [Session] of tool calls
// from an agent's transcript or from its hooks, and [Session.Events] gives the events that the session's run lacks.
//
// Hooks and transcripts tell of the same calls, in any order and any number of times. Each call is recorded once,
// because an event's ID says which call it is of: see [Session.Lookup].
//
// A session holds no prompt, file content or tool output, and all that it records is masked.
package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// File describes a transcript to the adapter that reads it.
type File struct {
	// Name goes into the origin of each effect.
	Name string
	// SkippedLines counts the lines that are left out after the first, by a reader who wants only the latest turns.
	SkippedLines int
	// Growing says that the agent may still be writing. A cut last line and a call without a result then wait for
	// a later reading. Otherwise the line is lost, and the call's outcome is unknown.
	Growing bool
	// Warn, if set, hears of each line that is lost. The cause quotes nothing of the line.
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
	// Writable lists globs outside the workspace that the user or the runtime has set aside for the agent.
	Writable []string `json:"writable,omitempty"`
	// ApprovalsDisabled says that the agent had no prompts from the start of this part.
	ApprovalsDisabled bool          `json:"approvalsDisabled,omitzero"`
	Labels            events.Labels `json:"labels,omitempty"`
	Start             time.Time     `json:"start,omitzero"`
	End               time.Time     `json:"end,omitzero"`
	// Open says that more is expected, so that the run is not finished.
	Open       bool          `json:"open,omitzero"`
	Calls      []*Call       `json:"calls,omitempty"`
	Conditions []Condition   `json:"conditions,omitempty"`
	Observed   []Observation `json:"observed,omitempty"`
	// Failed says that the run ends with the failure of its command.
	Failed  bool    `json:"failed,omitzero"`
	Lineage Lineage `json:"-"`
}

// MakesRun reports whether the session has anything to record. A conversation without any call is no run.
func (s *Session) MakesRun() bool {
	return len(s.Calls)+len(s.Observed) > 0 || slices.ContainsFunc(s.Conditions, func(c Condition) bool { return c.ID != approvalsDisabledID })
}

// Call is a tool call that has side effects.
type Call struct {
	// ID is the agent's, or starts with [MadeUpPrefix]. Some models use one ID for many calls.
	ID string `json:"id"`
	// Key tells such calls apart. It is the [Key] of the call's command or path, and the same for every reader.
	Key string `json:"key,omitempty"`
	// PlainKey is set if Key has been changed, to tell the call from an earlier one with the same ID and key.
	PlainKey string `json:"-"`
	// Reused says that an earlier call has this ID too.
	Reused bool `json:"reused,omitzero"`
	// Unlisted says that hooks and the transcript know this call by different IDs, so that only the key can pair them.
	Unlisted bool `json:"unlisted,omitzero"`
	// Computed says that the transcript does not show what such a call worked on, so that not even the key can.
	Computed bool `json:"computed,omitzero"`
	// Script is the ID of the script that made this call, or the agent's own ID beside a made-up one. An earlier reading
	// may have known the call by that ID alone.
	Script string `json:"script,omitempty"`
	// LineID is the agent's name for the transcript's line, which a copy of the line keeps.
	LineID string `json:"-"`

	Tool  string `json:"tool,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Skill is the skill that the runtime says was at work.
	Skill  string        `json:"skill,omitempty"`
	Origin events.Origin `json:"origin,omitzero"`
	Time   time.Time     `json:"time,omitzero"`
	// Ended is when the transcript says that the call ended, if it does.
	Ended time.Time `json:"-"`
	// Outcome is empty while the call waits for its result. Such a call gives no effects.
	Outcome events.Outcome `json:"outcome,omitempty"`
	// Ran says that the call is known to have started. An error alone does not show that: it may be a refusal.
	Ran bool `json:"ran,omitzero"`
	// Asked is why the runtime asked its user before the call, by itself or because a hook told it to.
	Asked string `json:"asked,omitempty"`
	// Digest is the callDigest of a call that a hook has put before an approver.
	Digest string `json:"digest,omitempty"`
	// Answer is set if the runtime has recorded the answer, which otherwise only the outcome shows.
	Answer *Answer `json:"answer,omitzero"`
	// Lost says why part of the call could not be read, if so.
	Lost string `json:"lost,omitempty"`
	// GitCommand is the command of a call that commits or pushes, for [Call.ReadGitOutput] to find its messages in.
	// It is not masked, and is never written.
	GitCommand string `json:"-"`
	// Effects get their call, digest, tool, agent, origin and outcome from the fields above.
	Effects []events.Effect `json:"effects"`
}

// Answer is what a runtime has recorded of the end of a prompt.
type Answer struct {
	Action  events.Action `json:"action"`
	Comment string        `json:"comment"`
}

const keyLength = 12

// Key returns the key of a call that works on subject. Mask that first, or the key would confirm a guess at a secret.
func Key(subject string) string {
	sum := sha256.Sum256([]byte(subject))
	return hex.EncodeToString(sum[:keyLength/2])
}

// IsRandom reports whether a call's ID is long enough to be a provider's random one, and no counter that starts again.
func IsRandom(id string) bool { return len(id) >= 24 }

// Name is what the ledger knows the call by: the field "call" of its effects, and the name of its checkpoint.
func (c *Call) Name() string {
	if c.Reused {
		return c.ID + "~" + c.Key
	}
	return c.ID
}

func (c *Call) ran() bool {
	return c.Outcome == events.Succeeded || c.Ran && c.Outcome != events.Blocked
}

// Condition is something other than a call that the run must show. A run gets each ID once.
type Condition struct {
	ID      string    `json:"id"`
	Type    string    `json:"type"`
	Message string    `json:"message,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

// IsLoss reports whether the condition is one that [Session.Lose] has noted.
func (c Condition) IsLoss() bool { return c.Type == events.ConditionRecordLost }

// Lose notes that part of the session is lost or could not be read. Every reading must give one loss the same id.
func (s *Session) Lose(id, message string, at time.Time) {
	s.Conditions = append(s.Conditions, Condition{lostPrefix + id, events.ConditionRecordLost, message, at})
}

// DisableApprovals notes that the agent runs without prompts from now on.
func (s *Session) DisableApprovals(at time.Time) {
	if !s.ApprovalsDisabled && !slices.ContainsFunc(s.Conditions, func(c Condition) bool { return c.ID == approvalsDisabledID }) {
		s.Conditions = append(s.Conditions, approvalsDisabled(at))
	}
}

func approvalsDisabled(at time.Time) Condition {
	return Condition{approvalsDisabledID, events.ConditionApprovalsDisabled, "The agent was switched to run without prompts.", at}
}
