package shell

import (
	"cmp"
	"path"
	"strings"
)

const shells = "sh|bash|zsh|dash|ksh|ash|mksh|fish"

func isShell(name string) bool { return matches(shells, name) }

func builtinRules() []rule {
	return []rule{
		on("cd|pushd", changeDirectory),
		on(":|[|test|true|false|expr|type|man|pgrep|logger|say|notify-send|qrencode|figlet|yes"),
		on("alias", defineAliases),
		on("popd", popDirectory),
		on("pwd", func(c *call) { c.out = c.here() }),
		on("echo", echo).wrapping(),
		on("printf", printf).values("-v").wrapping(),
		on("dirname", printsPath(path.Dir)),
		on("realpath|readlink", func(c *call) { c.out = c.operand(0).withText(cmp.Or(c.resolve(c.operand(0).text), hole)) }),
		on("basename", printsPath(path.Base)),
		on("which", findsProgram),
		on("read|unset|mapfile|readarray", forgetVariables).values("-p -d -n -t -u"),
		on("shift", func(c *call) { c.vars["@"] = nil }),
		on("set", set),
		on("printenv", printenv),
		on("eval", func(c *call) { c.out = c.script(c.join(c.args, " "), c.stdin) }).wrapping(),
		on("trap", runsScript(trapAction)),
		on("source|.", source).wrapping(),
		on(shells, shell).values("-o -O --rcfile --init-file --command").wrapping(),
	}
}

func inThisShell(c *call) { c.out = c.run(c.operands, c.stdin) }

func changeDirectory(c *call) {
	to := c.operand(0).text
	switch {
	case c.operand(0).listing != 0:
		to = strings.NewReplacer("**/", "", "*", hole).Replace(to) // one of the folders, not all
	case len(c.operands) == 0:
		to = c.home
	case to == "-":
		to = c.variable("OLDPWD").text
	case to == "":
		to = "."
	}
	if c.name == "pushd" && c.spend(stepWork*len(c.vars["DIRSTACK"])) {
		c.set("DIRSTACK", append([]word{c.here()}, c.vars["DIRSTACK"]...)...)
	}
	c.set("OLDPWD", c.here())
	c.dir, c.out = c.resolve(to), word{}
}

func popDirectory(c *call) {
	c.dir = hole
	if stack := c.vars["DIRSTACK"]; len(stack) > 0 {
		c.dir = stack[0].text
		c.set("DIRSTACK", stack[1:]...)
	}
}

func echo(c *call) {
	c.out = c.join(c.operands, " ")
	if c.has("-e") {
		c.out.text = unescapeC(c.out.text)
	}
	c.out.text += "\n"
}

func printf(c *call) {
	format, args := c.operand(0), allButFirst(c)
	pieces := strings.Split(unescapeC(format.text), "%s")
	var out []word
	for again := true; again && c.spend(len(format.text)+stepWork*len(pieces)); again = len(args) > 0 && len(pieces) > 1 {
		for i, piece := range pieces {
			if i > 0 && len(args) > 0 {
				out, args = append(out, args[0]), args[1:]
			}
			out = append(out, format.withText(piece))
		}
	}
	c.out = c.join(out, "")
	if strings.Count(format.text, "%") != len(pieces)-1 {
		c.out = c.join(c.operands, "").withoutText()
	}
	if name := c.value("-v").text; name != "" {
		c.setPlain(name, c.out)
		c.out = word{}
	}
}

func printsPath(of func(string) string) action {
	return func(c *call) {
		if name := c.operand(0); len(c.operands) == 1 && name.known() {
			c.out = word{text: of(name.text)}
		}
	}
}

func findsProgram(c *call) {
	if name := c.operand(0); len(c.operands) == 1 && name.known() {
		c.out = word{text: hole + "/" + baseName(name.text)}
	}
}

func defineAliases(c *call) {
	for _, definition := range c.operands {
		if name, value, ok := strings.Cut(definition.text, "="); ok {
			put(&c.aliases, name, word{text: value})
		}
	}
}

// usesFiles is for a program that takes its credentials from files, and does not show them.
func usesFiles(pick picker) action {
	return func(c *call) {
		for _, file := range pick(c) {
			c.read(file)
		}
	}
}

func forgetVariables(c *call) {
	for _, name := range c.operands {
		value := c.stdin.withoutText()
		if line := strings.TrimSpace(c.stdin.text); c.name == "read" && c.stdin.listing != 0 && len(c.operands) == 1 && !strings.Contains(line, "\n") {
			value.text, value.listing = line, someFiles
		}
		c.set(name.text, value)
	}
	c.out = word{}
}

func set(c *call) {
	switch c.out = (word{}); {
	case len(c.args) == 0:
		c.out = environment
	case c.args[0].text == "--":
		c.set("@", c.operands...)
	}
}

func printenv(c *call) {
	values := make([]word, len(c.operands))
	for i, name := range c.operands {
		values[i] = c.variable(name.text)
	}
	if c.out = c.join(values, "\n"); len(values) == 0 {
		c.out = environment
	}
}

func trapAction(c *call) []word {
	if len(c.operands) < 2 || c.operands[0].text == "-" {
		return nil
	}
	return first(c)
}

// codeIn returns the code in a file that a program is told to run, if any is known.
func (c *call) codeIn(file word) (word, bool) {
	if file.text == "" || file.text == "-" || file.text == "/dev/stdin" {
		return c.stdin, c.stdin.text != ""
	}
	held := c.contents(file)
	return held, held.text != hole || held.downloaded || file.substituted != nil
}

func source(c *call) {
	c.read(c.operand(0))
	if code, ok := c.codeIn(c.operand(0)); ok && (code.known() || !code.isPrivate()) {
		c.out = c.script(code, word{})
	}
}

func shell(c *call) {
	switch {
	case c.has("-n"): // checks the syntax
	case c.has("-c"):
		c.out = c.subshell(func() word {
			c.set("@", c.operands[min(2, len(c.operands)):]...)
			return c.script(c.operand(0), c.stdin)
		})
	case c.has("--command"):
		runsScript(valueOf("--command"))(c)
	case c.stdin.text == "" && (len(c.operands) == 0 || c.has("-s")):
		c.awaitsInput()
	case c.kind == server && c.stdin.text == hole && !c.stdin.downloaded && (len(c.operands) == 0 || c.has("-s")):
		c.unknown("a script that is not known")
		administers(c)
	case c.has("-s"):
		c.out = c.runFile(c.stdin, c.operands, word{})
	default:
		if code, ok := c.codeIn(c.operand(0)); ok {
			c.out = c.runFile(code, allButFirst(c), word{})
		} else {
			c.runsUnknownScript(c.operand(0), allButFirst(c))
		}
	}
}
