package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// serviceRules covers the clients of hosting and other services. They share their verbs, so a name is enough to add one.
func serviceRules() []rule {
	const clients = "modal|render|koyeb|deployctl|dokku|caprover|azd|copilot|cf|oci|ibmcloud|linode-cli|linode|vultr-cli|scw|civo|openstack|" +
		"runpodctl|vastai|sky|nomad|consul|flux|argo|argocd|velero|tkn|kn|helmfile|kapp|cdktf|chalice|zappa|shopify|sanity|convex|" +
		"neon|neonctl|pscale|turso|atlas|databricks|snow|bq|kaggle|wandb|cog|sentry-cli|circleci|bk|jira|linear|tea|s3cmd|azcopy|b2"
	const local = "dev|build|init|new|help|version|completion|config|validate|fmt|lint|template|synth|package|agent|codegen|envsubst"
	const changes = "deploy|publish|push|apply|sync|up|upload|put|create|update|delete|destroy|rm|mk|load|rollback|promote|submit|reconcile|bootstrap"
	return []rule{
		on("linode-cli|linode|vultr-cli|civo|openstack|runpodctl|vastai linodes|instance|server|lke|kubernetes|create create|cluster-create|pod|pods|instance", spends),
		on("scw|oci instance|compute server|instance create|launch", spends),
		on("sky launch", spends),
		on("jira|linear|tea issue|issues|comment create|comment|add", messages),
		on("nomad run|stop", publishes),
		on("nomad job run|stop", publishes),
		on(clients + " " + local),
		on(clients+" *", network, withVerb(changes, publishes)),
		on("func azure functionapp publish", publishes),
		on("cap|mina|dep", unless("-T --tasks", given("deploy|deploy:*", publishes))),
		on("fastlane", given("deliver|pilot|supply|upload_to_*", publishes)),
		on("rails|rake credentials:show|credentials:edit|credentials:fetch|secrets:show", secret),
	}
}

func databaseRules() []rule {
	const valued = "-h -U -d -u -p -P -a --host --dbname --username --user --port --uri"
	const dumpFile = "-f -r -o --file --result-file --out --output"
	return []rule{
		on("pg_dump|pg_dumpall|mysqldump|mongodump|mongoexport", database, writes(valueOf(dumpFile))).values(valued + " -F " + dumpFile),
		on("psql|pgcli|pgbench|pg_restore|pg_isready|createdb|dropdb|mysql|mysqladmin|mariadb|redis-cli|valkey-cli|mongosh|mongo|"+
			"mongorestore|mongoimport|clickhouse-client", database).values(valued),
		on("sqlite3|duckdb *", sqlite).singleDash().values("-cmd -c -init -separator -nullvalue"),
	}
}

// database is a network access only if it names a host; otherwise the client uses a local socket.
func database(c *call) {
	c.do(connects(valueOf("-h --host --uri")))
	for _, w := range append(c.values("-d -u --dbname"), c.operands...) {
		if matches("postgres*://*|mysql://*|redis*://*|mongodb*://*", w.text) || matches("*_URL|*_URI", w.variable) {
			c.connect(w.text)
		}
	}
}

// sqlite writes its database if a statement starts with a verb that changes it, and the files that dot commands name.
func sqlite(c *call) {
	script := c.join(append(append(c.values("-cmd -c"), c.operands...), c.stdin), "\n").text
	if !c.spend(len(script)) {
		return
	}
	for statement := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(statement), " ")
		switch verb = strings.ToLower(verb); {
		case listed(".backup .save .output .once", verb) && rest != "stdout":
			c.touch(events.WriteFile, word{text: strings.Trim(rest, `'" `)})
		case listed("insert update delete create drop alter replace vacuum .import .restore", verb) && c.subcommands[0].text != ":memory:":
			c.touch(events.WriteFile, c.subcommands[0])
		}
	}
}

// versionControlRules covers systems other than git. Their commits count as git's do.
func versionControlRules() []rule {
	commits := has(events.ModifyGitHistory)
	return []rule{
		options("hg|sl|jj|svn|gt", "-R -m -r -b --repository --message --revision --username"),
		on("hg|sl push", publishes),
		on("jj git push", publishes),
		on("gt submit|ss", publishes),
		on("svn commit|ci|import", publishes),
		on("jj git clone", clone),
		on("hg|sl|svn clone|checkout|co|export", given("*://*|*@*:*", clone)),
		on("jj git fetch", network),
		on("hg|sl|gt pull|incoming|outgoing|sync|get", network),
		on("svn update|up", network, writes(here)),
		on("hg|sl|jj|gt commit|ci|new|describe|desc|create|merge|backout|graft", commits),
		on("hg|sl|jj|gt rebase|amend|squash|split|abandon|histedit|strip|modify|restack", rewrites),
		on("hub push|pull-request|release|create|fork", publishes),
		on("dvc push", publishes),
		on("dvc pull|fetch|get|import", network, writes(here)),
		on("bfg", rewrites),
	}
}
