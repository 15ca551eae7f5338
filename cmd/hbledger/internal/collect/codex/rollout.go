// Package codex reads the side effects of Codex's tool calls from its rollouts and its hooks.
package codex

import (
	"cmp"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// Runtime names Codex in the source and the labels of its runs.
const Runtime = "codex"

// Recognizes reports whether line, which may be cut short, is a line of a Codex rollout.
func Recognizes(line []byte) bool {
	object := gjson.ParseBytes(line)
	switch object.Get("type").Str {
	case "session_meta", "turn_context", "response_item", "event_msg":
		return object.Get("payload").IsObject()
	case "function_call", "function_call_output":
		return object.Get("call_id").Exists()
	case "":
		return object.Get("record_type").Str == "state" || isLegacyHeader(object)
	}
	return false
}

func isLegacyHeader(line gjson.Result) bool {
	return line.Get("id").Exists() && line.Get("timestamp").Exists() && line.Get("instructions").Exists()
}

// Read returns the one session in a rollout. The calls that a fork replays are its parent's, and are left out.
func Read(r io.Reader, file transcript.File) ([]*transcript.Session, error) {
	reader := &reader{
		file:      file,
		session:   &transcript.Session{Runtime: Runtime, Writable: ownFolders(), Labels: events.Labels{}},
		calls:     map[string]*call{},
		processes: map[string]*call{},
	}
	if err := adapter.ReadLines(r, file, reader); err != nil {
		return nil, err
	}
	session := reader.session
	if session.ID == "" {
		stem := adapter.Stem(file) // rollout-<time>-<uuid>
		session.ID = adapter.Name(stem[max(len(stem)-uuidLength, 0):])
	}
	for _, call := range session.Calls {
		if call.Outcome == "" && !file.Growing {
			call.Outcome = events.OutcomeUnknown
		}
	}
	return []*transcript.Session{session}, nil
}

type reader struct {
	file    transcript.File
	session *transcript.Session
	cwd     string
	now     time.Time
	// forked is set if the file begins with its parent's history, and replaying while the lines are of that history.
	forked, replaying bool
	calls             map[string]*call
	// processes holds the commands that were still running when their calls returned.
	processes map[string]*call
	// script is the latest JavaScript call.
	script *call
}

type call struct {
	transcript.Call
	polls   string // the process that a write_stdin call turns to
	running bool   // the call returned before its command ended
	isShell bool   // the command waits for more commands
	// ended is the outcome by an event that repeats the call, for an output that does not say.
	ended events.Outcome
}

func (r *reader) Line(line gjson.Result, number int) {
	kind, payload := line.Get("type").Str, line.Get("payload")
	if !payload.Exists() { // a legacy file has bare items
		if kind, payload = "response_item", line; isLegacyHeader(line) {
			kind = "session_meta"
		}
	}
	r.now = adapter.Time(line.Get("timestamp"), r.now)
	adapter.Extend(r.session, r.now)
	switch kind {
	case "session_meta":
		r.readMeta(payload)
	case "turn_context":
		r.readTurn(payload)
	case "event_msg":
		r.readEvent(payload)
	case "response_item":
		r.readItem(payload, number)
	}
}

func (r *reader) Damaged(number int) {
	r.session.Calls = append(r.session.Calls, adapter.Damage(r.file, "", number, r.now))
}

func (r *reader) readItem(item gjson.Result, number int) {
	switch kind := item.Get("type").Str; kind {
	case "function_call":
		arguments := item.Get("arguments")
		if arguments.Type == gjson.String {
			arguments = gjson.Parse(arguments.Str)
		}
		r.readCall(item, toolName(item), arguments, number)
	case "custom_tool_call":
		r.readCall(item, toolName(item), item.Get("input"), number)
	case "local_shell_call":
		r.readCall(item, "local_shell", item.Get("action"), number)
	case "web_search_call":
		// The model's server runs it, so no output follows.
		if call := r.readCall(item, "web_search", item.Get("action"), number); call != nil {
			call.Outcome = cmp.Or(searchOutcomes[item.Get("status").Str], events.OutcomeUnknown)
		}
	case "function_call_output", "custom_tool_call_output", "local_shell_call_output":
		r.readOutput(item)
	case "message":
		if r.cwd == "" && item.Get("role").Str == "user" {
			r.readEnvironment(item.Get("content"))
		}
	case "tool_search_call":
	default:
		if strings.HasSuffix(kind, "_call") {
			r.readCall(item, kind, gjson.Result{}, number)
		}
	}
}

// toolName joins a tool's name to its namespace, so that an MCP tool cannot pass for one of Codex's own.
func toolName(item gjson.Result) string {
	namespace, name := item.Get("namespace").Str, item.Get("name").Str
	switch {
	case namespace == "" || namespace == "functions":
		return name
	case strings.HasSuffix(namespace, "_") || strings.HasPrefix(name, "_"):
		return namespace + name
	}
	return namespace + "__" + name
}

func (r *reader) readCall(item gjson.Result, tool string, input gjson.Result, number int) *call {
	id := adapter.Name(cmp.Or(item.Get("call_id").Str, item.Get("id").Str, "line-"+strconv.Itoa(number)))
	if r.calls[id] != nil || r.replaying && !strings.HasSuffix(tool, "spawn_agent") {
		return nil
	}
	c := &call{Call: transcript.Call{ID: id, Tool: adapter.Name(tool), Time: r.now, Origin: events.Origin{File: r.file.Name, Line: number}}}
	switch tool {
	case "write_stdin":
		c.polls = adapter.Name(input.Get("session_id").String())
		process := r.processes[c.polls]
		c.Effects = adapter.Safe(typedEffects(input.Get("chars").Str, process != nil && process.isShell, r.context()))
	case "exec":
		r.script = c
		fallthrough
	default:
		c.isShell = tool == "exec_command" && startsShell(input.Get("cmd").Str)
		c.Effects = adapter.Safe(effectsOf(tool, input, r.context()))
	}
	if r.calls[id] = c; len(c.Effects) > 0 {
		r.session.Calls = append(r.session.Calls, &c.Call)
	}
	return c
}

func (r *reader) context() shell.Context { return shell.Context{Dir: r.cwd, Home: r.session.Home} }

func (r *reader) readOutput(item gjson.Result) {
	c := r.calls[adapter.Name(cmp.Or(item.Get("call_id").Str, item.Get("id").Str))]
	if c == nil || c.Outcome != "" {
		return
	}
	output := item.Get("output")
	if r.forked && strings.HasSuffix(c.Tool, "spawn_agent") && strings.HasPrefix(adapter.Text(output), "You are the newly spawned agent") {
		r.dropHistory()
		return
	}
	switch c.Tool {
	case "exec":
		// That a script completed says nothing of its commands. One that runs on may still report patches.
		if !strings.HasPrefix(adapter.Text(output), "Script running") {
			c.Outcome = events.OutcomeUnknown
		}
	case "write_stdin":
		c.Outcome = events.OutcomeUnknown
		if process, ended := r.processes[c.polls], readStatus(output).outcome; process != nil && (ended == events.Succeeded || ended == events.Failed) {
			process.Outcome = cmp.Or(process.Outcome, ended)
			delete(r.processes, c.polls)
		}
	default:
		if status := readStatus(output); status.process != "" {
			r.processes[status.process], c.running, c.Outcome = c, true, c.ended
		} else {
			c.Outcome = cmp.Or(status.outcome, c.ended, events.OutcomeUnknown)
		}
	}
}

// readEvent reads the events that some versions add. They repeat calls, so they only tell more about those.
func (r *reader) readEvent(event gjson.Result) {
	kind := event.Get("type").Str
	switch kind {
	case "task_started":
		r.beginTurn(event.Get("turn_id").Str)
	case "task_complete", "turn_aborted":
		// What has not ended by now, such as a server, may never end.
		for _, c := range r.processes {
			c.Outcome = cmp.Or(c.Outcome, events.OutcomeUnknown)
		}
		if r.script != nil {
			r.script.Outcome = cmp.Or(r.script.Outcome, events.OutcomeUnknown)
		}
	case "exec_command_end", "patch_apply_end", "mcp_tool_call_end":
		id := event.Get("call_id").Str
		if c := r.calls[id]; c != nil {
			if c.ended = eventOutcome(event); c.running {
				c.Outcome = cmp.Or(c.Outcome, c.ended)
			}
		} else if kind == "patch_apply_end" && strings.HasPrefix(id, "exec-") && r.script != nil && !r.replaying {
			r.addScriptChanges(event)
		}
	}
}

// addScriptChanges gives the latest script the changes of a patch that it applied, which its text may not show.
func (r *reader) addScriptChanges(event gjson.Result) {
	changes := adapter.Safe(changeEffects(event.Get("changes"), r.context()))
	for i := range changes {
		changes[i].Outcome = eventOutcome(event)
	}
	if len(r.script.Effects) == 0 && len(changes) > 0 {
		r.session.Calls = append(r.session.Calls, &r.script.Call)
	}
	r.script.Effects = adapter.Safe(append(r.script.Effects, changes...))
}
