package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func interpreterRules() []rule {
	return []rule{
		on("python|pypy|py", python).values("-c -m -W -X").wrapping(),
		on("node|nodejs|tsx|ts-node", interprets("-e -p --eval --print")).
			values("-e -p -r --eval --print --require --import --loader --env-file").wrapping(),
		on("perl|ruby", perl).values("-e -E -I -M -r").wrapping(),
		on("php", interprets("-r")).values("-r -d -S").wrapping(),
		on("lua|R|Rscript|julia|osascript|elixir", interprets("-e")).values("-e").wrapping(),
		on("irb|ipython|bpython|pry|ghci|iex|jshell", bare(interactive)),
		on("deno eval", runsCode(first)),
		on("deno run", given("http://*|https://*", connects(first), runsDownload)).wrapping(),
	}
}

// interprets is for a program that runs code in another language: given in an option, in a file or on standard input.
func interprets(inline string) action {
	return func(c *call) {
		code, ok := c.join(c.values(inline), "\n"), true
		if !c.has(inline) {
			code, ok = c.codeIn(c.operand(0))
		}
		switch {
		case !ok && len(c.operands) == 0 && (len(c.options) == 0 || c.has("-q -u -a")), !ok && c.has("-i --interactive"):
			c.awaitsInput()
		case !ok && matches("manage.py|artisan|console|ace", baseName(c.operand(0).text)):
			c.out = c.run(append([]word{{text: baseName(c.operand(0).text)}}, allButFirst(c)...), c.stdin)
		case !ok && !c.has("--test --check -c -l"):
			c.runsUnknownScript(c.operand(0), allButFirst(c))
		case !ok:
		case code.isDownload():
			c.runDownload()
		default:
			c.unknown(c.name + " code")
			c.followCode(code)
			if listed("R Rscript julia", c.name) && matches("*install.packages(*|*::install_*|*::install(*|*Pkg.add(*|*Pkg.instantiate(*", code.text) {
				c.do(has(events.InstallDependency), network)
			}
		}
	}
}

// runsCode is for a program whose picked arguments, or else its standard input, are code in another language.
func runsCode(pick picker) action {
	return func(c *call) {
		code := c.join(pick(c), "\n")
		if code.text == "" {
			code = c.stdin
		}
		if code.text == "" {
			c.awaitsInput()
			return
		}
		c.unknown(c.name + " code")
		c.followCode(code)
	}
}

func python(c *call) {
	i := slices.IndexFunc(c.args, func(w word) bool { return w.text == "-m" })
	switch {
	case !c.has("-c -m") && baseName(c.operand(0).text) == "setup.py" && c.anyOperand("install|develop"):
		c.effect(events.InstallDependency, c.labelWith(c.operands[:2]...))
		interprets("-c")(c)
	case !c.has("-m"):
		interprets("-c")(c)
	case i >= 0:
		if module := c.value("-m").text; strings.Contains(module, ".") {
			c.runsUnknownScript(word{text: strings.ReplaceAll(module, ".", "/") + ".py"}, c.operands)
		}
		c.out = c.run(c.args[i+1:], c.stdin)
	default:
		c.out = c.run(append([]word{c.value("-m")}, c.operands...), c.stdin)
	}
}

func perl(c *call) {
	inPlace := slices.ContainsFunc(c.args[:len(c.args)-len(c.operands)], func(w word) bool {
		return strings.HasPrefix(w.text, "-") && strings.HasPrefix(strings.TrimLeft(w.text[1:], "0123456789aglnpsw"), "i")
	})
	switch {
	case inPlace && c.has("-e -E"):
		c.do(writes(all))
	case c.has("-n -p") && c.has("-e -E") && !matches("*system*|*unlink*|*exec*|*`*", c.value("-e -E").text):
		filters(all)(c)
	default:
		interprets("-e -E")(c)
	}
}
