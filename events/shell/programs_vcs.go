package shell

import "github.com/huoban-ledger/hbledger/events"

// versionControlRules covers systems other than git. Their commits count as git's do.
func versionControlRules() []rule {
	commits := has(events.ModifyGitHistory)
	overwrites := discards(events.WriteFile, either(all, here))
	return []rule{
		options("hg|sl|jj|svn|gt", "-m -r -b -B --repository --message --revision --username --bookmark --branch --to"),
		on("hg|sl push", pushesBranch(valueOf("-b -B --branch --bookmark --to"))),
		on("jj git push", pushesBranch(valueOf("-b --bookmark --branch"))),
		on("gt submit|ss", pushesBranch(nothing)),
		on("svn commit|ci|import", publishes),
		on("jj git clone", clone),
		on("hg|sl|svn clone|checkout|co|export", given("*://*|*@*:*", clone)),
		on("jj git fetch", network),
		on("hg|sl|gt pull|incoming|outgoing|sync|get", network),
		on("svn update|up", network, writes(here)),
		on("svn delete|del|rm", given("*://*", connects(first), has(events.PublishRemote, events.RiskForce))),
		on("hg|sl|svn|jj revert|restore", dryWith("-n"), overwrites),
		on("hg|sl update|up|goto", when("-C --clean", discards(events.WriteFile, here))),
		on("hg|sl purge|clean", dryWith("-p --print"), discards(events.DeleteFile, either(all, here))),
		on("hg|sl|jj|gt commit|ci|new|describe|desc|create|merge|backout|graft", commits),
		on("hg|sl|jj|gt rebase|amend|squash|split|abandon|histedit|strip|modify|restack", rewrites),
		on("hub pull-request", pushesBranch(either(valueOf("-h --head"), currentBranch))).values("-h -b -m --head --base"),
		on("hub release create", releases),
		on("hub create|fork", publishes),
		on("hub", func(c *call) { c.out = c.run(append([]word{{text: "git"}}, c.args...), c.stdin) }),
		on("dvc push", publishes),
		on("dvc pull|fetch|get|import", network, writes(here)),
		on("dvc gc|destroy", loses("delete data", nothing)),
		on("bfg", rewrites),
	}
}
