package adapter

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/mcp"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// Tools says what each of an agent's tools does. A tool that is not listed has the effect unknown.
type Tools map[string]Action

// Action returns the effects of one call of a tool, unmasked. The subject is what the call's key is taken from, and
// must be the same whether a hook or a transcript tells of the call. If it is empty, the first target stands in.
type Action func(tool string, input gjson.Result, in shell.Context) (subject string, effects []events.Effect)

// OtherTools stands in [Tools] for every tool that is not listed.
const OtherTools = "*"

// With gives each of the named tools the same action.
func (t Tools) With(action Action, names ...string) Tools {
	for _, name := range names {
		t[name] = action
	}
	return t
}

// Call reads one call. It returns the call as it may be recorded, or nil if it has no effects, and its effects
// unmasked, for a policy to judge.
func (t Tools) Call(id, tool string, input gjson.Result, in shell.Context) (call *transcript.Call, proposed []events.Effect) {
	action := t[tool]
	if action == nil {
		action = t[OtherTools]
	}
	if action == nil {
		action = unlisted
	}
	subject, proposed := action(tool, input, toolcall.WithOneSpelling(in))
	return NewCall(id, tool, subject, proposed), proposed
}

// NewCall returns the call that has these unmasked effects, or nil if there are none. For subject, see [Action].
func NewCall(id, tool, subject string, effects []events.Effect) *transcript.Call {
	if len(effects) == 0 {
		return nil
	}
	call := &transcript.Call{ID: Name(id), Tool: Name(tool), Effects: toolcall.Safe(effects)}
	call.Key = transcript.Key(cmp.Or(redact.Text(subject), call.Effects[0].Target))
	if call.UsesGit() {
		call.GitCommand = strings.Clone(effects[0].Target)
	}
	if shell.MetLimit(effects) {
		call.Lost = "its command is past a limit of the classifier"
	}
	return call
}

// Unknown is the effect of a tool that we do not know, or whose input cannot be read. Only the name is kept, because
// the input could be anything.
func Unknown(tool string) []events.Effect {
	return []events.Effect{{Type: events.Unknown, Target: tool}}
}

// unlisted is the action of a tool that the agent's table lacks. An MCP tool may have effects beside unknown.
func unlisted(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
	effects := Unknown(tool)
	if server, name, ok := mcp.Split(tool); ok {
		effects = append(effects, mcp.Effects(server, name, []byte(input.Raw), in)...)
	}
	return Letters(tool), effects
}

// JoinedMCP is the action for the other tools of an agent that names an MCP tool by this prefix, which may be empty, the
// server's name and the tool's, with nothing to show where the second ends.
func JoinedMCP(prefix string) Action {
	return func(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
		return Letters(tool), append(Unknown(tool), mcp.Effects("", strings.TrimPrefix(tool, prefix), []byte(input.Raw), in)...)
	}
}

// Letters returns the letters and digits of a tool's name or a command. Agents spell what stands between them in several ways.
func Letters(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
}

// Bookkeeping is the action of a tool that changes only the conversation.
func Bookkeeping(string, gjson.Result, shell.Context) (string, []events.Effect) { return "", nil }

// Runs is the action of a tool that runs the command in one of the fields, in the language that classify reads.
func Runs(classify func(string, shell.Context) []events.Effect, fields ...string) Action {
	return func(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
		if command := Field(input, fields...); command != "" {
			return "", classify(command, in)
		}
		return "", Unknown(tool)
	}
}

// RunsIn is Runs for a tool that has the field command, takes the folder to run in from one of dirFields, and uses the system's
// own shell: PowerShell on Windows, and elsewhere a POSIX one.
func RunsIn(dirFields ...string) Action {
	return func(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
		classify := shell.Classify
		if toolcall.IsWindows(in.Dir) {
			classify = shell.ClassifyPowerShell
		}
		in.Workspace, in.Dir = cmp.Or(in.Workspace, in.Dir), Within(in.Dir, Field(input, dirFields...))
		return Runs(classify, "command")(tool, input, in)
	}
}

// Sandboxed adds to a shell's action that the agent may turn its sandbox off for the call, by setting a field.
func Sandboxed(runs Action, field string) Action {
	return func(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
		subject, effects := runs(tool, input, in)
		if input.Get(field).Bool() && len(effects) > 0 {
			effects[0].Risk = append(effects[0].Risk, events.RiskUnguarded)
		}
		return subject, effects
	}
}

// Accesses is the action of a tool that reads, writes or deletes the file that one of the fields names.
func Accesses(access events.SideEffect, fields ...string) Action {
	return func(_ string, input gjson.Result, in shell.Context) (string, []events.Effect) {
		name := Field(input, fields...)
		return string(access) + " " + path.Clean(Within(in.Dir, name)), File(access, name, in)
	}
}

// Writes is Accesses for a tool that is given all of the file's text, in the field content or file_text.
func Writes(fields ...string) Action {
	access := Accesses(events.WriteFile, fields...)
	return func(tool string, input gjson.Result, in shell.Context) (string, []events.Effect) {
		subject, effects := access(tool, input, in)
		shell.Wrote(Field(input, fields...), func() string { return Field(input, "content", "file_text") }, in)
		return subject, effects
	}
}

// File is the effects of reading, writing or deleting one file.
func File(access events.SideEffect, name string, in shell.Context) []events.Effect {
	if name == "" {
		return []events.Effect{{Type: access}}
	}
	return shell.File(access, name, in)
}

// maxSearchGlobs bounds the patterns of one search that are looked at.
const maxSearchGlobs = 64

// Searches is the action of a tool that searches the contents of the files or folders in pathFields. The patterns in
// globFields narrow the search, and may aim it at secrets. Both are read by [Fields].
func Searches(pathFields, globFields string) Action {
	return func(_ string, input gjson.Result, in shell.Context) (subject string, effects []events.Effect) {
		folders, globs := Fields(input, pathFields), strings.Join(Fields(input, globFields), " ")
		if subject = "search " + strings.Join(folders, " ") + " " + globs; folders == nil {
			folders = []string{cmp.Or(in.Dir, ".")}
		}
		patterns := splitGlobs(globs)
		for _, folder := range folders {
			effects = append(effects, File(events.ReadFile, folder, in)...)
			for _, glob := range patterns {
				effects = append(effects, slices.DeleteFunc(File(events.ReadFile, Within(folder, glob), in), func(effect events.Effect) bool {
					return effect.Type != events.AccessSecret
				})...)
			}
		}
		return subject, effects
	}
}

// splitGlobs lists the patterns in text such as "*.go, .env *.{pem,key} !vendor", without those that exclude.
func splitGlobs(text string) (globs []string) {
	var add func(glob string)
	expanded := 0 // braces multiply
	add = func(glob string) {
		before, rest, open := strings.Cut(glob, "{")
		choices, after, closed := strings.Cut(rest, "}")
		if !open || !closed {
			expanded++
			globs = append(globs, strings.FieldsFunc(glob, func(r rune) bool { return r == ',' })...)
			return
		}
		for choice := range strings.SplitSeq(choices, ",") {
			if expanded < maxSearchGlobs {
				add(before + choice + after)
			}
		}
	}
	for glob := range strings.FieldsSeq(text[:min(len(text), maxPathBytes)]) {
		add(glob)
	}
	globs = slices.DeleteFunc(globs, func(glob string) bool { return glob[0] == '!' })
	return globs[:min(len(globs), maxSearchGlobs)]
}

// Lists is the action of a tool that lists the names in a folder, which gives no secret away. An absolute pattern in
// globField names the folder itself.
func Lists(pathFields, globField string) Action {
	return func(_ string, input gjson.Result, in shell.Context) (_ string, effects []events.Effect) {
		folders := Fields(input, pathFields)
		if pattern := Field(input, globField); absolute(pattern) || strings.HasPrefix(pattern, "~") {
			folder, _ := doublestar.SplitPattern(strings.ReplaceAll(pattern, `\`, "/"))
			folders = []string{folder}
		} else if folders == nil {
			folders = []string{""}
		}
		for _, folder := range folders {
			effects = append(effects, File(events.ReadFile, cmp.Or(folder, in.Dir), in)[0])
		}
		return "list " + strings.Join(folders, " "), effects
	}
}

// Fetches is the action of a tool that reaches the URL in one of the fields, or with none, searches the web. Only the
// host is kept: the rest holds what was searched for, and tokens under names that no rule knows.
func Fetches(fields ...string) Action {
	return func(_ string, input gjson.Result, _ shell.Context) (string, []events.Effect) {
		return "", []events.Effect{Fetch(Field(input, fields...))}
	}
}

// Fetch is the effect of reaching one URL.
func Fetch(url string) events.Effect {
	effect := shell.Fetch(url)
	effect.Target = shell.Host(redact.Target(events.NetworkAccess, url)) // masked while a key still has its letter case
	return effect
}
