package shell

import (
	"slices"
	"strings"
)

// wrapperRules covers the programs whose job is to run another.
func wrapperRules() []rule {
	return []rule{
		on("sudo|doas|run0|gsudo", when("-e --edit", writes(all)), when("-i -s --login --shell", bare(interactive)), unless("-e --edit -l --list", in("-D --chdir", runs))).
			values("-u -g -p -C -D -U -T -h -r -t --user --group --chdir").wrapping(),
		on("su|runuser|script|nix-shell", runsScript(valueOf("-c --command --run")), unless("-c --command --run", runsOrAwaits)).values("-c --command --run -s -u"),
		on("env|genv", in("-C --chdir", env)).values("-u -C -S -P --unset --chdir --split-string").wrapping(),
		on("command", unless("-v -V", inThisShell), when("-v", findsProgram)).wrapping(),
		on("builtin", inThisShell).wrapping(),
		on("exec", runs).values("-a").wrapping(),
		on("nohup|setsid|busybox|toybox|chronic|unbuffer|winpty|cross-env|noglob|nocorrect|pkexec|arch|torsocks|proxychains|proxychains4|fakeroot|"+
			"rlwrap|firejail|eatmydata|xcrun|env-cmd|catchsegv|valgrind|prlimit|setpriv|entr", runs).wrapping(),
		on("nice|ionice|stdbuf|caffeinate|xvfb-run|retry|unshare|sandbox-exec", runs).values("-n -c -o -e -i -t -s -w -f -p --adjustment").wrapping(),
		on("systemd-run", runs).values("-u -p -E --unit --property").wrapping(),
		on("nsenter", valued("-t --target", "1", unguards("--target 1")), runs).values("-t --target").wrapping(),
		on("time|gtime|strace|ltrace", writes(valueOf("-o --output")), runs).values("-o --output --format -e -s -p").wrapping(),
		options("timeout|gtimeout", "-s -k --signal --kill-after"),
		on("timeout|gtimeout|taskset|chrt|chroot|gosu|su-exec|setuidgid|faketime *", runs).wrapping(),
		on("flock *", runs, runsScript(valueOf("-c"))).values("-c -w -E").wrapping(),
		on("sshpass", usesFiles(valueOf("-f")), runs).values("-p -f -d").wrapping(),
		on("watch|watchexec", runsScript(all)).values("-n -e -w --interval").wrapping(),
		on("hyperfine", eachScript).values("-w -r -m -M -n -p --warmup --runs --prepare --export-json --export-markdown"),
		on("concurrently", eachScript).values("-n -c --names"),
		options("tmux", "-L -S"),
		on("tmux new|new-session|new-window|neww|split-window|splitw|run-shell|respawn-pane", runsScript(all), unless("-d", bare(interactive))).
			values("-s -t -n -c -x -y").wrapping(),
		on("tmux send-keys|send", runsScript(typedKeys)).values("-t").wrapping(),
		on("tmux attach|attach-session|a", interactive),
		on("screen", unless("-X -ls -list", runs, bare(interactive))).values("-S -c -t").wrapping(),
		on("at|batch", unless("-l -r -c", func(c *call) { c.script(c.stdin, word{}) })),
		on("xargs|gxargs", reads(valueOf("-a --arg-file")), xargs).
			values("-I -J -n -P -L -s -d -E -a -R -S --arg-file --max-args --max-procs --delimiter").wrapping(),
		on("parallel", unless("--dry-run", parallel)).values("-j -n -N -I -P -S -a --jobs --timeout --delay --results --joblog --sshlogin --halt --retries --colsep --tagstring --workdir").wrapping(),
		on("dotenv", runsAfterDashes),
		on("direnv exec *", runs).wrapping(),

		// rtk shortens what programs print. Most of its subcommands are the program's own name.
		on("rtk proxy|err|test|summary|run", runsCommandOrScript, runsScript(valueOf("-c"))).values("-c").wrapping(),
		on("rtk read|json|log|smart", filters(all)).values("-l -m -d --level --max-lines --tail-lines --depth"),
		on("rtk init", unless("--show", changesGuard("~/.claude/settings.json"))),
		on("rtk", runs).wrapping(),
	}
}

// runsOrAwaits is for a program that starts a shell, unless a command follows --.
func runsOrAwaits(c *call) {
	if c.afterDashes > 0 {
		runsAfterDashes(c)
	} else if c.stdin.text != "" {
		c.out = c.runFile(c.stdin, nil, word{})
	} else {
		c.awaitsInput()
	}
}

// runsCommandOrScript is for a program that takes a command in one argument or in several.
func runsCommandOrScript(c *call) {
	if len(c.operands) == 1 {
		runsScript(all)(c)
	} else {
		runs(c)
	}
}

// typedKeys picks the text that tmux types before Enter, unless it may be prose for some other program than a shell.
func typedKeys(c *call) []word {
	end := slices.IndexFunc(c.operands, func(w word) bool { return listed("Enter C-m", w.text) })
	if program, _, _ := strings.Cut(c.operand(0).text, " "); end < 0 || lookup(programName(program)) == nil {
		return nil
	}
	return c.operands[:end]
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
	c.runWith(c.operands, placeholder, c.inputItems(placeholder != ""))
}

// inputItems returns the words of standard input or, for a program that takes them whole, its lines.
func (c *call) inputItems(byLine bool) []word {
	items := c.split(c.stdin)
	if byLine && c.stdin.known() && c.stdin.listing == 0 && len(items) <= maxLoopItems {
		items = nil
		for line := range strings.Lines(c.stdin.text) {
			items = append(items, c.stdin.withText(strings.TrimSpace(line)))
		}
	}
	if len(items) == 0 || len(items) > maxLoopItems {
		return []word{c.stdin.withoutText()}
	}
	return items
}

func parallel(c *call) {
	argv, items := c.operands, c.inputItems(true)
	for i, w := range argv {
		if w.text == ":::" {
			argv, items = argv[:i], argv[i+1:]
			break
		}
	}
	if len(argv) == 0 {
		argv = []word{{text: "{}"}} // each item is a command
	}
	if c.has("-q --quote") || len(argv) > 1 && isShell(baseName(argv[0].text)) {
		c.runWith(argv, placeholderIn(argv), items)
		return
	}
	script := c.join(argv, " ")
	if script.text = strings.ReplaceAll(script.text, "{1}", "{}"); !strings.Contains(script.text, "{}") {
		script.text += " {}"
	}
	c.runWith([]word{{text: "eval"}, script}, "{}", items)
}

// placeholderIn returns {} if a command has that, and else "".
func placeholderIn(argv []word) string {
	if slices.ContainsFunc(argv, func(w word) bool { return strings.Contains(w.text, "{}") }) {
		return "{}"
	}
	return ""
}

// runWith follows a command with each item in place of the placeholder or, if there is none, with all at its end.
func (c *call) runWith(argv []word, placeholder string, items []word) {
	if placeholder == "" {
		c.out = c.subshell(func() word { return c.run(append(argv[:len(argv):len(argv)], items...), word{}) })
		return
	}
	printed := unresolved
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
				filled[i] = w.with(item).withText(strings.ReplaceAll(w.text, placeholder, item.text))
				filled[i].listing = item.listing
			}
		}
		printed = printed.with(c.subshell(func() word { return c.run(filled, word{}) }))
	}
	c.out = printed
}
