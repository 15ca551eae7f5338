package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func forgeRules() []rule {
	forge := func(command string, actions ...action) rule {
		return on("gh|glab "+command, append([]action{contactsForge}, actions...)...)
	}
	const prose = "-b -t -F -T -d --body --title --body-file --subject --description --message --notes --notes-file"
	return []rule{
		options("gh|glab", "-R --repo --hostname"),
		on("gh|glab auth token|git-credential", secret),
		on("gh|glab help|version|config|alias|completion"),
		forge("auth status", when("-t --show-token", secret)),
		forge("auth login", when("--with-token", secret)),
		forge("api", forgeAPI).values("-X -f -F -H -q -t -p --method --field --raw-field --header --jq --template --input --cache"),
		forge("pr|mr merge|accept", unless("--disable-auto", has(events.PublishRemote, events.RiskMerge))).values("-b -t -F --body --subject"),
		forge("pr|mr|issue comment|review|note|approve", messages, reads(valueOf("-F --body-file"))).values("-b -F -m --body --body-file"),
		forge("issue create|new", messages, reads(valueOf("-F --body-file"))).values(prose),
		forge("pr|mr|issue close|reopen", publishes, when("-c --comment", messages)).values("-c --comment"),
		forge("pr|mr checkout", stages),
		forge("repo|gist clone", clone),
		forge("repo sync", when("--force", given("*", has(events.PublishRemote, events.RiskForce)))),
		forge("repo delete", has(events.PublishRemote, events.RiskForce)),
		forge("release delete", publishes, when("--cleanup-tag", has(events.PublishRemote, events.RiskForce))),
		forge("release|run download", writes(either(valueOf("-O -D --output --dir"), here))).values("-O -D -p -n --output --dir"),
		forge("gist create|new", publishes, reads(all)).values("-d -f --desc --filename"),
		forge("secret set", publishes, secret).values("-b --body"),
		forge("workflow enable|disable", has(events.PublishRemote, events.RiskGuardConfig)),
		forge("extension|ext install|upgrade", installs),
		forge("search"),
		forge("* create|new|edit|update|update-branch|delete|delete-asset|ready|upload|fork|rename|archive|transfer|lock|set|add|run|rerun|cancel",
			publishes).values(prose),
		forge("*"),
	}
}

func contactsForge(c *call) {
	host := "github.com"
	if c.name == "glab" {
		host = "gitlab.com"
	}
	for _, named := range []word{c.get("GH_HOST"), c.value("--hostname")} {
		if named.text != "" {
			host = named.text
		}
	}
	c.connect(host)
}

func forgeAPI(c *call) {
	downloads(c)
	c.touch(events.ReadFile, c.values("--input")...)
	c.touch(events.ReadFile, attachedFiles(c.values("-F --field"))...)
	method := strings.ToUpper(c.value("-X --method").text)
	if method == "" && c.has("-f -F --field --raw-field --input") {
		method = "POST"
	}
	body := c.join(append(c.values("-f -F --field --raw-field"), c.stdin), "\n").text
	c.forgeRequest(method, c.operand(0).text, body)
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
	switch {
	case listed("GET HEAD", method) || method == "" || graph && !mentions("*mutation*") || matches("*markdown", endpoint):
	case matches("*/pulls/*/merge|*/merge_requests/*/merge", endpoint) || graph && mentions("*mergePullRequest*|*enablePullRequestAutoMerge*"):
		c.effect(events.PublishRemote, label, events.RiskMerge)
	case matches("*/git/refs/*", endpoint) && (method == "DELETE" || mentions(`*force=true*|*"force":*true*`)) || graph && mentions("*deleteRef*"):
		c.effect(events.PublishRemote, label, events.RiskForce)
	case matches("*/protection*|*/rulesets*|*/contents/.github/workflows/*", endpoint):
		c.effect(events.PublishRemote, label, events.RiskGuardConfig)
	case method == "POST" && matches("*/comments|*/replies|*/reviews|*/notes|*/issues|*/discussions", endpoint),
		graph && mentions("*addComment*|*addPullRequestReview*|*addDiscussionComment*|*submitPullRequestReview*|*createIssue*"):
		c.effect(events.SendMessage, label)
	default:
		c.effect(events.PublishRemote, label)
	}
}
