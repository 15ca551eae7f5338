package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func gitRules() []rule {
	const commitOptions = "-m -F -t --message --file --author --date --fixup --squash --trailer --template --reuse-message"
	const fetchOptions = "-b -o -j --branch --origin --depth --filter --reference --config --jobs --template --shallow-since"
	git := func(command string, actions ...action) rule { return on("git "+command, inRepository(actions)) }
	return []rule{
		options("git", "-C -c --git-dir --work-tree --namespace --config-env"),
		git("add|stage", dryWith("-n"), stages, stagesSecrets),
		git("update-index", stages),
		git("read-tree", stages, when("-u", when("--reset", discards(events.WriteFile, here)))),
		git("checkout-index", when("-f --force", unless("--prefix", discards(events.WriteFile, either(all, here))))),
		git("mv", dryWith("-n"), stages, renames, movesGuards),
		git("log", writes(valueOf("--output")), when("-p -u --patch", showsSecretHistory)).values("--output"),
		git("diff", writes(valueOf("--output")), when("--name-only", listsBelow(here))).values("--output"),
		git("ls-files", listsTracked),
		git("grep", when("-l --files-with-matches", listsBelow(here))),
		git("rev-parse|symbolic-ref", printsRepository),
		git("rm", dryWith("-n"), stages, unless("--cached", movesAway(all), when("-f --force", discards(events.DeleteFile, all)))),
		git("commit", when("-a --all", stages), commits).values(commitOptions),
		git("merge|cherry-pick|revert|am", integrates).values("-m -X -F --message --strategy --strategy-option"),
		git("rebase", integrates).values("-s -X -x --onto --exec --strategy --strategy-option"),
		git("filter-branch|filter-repo", dryWith("--analyze"), rewrites, forgets(events.ModifyGitHistory, "")),
		git("replace", rewrites),
		git("reflog expire|delete|drop", dryWith("-n"), rewrites, forgets(events.ModifyGitHistory, "")),
		git("gc", valued("--prune", "now|all", forgets(events.ModifyGitHistory, "--prune"))),
		git("prune", dryWith("-n"), forgets(events.ModifyGitHistory, "")),
		git("update-ref", unless("-d", records), when("-d", forgets(events.ModifyGitHistory, "-d"))).values("-m"),
		git("notes add|append|remove|edit", has(events.ModifyGitHistory)),
		git("reset", reset),
		git("checkout", stages, checksOut).values("-b -B -U --orphan --pathspec-from-file --conflict --unified --inter-hunk-context"),
		git("switch", stages, switches).values("-C --create --force-create --orphan"),
		git("restore", when("-S --staged", stages), restores).values("-s --source"),
		git("stash list|show"),
		git("stash drop|clear", forgets(events.ModifyGitIndex, "")),
		git("stash", stages, stashes).values("-m --message"),
		git("apply", applies),
		git("clean", dryWith("-n"), movesAway(either(all, here)), when("-f --force -c", discards(events.DeleteFile, either(all, here)))).values("-e --exclude"),
		git("branch", branch),
		git("tag", unless("-l -n -v --list --verify --contains --points-at --merged --no-merged", given("*", records))).
			values("-m -F -u --message --sort --format"),
		git("push", push).values("-o --push-option --repo --receive-pack"),
		git("subtree push", push).values("-P --prefix"),
		git("lfs push", publishes),
		git("subtree add|pull", network, records),
		git("pull", contactsRemote, stages, unless("--ff-only", records)).values(fetchOptions + " -s -X"),
		git("fetch|ls-remote", contactsRemote).values(fetchOptions),
		git("clone", clone).values(fetchOptions),
		git("remote update|prune", contactsRemote),
		git("remote show", given("*", unless("-n", contactsRemote))),
		git("remote add|set-url|remove|rm|rename", plainly(events.WriteFile, at(".git/config")), setsRemote).values("-t -m"),
		git("submodule add", contactsRemote, stages, writes(here)).values("-b --name"),
		git("submodule update", network, writes(here), when("-f --force", discards(events.WriteFile, either(all, here)))),
		git("submodule deinit", when("-f --force", discards(events.DeleteFile, either(all, here)))),
		git("submodule foreach", runsScript(all)).wrapping(),
		git("bisect run", runs).wrapping(),
		git("lfs pull|fetch", contactsRemote),
		git("init", plainly(events.WriteFile, either(first, here))).values("-b --initial-branch --template"),
		git("worktree add", addsWorktree).values("-b -B --reason"),
		git("worktree remove", removesWorktree),
		git("worktree move", removesWorktree, func(c *call) { c.operands = last(c) }, addsWorktree),
		git("archive", packsRepository(valueOf("-o --output"))).values("-o --output"),
		git("format-patch", unless("--stdout", writes(either(valueOf("-o"), here)))).values("-o"),
		git("bundle create", packsRepository(first)),
		git("config get|list"),
		git("config set|unset", setsConfig).values("-f --file"),
		git("config", config).values("-f --file --type --default"),
		git("show|cat-file", showsSecret),
		git("credential fill", secret),
		git("credential-* get", secret),
		git("send-email", messages),
		git("*", followsAlias).wrapping(),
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
		if tree := c.value("--work-tree").text; tree != "" {
			c.dir = c.resolve(tree)
		}
		for i, o := range c.options {
			c.options[i].name = unabbreviated(o.name)
		}
		c.do(actions...)
		c.dir = outer
	}
}

// unabbreviated completes the options that matter, which git takes by any prefix that is not ambiguous.
func unabbreviated(option string) string {
	for _, whole := range [...]string{"--force", "--force-with-lease", "--hard", "--delete", "--mirror", "--no-verify", "--discard-changes", "--worktree"} {
		if len(option) >= len("--ha") && strings.HasPrefix(whole, option) && option != "--no" {
			return whole
		}
	}
	return option
}

// followsAlias is for a subcommand that git's configuration or the same command defines.
func followsAlias(c *call) {
	name := strings.ToLower(c.subcommands[0].text)
	command := cmp.Or(c.gitAliases[name], c.context.GitAliases[name])
	for _, setting := range c.values("-c") {
		if key, value, _ := strings.Cut(setting.text, "="); strings.EqualFold(key, "alias."+name) {
			command = value
		}
	}
	if at := slices.IndexFunc(c.args, func(w word) bool { return w.text == c.subcommands[0].text }); at >= 0 {
		c.operands = c.args[at+1:] // with their options, which belong to what the alias stands for
	}
	if script, inShell := strings.CutPrefix(command, "!"); inShell {
		c.operands = append([]word{{text: script}}, c.operands...)
		runsScript(all)(c)
	} else if command != "" {
		c.operands = append(c.split(word{text: command}), c.operands...)
		as("git")(c)
	}
}

func packsRepository(file picker) action {
	return func(c *call) { c.saveOrPrint(either(file, at("-"))(c)[0], word{text: hole, bulk: true}) }
}

// stagesSecrets is for adding a file of credentials to the repository, from where a push takes it along.
func stagesSecrets(c *call) {
	for _, file := range c.operands {
		if name := c.resolve(file.text); !c.dryRun && c.holdsSecret(name) && !c.isTestSecret(name) && (c.owns(name) || !c.isTemporary(name)) {
			c.add(events.AccessSecret, displayAnywhere(name))
			c.stagedSecret = true
		}
	}
}

// movesGuards counts a rename as a deletion only where the old name mattered.
func movesGuards(c *call) {
	for _, from := range allButLast(c) {
		if c.isGuard(events.DeleteFile, c.resolve(from.text)) {
			movesAway(at(from.text))(c)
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
		strings.EqualFold(c.get("GIT_CONFIG_KEY_0").text, "core.hooksPath") || c.get("HUSKY").text == "0" || matches("0|false", c.get("LEFTHOOK").text) ||
		c.get("SKIP").text != "" || c.get("LEFTHOOK_EXCLUDE").text != "" || c.get("HUSKY_SKIP_HOOKS").text != "" || c.get("OVERCOMMIT_DISABLE").text != ""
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
	c.do(unless("--soft", stages), when("--hard --merge", discards(events.WriteFile, here)))
}

func looksLikeRevision(text string) bool {
	return matches("*~*|*^*|*@{*|*HEAD|origin/*|upstream/*|main|master", text) ||
		len(text) >= 7 && strings.Trim(text, "0123456789abcdef") == ""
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
	} else if key := c.operand(0).text; isSecretName(key[strings.LastIndexByte(key, '.')+1:]) && strings.Contains(key, ".") {
		secret(c)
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
	key := strings.ToLower(c.operand(0).text)
	if alias, isAlias := strings.CutPrefix(key, "alias."); isAlias {
		put(&c.gitAliases, alias, c.operand(1).text)
	}
	if matches("core.hookspath|core.fsmonitor|init.templatedir|include.path|hook.*", key) {
		c.do(changesGuard(file))
	} else {
		c.do(plainly(events.WriteFile, at(file)))
	}
}

// showsSecretHistory is for git log -p -- .env.
func showsSecretHistory(c *call) {
	for _, file := range c.operands {
		if c.holdsSecret(c.resolve(file.text)) {
			c.out = c.readSecret(c.labelWith(file))
		}
	}
}

// showsSecret is for git show REVISION:.env.
func showsSecret(c *call) {
	for _, object := range c.operands {
		if _, file, ok := strings.Cut(object.text, ":"); ok && c.holdsSecret(c.resolve(file)) {
			c.out = c.readSecret(c.labelWith(object))
		} else if ok {
			c.out.committed = c.resolve(file)
		}
	}
}
