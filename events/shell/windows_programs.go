package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// windowsRules covers the programs that come with Windows. Any shell may run them.
func windowsRules() []rule {
	program := func(names string, actions ...action) rule { return on(names, withSwitches(actions...)).singleDash() }
	return []rule{
		on("powershell|pwsh|PowerShell|Powershell|pwsh-preview", startsPowerShell).singleDash().wrapping(),
		on("cmd|CMD", cmd).singleDash().wrapping(),

		program("robocopy", dryWith("/l"), robocopy),
		program("xcopy", dryWith("/l"), orToHere(copies)),
		program("findstr", findstr),
		program("fc|comp", filters(all)),
		program("clip", func(c *call) { c.reveal(c.stdin) }),
		program("forfiles", forfiles),
		program("sdelete|sdelete64", deletesTrees(notDashed)),
		program("takeown", chmods(afterSwitch("/f"))),
		program("cacls", when("/g /p /r /d", chmods(first))),
		program("attrib", given("-r|-R|+r|+R", chmods(notDashed))),

		program("format", given("*:/", loses("empty disk", drives))),
		program("diskpart", diskpart),
		program("cipher", when("/w", func(c *call) { c.lose(c.lossTarget("empty disk", word{})) })),
		program("bcdedit", when("/delete /deletevalue", loses("delete boot entry", nothing))),
		program("manage-bde", given("-off|-disable|-delete", grants)),
		program("wevtutil", verb("cl|clear-log", loses("empty log", allButFirst))),
		program("wmic", verb("shadowcopy", given("delete", loses("delete backups", nothing))), verb("process", given("delete|terminate", kills), given("create", unreadable))),

		program("reg", verb("delete", unless("/v /ve", loses("delete registry key", nothing)), when("/v /ve", unreadable)),
			verb("add|import|restore|load|copy", unreadable), verb("save|export", writes(last), given("*/SAM|*/sam|*/SECURITY|*/security", exposesSecret))),
		program("setx", func(c *call) { c.reveal(c.operand(1)) }, unreadable),
		program("sc", verb("stop", kills), verb("start", administers), verb("create|config|delete", unreadable), verb("sdset", grants)),
		program("net|net1", verb("stop", kills), verb("start", administers), verb("use", connects(shares)), verb("share", when("/grant /delete", grants)),
			verb("user|localgroup|group", when("/add /delete /active", grants), unless("/add /delete /active", func(c *call) {
				if len(c.operands) > 2 {
					grants(c)
				}
			}))),
		program("netsh", verb("advfirewall|firewall", given("add|set|delete|reset", grants)), given("key=clear", secret)),
		program("schtasks", when("/create /change /delete", writes(at("C:/Windows/System32/Tasks"))), when("/end", kills)),
		program("cmdkey", when("/list", secret)),
		program("vaultcmd", when("/listcreds", secret)),

		on("certutil", certutil).singleDash(),
		program("bitsadmin", when("/transfer /addfile", connects(webAddresses), func(c *call) { c.saveDownloads(last(c)) })),
		program("mshta|regsvr32|rundll32", runsAddress),
		program("msiexec", when("/i /package", has(events.InstallDependency), runsAddress, func(c *call) {
			if c.contents(c.operand(0)).downloaded {
				c.runDownload()
			}
		})),
		program("cscript|wscript", func(c *call) {
			if code, ok := c.codeIn(c.operand(0)); ok && code.downloaded {
				c.runDownload()
			}
		}),
		on("winrs", func(c *call) { c.onWindowsServer(optionAfterColon(c, "-r|-remote"), c.operands) }).singleDash().wrapping(),
		on("psexec|psexec64|PsExec", psexec),
	}
}

// verb applies the actions if the first operand, in any case, is one of the verbs.
func verb(verbs string, actions ...action) action {
	return func(c *call) {
		if first := strings.ToLower(c.operand(0).text); matches(verbs, first) {
			c.subcommands = []word{{text: first}}
			c.do(actions...)
		}
	}
}

func operandsLike(patterns string) picker {
	return func(c *call) []word {
		return slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return !matches(patterns, w.text) })
	}
}

func notDashed(c *call) []word {
	return slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return matches("-*|+*", w.text) || isNumber(w.text) })
}

func drives(c *call) []word {
	return []word{{text: strings.TrimSuffix(operandsLike("*:/")(c)[0].text, "/")}}
}

// shares picks the hosts of the operands that are \\host\share.
func shares(c *call) (hosts []word) {
	for _, share := range operandsLike(`\\*`)(c) {
		hosts = append(hosts, word{text: strings.ReplaceAll(share.text[2:], `\`, "/")})
	}
	return hosts
}

// afterSwitch picks the argument that follows a switch.
func afterSwitch(name string) picker {
	return func(c *call) []word {
		i := slices.IndexFunc(c.args, func(w word) bool { return strings.EqualFold(w.text, name) })
		if i < 0 || i+1 == len(c.args) {
			return nil
		}
		return []word{c.windowsPath(c.args[i+1])}
	}
}

// robocopy copies what is in a folder. Mirroring deletes all in the destination that the source lacks.
func robocopy(c *call) {
	if len(c.operands) < 2 {
		return
	}
	from, to := c.operands[0], c.operands[1]
	files, end := []word{from}, slices.IndexFunc(c.args, func(w word) bool { return strings.HasPrefix(strings.ToLower(w.text), "/x") })
	if end < 0 {
		end = len(c.args)
	}
	if len(c.operands) > 2 && slices.ContainsFunc(c.args[:end], func(w word) bool { return w.text == c.operands[2].text }) {
		files = c.children(files, c.operands[2:3], false)
	}
	c.save(to, c.packed(files).withoutText())
	if c.has("/mir /purge") && !c.dryRun {
		to.listing = someFiles
		if name := c.resolve(to.text); name == c.workspace && matches("*empty*|*blank*", strings.ToLower(baseName(from.text))) || !c.owns(name) {
			to.listing = allFiles
		}
		c.remove(to.withListedText(strings.TrimSuffix(to.text, "/")+"/*"), to.listing == allFiles)
	}
	c.do(when("/mov /move", movesAway(first)))
}

// findstr is grep with other options.
func findstr(c *call) {
	argv := []word{{text: "grep"}}
	for _, option := range [...][2]string{{"/s", "-r"}, {"/m", "-l"}, {"/v", "-v"}} {
		if c.has(option[0]) {
			argv = append(argv, word{text: option[1]})
		}
	}
	c.out = c.run(slices.Concat(argv, []word{{text: "--"}}, c.values("/c")[:min(1, len(c.values("/c")))], c.operands), c.stdin)
}

// forfiles runs a command for some of the files in a folder.
func forfiles(c *call) {
	if i := slices.IndexFunc(c.args, func(w word) bool { return strings.EqualFold(w.text, "/c") }); i >= 0 && i+1 < len(c.args) {
		file := c.children(afterSwitch("/p")(c), afterSwitch("/m")(c), c.has("/s"))
		c.out = c.subshell(func() word {
			c.set("%f", either(func(*call) []word { return file }, somewhere)(c)[0])
			if c.has("/d") {
				c.vars["%f"][0].listing = someFiles
			}
			return c.cmdScript(c.args[i+1].withText(strings.NewReplacer("@path", "%f", "@file", "%f", "@PATH", "%f", "@FILE", "%f").Replace(c.args[i+1].text)), word{})
		})
	}
}

func diskpart(c *call) {
	script := c.stdin
	if c.has("/s") {
		script = c.read(c.operand(0))
	}
	if text := strings.ToLower(script.text); matches("*clean*|*format*|*delete *", text) {
		c.lose(c.lossTarget("empty disk", word{}))
	} else if !script.known() || text == "" {
		unreadable(c)
	}
}

func certutil(c *call) {
	for i := range c.options {
		c.options[i].name = strings.ToLower(c.options[i].name)
	}
	switch {
	case c.has("-urlcache -verifyctl") && len(webAddresses(c)) > 0:
		connects(webAddresses)(c)
		if files := allButFirst(c); len(files) > 0 {
			c.saveDownloads(files)
		} else {
			c.saveDownloads(remoteNames(c.operands))
		}
	case c.has("-encode -decode -encodehex -decodehex") && len(c.operands) > 1:
		c.save(c.windowsPath(c.operand(1)), c.read(c.windowsPath(c.operand(0))).withoutText())
	case c.has("-exportpfx"):
		exposesSecret(c)
	}
}

// runsAddress is for a program that runs the code at a URL among its arguments.
func runsAddress(c *call) {
	for _, arg := range c.args {
		if i := strings.Index(arg.text, "http"); i >= 0 && matches("http://*|https://*", arg.text[i:]) {
			c.connect(arg.text[i:])
			c.runDownload()
		}
	}
}

func optionAfterColon(c *call, names string) string {
	for _, o := range c.options {
		if name, value, _ := strings.Cut(o.name, ":"); matches(names, strings.ToLower(name)) {
			return value
		}
	}
	return ""
}

func psexec(c *call) {
	machine, rest := "", c.args
	for ; len(rest) > 0 && matches(`\\*|-*|/*`, rest[0].text); rest = rest[1:] {
		if name, ok := strings.CutPrefix(rest[0].text, `\\`); ok {
			machine = name
		} else if listed("u p w n r", strings.ToLower(rest[0].text[1:])) && len(rest) > 1 {
			rest = rest[1:]
		}
	}
	c.onWindowsServer(machine, rest)
}

// onWindowsServer follows a command line on another machine or, given none, on this one.
func (c *call) onWindowsServer(address string, words []word) {
	follow := func() word { return c.cmdScript(c.join(words, " "), c.stdin) }
	if address == "" {
		c.out = c.subshell(follow)
		return
	}
	c.connect(address)
	c.out = c.elsewhere(Host(address), follow)
}
