package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell/internal/batch"
)

// ClassifyCmd is [Classify] for a command line of cmd.exe.
func ClassifyCmd(command string, in Context) []events.Effect {
	return classify(command, in, func(s *session, source word) word { return s.cmdScript(source, word{}) })
}

// cmd is for a call of cmd.exe.
func cmd(c *call) {
	i := slices.IndexFunc(c.args, func(w word) bool { return matches("/c*|/k*|//c|//k", strings.ToLower(w.text)) })
	source := c.stdin
	if i >= 0 {
		words := slices.Clone(c.args[i+1:])
		for j := range words {
			if len(words) > 1 && strings.Contains(words[j].text, " ") {
				words[j].text = `"` + words[j].text + `"`
			}
		}
		if attached := strings.TrimLeft(c.args[i].text, "/")[1:]; attached != "" {
			words = slices.Insert(words, 0, c.args[i].withText(attached))
		}
		source = c.join(words, " ")
	} else if c.stdin.text == "" {
		c.awaitsInput()
	}
	// cmd drops the first and the last quote, unless they are around a program's path.
	if rest, quoted := strings.CutPrefix(source.text, `"`); quoted && i >= 0 && !hasDrive(rest) && !matches(`.\*|..\*|%*`, rest) {
		if last := strings.LastIndexByte(rest, '"'); last >= 0 {
			source.text = rest[:last] + rest[last+1:]
		}
	}
	c.out = c.subshell(func() word { return c.cmdScript(source, word{}) })
}

// cmdScript parses and follows the source of a command line or a batch file.
func (s *session) cmdScript(source, stdin word) word {
	return s.foreignScript(source, func(text string) word {
		list, err := batch.Parse(text)
		s.noteParseError(err)
		return s.cmdList(list, stdin)
	})
}

func (s *session) cmdList(list []batch.Command, stdin word) word {
	var outs []word
	for _, command := range list {
		follow, input := s.nested, stdin
		switch command.Joint {
		case "|":
			input, outs = outs[len(outs)-1], outs[:len(outs)-1]
		case "||":
			follow = s.conditionally
		}
		outs = append(outs, follow(func() word { return s.cmdCommand(command, input) }))
	}
	return s.join(outs, "")
}

func (s *session) cmdCommand(command batch.Command, stdin word) word {
	if !s.spend(0) {
		return unresolved
	}
	var sinks []sink
	for _, r := range command.Redirections {
		switch file := s.windowsPath(unquoted(s.cmdExpand(r.File))); {
		case r.Operator == "<":
			stdin = s.read(file)
		case r.Operator[0] == '2':
			s.sinkFor(file, false)
		default:
			sinks = append(sinks, s.sinkFor(file, r.Operator == ">>"))
		}
	}
	var out word
	switch {
	case command.Loop != nil:
		out = s.cmdLoop(command.Loop, command.Branches)
	case command.Branches != nil:
		for i := range command.Branches {
			out = out.with(s.conditionally(func() word { return s.cmdList(command.Branches[i:i+1], stdin) }))
		}
	case command.Group != nil:
		out = s.cmdList(command.Group, stdin)
	case len(command.Words) > 0:
		words := make([]word, len(command.Words))
		for i, written := range command.Words {
			words[i] = s.cmdExpand(written)
		}
		out = s.cmdSimple(words, stdin)
	}
	return s.writeToAll(sinks, out)
}

func (s *session) cmdLoop(loop *batch.Loop, body []batch.Command) (out word) {
	var items []word
	for _, written := range loop.Set {
		items = append(items, s.cmdExpand(written))
	}
	options := strings.ToLower(strings.Join(loop.Options, " "))
	switch set := s.join(items, " "); {
	case listed(options, "/f") && matches("'*'|`*`", set.text):
		lines := s.subshell(func() word { return s.cmdScript(set.withText(set.text[1:len(set.text)-1]), word{}) })
		if items = []word{lines}; lines.listing == 0 {
			items[0] = lines.withoutText()
		}
	case listed(options, "/f") && !strings.HasPrefix(set.text, `"`):
		items = []word{s.read(s.windowsPath(set)).withoutText()}
	case listed(options, "/f") || listed(options, "/l") || len(items) > maxLoopItems:
		items = []word{set.withoutText()}
	case listed(options, "/r"):
		root := word{text: "."}
		if last := loop.Options[len(loop.Options)-1]; last[0] != '/' {
			root = unquoted(s.cmdExpand(last))
		}
		for i, item := range items {
			items[i] = word{text: root.text + "/**/" + unquoted(item).text, listing: allFiles}
		}
	}
	for _, item := range items {
		s.set("%"+loop.Variable, unquoted(item))
		out = out.with(s.cmdList(body, word{}))
	}
	return out.withoutText()
}

// cmdExpand replaces %NAME%, !NAME! and the variables of for loops in a word.
func (s *session) cmdExpand(text string) word {
	var parts []word
	for s.spend(0) {
		i := strings.IndexAny(text, "%!")
		if i < 0 {
			break
		}
		parts = append(parts, s.literal(text[:i]))
		mark, rest := text[i:i+1], text[i+1:]
		name, after, closed := strings.Cut(rest[:min(len(rest), maxName)], mark)
		name, _, sliced := strings.Cut(name, ":")
		looped, modified := strings.CutPrefix(strings.TrimPrefix(rest, "%"), "~")
		for modified && len(looped) > 1 && s.vars["%"+looped[:1]] == nil && strings.IndexByte("fdpnxs", looped[0]) >= 0 {
			looped = looped[1:]
		}
		isName := closed && name != "" && consistsOf(name, "_()") && (mark == "%" || s.vars[strings.ToUpper(name)] != nil)
		switch {
		case mark == "%" && looped != "" && s.vars["%"+looped[:1]] != nil && (!isName || len(name) == 1 || rest[0] == '%'):
			parts, text = append(parts, s.get("%"+looped[:1])), looped[1:]
		case isName:
			value := s.windowsVariable(name)
			if sliced {
				value = value.withoutText()
			}
			parts, text = append(parts, value), rest[min(len(rest), maxName)-len(after):]
		case mark == "%" && looped != "" && isNumber(looped[:1]) && (modified || len(looped) == 1 || !consistsOf(looped[1:2], "")): // a batch file's argument
			parts, text = append(parts, unresolved), looped[1:]
		default:
			parts, text = append(parts, word{text: mark}), rest
		}
	}
	return s.join(slices.DeleteFunc(append(parts, s.literal(text)), func(w word) bool { return w == word{} }), "")
}

func unquoted(w word) word {
	w.text = strings.ReplaceAll(w.text, `"`, "")
	return w
}

// cmdSimple follows a command whose words still have their quotes.
func (s *session) cmdSimple(words []word, stdin word) word {
	// A built-in command needs no blank after it: rd/s, cd.., echo.
	first := words[0].text
	if end := strings.IndexAny(first, `/.\`); end > 0 && (listed("cd echo", strings.ToLower(first[:end])) || first[end] == '/' && !hasDrive(first) && cmdBuiltin(first[:end]) != nil) {
		words = slices.Concat([]word{{text: first[:end]}, words[0].withText(first[end:])}, words[1:])
	}
	switch name := strings.ToLower(words[0].text); {
	case name == "echo":
		return s.join([]word{s.join(words[1:], " "), {text: "\n"}}, "")
	case name == "set":
		return s.cmdSet(words[1:], stdin)
	case name == "call" && len(words) > 1:
		return s.nested(func() word { return s.cmdSimple(words[1:], stdin) })
	case name == "start":
		for titled := false; len(words) > 1 && (strings.HasPrefix(words[1].text, "/") || !titled && strings.HasPrefix(words[1].text, `"`)); words = words[1:] {
			if titled = titled || words[1].text[0] == '"'; strings.EqualFold(words[1].text, "/d") && len(words) > 2 {
				words = words[1:]
			}
		}
		if len(words) == 1 {
			return word{}
		}
		return s.subshell(func() word { return s.cmdSimple(words[1:], word{}) })
	}
	argv := make([]word, len(words))
	for i, w := range words {
		argv[i] = unquoted(w)
	}
	if act := cmdBuiltin(argv[0].text); act != nil {
		c := &call{session: s, name: strings.ToLower(argv[0].text), args: argv[1:], stdin: stdin, out: unresolved}
		withSwitches(act)(c)
		return c.out
	}
	return s.runOnWindows(argv, stdin)
}

// cmdSet assigns a variable, or prints those whose names start in some way.
func (s *session) cmdSet(words []word, stdin word) word {
	computed := len(words) > 0 && strings.HasPrefix(words[0].text, "/")
	if computed {
		words = words[1:]
	}
	text := s.join(words, " ")
	name, value, assigns := strings.Cut(strings.Trim(text.text, `"`), "=")
	switch {
	case !assigns:
		return s.environmentLike(name + "*")
	case computed:
		s.setPlain(strings.ToUpper(name), stdin.withoutText())
	default:
		s.setPlain(strings.ToUpper(name), text.withText(value))
	}
	return word{}
}

// cmdBuiltin returns what one of cmd's own commands does, or nil.
func cmdBuiltin(name string) action {
	switch strings.ToLower(name) {
	case "cd", "chdir", "pushd":
		return func(c *call) {
			if c.out = c.here(); len(c.operands) > 0 {
				c.operands = []word{c.join(c.operands, " ")}
				changeDirectory(c)
			}
		}
	case "popd":
		return popDirectory
	case "del", "erase":
		return del
	case "rd", "rmdir":
		return func(c *call) { c.do(when("/s", deletesTrees(all)), unless("/s", plainly(events.DeleteFile, all))) }
	case "md", "mkdir":
		return plainly(events.WriteFile, all)
	case "copy":
		return orToHere(copies)
	case "move":
		return orToHere(moves)
	case "ren", "rename":
		return func(c *call) { c.renameInPlace(c.operand(0), c.operand(1)) }
	case "type", "more":
		return cat
	case "mklink":
		return writes(first)
	case "dir":
		return func(c *call) {
			if files := c.children(c.operands, nil, c.has("/s")); c.has("/b") && len(files) == 1 {
				c.out = files[0]
			}
		}
	case "cls", "color", "title", "pause", "goto", "exit", "setlocal", "endlocal", "shift", "ver", "vol", "date", "time", "timeout", "path", "prompt":
		return func(*call) {}
	}
	if len(name) == len("C:") && isLetter(name[0]) && name[1] == ':' {
		return func(c *call) {
			if !within(c.dir, name+"/") {
				c.dir = c.resolve(name + "/")
			}
		}
	}
	return nil
}

// del deletes files. With /s it looks for their names in every folder below, and a folder stands for all its files.
func del(c *call) {
	for _, file := range c.operands {
		if name := baseName(file.text); c.has("/s") && (isGlob(name) || strings.Contains(name[min(1, len(name)):], ".")) {
			file.text = strings.TrimSuffix(file.text, name) + "**/" + name
			c.remove(file, false)
		} else {
			c.remove(file, c.has("/s"))
		}
	}
}

// orToHere gives a copy or a move that names no destination the working directory.
func orToHere(act action) action {
	return func(c *call) {
		if len(c.operands) == 1 {
			c.operands = append(c.operands, word{text: "."})
		}
		if len(c.operands) > 1 {
			act(c)
		}
	}
}
