// Package claudecode reads the side effects of Claude Code's tool calls from its transcripts and its hooks.
package claudecode

import (
	"cmp"
	"io"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// Runtime names Claude Code in the source and the labels of its runs.
const Runtime = "claude-code"

// Recognizes reports whether line, which may be cut short, is a line of a Claude Code transcript.
func Recognizes(line []byte) bool {
	fields := gjson.GetManyBytes(line, "specversion", "type", "sessionId", "parentUuid", "leafUuid", "session_id", "uuid")
	kind := fields[1].Str
	return !fields[0].Exists() && (fields[3].Exists() || kind == "file-history-snapshot" ||
		kind != "" && (fields[2].Exists() || fields[4].Exists() || fields[5].Exists() && fields[6].Exists()))
}

// Read returns the sessions in one transcript file: usually one, and none if the file holds no conversation.
// A subagent's file gives a part of its parent's session, for [transcript.Merge] to join.
func Read(r io.Reader, file transcript.File) ([]*transcript.Session, error) {
	reader := &reader{file: file, byID: map[string]*session{}, calls: map[string]*transcript.Call{}, early: map[string]events.Outcome{}}
	if err := adapter.ReadLines(r, file, reader); err != nil {
		return nil, err
	}
	var sessions []*transcript.Session
	for _, s := range reader.sessions {
		for _, call := range s.Calls {
			if call.Outcome == "" && !file.Growing {
				call.Outcome = events.OutcomeUnknown
			}
		}
		if s.spoke || len(s.Calls) > 0 {
			sessions = append(sessions, &s.Session)
		}
	}
	return sessions, nil
}

type session struct {
	transcript.Session
	spoke bool // it has a conversation line, and is not only named by a title or a setting
}

type reader struct {
	file     transcript.File
	sessions []*session
	byID     map[string]*session
	current  *session
	cwd      string
	now      time.Time
	// subagent is set if the whole file is one subagent's.
	subagent string
	// calls holds nil for a call without effects. Resuming repeats lines, so a call is known by its ID alone.
	calls map[string]*transcript.Call
	// early holds results that came before their calls.
	early map[string]events.Outcome
	// damaged lists damaged lines until it is known whose they are.
	damaged     []int
	lastDamaged int
}

// line is the fields of a line that matter.
type line struct {
	number                       int
	kind, session, cwd           string
	agent, skill, mode           string
	version, branch, forkedFrom  string
	sidechain                    bool
	time, message, data, details gjson.Result
}

func readLine(object gjson.Result, number int) line {
	l := line{number: number}
	for key, value := range object.ForEach {
		switch key.Str {
		case "type":
			l.kind = value.Str
		case "sessionId":
			l.session = value.Str
		case "session_id":
			l.session = cmp.Or(l.session, value.Str)
		case "cwd":
			l.cwd = value.Str
		case "agentId":
			l.agent = value.Str
		case "attributionSkill":
			l.skill = value.Str
		case "permissionMode":
			l.mode = value.Str
		case "version":
			l.version = value.Str
		case "gitBranch":
			l.branch = value.Str
		case "forkedFrom":
			l.forkedFrom = value.Get("sessionId").Str
		case "isSidechain":
			l.sidechain = value.Bool()
		case "timestamp":
			l.time = value
		case "message":
			l.message = value
		case "data":
			l.data = value
		case "toolUseResult", "tool_use_result":
			l.details = value
		}
	}
	return l
}

func (r *reader) Line(object gjson.Result, number int) {
	l := readLine(object, number)
	conversation := l.kind == "user" || l.kind == "assistant"
	if l.session == "" && r.current == nil && !conversation {
		return
	}
	r.enter(l)
	r.current.spoke = r.current.spoke || conversation
	switch {
	case l.forkedFrom != "" && l.forkedFrom != r.current.ID: // copied history, which is the parent's
		r.current.Parent = adapter.Name(l.forkedFrom)
	case conversation:
		r.readMessage(l, l.message)
	case l.kind == "progress":
		r.readProgress(l)
	}
}

// enter notes what a line says about its session.
func (r *reader) enter(l line) {
	if r.current == nil || l.session != "" && l.session != r.current.ID {
		id := adapter.Name(cmp.Or(l.session, adapter.Stem(r.file)))
		if r.current == nil && l.sidechain {
			r.subagent = adapter.Name(l.agent)
		}
		if r.byID[id] == nil {
			r.byID[id] = &session{Session: transcript.Session{Runtime: Runtime, ID: id, Writable: ownFolders(), Labels: events.Labels{}}}
			r.sessions = append(r.sessions, r.byID[id])
		}
		r.current = r.byID[id]
	}
	s := r.current
	if l.cwd != "" && l.cwd != r.cwd {
		r.cwd = adapter.Path(l.cwd)
	}
	if l.cwd != "" && s.Workspace == "" {
		s.Workspace = workspace(r.cwd, r.file.Name)
		s.Home = adapter.Home(r.cwd)
	}
	if l.time.Exists() {
		r.now = adapter.Time(l.time, r.now)
		adapter.Extend(&s.Session, r.now)
	}
	s.ApprovalsDisabled = s.ApprovalsDisabled || l.mode == "bypassPermissions"
	adapter.Label(&s.Session, "version", l.version)
	adapter.Label(&s.Session, "branch", l.branch)
	for _, number := range r.damaged {
		r.Damaged(number)
	}
	r.damaged = nil
}

func (r *reader) Damaged(number int) {
	if r.current == nil {
		r.damaged = append(r.damaged, number)
		return
	}
	if number > r.lastDamaged {
		r.lastDamaged = number
		r.current.Calls = append(r.current.Calls, adapter.Damage(r.file, r.subagent, number, r.now))
	}
}

// readProgress reads the messages of a subagent, which some versions nest in lines of the parent's file.
func (r *reader) readProgress(l line) {
	l.agent, l.details = cmp.Or(l.data.Get("agentId").Str, l.agent), gjson.Result{}
	for _, nested := range l.data.Get("normalizedMessages").Array() {
		r.readMessage(l, nested.Get("message"))
	}
	r.readMessage(l, l.data.Get("message.message"))
}

func (r *reader) readMessage(l line, message gjson.Result) {
	content := message.Get("content")
	if !content.IsArray() {
		return // a prompt, or a command that the user typed
	}
	for _, block := range content.ForEach {
		switch block.Get("type").Str {
		case "tool_use":
			r.readCall(l, block)
		case "tool_result":
			r.readResult(l, block)
		}
	}
}

func (r *reader) readCall(l line, block gjson.Result) {
	id, tool := adapter.Name(block.Get("id").Str), adapter.Name(block.Get("name").Str)
	if id == "" {
		adapter.Warn(r.file, l.number, "a tool call has no id")
		r.Damaged(l.number)
		return
	}
	if _, seen := r.calls[id]; seen {
		return
	}
	s, input := r.current, block.Get("input")
	effects := adapter.Safe(effectsOf(tool, input, shell.Context{Dir: r.cwd, Home: s.Home}))
	if r.calls[id] = nil; len(effects) == 0 {
		return
	}
	if s.Home == "" {
		s.Home = homeIn(effects)
	}
	agent := adapter.Name(l.agent)
	if agent == "" && l.sidechain {
		agent = "sidechain" // version 1.0 gives subagents no names
	}
	r.calls[id] = &transcript.Call{
		ID: id, Tool: tool, Agent: agent, Skill: adapter.Name(l.skill), Time: r.now,
		Origin: events.Origin{File: r.file.Name, Line: l.number}, Outcome: r.early[id], Effects: effects,
	}
	s.Calls = append(s.Calls, r.calls[id])
}

func (r *reader) readResult(l line, block gjson.Result) {
	id := adapter.Name(block.Get("tool_use_id").Str)
	call, seen := r.calls[id]
	if seen && (call == nil || call.Outcome != "") {
		return
	}
	outcome := events.Succeeded
	if block.Get("is_error").Bool() {
		outcome = failure(adapter.Text(block.Get("content")))
	} else if seen {
		outcome = success(call.Tool, l.details)
	}
	if !seen {
		r.early[id] = outcome
		return
	}
	call.Outcome, call.Effects = outcome, withGitOperation(call.Effects, l.details)
}
