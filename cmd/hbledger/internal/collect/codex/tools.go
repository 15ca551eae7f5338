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
)

// bookkeeping lists the tools that change only the conversation. send_message goes to an agent, not to a person.
var bookkeeping = []string{
	"update_plan", "request_user_input", "request_permissions", "tool_search", "wait",
	"get_goal", "create_goal", "update_goal", "list_mcp_resources", "list_mcp_resource_templates",
	"spawn_agent", "wait_agent", "close_agent", "resume_agent", "list_agents", "interrupt_agent",
	"send_input", "send_message", "followup_task",
}

// effectsOf returns the effects of a tool call, not yet redacted. Input is an object of arguments, or a string for a
// tool that takes raw text.
func effectsOf(tool string, input gjson.Result, in shell.Context) []events.Effect {
	field := func(name string) string { return input.Get(name).Str }
	if input.Type == gjson.String {
		field = func(string) string { return "" }
	}
	in.Dir = adapter.Within(in.Dir, cmp.Or(field("workdir"), field("working_directory")))
	switch tool {
	case "shell", "shell_command", "exec_command", "local_shell", "container.exec", "Bash":
		if argv := input.Get("command"); argv.IsArray() {
			return argvEffects(tool, argv, in)
		}
		return commandEffects(tool, cmp.Or(field("cmd"), field("command"), input.Str), in)
	case "write_stdin":
		return typedEffects(field("chars"), false, in)
	case "apply_patch":
		return patchEffects(cmp.Or(input.Str, field("input"), field("command"), field("patch")), in)
	case "exec":
		return scriptEffects(cmp.Or(input.Str, field("code"), field("input")), in)
	case "view_image", "read_file", "list_dir", "grep_files":
		return adapter.File(events.ReadFile, cmp.Or(field("path"), field("file_path"), field("dir_path"), in.Dir), in)
	case "web_search", "web__run", "web.run":
		return adapter.Fetch(field("url"))
	}
	if slices.Contains(bookkeeping, strings.TrimPrefix(tool, agentNamespace(tool))) {
		return nil
	}
	return adapter.Unknown(tool)
}

// agentNamespace returns the namespace of the tools for subagents, if tool starts with it. Hooks join the two
// without a separator, as in multi_agent_v1wait_agent.
func agentNamespace(tool string) string {
	for _, namespace := range []string{"multi_agent_v", "collaboration"} {
		if rest, found := strings.CutPrefix(tool, namespace); found {
			return tool[:len(tool)-len(strings.TrimLeft(rest, "0123456789_."))]
		}
	}
	return ""
}

func argvEffects(tool string, list gjson.Result, in shell.Context) []events.Effect {
	var argv []string
	for _, word := range list.ForEach {
		argv = append(argv, word.String())
	}
	switch {
	case len(argv) == 0:
		return adapter.Unknown(tool)
	case len(argv) == 2 && (argv[0] == "apply_patch" || argv[0] == "applypatch"):
		return patchEffects(argv[1], in)
	case len(argv) == 3 && isShell(argv[0]) && (argv[1] == "-c" || argv[1] == "-lc"):
		// The wrapper is Codex's own, and its hooks leave it out too.
		return commandEffects(tool, argv[2], in)
	}
	return shell.ClassifyArgs(argv, in)
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "zsh", "dash", "ksh"}, path.Base(program))
}

// startsShell reports whether command leaves a shell waiting for input.
func startsShell(command string) bool {
	program, flags, _ := strings.Cut(strings.TrimSpace(command), " ")
	return isShell(program) && !slices.ContainsFunc(strings.Fields(flags), func(word string) bool { return word[0] != '-' })
}

// typedEffects returns the effects of typing into a running process. The text is never kept: it may answer a
// prompt for a password.
func typedEffects(text string, intoShell bool, in shell.Context) []events.Effect {
	if len(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })) <= 1 {
		return nil // a poll, an interrupt, or one key such as y or q
	}
	if !intoShell {
		return adapter.Unknown("write_stdin")
	}
	in.Dir = "" // earlier input may have changed it
	effects := shell.Classify(text, in)
	for i, effect := range effects {
		if effect.Type == events.ExecuteCommand || effect.Type == events.Unknown {
			effects[i].Target = ""
		}
	}
	return effects
}
