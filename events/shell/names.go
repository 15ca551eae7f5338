package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// What a project's task or script does is known only by its name, and so is what a program does that the tables lack.
// Patterns are those of matches, against one word of the name.
const (
	// With one of these, it only tries, prepares or reports on what the rest of its name says.
	harmlessWords = "test*|*test|spec|e2e|mock*|fixture*|check*|dry*|local*|build|preview|lint|plan|diff|verify|validate|help|list|ls|show|get|" +
		"status|info|log|logs|notes|cache*|gen|generate|prepare|init|config*|util*|helper*|lib|template*|example*|tmp|temp"
	databaseWords = "db|database|databases|postgres|pg|mysql|mongo|mongodb|redis|sqlite|supabase|firestore"
	// These name a database only beside a verb that leaves no doubt.
	dataWords       = "table|tables|schema|collection|collections|prisma|drizzle|migrate|migration|migrations|seed"
	emptyingVerbs   = "drop|reset|wipe|nuke|purge|truncate|destroy|erase|fresh|recreate"
	tidyingVerbs    = "clean|clear|delete|empty|flush"
	deploymentWords = "infra|infrastructure|stack|stacks|cluster|terraform|tf|cdk|aws|gcp|azure|cloud|prod|production|staging"
	releaseWords    = "all|npm|pypi|package|packages|crate|crates|image|images|docker|docs|site|prod|production|patch|minor|major|beta|canary|next|release|publish"
	resourceWords   = "app|apps|project|projects|site|sites|server|servers|instance|instances|cluster|clusters|bucket|buckets|volume|volumes|vm|vms"
	scriptLanguages = ".sh .bash .zsh .ps1 .py .js .mjs .cjs .ts .mts .rb .php .pl"
	// The operands of these are files or topics, whatever they are called.
	namesOnlyFiles = "*lint*|*test*|*check*|*fmt|jest|mocha|ava|rspec|tox|nox|mypy|pyright|flake8|bandit|tsc|man|tldr|info|help|which|whereis|type|" +
		"vi|vim|nvim|nano|emacs|subl|open|xdg-open|du|df|stat|file|eza|exa|lsd|cloc|tokei|realpath|readlink|basename|dirname|id|groups|getent|pgrep|pidof|say"
)

// A nameWords is a name taken apart: db:reset and resetDb have the same words.
type nameWords []string

func wordsOf(name string) (words nameWords) {
	start := 0
	for i := 0; i <= len(name); i++ {
		inWord := i < len(name) && consistsOf(name[i:i+1], "")
		if inWord && (i == start || name[i] < 'A' || name[i] > 'Z' || name[i-1] < 'a') {
			continue
		}
		if w := strings.ToLower(name[start:i]); listed("resetdb dropdb wipedb cleardb", w) {
			words = append(words, strings.TrimSuffix(w, "db"), "db")
		} else if w != "" {
			words = append(words, w)
		}
		if start = i; !inWord {
			start++
		}
	}
	return words
}

func (n nameWords) has(patterns string) bool {
	return slices.ContainsFunc(n, func(w string) bool { return matches(patterns, w) })
}

func (n nameWords) only(patterns string) bool {
	return !slices.ContainsFunc(n, func(w string) bool { return !matches(patterns, w) })
}

func (n nameWords) emptiesDatabase() bool {
	return n.has(emptyingVerbs) && n.has(databaseWords+"|"+dataWords) || n.has(tidyingVerbs) && n.has(databaseWords) ||
		n.has("data") && (n.has("wipe|nuke|purge|erase") || n.has("all|prod|production") && n.has("reset|clear|delete"))
}

func (n nameWords) releases() bool {
	return matches("deploy|redeploy", n[0]) || matches("deploy|redeploy", n[len(n)-1]) || n.has("deploy") && n.has(deploymentWords) ||
		n.has("publish|release|ship") && n.only(releaseWords+"|ship") || n.has("push") && n.has("docker|image|images")
}

// inferFromName gives the call the effect that a name plainly says it has.
func (c *call) inferFromName(name nameWords, label string) {
	anyArgument := func(patterns string) bool {
		return slices.ContainsFunc(c.args, func(w word) bool { return matches(patterns, w.text) })
	}
	switch {
	case len(name) == 0:
	case name.has(databaseWords+"|"+dataWords+"|data") && !name.has(harmlessWords):
		forced := name.has("push") && anyArgument("--force*|--accept-data-loss")
		if anyArgument(dryRunOptions) || !forced && !name.emptiesDatabase() && !name.has("migrate|push|seed|deploy|rollback") {
			return
		}
		if projectDatabase(c); name.has("prod|production|staging") && c.otherMachine == "" && c.kind == thisMachine {
			c.otherMachine = UnknownMachine
		}
		if forced || name.emptiesDatabase() {
			c.lose(label + ": empty database")
		} else {
			c.changeData(label)
		}
	case !name.has("destroy|undeploy|teardown|nuke|*deploy|publish|release|ship|push") || name.has(harmlessWords) || anyArgument(dryRunOptions):
	case name.has("destroy|undeploy|teardown|nuke") && name.has(deploymentWords), name.only("destroy|undeploy|all") && !name.only("all"):
		network(c)
		c.publish(label+": delete infrastructure", events.RiskDestroy)
	case name.releases():
		network(c)
		c.publish(label, events.RiskRelease)
	}
}

const dryRunOptions = "--dry*|--check|--plan|--local|--list|--help|-h|-DryRun|-WhatIf|localhost|hardhat"

func runsTasks(names picker) action {
	return func(c *call) {
		for _, task := range names(c) {
			// Outside Node's world, release is as often the name of a build, unless a version follows.
			if isName(task) && !strings.Contains(task.text, "=") && (task.text != "release" || listed("npm pnpm yarn bun", c.name) || c.anyOperand("*.*.*|patch|minor|major")) {
				c.inferFromName(wordsOf(task.text), c.labelWith(task))
			}
		}
	}
}

// leadingWords returns the first arguments, as far as they could be subcommands.
func leadingWords(args []word, most int) []word {
	for i, w := range args {
		if i == most || w.text == "" || len(w.text) > maxName || !isLetter(w.text[0]) || !consistsOf(w.text, ":_-") {
			return args[:i]
		}
	}
	return args
}

// runsUnknownScript is for a script whose text is not known. Its first argument counts as part of its name.
func (c *call) runsUnknownScript(file word, args []word) {
	label := baseName(file.text)
	if !isName(word{text: label}) || matches("*test/*|*tests/*|*examples/*", file.text) {
		return
	}
	name := wordsOf(strings.TrimSuffix(label, path.Ext(label)))
	for _, w := range leadingWords(args, 1) {
		name = append(name, wordsOf(w.text)...)
	}
	c.inferFromName(name, "script "+label)
}

// ownScript is for a program of the project's.
func ownScript(c *call) {
	c.runsUnknownScript(word{text: c.name}, c.args)
	if matches("*deploy*|*restart*|*migrate*|*install*|*upgrade*|*rollback*|*update*|*setup*|*fix*|*clean*|*restore*|*provision*", c.name) {
		administers(c)
	}
}

// bySubcommand is for a program that the tables lack.
func bySubcommand(c *call) {
	words := leadingWords(c.args, 2)
	if len(words) == 0 || matches(namesOnlyFiles, c.name) {
		return
	}
	if len(words) == 2 && matches(resourceWords, words[0].text) && matches("delete|destroy|terminate", words[1].text) {
		c.subcommands = words
		c.actsOn(words[1].text, words[0].text)
		return
	}
	if !matches(databaseWords+"|"+resourceWords+"|run|migrate|functions", words[0].text) {
		words = words[:1]
	}
	if words[0].text != "release" { // as often a noun
		c.inferFromName(wordsOf(c.join(words, " ").text), c.labelWith(words...))
	}
}
