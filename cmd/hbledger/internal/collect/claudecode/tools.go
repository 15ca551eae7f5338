package claudecode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// bookkeeping lists the tools that change only the conversation. A subagent's or skill's calls are calls of their own.
var bookkeeping = []string{
	"Agent", "Task", "Skill", "SlashCommand", "SendMessage", "TeamCreate", "TeamDelete",
	"TodoRead", "TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet", "TaskOutput", "TaskStop",
	"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "exit_plan_mode", "ToolSearch", "ScheduleWakeup", "CronList",
	"BashOutput", "AgentOutputTool", "KillBash", "KillShell", "ReportFindings", "StructuredOutput",
}

// effectsOf returns the effects of a tool call, not yet redacted.
func effectsOf(tool string, input gjson.Result, in shell.Context) []events.Effect {
	field := func(name string) string { return input.Get(name).Str }
	switch tool {
	case "Bash", "Monitor":
		return adapter.Command(tool, field("command"), in)
	case "PowerShell":
		// Programs such as git are called as in a POSIX shell, but the rest of the language is not read.
		return append(adapter.Command(tool, field("command"), in), adapter.Unknown(tool)...)
	case "Read", "NotebookRead", "LSP":
		return adapter.File(events.ReadFile, cmp.Or(field("file_path"), field("notebook_path"), field("filePath")), in)
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		return adapter.File(events.WriteFile, cmp.Or(field("file_path"), field("notebook_path")), in)
	case "Grep":
		effects := adapter.File(events.ReadFile, cmp.Or(field("path"), in.Dir), in)
		if !adapter.Has(effects, events.ReadFile) {
			effects = append(effects, events.Effect{Type: events.ReadFile, Target: effects[0].Target})
		}
		return effects
	case "Glob", "LS":
		// A list of names gives no secret away.
		folder := adapter.File(events.ReadFile, cmp.Or(field("path"), in.Dir), in)[0].Target
		return []events.Effect{{Type: events.ReadFile, Target: folder}}
	case "WebFetch":
		return adapter.Fetch(field("url"))
	case "WebSearch":
		return []events.Effect{{Type: events.NetworkAccess}}
	}
	if slices.Contains(bookkeeping, tool) {
		return nil
	}
	return adapter.Unknown(tool)
}

// withGitOperation adds what Claude Code saw git do, where the command's text does not show it, as in a script.
func withGitOperation(effects []events.Effect, result gjson.Result) []events.Effect {
	if !adapter.Has(effects, events.ExecuteCommand) {
		return effects
	}
	operation := result.Get("gitOperation")
	add := func(kind events.SideEffect, target string) {
		if !adapter.Has(effects, kind) {
			effects = append(effects, adapter.Safe([]events.Effect{{Type: kind, Target: target}})...)
		}
	}
	if operation.Get("commit").Exists() {
		add(events.ModifyGitHistory, "")
	}
	if push := operation.Get("push"); push.Exists() {
		add(events.PublishRemote, push.Get("branch").Str)
	}
	if request := operation.Get("pr"); request.Get("action").Str == "created" {
		add(events.PublishRemote, request.Get("url").Str)
	}
	return effects
}

// neverRan lists how an error starts if the user, a rule, a hook or the tool's own checks stopped the call.
var neverRan = []string{
	"The user doesn't want to proceed with this tool use",
	"The user doesn't want to take this action",
	"Permission for this tool use was denied",
	"Permission for this action was denied",
	"Permission for this action has been denied",
	"Permission to use ",
	"Claude requested permissions to ",
	"This command requires approval",
	"PreToolUse:",
	"Hook PreToolUse:",
	"hbledger refuses ",
	"<tool_use_error>",
}

// failure is the outcome of a call that ended in the error text.
func failure(text string) events.Outcome {
	switch {
	case slices.ContainsFunc(neverRan, func(start string) bool { return strings.HasPrefix(text, start) }):
		return events.Blocked
	case strings.HasPrefix(text, "[Request interrupted"):
		return events.OutcomeUnknown
	}
	return events.Failed
}

// success is the outcome of a call that returned result without an error. A command may not have ended by then.
func success(tool string, result gjson.Result) events.Outcome {
	if tool == "Monitor" || (tool == "Bash" || tool == "PowerShell") &&
		(result.Get("interrupted").Bool() || result.Get("backgroundTaskId").Exists()) {
		return events.OutcomeUnknown
	}
	return events.Succeeded
}
