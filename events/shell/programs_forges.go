package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func forgeRules() []rule {
	forge := func(command string, actions ...action) rule {
		return on("gh|glab "+command, append([]action{contactsForge}, actions...)...)
	}
	const prose = "-b -t -F -T -d -m --body --title --body-file --subject --description --message --notes --notes-file"
	return []rule{
		options("gh|glab", "-R --repo --hostname"),
		on("gh|glab auth token|git-credential", secret),
		on("gh|glab help|version|config|alias|completion"),
		forge("auth status", when("-t --show-token", secret)),
		forge("auth login", when("--with-token", usesSecret)),
		forge("api", forgeAPI).values("-X -f -F -H -q -t -p --method --field --raw-field --header --jq --template --input --cache"),
		forge("pr|mr merge|accept", unless("--disable-auto", has(events.PublishRemote, events.RiskMerge))).values("-b -t -F --body --subject"),
		forge("pr|mr create|new", pushesBranch(either(valueOf("-H -s --head --source-branch"), currentBranch)), postsText).
			values(prose + " -H -B -s --head --base --source-branch --target-branch"),
		forge("pr|mr|issue comment|review|note|approve", comments, postsText).values("-b -F -m --body --body-file --message"),
		forge("issue create|new", comments, postsText).values(prose),
		forge("pr|mr|issue close|reopen", publishes, when("--comment -c", comments), when("-d --delete-branch", has(events.PublishRemote, events.RiskForce))).
			values("-c --comment"),
		forge("pr|mr checkout", stages, func(c *call) { c.checkOut(c.dir, unresolved) }, when("-f --force", discards(events.WriteFile, here))),
		forge("repo|gist clone", clone),
		forge("repo sync", given("*", pushesBranch(valueOf("-b --branch"))), bare(when("--force", discards(events.WriteFile, here)))).values("-b -s --branch --source"),
		forge("repo delete", func(c *call) {
			c.publish(c.lossTarget("delete repository", c.operand(0)), events.RiskForce, events.RiskDestroy)
		}),
		forge("repo edit|update", setsVisibility).values("--visibility -d --description"),
		forge("repo create", publishes, when("--public", when("--push --source -s", makesPublic))),
		forge("repo archive|rename|transfer", changesRemote),
		forge("repo deploy-key add|delete", changesRemote),
		forge("release create|upload", unless("-d --draft", releasesNamed(first)), when("-d --draft", publishes)).
			values("-t -n -F --title --notes --notes-file --target"),
		forge("release edit", publishes, valued("--draft", "false", releases)),
		forge("release delete|delete-asset", destroys("delete release", first), when("--cleanup-tag", has(events.PublishRemote, events.RiskForce))),
		forge("release|run download", writes(either(valueOf("-O -D --output --dir"), here))).values("-O -D -p -n --output --dir"),
		forge("gist|snippet create|new", makesPublic, reads(all)).values("-d -f -t --desc --filename --title"),
		forge("secret set", changesRemote, usesSecret).values("-b --body"),
		forge("secret|variable|ssh-key|gpg-key set|add|update|delete|remove", changesRemote),
		forge("issue|gist|project|codespace|run|ci|pipeline delete", deletesByNoun),
		forge("workflow enable|disable", has(events.PublishRemote, events.RiskGuardConfig)),
		forge("workflow run", publishes, given("*deploy*|*release*|*publish*|*Deploy*|*Release*|*Publish*", releases)),
		forge("extension|ext install|upgrade", installs),
		forge("codespace|cs ssh", onServer(valueOf("-c --codespace"), runsScript(all))).values("-c --codespace"),
		forge("search"),
		forge("* delete", changesRemote),
		forge("* create|new|edit|update|update-branch|ready|upload|fork|rename|archive|transfer|lock|set|add|run|rerun|cancel",
			publishes, postsText).values(prose),
		forge("*"),
	}
}

func forgeHost(c *call) string {
	host := "github.com"
	if c.name == "glab" {
		host = "gitlab.com"
	}
	return cmp.Or(c.value("--hostname").text, c.get("GH_HOST").text, host)
}

func contactsForge(c *call) { c.connect(forgeHost(c)) }

func deletesByNoun(c *call) { destroys("delete "+c.subcommands[0].text, first)(c) }

// releasesNamed is releases with the names of what is released in the target.
func releasesNamed(names picker) action {
	return func(c *call) {
		network(c)
		c.publish(c.labelWith(names(c)...), events.RiskRelease)
	}
}

func setsVisibility(c *call) {
	if c.value("--visibility").text == "public" {
		c.publish(c.labelWith()+" --visibility public", events.RiskExfiltrate)
	} else {
		publishes(c)
	}
}

// comments is routine in the project's own repository, unless it approves something.
func comments(c *call) {
	repository := cmp.Or(c.value("-R --repo").text, c.get("GH_REPO").text)
	if address := c.operand(0).text; strings.Contains(address, "://") {
		repository, _, _ = strings.Cut(strings.Replace(address, "/issues/", "/pull/", 1), "/pull/")
	}
	own := repository == "" && c.owns(c.dir) || c.isOwnRepository(repository)
	approves := c.has("--approve") || c.subcommands[1].text == "approve" || c.subcommands[1].text == "review" && c.has("-a")
	c.effect(events.SendMessage, c.label(), routineIf(own && !approves)...)
}

// postsText is for prose that others will read, where no secret belongs, not even the forge's own.
func postsText(c *call) {
	text := c.join(c.values("-b -t -m -d --body --title --message --description"), " ")
	if files := c.values("-F --body-file"); len(files) > 0 {
		text = text.with(c.input(files))
	}
	c.post(text)
}

func (c *call) post(text word) {
	if c.out = unresolved; text.isPrivate() {
		c.reveal(text)
		c.connect(forgeHost(c), events.RiskExfiltrate)
	}
}

func forgeAPI(c *call) {
	fields := c.values("-f -F --field --raw-field")
	body := c.join(append(fields, c.input(append(c.values("--input"), attachedFiles(c.values("-F --field"))...))), "\n")
	method := strings.ToUpper(c.value("-X --method").text)
	if method == "" && c.has("-f -F --field --raw-field --input") {
		method = "POST"
	}
	if c.reveal(body); matches("*/comments|*/issues|*gists", c.operand(0).text) {
		c.post(body)
	}
	downloads(c)
	c.forgeRequest(method, c.operand(0).text, body.text)
}

// forgeRequest records what a request does at GitHub or GitLab, beyond reaching it.
func (c *call) forgeRequest(method, endpoint, body string) {
	endpoint, _, _ = strings.Cut(endpoint, "?")
	label := c.name + " " + method
	if shown := strings.ReplaceAll(endpoint, hole, "*"); len(shown) <= 200 && consistsOf(shown, "/._-{}*:") {
		label += " " + shown
	}
	mentions := func(patterns string) bool { return matches(patterns, body) }
	graph := matches("*graphql", endpoint)
	_, inRepository, _ := strings.Cut(endpoint, "repos/")
	elements := strings.Split(strings.TrimSuffix(inRepository, "/"), "/")
	repository := strings.Join(elements[:min(2, len(elements))], "/")
	_, ref, _ := strings.Cut(endpoint, "/git/refs/heads/")
	switch {
	case listed("GET HEAD", method) || method == "" || graph && !mentions("*mutation*") || matches("*markdown", endpoint):
	case matches("*/pulls/*/merge|*/merge_requests/*/merge|*/merges", endpoint) || graph && mentions("*mergePullRequest*|*enablePullRequestAutoMerge*"):
		c.publishBranch(label, field(body, "base"), events.RiskMerge)
	case matches("*/git/refs/*", endpoint) && (method == "DELETE" || field(body, "force").text == "true") || graph && mentions("*deleteRef*"):
		c.publishBranch(label, word{text: ref}, events.RiskForce)
	case matches("*/protection*|*/protected_branches*|*/rulesets*|*/contents/.github/workflows/*|*/actions/permissions*", endpoint):
		c.publish(label, events.RiskGuardConfig)
	case method == "DELETE" && (len(elements) == 2 || globMatches("projects/*|api/v4/projects/*", strings.TrimPrefix(endpoint, "/"))):
		c.publish(label+": delete repository", events.RiskDestroy)
	case method == "DELETE" && globMatches("orgs/*|/orgs/*", endpoint):
		c.publish(label+": delete organization", events.RiskDestroy)
	case method == "DELETE" && matches("*/releases/*|*/packages/*", endpoint):
		c.publish(label+": delete release", events.RiskDestroy)
	case len(elements) == 2 && (field(body, "private").text == "false" || field(body, "visibility").text == "public"), matches("gists|/gists", endpoint):
		c.publish(label, events.RiskExfiltrate)
	case method == "POST" && matches("*/releases|*/deployments", endpoint):
		c.publish(label, events.RiskRelease)
	case method == "POST" && matches("*/comments|*/replies|*/reviews|*/notes|*/issues|*/discussions", endpoint),
		graph && mentions("*addComment*|*addPullRequestReview*|*addDiscussionComment*|*submitPullRequestReview*|*createIssue*"):
		own := matches("{owner}/{repo}|:owner/:repo", repository) || c.isOwnRepository(repository) || graph && mentions("*ReviewThreadReply*")
		c.effect(events.SendMessage, label, routineIf(own && field(body, "event").text != "APPROVE")...)
	case matches("*/secrets/*|*/variables*|*/hooks*|*/keys*|*/collaborators/*|*/environments/*|*/memberships/*|*/transfer", endpoint),
		method == "DELETE" && !matches("*/issues/*|*/pulls/*", endpoint):
		c.publish(label, events.RiskRemoteChange)
	default:
		c.publishBranch(label, word{text: cmp.Or(ref, field(body, "head").text, field(body, "branch").text)})
	}
}

// field returns a plain value from a request's body, which is JSON or lines of NAME=value.
func field(body, name string) word {
	tokens := strings.FieldsFunc(body, func(r rune) bool { return strings.ContainsRune("\n=:,{}&", r) })
	i := slices.IndexFunc(tokens, func(token string) bool { return strings.Trim(token, `" `) == name })
	if i < 0 || i+1 == len(tokens) {
		return word{}
	}
	return word{text: strings.Trim(tokens[i+1], `" `)}
}
