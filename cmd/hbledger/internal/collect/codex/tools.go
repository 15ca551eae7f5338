package codex

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// commandTools are the names that the shell tool has had. Hooks call it Bash.
var commandTools = []string{"shell", "shell_command", "exec_command", "local_shell", "container.exec", "Bash"}

// tools lists Codex's own tools, but for exec and write_stdin, which depend on other calls and fire no hook. The input
// of one is an object of arguments, or a string if it takes raw text. Reading an MCP server's resource is unknown.
var tools = adapter.Tools{"apply_patch": appliesPatch}.
	With(runsCommand, commandTools...).
	With(adapter.Accesses(events.ReadFile, "path", "file_path"), "view_image", "read_file").
	With(adapter.Lists("dir_path", ""), "list_dir").
	With(adapter.Searches("path", "include"), "grep_files").
	With(adapter.Fetches("url"), "web_search", "web__run", "web.run", "webrun").
	With(adapter.Bookkeeping, "update_plan", "request_permissions", "tool_search", "wait", "list_agent_models",
		"list_mcp_resources", "list_mcp_resource_templates", "get_context_remaining", "new_context", "load_workspace_dependencies").
	With(adapter.Bookkeeping, inNamespace("clock", "sleep", "curr_time")...).
	With(adapter.Bookkeeping, inNamespace("goals", "get_goal", "create_goal", "update_goal")...).
	With(adapter.Bookkeeping, inNamespace("message_user", "request_user_input", "request_user_input_async", "send_message_to_user_async")...).
	With(adapter.Bookkeeping, slices.Concat(agentTools("collaboration"), agentTools("multi_agent_v1"), agentTools("multi_agent_v2"))...)

// agentTools lists the tools for subagents. send_message goes to an agent, not to a person.
func agentTools(namespace string) []string {
	return inNamespace(namespace, "spawn_agent", "wait_agent", "close_agent", "resume_agent", "list_agents", "interrupt_agent",
		"send_input", "send_message", "followup_task", "list_agent_models")
}

// inNamespace lists each name alone, and joined to its namespace in the ways of rollouts, scripts and hooks.
func inNamespace(namespace string, names ...string) (spellings []string) {
	for _, name := range names {
		spellings = append(spellings, name, namespace+name, namespace+"."+name, namespace+"__"+name)
	}
	return spellings
}

func runsCommand(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
	in.Dir = workdir(input, in.Dir)
	switch c := readCommand(input); {
	case c.patch() != "":
		return adapter.PatchSubject(adapter.PatchPaths(c.patch())), c.patchEffects(in)
	case c.argv != nil:
		return "", shell.ClassifyArgs(c.argv, in)
	case c.text == "":
		return "", adapter.Unknown(tool)
	default:
		return "", classifier(c.shell, in.Dir)(c.text, in)
	}
}

func workdir(input gjson.Result, dir string) string {
	return adapter.Within(dir, adapter.Field(input, "workdir", "working_directory"))
}

// command is the text that a shell was given, or else the words of a program that was run without one.
type command struct {
	text  string
	shell string // the program's name, if it is known
	argv  []string
}

// readCommand leaves out the shell that Codex puts around a command, as its hooks do.
func readCommand(input gjson.Result) command {
	words := input.Get("command")
	if !words.IsArray() || !input.IsObject() {
		return command{text: cmp.Or(adapter.Field(input, "cmd", "command"), input.Str), shell: programName(adapter.Field(input, "shell"))}
	}
	var argv []string
	for _, word := range words.ForEach {
		argv = append(argv, word.String())
	}
	if n := len(argv); n >= 3 && isShell(argv[0]) && slices.Contains([]string{"-c", "-lc", "-command", "/c"}, strings.ToLower(argv[n-2])) {
		text := argv[n-1]
		if first, rest, _ := strings.Cut(text, "\n"); strings.Contains(first, "[Console]::OutputEncoding") && len(first) < 100 && rest != "" {
			text = rest // Codex's own first line in PowerShell
		}
		return command{text: text, shell: programName(argv[0])}
	}
	return command{argv: argv}
}

func programName(program string) string {
	return strings.TrimSuffix(strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:]), ".exe")
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "zsh", "dash", "ksh", "powershell", "pwsh", "cmd"}, programName(program))
}

// classifier returns the reader of a shell's language. On Windows the default shell is PowerShell.
func classifier(program, dir string) func(string, shell.Context) []events.Effect {
	switch name := programName(program); {
	case name == "cmd":
		return shell.ClassifyCmd
	case name == "powershell", name == "pwsh", name == "" && toolcall.IsWindows(dir):
		return shell.ClassifyPowerShell
	}
	return shell.Classify
}

// startedShell returns the name of the shell that a command leaves waiting for input, or "".
func startedShell(command string) string {
	words := strings.Fields(command)
	for len(words) > 1 && slices.Contains([]string{"exec", "env", "sudo"}, path.Base(words[0])) {
		words = words[1:]
	}
	if len(words) == 0 || !isShell(words[0]) || slices.ContainsFunc(words[1:], func(word string) bool { return word[0] != '-' }) {
		return ""
	}
	return programName(words[0])
}
