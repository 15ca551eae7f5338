package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// The vocabulary of the tables.

// A picker chooses the arguments that an action applies to.
type picker func(*call) []word

func all(c *call) []word         { return c.operands }
func first(c *call) []word       { return c.operands[:min(1, len(c.operands))] }
func allButFirst(c *call) []word { return c.operands[min(1, len(c.operands)):] }
func last(c *call) []word        { return c.operands[max(0, len(c.operands)-1):] }
func allButLast(c *call) []word  { return c.operands[:max(0, len(c.operands)-1)] }
func here(*call) []word          { return []word{{text: "."}} }
func somewhere(*call) []word     { return []word{unresolved} }
func nothing(*call) []word       { return nil }
func subcommand(c *call) []word  { return c.subcommands[max(0, len(c.subcommands)-1):] }

func at(path string) picker { return func(*call) []word { return []word{{text: path}} } }

func valueOf(names string) picker { return func(c *call) []word { return c.values(names) } }

// either picks by the first picker that finds anything.
func either(pickers ...picker) picker {
	return func(c *call) []word {
		for _, pick := range pickers {
			if words := pick(c); len(words) > 0 {
				return words
			}
		}
		return nil
	}
}

func touching(kind events.SideEffect, pick picker) action {
	return func(c *call) { c.touch(kind, pick(c)...) }
}

func reads(pick picker) action   { return touching(events.ReadFile, pick) }
func writes(pick picker) action  { return touching(events.WriteFile, pick) }
func deletes(pick picker) action { return touching(events.DeleteFile, pick) }

// deletesTrees is deletes for a program that takes whole folders.
func deletesTrees(pick picker) action {
	return func(c *call) {
		for _, file := range pick(c) {
			if !c.dryRun {
				c.remove(file, true)
			}
		}
	}
}

func chmods(pick picker) action { return touching(events.ChangePermission, pick) }

// plainly is for an access that cannot show a secret or alter a guard, such as counting lines or making a folder.
func plainly(kind events.SideEffect, pick picker) action {
	return func(c *call) {
		for _, file := range pick(c) {
			if !c.dryRun {
				c.accessPlainly(kind, file)
			}
		}
	}
}

// has gives the call an effect, with the call's label as its target.
func has(kind events.SideEffect, risks ...events.Risk) action {
	return func(c *call) { c.effect(kind, c.label(), risks...) }
}

func kills(c *call) {
	c.tagCommand(events.RiskKillProcess)
	administers(c)
	if c.anyOperand("*hbledger*") {
		c.effect(events.ExecuteCommand, c.labelWith(word{text: "hbledger"}), events.RiskGuardConfig)
	}
}

// administers is for managing processes or services, which is a change by hand only on another machine.
func administers(c *call) {
	if c.kind == server {
		c.publish(c.labelWith(first(c)...), events.RiskRemoteChange)
	}
}

// unguards is for starting an agent, or anything else, without the checks that it would have.
func unguards(how string) action {
	return func(c *call) { c.effect(events.ExecuteCommand, c.labelWith()+" "+how, events.RiskUnguarded) }
}

// grants is a change of permission that is not on a file, and so has no path for a target.
func grants(c *call) { c.effect(events.ChangePermission, "") }

func connects(pick picker) action {
	return func(c *call) {
		for _, address := range pick(c) {
			c.connect(address.text)
			c.authenticateBy(address)
		}
	}
}

// publishing is for a change that others see.
func publishing(risks ...events.Risk) action {
	return func(c *call) {
		network(c)
		c.publish(c.label(), risks...)
	}
}

func publishes(c *call)     { publishing()(c) }
func releases(c *call)      { publishing(events.RiskRelease)(c) }
func changesRemote(c *call) { publishing(events.RiskRemoteChange)(c) }
func makesPublic(c *call)   { publishing(events.RiskExfiltrate)(c) }
func messages(c *call)      { c.do(network, has(events.SendMessage)) }
func spends(c *call)        { c.do(network, has(events.SpendMoney)) }

// changesGuard is a write to guard configuration by a tool that manages it.
func changesGuard(path string) action {
	return func(c *call) { c.effect(events.WriteFile, displayAnywhere(c.resolve(path)), events.RiskGuardConfig) }
}

// downloads marks what the program prints as having come from the network.
func downloads(c *call) { c.out = download }

// when applies the actions if any of the options was given.
func when(names string, actions ...action) action {
	return func(c *call) {
		if c.has(names) {
			c.do(actions...)
		}
	}
}

func unless(names string, actions ...action) action {
	return func(c *call) {
		if !c.has(names) {
			c.do(actions...)
		}
	}
}

// given applies the actions if any operand matches.
func given(patterns string, actions ...action) action {
	return func(c *call) {
		if c.anyOperand(patterns) {
			c.do(actions...)
		}
	}
}

// valued applies the actions if one of the options has a value that matches.
func valued(names, patterns string, actions ...action) action {
	return func(c *call) {
		if slices.ContainsFunc(c.values(names), func(w word) bool { return matches(patterns, w.text) }) {
			c.do(actions...)
		}
	}
}

// bare applies the actions if there is no operand.
func bare(actions ...action) action {
	return func(c *call) {
		if len(c.operands) == 0 {
			c.do(actions...)
		}
	}
}

// as follows the operands as the arguments of another program.
func as(program string) action {
	return func(c *call) { c.out = c.run(append([]word{{text: program}}, c.operands...), c.stdin) }
}

func interactive(c *call) { c.awaitsInput() }

// dryWith names options that mean --dry-run.
func dryWith(names string) action { return func(c *call) { c.dryRun = c.dryRun || c.has(names) } }

// in applies the actions in the directory that one of the options names.
func in(names string, actions ...action) action {
	return func(c *call) { c.inDirectory(c.value(names), actions...) }
}

// runs follows the operands as a command, after any NAME=value in front of it.
func runs(c *call) {
	c.out = c.subshell(func() word {
		argv := c.operands
		for len(argv) > 0 {
			name, value, ok := strings.Cut(argv[0].text, "=")
			if !ok || !consistsOf(name, "_") {
				break
			}
			c.setPlain(name, argv[0].withText(value))
			argv = argv[1:]
		}
		return c.run(argv, c.stdin)
	})
}

// runsAfterDashes follows what comes after -- as a command.
func runsAfterDashes(c *call) {
	c.operands = c.operands[max(0, len(c.operands)-c.afterDashes):]
	runs(c)
}

// runsScript follows the picked arguments, joined by spaces, as shell source.
func runsScript(pick picker) action {
	return func(c *call) {
		if words := pick(c); len(words) > 0 {
			c.out = c.subshell(func() word { return c.script(c.join(words, " "), c.stdin) })
		}
	}
}

// onServer applies the actions as on the machine that is picked.
func onServer(machine picker, actions ...action) action {
	return func(c *call) {
		c.out = c.elsewhere(either(machine, somewhere)(c)[0].text, func() word {
			c.do(actions...)
			return c.out
		})
	}
}

// unreadable is for a call whose effects are not known.
func unreadable(c *call) { c.unknown(c.labelWith()) }
