package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// What git does to the working tree, and to work that was never committed.

// discards is for overwriting or deleting files whose changes were never committed.
func discards(kind events.SideEffect, pick picker) action {
	return func(c *call) {
		if c.dryRun {
			return
		}
		risks := c.discarding()
		if kind == events.DeleteFile && c.stashed && c.has("-x -X") {
			risks = []events.Risk{events.RiskDiscard} // a stash leaves ignored files behind
		}
		for _, file := range pick(c) {
			if file.text = strings.TrimPrefix(file.text, ":/"); file.text == "" {
				file.text = "."
			}
			c.eachFile(file, func(name string) {
				if isGenerated(name) {
					c.change(kind, name)
				} else {
					c.change(kind, name, risks...)
				}
			})
		}
	}
}

// isGenerated reports whether a tool wrote a file, so that no work is lost with it.
func isGenerated(name string) bool {
	return matches("*.lock|*-lock.json|*-lock.yaml|*.lockb|go.sum|*.tsbuildinfo|node_modules|dist|__pycache__", baseName(name))
}

// forgets is for dropping a stash, a branch or the means to find lost commits. The option is the one that does so.
func forgets(kind events.SideEffect, option string) action {
	return func(c *call) {
		names, risks := []word{{text: option}}, []events.Risk{events.RiskDiscard}
		if option != "" {
			names = append(names, c.operands...)
		}
		if c.isTemporary(c.dir) && !c.owns(c.dir) {
			risks = nil
		}
		c.effect(kind, c.labelWith(names...), risks...)
	}
}

func stashes(c *call) {
	c.stashed = len(c.operands) == 0 || len(c.operands) == 1 && c.anyOperand("push|save")
}

func branch(c *call) {
	switch {
	case c.has("--show-current"):
		printsBranch(c)
	case (c.has("-D") || c.has("-d --delete") && c.has("-f --force")) && !c.has("-r --remotes") &&
		slices.ContainsFunc(c.operands, func(name word) bool { return !c.history.Made[name.text] }):
		forgets(events.ModifyGitHistory, "-D")(c)
	case c.has("-d -D -f -m -M --delete --force --move"):
		records(c)
		if c.has("-m -M --move") && len(c.operands) == 1 {
			c.checkOut(c.dir, c.operands[0])
		}
	}
}

func checksOut(c *call) {
	paths := c.operands[max(0, len(c.operands)-c.afterDashes):]
	switch {
	case c.has("--ours --theirs"): // settles a conflict
		c.do(writes(all))
		return
	case c.has("--pathspec-from-file"):
		paths = somewhere(c)
	case c.has("-p --patch") && len(c.operands) == 0:
		paths = here(c)
	case len(paths) > 0 || c.has("-b -B --orphan"):
	case looksLikePath(c.operand(0).text):
		paths = c.operands
	default:
		paths = allButFirst(c)
	}
	if len(paths) == 0 {
		switches(c)
	} else {
		discards(events.WriteFile, func(*call) []word { return paths })(c)
	}
}

// looksLikePath tells a file from a branch or a tag, whose name ends in no extension.
func looksLikePath(text string) bool {
	extension := path.Ext(text)
	if matches("feat/*|feature/*|fix/*|chore/*|release/*|hotfix/*|dependabot/*|renovate/*|origin/*|upstream/*", text) {
		return false
	}
	return matches(".*|/*|*/|:/*|Makefile|Dockerfile", text) || isGlob(text) ||
		len(extension) > len(".x") && len(extension) <= len(".svelte") && isLetter(extension[1]) && consistsOf(extension, ".") && !matches(".rc*|.beta*|.alpha*|.dev*|.post*", extension) ||
		listed(".c .h", extension)
}

func switches(c *call) {
	c.do(when("-f --force --discard-changes", discards(events.WriteFile, here)))
	to := either(valueOf("-b -B -c -C --create --force-create --orphan"), first)(c)
	if len(to) > 0 {
		name := to[len(to)-1]
		if strings.Contains(name.text, "=") && len(c.operands) > 0 {
			name = c.operands[0] // that was git's own -c
		}
		if c.has("-t --track") && !c.has("-b -B -c") {
			_, name.text, _ = strings.Cut(name.text, "/")
		}
		if c.has("-d --detach") || matches("-|*~*|*^*|*@{*|*HEAD|origin/*|upstream/*", name.text) {
			name = unresolved
		}
		c.checkOut(c.dir, name)
		c.madeBranch(c.value("-b -c --create --orphan"))
	}
}

func restores(c *call) {
	switch {
	case c.has("--ours --theirs"):
		c.do(writes(all))
	case !c.has("-S --staged") || c.has("-W --worktree"):
		c.do(discards(events.WriteFile, either(all, somewhere)))
	}
}

func applies(c *call) {
	changes := writes(here)
	if c.has("-R --reverse") && len(c.operands) == 0 && !c.stdin.known() {
		changes = discards(events.WriteFile, here) // as in git diff | git apply -R
	}
	c.do(unless("--check --stat --numstat --summary", when("--cached --index -3 --3way", stages), unless("--cached", changes)))
}
