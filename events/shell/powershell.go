package shell

import (
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell/internal/powershell"
)

// ClassifyPowerShell is [Classify] for a PowerShell script.
func ClassifyPowerShell(command string, in Context) []events.Effect {
	return classify(command, in, func(s *session, source word) word { return s.join(newPowerShell(s).script(source, nil, nil), "\n") })
}

// DecodePowerShell returns the script in the value of PowerShell's -EncodedCommand, which is UTF-16 in base64.
func DecodePowerShell(encoded string) (script string, ok bool) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) == 0 {
		return "", false
	}
	raw, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(raw)
	return string(raw), err == nil
}

// startsPowerShell is for a call of powershell or pwsh.
func startsPowerShell(c *call) {
	source, arguments := c.stdin, []word(nil)
	follow := func(c *call) {
		c.out = c.subshell(func() word {
			p := newPowerShell(c.session)
			if source.object != nil && source.object.block != nil {
				return c.join(p.invoke(source.object.block, nil, nil), "\n")
			} else if source != c.stdin {
				return c.join(p.script(source, arguments, []word{c.stdin}), "\n")
			}
			return c.join(p.script(source, nil, nil), "\n")
		})
	}
	var dir word
	for rest := c.args; ; rest = rest[1:] {
		if len(rest) == 0 {
			c.awaitsInput()
			break
		}
		name, isOption := cutAnyPrefix(strings.ToLower(rest[0].text), "--", "-", "/")
		abbreviates := func(whole string) bool { return isOption && name != "" && strings.HasPrefix(whole, name) }
		isFile := abbreviates("file")
		if isOption = isOption && name != "" && consistsOf(name, "?"); isOption && !isFile && !abbreviates("command") && name != "cwa" && name != "commandwithargs" {
			switch {
			case len(rest) == 1:
				return // such as -Version
			case abbreviates("encodedcommand") || name == "ec":
				script, ok := DecodePowerShell(rest[1].text)
				if source = rest[1].withoutText(); ok {
					source.text = script
				}
				c.inDirectory(dir, follow)
				return
			case name == "wd" || len(name) > 1 && abbreviates("workingdirectory"):
				dir, rest = c.windowsPath(rest[1]), rest[1:]
			case listed("ep if of", name), slices.ContainsFunc([]string{"executionpolicy", "windowstyle", "outputformat", "version", "settingsfile"}, abbreviates),
				len(name) > 2 && (abbreviates("inputformat") || abbreviates("configurationname")):
				rest = rest[1:]
			}
			continue
		}
		if isOption {
			rest = rest[1:]
		}
		switch {
		case len(rest) == 0 || rest[0].text == "-":
		case isFile || !isOption && strings.HasSuffix(strings.ToLower(rest[0].text), ".ps1"):
			if source, arguments = c.contents(c.windowsPath(rest[0])), rest[1:]; source.text == hole && !source.downloaded {
				c.runsUnknownScript(c.windowsPath(rest[0]), arguments)
				return
			}
		case rest[0].object != nil:
			source = rest[0]
		default:
			source = c.join(rest, " ")
		}
		break
	}
	c.inDirectory(dir, follow)
}

// A powerShell follows scripts within a session. The methods take what a piece of a script has on its pipeline, and return
// what it puts there: a word for each object, as far as the text tells them apart.
//
// Its variables are in session.vars under their lower-cased names after a $, and so apart from those of the environment.
type powerShell struct {
	*session
	functions map[string]*powershell.Block
	patterns  []word // what comparisons have looked for; unresolved stands for one that looked for what is absent
}

// An object is what is known of a value that is no text.
type object struct {
	block  *powershell.Block
	keys   []string // of a hash table, or the properties that were set on an object of .NET
	values [][]word
	class  string // the lower-cased name of a type of .NET, without its namespace
}

func newPowerShell(s *session) *powerShell {
	return &powerShell{session: s, functions: map[string]*powershell.Block{}}
}

// script parses and follows source.
func (p *powerShell) script(source word, arguments, input []word) []word {
	out := []word{unresolved}
	p.foreignScript(source, func(text string) word {
		script, err := powershell.Parse(text)
		p.noteParseError(err) // the fault may be ours, so the statements before it count
		out = p.invoke(script, plainArguments(arguments), input)
		return word{}
	})
	return out
}

// under runs f by way of one of the session's methods that take a function, such as nested or conditionally.
func (p *powerShell) under(how func(func() word) word, f func() []word) []word {
	out := []word{unresolved}
	how(func() word {
		out = f()
		return word{}
	})
	return out
}

// invoke runs a script block with its parameters bound.
func (p *powerShell) invoke(block *powershell.Block, arguments []commandArgument, input []word) []word {
	return p.under(p.nested, func() []word {
		var positional [][]word
		named := map[string][]word{}
		for i := 0; i < len(arguments); i++ {
			switch arg := arguments[i]; {
			case arg.name == "":
				positional = append(positional, arg.values)
			case arg.values == nil && i+1 < len(arguments) && arguments[i+1].name == "":
				named[strings.ToLower(arg.name[1:])] = arguments[i+1].values
				i++
			default:
				named[strings.ToLower(arg.name[1:])] = arg.values
			}
		}
		for _, parameter := range block.Parameters {
			value, ok := named[strings.ToLower(parameter.Name)]
			if !ok && len(positional) > 0 {
				value, positional = positional[0], positional[1:]
			} else if !ok && parameter.Default != nil {
				value = p.evaluate(parameter.Default)
			} else if value == nil {
				value = []word{unresolved}
			}
			p.setVariable(parameter.Name, value)
		}
		if len(positional) > 0 {
			p.set("$args", slices.Concat(positional...)...)
		}
		if input != nil {
			p.set("$input", input...)
			p.set("$_", p.join(input, "\n").withoutText())
		}
		return p.statements(block.Statements)
	})
}

func (p *powerShell) statements(list []powershell.Node) (out []word) {
	for _, statement := range list {
		out = append(out, p.evaluate(statement)...)
	}
	return out
}

// branch follows a block that may not run.
func (p *powerShell) branch(block *powershell.Block) []word {
	return p.under(p.conditionally, func() []word { return p.statements(block.Statements) })
}

// evaluate follows a statement or an expression.
func (p *powerShell) evaluate(node powershell.Node) []word {
	if !p.spend(0) {
		return []word{unresolved}
	}
	switch node := node.(type) {
	case *powershell.Pipeline:
		return p.pipeline(node)
	case *powershell.Chain:
		var out []word
		for _, link := range node.Links {
			how := p.nested
			if link.AfterFailure {
				how = p.conditionally
			}
			out = append(out, p.under(how, func() []word { return p.evaluate(link.Pipeline) })...)
		}
		return out
	case *powershell.Assignment:
		p.assign(node)
		return nil
	case *powershell.Control:
		p.statements(node.Conditions)
		var out []word
		for _, body := range node.Bodies {
			out = append(out, p.branch(body)...)
		}
		return out
	case *powershell.Try:
		out := p.under(p.nested, func() []word { return p.statements(node.Body.Statements) })
		for _, catch := range node.Catches {
			out = append(out, p.branch(catch)...)
		}
		if node.Finally != nil {
			out = append(out, p.under(p.nested, func() []word { return p.statements(node.Finally.Statements) })...)
		}
		return out
	case *powershell.ForEach:
		return p.forEach(node.Variable, p.evaluate(node.In), node.Body)
	case *powershell.Function:
		p.functions[strings.ToLower(node.Name[strings.IndexByte(node.Name, ':')+1:])] = node.Body
		return nil
	}
	return p.expression(node)
}

func (p *powerShell) forEach(variable string, items []word, body *powershell.Block) (out []word) {
	if len(items) == 0 || len(items) > maxLoopItems {
		items = []word{p.join(items, "").withoutText()}
	}
	name := "$" + strings.ToLower(variable)
	outer := p.vars[name]
	for _, item := range items {
		p.set(name, item)
		out = append(out, p.under(p.nested, func() []word { return p.statements(body.Statements) })...)
	}
	if name == "$_" {
		p.vars[name] = outer
	}
	return out
}

func (p *powerShell) pipeline(pipeline *powershell.Pipeline) (items []word) {
	for i, stage := range pipeline.Stages {
		var sinks []sink
		for _, r := range stage.Redirections {
			if to := p.sinkFor(p.windowsPath(p.text(r.File)), r.Appends); r.Output {
				sinks = append(sinks, to)
			}
		}
		if command, ok := stage.Node.(*powershell.Command); !ok {
			items = p.evaluate(stage.Node)
		} else if i > 0 && len(items) == 0 {
			items = p.command(command, []word{unresolved})
		} else {
			items = p.command(command, items)
		}
		if sinks != nil {
			p.writeToAll(sinks, p.join(append(slices.Clip(items), word{}), "\n"))
			items = nil
		}
	}
	return items
}

// A commandArgument is a value, or the name of a parameter, with its dash, and perhaps its value.
type commandArgument struct {
	name   string
	values []word
}

func plainArguments(words []word) []commandArgument {
	arguments := make([]commandArgument, len(words))
	for i, w := range words {
		if arguments[i].values = words[i : i+1]; len(w.text) > 1 && w.text[0] == '-' && isLetter(w.text[1]) {
			arguments[i] = commandArgument{name: w.text}
		}
	}
	return arguments
}

func (p *powerShell) arguments(nodes []powershell.Node) (arguments []commandArgument) {
	for _, node := range nodes {
		option, isOption := node.(*powershell.Option)
		variable, _ := node.(*powershell.Variable)
		switch {
		case isOption && option.Value == nil:
			arguments = append(arguments, commandArgument{name: option.Name})
		case isOption:
			arguments = append(arguments, commandArgument{option.Name, append([]word{}, p.evaluate(option.Value)...)})
		case variable != nil && variable.Splat:
			values := p.evaluate(node)
			if len(values) != 1 || values[0].object == nil {
				arguments = append(arguments, plainArguments(values)...)
				continue
			}
			for i, key := range values[0].object.keys {
				if p.spend(0) {
					arguments = append(arguments, commandArgument{"-" + key, values[0].object.values[i]})
				}
			}
		default:
			arguments = append(arguments, commandArgument{values: append([]word{}, p.evaluate(node)...)})
		}
	}
	return arguments
}

// command follows a call of a script block, a function, a cmdlet or a program, which is PowerShell's order too.
func (p *powerShell) command(command *powershell.Command, input []word) []word {
	callee, arguments := p.text(command.Name), p.arguments(command.Arguments)
	name := strings.ToLower(callee.text)
	if callee.object != nil && callee.object.block != nil {
		return p.invoke(callee.object.block, arguments, input)
	}
	if body := p.functions[name]; body != nil {
		p.functions[name] = new(powershell.Block) // once through a recursive function shows all that it does
		defer func() { p.functions[name] = body }()
		return p.invoke(body, arguments, input)
	}
	if alias, ok := p.aliases[name]; ok {
		callee, name = alias, strings.ToLower(alias.text)
	}
	if module, rest, ok := strings.Cut(name, `\`); ok && strings.HasPrefix(module, "microsoft.") {
		name = rest
	}
	if known := findCmdlet(name, arguments); known != nil {
		return p.under(p.nested, func() []word { return known.run(p, name, arguments, input) })
	}
	argv := []word{callee}
	for _, arg := range arguments {
		switch {
		case arg.name == "":
			argv = append(argv, arg.values...)
		case arg.values == nil:
			argv = append(argv, word{text: arg.name})
		default:
			argv = append(argv, p.join([]word{{text: arg.name}, p.join(arg.values, ",")}, ":"))
		}
	}
	follow := p.runOnWindows
	if cmdBuiltin(name) != nil && findCmdlet(name, nil) != nil { // an alias with cmd's switches: it is plain what was meant
		follow = p.cmdSimple
	}
	return p.lines(follow(argv, p.join(input, "\n")))
}

// lines returns what a program printed as PowerShell does: an object for each line.
func (p *powerShell) lines(printed word) (items []word) {
	if printed.text == "" {
		return nil
	}
	if !strings.Contains(printed.text, "\n") || !printed.known() && printed.listing == 0 {
		return []word{printed}
	}
	for line := range strings.Lines(printed.text) {
		if !p.spend(0) {
			break
		}
		items = append(items, printed.withListedText(strings.TrimRight(line, "\r\n")))
	}
	return items
}
