package shell

import (
	"path"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

const shells = "sh|bash|zsh|dash|ksh|ash|mksh|fish"

func isShell(name string) bool { return matches(shells, name) }

func builtinRules() []rule {
	return []rule{
		on("cd|pushd", changeDirectory),
		on(":|[|test|true|false|expr|type|alias|man|pgrep|logger|say|notify-send|qrencode|figlet|yes"),
		on("popd", popDirectory),
		on("pwd", func(c *call) { c.out = c.here() }),
		on("echo", echo).wrapping(),
		on("printf", printf).values("-v").wrapping(),
		on("dirname", printsPath(path.Dir)),
		on("basename", printsPath(path.Base)),
		on("which", printsPath(baseName)),
		on("read|unset|mapfile|readarray", forgetVariables).values("-p -d -n -t -u"),
		on("shift", func(c *call) { c.vars["@"] = nil }),
		on("set", set),
		on("printenv", printenv),
		on("eval", func(c *call) { c.out = c.script(c.join(c.args, " "), c.stdin) }).wrapping(),
		on("trap", runsScript(trapAction)),
		on("source|.", source).wrapping(),
		on(shells, shell).values("-o -O --rcfile --init-file").wrapping(),
	}
}

func wrapperRules() []rule {
	return []rule{
		on("sudo|doas", when("-e --edit", writes(all)), unless("-e --edit -l --list", in("-D --chdir", runs))).
			values("-u -g -p -C -D -U -T -h --user --group --chdir").wrapping(),
		on("su|runuser|script|nix-shell", runsScript(valueOf("-c --command --run"))).values("-c --command --run -s -u"),
		on("env", in("-C --chdir", env)).values("-u -C -S --unset --chdir --split-string").wrapping(),
		on("command", unless("-v -V", inThisShell), when("-v", printsPath(baseName))).wrapping(),
		on("builtin", inThisShell).wrapping(),
		on("exec", runs).values("-a").wrapping(),
		on("nohup|setsid|busybox|chronic|unbuffer|winpty|cross-env|noglob|pkexec|arch|torsocks|proxychains", runs).wrapping(),
		on("nice|ionice|stdbuf|caffeinate|xvfb-run", runs).values("-n -c -o -e -i -t -s -w").wrapping(),
		on("time|gtime|strace|ltrace", writes(valueOf("-o --output")), runs).values("-o --output --format -e -s -p").wrapping(),
		options("timeout|gtimeout", "-s -k --signal --kill-after"),
		on("timeout|gtimeout|taskset|chrt *", runs).wrapping(),
		on("flock *", runs, runsScript(valueOf("-c"))).values("-c -w -E").wrapping(),
		on("sshpass", reads(valueOf("-f")), runs).values("-p -f -d").wrapping(),
		on("watch", runsScript(all)).values("-n --interval").wrapping(),
		on("hyperfine", eachScript).values("-w -r -m -M -n -p --warmup --runs --prepare --export-json --export-markdown"),
		on("concurrently", eachScript).values("-n -c --names"),
		on("tmux new|new-session|new-window|split-window", runsScript(all)).values("-s -t -n -c -x -y").wrapping(),
		on("xargs", reads(valueOf("-a --arg-file")), xargs).
			values("-I -J -n -P -L -s -d -E -a --arg-file --max-args --max-procs --delimiter").wrapping(),
		on("parallel", parallel).values("-j -n -N --jobs").wrapping(),
		on("dotenv", runsAfterDashes),
		on("direnv exec *", runs).wrapping(),
	}
}

func inThisShell(c *call) { c.out = c.run(c.operands, c.stdin) }

func changeDirectory(c *call) {
	to := c.operand(0).text
	switch {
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
			out = append(out, format.saying(piece))
		}
	}
	c.out = c.join(out, "")
	if strings.Count(format.text, "%") != len(pieces)-1 {
		c.out = c.join(c.operands, "").blurred()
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

func forgetVariables(c *call) {
	for _, name := range c.operands {
		c.set(name.text, word{text: hole, downloaded: c.stdin.downloaded})
	}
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

func env(c *call) {
	if c.operand(0).text == "-" {
		c.operands = c.operands[1:]
	}
	if c.operands = append(c.split(c.value("-S --split-string")), c.operands...); len(c.operands) == 0 {
		c.out = environment
		return
	}
	runs(c)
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
	c.touch(events.ReadFile, c.operand(0))
	if code, ok := c.codeIn(c.operand(0)); ok {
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
	case c.has("-s"):
		c.out = c.runFile(c.stdin, c.operands, word{})
	default:
		if code, ok := c.codeIn(c.operand(0)); ok {
			c.out = c.runFile(code, allButFirst(c), word{})
		}
	}
}

func eachScript(c *call) {
	for _, script := range c.operands {
		c.subshell(func() word { return c.script(script, word{}) })
	}
}

func xargs(c *call) {
	if len(c.operands) == 0 {
		c.out = c.stdin
		return
	}
	placeholder := c.value("-I -J --replace").text
	if placeholder == "" && c.has("-i --replace") {
		placeholder = "{}"
	}
	items := c.split(c.stdin)
	if len(items) == 0 || len(items) > maxRounds {
		items = []word{c.stdin.blurred()}
	}
	c.runWith(c.operands, placeholder, items)
}

func parallel(c *call) {
	argv, items := c.operands, []word{c.stdin.blurred()}
	for i, w := range argv {
		if w.text == ":::" {
			argv, items = argv[:i], argv[i+1:]
			break
		}
	}
	script := c.join(argv, " ")
	if !strings.Contains(script.text, "{}") {
		script.text += " {}"
	}
	c.runWith([]word{{text: "eval"}, script}, "{}", items)
}

// runWith follows a command with each item in place of the placeholder or, if there is none, with all at its end.
func (c *call) runWith(argv []word, placeholder string, items []word) {
	if placeholder == "" {
		c.out = c.subshell(func() word { return c.run(append(argv[:len(argv):len(argv)], items...), word{}) })
		return
	}
	for _, item := range items {
		filled := make([]word, len(argv))
		for i, w := range argv {
			uses := strings.Count(w.text, placeholder)
			if !c.spend(len(w.text) + uses*len(item.text)) {
				return
			}
			if filled[i] = w; w.text == placeholder {
				filled[i] = item
			} else if uses > 0 {
				filled[i].text = strings.ReplaceAll(w.text, placeholder, item.text)
			}
		}
		c.out = c.subshell(func() word { return c.run(filled, word{}) }).blurred()
	}
}
