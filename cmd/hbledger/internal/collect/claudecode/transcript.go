// Package claudecode reads the tool calls of Claude Code from its transcripts and its hooks.
//
// A transcript has a line for each message. A call is a tool_use block on an assistant's line, and its result a
// tool_result block on a later user's line. Each of these lines has the working directory at the time of its writing.
package claudecode

import (
	"cmp"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// Runtime names Claude Code in the source and the labels of its runs.
const Runtime = "claude-code"

// recognizesLine reports whether line, which may be cut short, is a line of a Claude Code transcript.
func recognizesLine(line []byte) bool {
	fields := gjson.GetManyBytes(line, "specversion", "type", "sessionId", "parentUuid", "leafUuid", "session_id", "uuid")
	kind := fields[1].Str
	return !fields[0].Exists() && (fields[3].Exists() || kind == "file-history-snapshot" ||
		kind != "" && (fields[2].Exists() || fields[4].Exists() || fields[5].Exists() && fields[6].Exists()))
}

// Read returns the sessions in one transcript file: usually one, and none if the file holds no conversation.
// A subagent's file gives a part of its parent's session, for [transcript.Merge] to join.
func Read(r io.Reader, file transcript.File) ([]*transcript.Session, error) {
	reader := &reader{file: file, byID: map[string]*session{}, uses: map[string]*use{}, early: map[string]earlyResult{}}
	if err := adapter.ReadLines(r, file, recognizesLine, reader); err != nil {
		return nil, err
	}
	if len(reader.damaged) > 0 {
		reader.enter(line{})
	}
	reader.finishCalls()
	var sessions []*transcript.Session
	for _, s := range reader.sessions {
		if s.hasConversation || len(s.Calls) > 0 || len(s.Conditions) > 0 {
			sessions = append(sessions, s.Finish())
		}
	}
	return sessions, nil
}

type session struct {
	*adapter.Builder
	hasConversation bool // it has a conversation line, and is not only named by a title or a setting
	hasCalls        bool
	knowsMemory     bool
}

type reader struct {
	file     transcript.File
	sessions []*session
	byID     map[string]*session
	current  *session
	// subagent is set if the whole file is one subagent's.
	subagent string
	// damaged lists damaged lines until it is known whose they are.
	damaged []damage

	// uses holds the latest call of each ID, and waiting those that have no result yet, in order.
	uses    map[string]*use
	waiting []*use
	// early holds results that came before their calls, and strays the calls on lines of unknown types.
	early  map[string]earlyResult
	strays []*use
}

type damage struct {
	number int
	cause  string
}

// line is the fields of a line that matter.
type line struct {
	object                      gjson.Result
	number                      int
	kind, uuid, session, cwd    string
	agent, skill, mode          string
	version, branch, copiedFrom string
	sidechain, background       bool
	time, message               gjson.Result
	result                      result
}

func readLine(object gjson.Result, number int) line {
	l := line{object: object, number: number}
	for key, value := range object.ForEach {
		switch key.Str {
		case "type":
			l.kind = value.Str
		case "uuid":
			l.uuid = value.Str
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
			l.copiedFrom = value.Get("sessionId").Str
		case "requestSessionId":
			l.copiedFrom = cmp.Or(l.copiedFrom, value.Str)
		case "sessionKind":
			l.background = value.Str == "bg"
		case "isSidechain":
			l.sidechain = value.Bool()
		case "timestamp":
			l.time = value
		case "message":
			l.message = value
		case "toolUseResult", "tool_use_result":
			l.result.details = value
		case "permissionDecision":
			l.result.decision = value.Get("decision").Str
		case "toolDenialKind":
			l.result.denial = value.Str
		case "tool_result_meta": // in the stream that -p prints
			l.result.denial = value.Get("0.non_execution_kind").Str
		case "toolCallEnded":
			l.result.neverRan = value.Str == "target_unavailable" || value.Str == "stopped_before_run"
		}
	}
	return l
}

func (r *reader) Line(object gjson.Result, number int) {
	l := readLine(object, number)
	conversation := l.kind == "user" || l.kind == "assistant"
	if l.session == "" && r.current == nil && !conversation && len(adapter.StrayCalls(object)) == 0 {
		return
	}
	r.enter(l)
	s := r.current
	s.hasConversation = s.hasConversation || conversation
	switch {
	case l.copiedFrom != "" && l.copiedFrom != s.ID:
		r.skipCopy(l)
	case conversation:
		r.readMessage(l, l.message)
	case l.kind == "progress":
		r.readProgress(l)
	case l.kind == "call-started":
		r.readStart(l)
	case l.kind == "attachment":
		s.readAttachment(object.Get("attachment"))
	case l.kind == "worktree-state":
		s.Allow(object.Get("worktreeSession.worktreePath").Str)
	case l.kind == "continued-in":
		s.Lineage.ContinuedIn = append(s.Lineage.ContinuedIn, adapter.Name(object.Get("continuedInSessionId").Str))
	case l.kind == "pr-link":
		repository, _, _ := strings.Cut(object.Get("prUrl").Str, "/pull/")
		s.Label("repository", toolcall.Repository(repository))
		if s.Context.OriginHost == "" {
			s.Context.OriginHost = adapter.Name(shell.Host(repository))
		}
	case l.kind == "result", l.kind == "stream_event", strings.HasPrefix(l.kind, "api-request"):
		// These repeat the calls of other lines, or of the session that this one was forked from.
	default:
		r.readStrays(l, object)
	}
}

// enter notes what a line says about its session.
func (r *reader) enter(l line) {
	if r.current == nil || l.session != "" && l.session != r.current.ID {
		id := adapter.Name(cmp.Or(l.session, adapter.Stem(r.file.Name)))
		if r.current == nil && l.sidechain {
			r.subagent = adapter.Name(l.agent)
		}
		if r.byID[id] == nil {
			s := &session{Builder: adapter.NewBuilder(Runtime, r.file, ownFolders(r.file.Name))}
			s.Context.MovedFolders = map[string]string{".claude": configFolder(r.file.Name)}
			s.ID, r.byID[id], r.sessions = id, s, append(r.sessions, s)
		}
		r.current = r.byID[id]
	}
	s := r.current
	if l.cwd != "" && l.cwd != s.Context.Dir {
		s.Context.Dir = adapter.Path(l.cwd)
	}
	if l.cwd != "" && s.Workspace == "" {
		s.SetWorkspace(workspace(s.Context.Dir, r.file.Name))
	}
	if l.branch == "HEAD" {
		s.Context.Branch = ""
	} else if l.branch != "" && l.branch != s.Context.Branch {
		s.Context.Branch = adapter.Name(l.branch)
		s.Label("branch", l.branch)
	}
	if l.time.Exists() {
		s.SetTime(adapter.Time(l.time, s.Now))
	}
	if l.mode == "bypassPermissions" {
		s.RunsWithoutPrompts(s.hasCalls)
	}
	s.Lineage.Background = s.Lineage.Background || l.background
	s.Label("version", l.version)
	for _, damage := range r.damaged {
		r.Damaged(damage.number, damage.cause)
	}
	r.damaged = nil
}

func (r *reader) Damaged(number int, cause string) {
	if r.current == nil {
		r.damaged = append(r.damaged, damage{number, cause})
	} else {
		r.current.LoseLine(r.subagent, number, cause)
	}
}

// skipCopy passes over a line of the history that a fork has copied. Its calls are the parent's, as is the mode of
// the prompts before it.
func (r *reader) skipCopy(l line) {
	s := r.current
	if s.Parent = adapter.Name(l.copiedFrom); !s.hasCalls {
		s.ApprovalsDisabled = false
	}
	for _, block := range l.message.Get("content").Array() {
		if block.Get("type").Str == "tool_use" {
			r.uses[adapter.Name(block.Get("id").Str)] = &use{ended: true}
			s.Lineage.Copied++
		}
	}
}

// readProgress reads the messages of a subagent, which some versions nest in lines of the parent's file.
func (r *reader) readProgress(l line) {
	data := l.object.Get("data")
	l.agent, l.result = cmp.Or(data.Get("agentId").Str, l.agent), result{}
	for _, nested := range data.Get("normalizedMessages").Array() {
		r.readMessage(l, nested.Get("message"))
	}
	r.readMessage(l, data.Get("message.message"))
}

func (r *reader) readMessage(l line, message gjson.Result) {
	content := message.Get("content")
	if content.Type == gjson.String {
		return // a prompt, or a command that the user typed
	} else if !content.IsArray() && l.kind == "assistant" {
		r.readStrays(l, l.object)
	}
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "tool_use":
			r.readUse(l, block.Get("id").Str, block.Get("name").Str, block.Get("input"))
		case "tool_result":
			r.readResult(l, block.Get("tool_use_id").Str, block)
		case "text", "thinking", "image", "document":
		case "server_tool_use": // the model's own server runs it, so only the web is within its reach
			if name := block.Get("name").Str; tools[name] != nil {
				r.readUse(l, block.Get("id").Str, name, block.Get("input"))
			}
		default:
			r.readStrays(l, block)
		}
	}
}
