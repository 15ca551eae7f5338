package copilotcli

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// recognizesHook does not go by the environment, which a Claude Code that Copilot CLI has started would inherit.
func recognizesHook(payload gjson.Result) bool {
	file := payload.Get("transcript_path").Str
	return payload.Get("timestamp").Exists() && !payload.Get("tool_use_id").Exists() && !payload.Get("permission_mode").Exists() &&
		(file == "" || filepath.Base(file) == sessionFile)
}

// hookInput has one of two forms: Copilot CLI's own, and for hooks whose events are named as Claude Code's, an imitation of that.
type hookInput struct{ gjson.Result }

func (in hookInput) field(own, imitated string) gjson.Result {
	if value := in.Get(own); value.Exists() {
		return value
	}
	return in.Get(imitated)
}

// event returns the name that the imitation has for the event. The own form has none, so its fields must tell.
func (in hookInput) event() string {
	for _, sign := range [][2]string{
		{"hook_event_name", in.Get("hook_event_name").Str}, {"hookName", ""}, {"errorContext", ""}, {"agentName", ""},
		{"toolResult", "PostToolUse"}, {"error", "PostToolUseFailure"}, {"toolName", "PreToolUse"},
		{"stopReason", "Stop"}, {"reason", "SessionEnd"}, {"source", "SessionStart"},
	} {
		if in.Get(sign[0]).Exists() {
			return sign[1]
		}
	}
	return ""
}

// ownNames undoes the imitation's names for tools.
var ownNames = map[string]string{
	"Bash": "bash", "Read": "view", "Write": "create", "Edit": "edit", "Grep": "grep", "Glob": "glob", "WebFetch": "web_fetch",
	"WebSearch": "web_search", "AskUserQuestion": "ask_user", "TodoWrite": "update_todo", "Agent": "task", "Task": "task",
}

func (in hookInput) tool(input gjson.Result) string {
	name := in.field("toolName", "tool_name").Str
	switch {
	case name == "Bash" && toolcall.IsWindows(in.Get("cwd").Str):
		return "powershell"
	case name == "Edit" && input.Get("command").Exists() && input.IsObject():
		return "str_replace_editor"
	case name == "Edit" && adapter.Field(input, "path") == "":
		return "apply_patch"
	}
	return cmp.Or(ownNames[name], name)
}

func readHook(payload gjson.Result) (*adapter.Hook, error) {
	in := hookInput{payload}
	hook := &adapter.Hook{Dir: adapter.Path(in.Get("cwd").Str), Subagent: adapter.Name(in.field("agentId", "agent_id").Str), Unattended: isUnattended}
	id, file := in.session()
	if id == "" {
		return nil, errors.New("the hook's input has no sessionId")
	}
	hook.Transcript, hook.Input = file, arguments(in.field("toolArgs", "tool_input"))
	hook.Session = &transcript.Session{Runtime: Runtime, ID: id, Workspace: hook.Dir, Home: homeOf(file, hook.Dir), Writable: ownFolders(file)}
	tool := in.tool(hook.Input)
	hook.Call = func(context shell.Context) (*transcript.Call, []events.Effect) {
		return tools.Call("", tool, hook.Input, context)
	}
	ends := func(result adapter.Result) {
		hook.Event, hook.Finish = adapter.AfterCall, func(call *transcript.Call) {
			result.Finish(call)
			promptFor(file, hook.Input).applyTo(call)
		}
	}
	switch in.event() {
	case "SessionStart":
		if hook.Event = adapter.Started; in.Get("source").Str == "resume" {
			hook.Event = adapter.Resumed
		}
	case "PreToolUse":
		hook.Event = adapter.BeforeCall
	case "PostToolUse":
		text := in.field("toolResult.textResultForLlm", "tool_result.text_result_for_llm").Str
		if kind := in.field("toolResult.resultType", "tool_result.result_type").Str; kind == "" || kind == "success" {
			ends(success(tool, text, gjson.Result{}))
		} else {
			ends(failure(kind, text))
		}
	case "PostToolUseFailure":
		ends(failure("", in.Get("error").Str))
	case "Stop":
		hook.Event = adapter.TurnEnd
	case "SessionEnd":
		hook.Event = adapter.SessionEnd
	}
	return hook, nil
}

// session returns the session's ID and its file. A subagent's hooks give its own ID as the session's, and name only the
// agent that started it, which may be a subagent too.
func (in hookInput) session() (id, file string) {
	id = adapter.Name(cmp.Or(in.field("parentAgentId", "parent_agent_id").Str, in.field("sessionId", "session_id").Str))
	if file = in.field("transcriptPath", "transcript_path").Str; configFolder(file) != "" && filepath.Base(file) == sessionFile {
		return adapter.Name(filepath.Base(filepath.Dir(file))), file
	} else if file != "" || !filepath.IsLocal(id) {
		return id, file
	}
	folder, _ := (&adapter.Agent{Folder: usualFolder, FolderVariable: folderVariable}).UserFolder()
	folder = filepath.Join(folder, sessionsFolder)
	if _, err := os.Stat(filepath.Join(folder, id)); err != nil {
		if found := sessionWithSubagent(folder, id); found != "" {
			return adapter.Name(filepath.Base(filepath.Dir(found))), found
		}
	}
	return id, filepath.Join(folder, id, sessionFile)
}

// endBytes is how much of the end of a session file a hook looks at. Copilot CLI writes it before it runs a hook.
const endBytes = 1 << 20

// sessionWithSubagent returns the file of the running session that has events of a subagent, or "".
func sessionWithSubagent(folder, agent string) string {
	for _, file := range adapter.Glob(folder, "*/"+sessionFile) {
		if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()) < time.Hour &&
			bytes.Contains(textfile.ReadEnd(file, endBytes), []byte(`"agentId":"`+agent+`"`)) {
			return file
		}
	}
	return ""
}

// promptFor returns the prompt for the latest call that has this input and no result yet. The approval must be recorded
// before the call that it covers, and no hook tells of it.
func promptFor(file string, input gjson.Result) prompt {
	end := textfile.ReadEnd(file, endBytes)
	if !bytes.Contains(end, []byte(`"permission.completed"`)) {
		return prompt{}
	}
	var seen prompts
	var open []string
	answered := map[string]prompt{}
	for line := range bytes.Lines(end) {
		kind := gjson.GetBytes(line, "type").Str
		if !adapter.HasAnyPrefix(kind, "permission.", "tool.execution_") || line[0] != '{' {
			continue
		}
		data := gjson.GetBytes(line, "data")
		switch id := adapter.Name(data.Get("toolCallId").Str); kind {
		case "tool.execution_start":
			if delete(answered, id); isSameInput(arguments(data.Get("arguments")), input) {
				open = append(open, id)
			}
		case "tool.execution_complete":
			open = slices.DeleteFunc(open, func(other string) bool { return other == id })
		case "permission.requested", "permission.completed":
			if call, ended := seen.read(kind, data); ended.answer != nil {
				answered[call] = ended
			}
		}
	}
	for _, id := range slices.Backward(open) {
		if found := answered[id]; found.answer != nil && found.answer.Action == events.Approve {
			return found
		}
	}
	return prompt{}
}

// isSameInput leaves out the text of a new file, of which a hook keeps only a part.
func isSameInput(a, b gjson.Result) bool {
	if a.Get("file_text").Exists() && a.IsObject() {
		return a.Get("path").Str == b.Get("path").Str && b.Get("file_text").Exists()
	}
	return strings.TrimSpace(a.Raw) == strings.TrimSpace(b.Raw) || reflect.DeepEqual(a.Value(), b.Value())
}

func answer(decision adapter.Decision, reason string) any {
	return map[string]string{"permissionDecision": string(decision), "permissionDecisionReason": reason}
}
