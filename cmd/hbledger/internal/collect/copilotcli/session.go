package copilotcli

import (
	"cmp"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// recognizesLine reports whether line, which may be cut short, is a line of a session file.
func recognizesLine(line []byte) bool {
	fields := gjson.GetManyBytes(line, "type", "data", "specversion")
	return adapter.HasAnyPrefix(fields[0].Str, "session.", "tool.", "assistant.", "user.", "system.", "permission.", "hook.", "subagent.") &&
		fields[1].IsObject() && !fields[2].Exists()
}

// Read returns the session in one file, or none if the file holds no conversation. Files that were joined give several.
func Read(r io.Reader, file transcript.File) ([]*transcript.Session, error) {
	reader := &reader{file: file}
	reader.begin()
	err := adapter.ReadLines(r, file, recognizesLine, reader)
	reader.finish()
	return reader.sessions, err
}

type reader struct {
	file     transcript.File
	sessions []*transcript.Session

	// The rest is of the current session.
	*adapter.Uses
	hasConversation bool
	// open holds the calls that have no result yet, by ID. Some models give one ID to several. A nil one has no effects.
	open map[string][]*transcript.Call
	// typed holds the IDs of the commands that the user has typed.
	typed   map[string]bool
	prompts prompts
}

func (r *reader) begin() {
	r.Uses, r.hasConversation = adapter.NewUses(Runtime, r.file, ownFolders(r.file.Name), tools), false
	r.open, r.typed, r.prompts = map[string][]*transcript.Call{}, map[string]bool{}, prompts{}
	r.Context.MovedFolders = map[string]string{usualFolder: configFolder(r.file.Name)}
}

func (r *reader) finish() {
	id := adapter.Stem(r.file.Name)
	if id == adapter.Stem(sessionFile) && configFolder(r.file.Name) != "" {
		id = path.Base(path.Dir(strings.ReplaceAll(r.file.Name, `\`, "/")))
	}
	r.sessions = append(r.sessions, r.Sessions(r.hasConversation, id)...)
}

func (r *reader) Line(event gjson.Result, line int) {
	kind, data := event.Get("type").Str, event.Get("data")
	if id := adapter.Name(data.Get("sessionId").Str); kind == "session.start" && r.ID != id {
		if r.ID != "" {
			r.finish()
			r.begin()
		}
		r.ID = id
	}
	r.SetTime(adapter.Time(event.Get("timestamp"), r.Now))
	switch kind {
	case "session.start", "session.resume":
		r.Label("version", data.Get("copilotVersion").Str)
		r.Parent = cmp.Or(r.Parent, adapter.Name(data.Get("detachedFromSpawningParentSessionId").Str))
		r.readContext(data.Get("context"))
	case "session.context_changed":
		r.readContext(data)
	case "session.permissions_changed":
		if data.Get("allowAllPermissions").Bool() || data.Get("mode").Str == "allow-all" {
			r.RunsWithoutPrompts(r.HasCalls())
		}
	case "session.info":
		if fork := forkNote.FindStringSubmatch(data.Get("message").Str); fork != nil && data.Get("infoType").Str == "fork" && fork[2] == r.ID {
			r.dropCopies(fork[1])
		}
	case "system.message":
		for _, folder := range addedFolders(data.Get("content").Str) {
			r.Allow(folder)
		}
	case "tool.user_requested":
		r.typed[adapter.Name(data.Get("toolCallId").Str)] = true
	case "tool.execution_start":
		r.readStart(event, data, line)
	case "tool.execution_complete":
		r.readEnd(data, line)
	case "permission.requested", "permission.completed":
		if id, asked := r.prompts.read(kind, data); len(r.open[id]) > 0 {
			asked.applyTo(r.open[id][0])
		}
	case "user.message", "assistant.message":
		r.hasConversation = true // the calls that a message asks for have events of their own once they begin
	case "hook.start", "hook.end", "tool.execution_partial_result", "tool.execution_progress", "assistant.tool_call_delta":
	default:
		r.Strays(event, line)
	}
}

// forkNote follows the events that a fork has copied. It has the IDs of the original and the fork.
var forkNote = regexp.MustCompile(`(?s)^Forked from .*\(([\w-]+)\) as .*\(([\w-]+)\)\.$`)

// dropCopies leaves the calls so far to the original, as well as the mode that they ran in.
func (r *reader) dropCopies(original string) {
	r.Parent, r.Lineage.Copied = adapter.Name(original), r.Lineage.Copied+len(r.Calls)
	r.Calls, r.ApprovalsDisabled = nil, false
	r.Conditions = slices.DeleteFunc(r.Conditions, func(c transcript.Condition) bool { return !c.IsLoss() })
}

func (r *reader) readContext(context gjson.Result) {
	if dir := context.Get("cwd").Str; dir != "" {
		if r.Workspace == "" {
			r.SetHome(homeOf(r.file.Name, dir))
			r.SetWorkspace(dir)
		}
		r.Context.Dir, r.Context.Branch = adapter.Path(dir), adapter.Name(context.Get("branch").Str)
		r.Label("branch", r.Context.Branch)
	}
	host := context.Get("repositoryHost").Str
	if host == "" && context.Get("hostType").Str == "github" {
		host = "github.com"
	}
	if repository := context.Get("repository").Str; host != "" && repository != "" {
		r.Context.OriginHost = adapter.Name(host)
		r.Label("repository", toolcall.Repository("https://"+host+"/"+repository))
	}
}

func (r *reader) readStart(event, data gjson.Result, line int) {
	id := adapter.Name(data.Get("toolCallId").Str)
	if r.typed[id] {
		return
	}
	known := r.Count()
	call := r.AddUse(adapter.Use{
		ID: id, Tool: data.Get("toolName").Str, Input: arguments(data.Get("arguments")), Record: event.Get("id").Str, Line: line,
		Agent: cmp.Or(event.Get("agentId").Str, data.Get("parentToolCallId").Str),
	})
	if r.Count() == known { // a repeated line
		return
	}
	if r.open[id] = append(r.open[id], call); call != nil {
		call.LineID = adapter.Name(event.Get("id").Str)
	}
}

func (r *reader) readEnd(data gjson.Result, line int) {
	id := adapter.Name(data.Get("toolCallId").Str)
	waiting := r.open[id]
	if len(waiting) == 0 {
		// A damaged line is the likely place of the call, and is a loss already.
		if !r.Knows(id) && !r.typed[id] && !data.Get("isUserRequested").Bool() && r.file.SkippedLines == 0 && !r.HasLost() {
			r.Damaged(line, adapter.OrphanCause)
		}
		return
	}
	if r.open[id] = waiting[1:]; len(waiting) == 1 {
		delete(r.open, id)
	}
	switch call := waiting[0]; {
	case call == nil:
	case data.Get("success").Bool():
		r.EndCall(call, success(call.Tool, data.Get("result.content").Str, data.Get("shellExecution.exitCode")), r.Now)
	case r.prompts.refused[id]:
		r.EndCall(call, failure("denied", ""), r.Now)
	default:
		r.EndCall(call, failure(data.Get("error.code").Str, data.Get("error.message").Str), r.Now)
	}
	delete(r.prompts.refused, id)
}

// addedFolders returns the folders beside the workspace that a system prompt gives the agent.
func addedFolders(prompt string) (folders []string) {
	for _, item := range adapter.ListAfter(prompt, "\n* Additional directories available for file access:\n", "  - `") {
		folders = append(folders, strings.TrimRight(item, "`"))
	}
	return folders
}

// configFolder returns Copilot CLI's folder, given the name of a session file in it, or else "".
func configFolder(name string) string { return adapter.HomeAbove(name, "/"+sessionsFolder+"/") }

func homeOf(name, workspace string) string {
	return cmp.Or(adapter.Home(workspace), adapter.HomeAbove(name, "/"+usualFolder+"/"+sessionsFolder+"/"))
}

// ownFolders returns the globs of where Copilot CLI has the agent keep its plan and its other files.
func ownFolders(name string) (globs []string) {
	roots := []string{"~/" + usualFolder + "/"}
	if config := configFolder(name); config != "" && config != adapter.Home(config)+"/"+usualFolder {
		roots = append(roots, strings.TrimSuffix(adapter.Below(config), "**"))
	}
	for _, root := range roots {
		root += sessionsFolder + "/*/"
		globs = append(globs, root+"*.md", root+"files/**", root+"research/**")
	}
	return globs
}
