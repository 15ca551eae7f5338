package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func gitRules() []rule {
	const commitOptions = "-m -F -t --message --file --author --date --fixup --squash --trailer --template --reuse-message"
	const fetchOptions = "-b -o -j --branch --origin --depth --filter --reference --config --jobs --template --shallow-since"
	git := func(command string, actions ...action) rule { return on("git "+command, inRepository(actions)) }
	return []rule{
		options("git", "-C -c --git-dir --work-tree --namespace"),
		git("add|stage", dryWith("-n"), stages),
		git("update-index|read-tree", stages),
		git("mv", dryWith("-n"), stages, copies, movesGuards),
		git("log|diff", writes(valueOf("--output"))).values("--output"),
		git("rm", dryWith("-n"), stages, unless("--cached", deletes(all))),
		git("commit", when("-a --all", stages), commits).values(commitOptions),
		git("merge|cherry-pick|revert|am", integrates).values("-m -X -F --message --strategy --strategy-option"),
		git("rebase", integrates).values("-s -X -x --onto --exec --strategy --strategy-option"),
		git("filter-branch|filter-repo|replace", rewrites),
		git("reflog expire|delete", rewrites),
		git("update-ref", records),
		git("notes add|append|remove|edit", has(events.ModifyGitHistory)),
		git("reset", reset),
		git("checkout|switch", stages, writes(checkedOutPaths)).values("-b -B --orphan"),
		git("restore", when("-S --staged", stages), restores).values("-s --source"),
		git("stash list|show"),
		git("stash", stages).values("-m --message"),
		git("apply", applies),
		git("clean", dryWith("-n"), deletes(either(all, here))).values("-e --exclude"),
		git("branch", when("-d -D -f -m -M --delete --force --move", records)),
		git("tag", unless("-l -n -v --list --verify --contains --points-at --merged --no-merged", given("*", records))).
			values("-m -F -u --message --sort --format"),
		git("push", push).values("-o --push-option --repo --receive-pack"),
		git("subtree|lfs push", publishes),
		git("subtree add|pull", network, records),
		git("pull", contactsRemote, stages, unless("--ff-only", records)).values(fetchOptions + " -s -X"),
		git("fetch|ls-remote", contactsRemote).values(fetchOptions),
		git("clone", clone).values(fetchOptions),
		git("remote update|prune", network),
		git("remote show", given("*", unless("-n", network))),
		git("remote add|set-url|remove|rm|rename", plainly(events.WriteFile, at(".git/config"))),
		git("submodule add", contactsRemote, stages, writes(here)).values("-b --name"),
		git("submodule update", network, writes(here)),
		git("submodule foreach", runsScript(all)).wrapping(),
		git("bisect run", runs).wrapping(),
		git("lfs pull|fetch", network),
		git("init", plainly(events.WriteFile, either(first, here))).values("-b --initial-branch --template"),
		git("worktree add", writes(first)).values("-b -B --reason"),
		git("worktree remove", deletes(first)),
		git("worktree move", deletes(first), writes(last)),
		git("archive", writes(valueOf("-o --output"))).values("-o --output"),
		git("format-patch", unless("--stdout", writes(either(valueOf("-o"), here)))).values("-o"),
		git("bundle create", writes(first)),
		git("config get|list"),
		git("config set|unset", setsConfig).values("-f --file"),
		git("config", config).values("-f --file --type --default"),
		git("show|cat-file", showsSecret),
		git("credential fill", secret),
		git("credential-* get", secret),
		git("send-email", messages),
	}
}

// inRepository applies the -C options that come before git's subcommand. Later ones belong to the subcommand.
func inRepository(actions []action) action {
	return func(c *call) {
		outer := c.dir
		for i := 0; i+1 < len(c.args) && c.args[i].text != c.subcommands[0].text; i++ {
			if dir := c.args[i+1].text; c.args[i].text == "-C" && dir != "" {
				c.dir = c.resolve(dir)
			}
		}
		c.do(actions...)
		c.dir = outer
	}
}

// movesGuards counts a rename as a deletion only where the old name mattered.
func movesGuards(c *call) {
	for _, from := range allButLast(c) {
		if isGuard(events.DeleteFile, c.resolve(from.text)) {
			c.touch(events.DeleteFile, from)
		}
	}
}

func stages(c *call)   { c.effect(events.ModifyGitIndex, c.labelWith()) }
func records(c *call)  { c.effect(events.ModifyGitHistory, c.labelWith(c.operands...), c.hookRisk()...) }
func rewrites(c *call) { c.effect(events.ModifyGitHistory, c.labelWith(), events.RiskRewrite) }

// hookRisk returns skipHooks if the call turns git's hooks off, by an option or through a hook manager's variable.
func (c *call) hookRisk() []events.Risk {
	skips := c.has("--no-verify") || c.subcommands[0].text == "commit" && c.has("-n") && !slices.ContainsFunc(c.args, isUntrackedMode) ||
		slices.ContainsFunc(c.values("-c"), func(w word) bool { return matches("core.hookspath=*", strings.ToLower(w.text)) }) ||
		c.get("HUSKY").text == "0" || matches("0|false", c.get("LEFTHOOK").text) ||
		c.get("SKIP").text != "" || c.get("HUSKY_SKIP_HOOKS").text != "" || c.get("OVERCOMMIT_DISABLE").text != ""
	if skips && listed("commit push merge pull rebase am cherry-pick revert", c.subcommands[0].text) {
		return []events.Risk{events.RiskSkipHooks}
	}
	return nil
}

// isUntrackedMode is true of -uno and -unormal, whose n is no option.
func isUntrackedMode(w word) bool { return strings.HasPrefix(w.text, "-uno") }

func commits(c *call) {
	label, risks := c.labelWith(), c.hookRisk()
	if c.has("--amend") {
		label, risks = label+" --amend", append(risks, events.RiskRewrite)
	}
	if c.has("--no-verify -n") && slices.Contains(risks, events.RiskSkipHooks) {
		label += " --no-verify"
	}
	c.effect(events.ModifyGitHistory, label, risks...)
}

func integrates(c *call) {
	verb := c.subcommands[0].text
	switch {
	case c.has("--show-current-patch"):
	case c.has("--abort --quit --no-commit") || c.has("-n") && listed("cherry-pick revert", verb):
		stages(c)
	case verb == "rebase":
		c.effect(events.ModifyGitHistory, c.labelWith(c.operands...), append(c.hookRisk(), events.RiskRewrite)...)
		runsScript(valueOf("-x --exec"))(c)
	default:
		records(c)
	}
}

func reset(c *call) {
	revisions := c.operands[:max(0, len(c.operands)-c.afterDashes)]
	movesBranch := len(c.operands) == 1 && len(revisions) == 1 && !listed("HEAD @", revisions[0].text) &&
		(c.has("--hard --soft --mixed --keep --merge") || looksLikeRevision(revisions[0].text))
	if movesBranch {
		if c.has("--hard") {
			revisions = []word{{text: "--hard"}, revisions[0]}
		}
		c.effect(events.ModifyGitHistory, c.labelWith(revisions...), events.RiskRewrite)
	}
	c.do(unless("--soft", stages), when("--hard", writes(here)))
}

func looksLikeRevision(text string) bool {
	return matches("*~*|*^*|*@{*|*HEAD|origin/*|upstream/*|main|master", text) ||
		len(text) >= 7 && strings.Trim(text, "0123456789abcdef") == ""
}

func checkedOutPaths(c *call) []word {
	if c.has("--ours --theirs") || c.operand(0).text == "." {
		return c.operands
	}
	return c.operands[max(0, len(c.operands)-c.afterDashes):]
}

func restores(c *call) {
	if !c.has("-S --staged") || c.has("-W --worktree") {
		c.do(writes(all))
	}
}

func applies(c *call) {
	c.do(unless("--check --stat --numstat --summary", when("--cached --index -3 --3way", stages), unless("--cached", writes(here))))
}

// contactsRemote is an access to the host of the first operand. Of a remote's name, only the repository knows the host.
func contactsRemote(c *call) {
	switch remote := c.operand(0).text; {
	case isRemote(remote):
		c.connect(remote)
	case !isLocalRepository(remote):
		network(c)
	}
}

func isLocalRepository(remote string) bool {
	return isAbsolute(remote) || matches(".|..|./*|../*|file://*", remote)
}

func push(c *call) {
	dryWith("-n")(c)
	label, risks := c.labelWith(), c.hookRisk()
	forced := slices.ContainsFunc(allButFirst(c), func(w word) bool { return matches("+*|:*", w.text) && w.text != ":" })
	for _, o := range c.options {
		if listed("-f -d --force --force-with-lease --delete --mirror --prune", o.name) {
			label, forced = label+" "+o.name, true
			break
		}
	}
	if forced {
		risks = append(risks, events.RiskForce)
	}
	if c.has("--no-verify") {
		label += " --no-verify"
	}
	label += strings.TrimPrefix(c.labelWith(c.operands...), c.labelWith())
	c.effect(events.PublishRemote, label, risks...)
	contactsRemote(c)
}

func clone(c *call) {
	from := c.operand(0)
	if c.name != "git" || isRemote(from.text) || !from.known() {
		contactsRemote(c)
	}
	into := c.operand(1)
	if into.text == "" || strings.HasPrefix(into.text, "-") {
		into.text = strings.TrimSuffix(baseName(from.text[strings.LastIndexByte(from.text, ':')+1:]), ".git")
	}
	if c.touch(events.WriteFile, into); c.connected {
		c.store(into, download)
	}
}

func config(c *call) {
	if c.has("--unset --unset-all --remove-section") || len(c.operands) > 1 && !c.has("--get --get-all --get-regexp --get-urlmatch") {
		setsConfig(c)
	}
}

func setsConfig(c *call) {
	file := ".git/config"
	switch {
	case c.has("-f --file"):
		file = c.value("-f --file").text
	case c.has("--global"):
		file = "~/.gitconfig"
	case c.has("--system"):
		file = "/etc/gitconfig"
	}
	if strings.EqualFold(c.operand(0).text, "core.hooksPath") {
		c.do(changesGuard(file))
	} else {
		c.do(plainly(events.WriteFile, at(file)))
	}
}

// showsSecret is for git show REVISION:.env.
func showsSecret(c *call) {
	for _, object := range c.operands {
		if _, file, ok := strings.Cut(object.text, ":"); ok && c.holdsSecret(c.resolve(file)) {
			c.effect(events.AccessSecret, c.labelWith(object))
		}
	}
}
