// Package mcp infers the side effects of a call to a tool of an MCP server, from a table of widely used servers.
//
// People register a server under any name, and a name proves little, so the effects are inferred and the caller adds
// unknown to them. Of the arguments, only a command, and the path, host or branch that an effect is on, reach the
// effects. SQL is classified, and leaves its verbs and the names of its tables.
package mcp

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// maxNameBytes is the longest name of a server or a tool that is looked up.
const maxNameBytes = 256

// Split takes apart a tool's name of the form mcp__SERVER__TOOL.
func Split(name string) (server, tool string, ok bool) {
	rest, isMCP := strings.CutPrefix(name, "mcp__")
	server, tool, ok = strings.Cut(rest, "__")
	return server, tool, isMCP && ok
}

// Effects returns what a call implies, or nothing if the table lacks the tool. The arguments are a JSON object. Nothing
// is masked.
func Effects(server, tool string, arguments []byte, in shell.Context) []events.Effect {
	if len(server) > maxNameBytes || len(tool) > maxNameBytes {
		return nil
	}
	c := &call{label: strings.TrimSpace(server + " " + tool), arguments: gjson.ParseBytes(arguments), in: in}
	for _, wrapper := range [...]string{"params", "arguments"} { // some servers have all arguments in one
		if inner := c.arguments.Get(wrapper); inner.IsObject() && !c.argument(sqlArguments+" "+commandArguments+" query").Exists() {
			c.arguments = inner
		}
	}
	server, tool = snakeCase(server), snakeCase(tool)
	// Gateways, and many servers, put the service's name before the tool's own.
	for prefix, rest, more := "", tool, true; more; {
		c.server, c.tool = strings.Trim(server+"_"+prefix, "_"), rest
		if i := slices.IndexFunc(table(), c.matches); i >= 0 {
			table()[i].action(c)
			break
		}
		var word string
		if word, rest, more = strings.Cut(rest, "_"); matches(onlyLooking, word) {
			break
		}
		prefix += word + "_"
	}
	return c.effects
}

// onlyLooking are the words with which a tool says that it does not do what the rest of its name says.
const onlyLooking = "get|list|search|find|describe|explain|preview|draft|validate|check|lint|format|analyze|generate|simulate|undo|dry|test|help|docs"

// A row says what some tools do. The first row that matches applies.
type row struct {
	// servers are patterns for the words of the server's name. A row for tools whose names say enough has none.
	servers string
	tools   string
	action  action
}

// An action adds the effects of a call.
type action func(*call)

// A call is one call of a tool, with its names in snake case, and the effects found so far.
type call struct {
	server, tool string
	label        string
	arguments    gjson.Result
	in           shell.Context
	effects      []events.Effect
}

func (c *call) matches(r row) bool {
	return matches(r.tools, c.tool) && (r.servers == "" || c.isOf(r.servers))
}

// isOf reports whether a word of the server's name fits one of the patterns, alone or joined to the next, as in GitHub.
func (c *call) isOf(servers string) bool {
	previous := ""
	for word := range strings.SplitSeq(c.server, "_") {
		if matches(servers, word) || matches(servers, previous+word) {
			return true
		}
		previous = word
	}
	return false
}

// matches reports whether text fits one of the globs, which are separated by |.
func matches(patterns, text string) bool {
	for pattern := range strings.SplitSeq(patterns, "|") {
		if pattern == text {
			return true
		}
		if strings.Contains(pattern, "*") {
			if ok, _ := path.Match(pattern, text); ok {
				return true
			}
		}
	}
	return false
}

// snakeCase respells a name, however it joins its words, as lower-case words with underscores between them.
func snakeCase(name string) string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.Join(strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// argument returns the first of the arguments, whose names are separated by spaces, that the call has.
func (c *call) argument(names string) gjson.Result {
	for name := range strings.FieldsSeq(names) {
		if value := c.arguments.Get(name); value.Exists() && value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

func (c *call) text(names string) string { return c.argument(names).Str }

// texts returns an argument that is a string or a list of them.
func (c *call) texts(names string) (texts []string) {
	for _, item := range c.argument(names).Array() {
		if item.Str != "" {
			texts = append(texts, item.Str)
		}
	}
	return texts
}

func (c *call) isDryRun() bool { return c.argument("dryRun dry_run").Bool() }

func (c *call) add(kind events.SideEffect, target string, risks ...events.Risk) *events.Effect {
	c.effects = append(c.effects, events.Effect{Type: kind, Target: target, Basis: events.Inferred, Risk: slices.Clone(risks)})
	return &c.effects[len(c.effects)-1]
}
