package shell

func hostingRules() []rule {
	const hosts = "vercel|vc|netlify|ntl|fly|flyctl|wrangler|firebase|railway|heroku|supabase|eas|surge"
	return []rule{
		options(hosts, "-a -C -e --app --command --file --env --project --scope --confirm --cwd --config --only"),
		on("vercel|vc env pull", network, exposesSecret, writes(either(first, at(".env.local")))),
		on("heroku config|config:get|auth:token|pg:credentials:url|redis:credentials", network, secret),
		on("netlify|ntl env:get|env:list", network, secret),
		on("netlify|ntl env:clone", changesRemote),
		on("fly|flyctl auth token", secret),
		on("fly|flyctl tokens create", network, secret),
		on("railway variables|variable", network, when("--set", changesRemote), unless("--set", bare(secret), given("list", secret), byVerb)),
		on("supabase projects api-keys", network, secret),
		on("firebase functions:secrets:access|functions:config:get|login:ci", network, secret),
		on("vercel|heroku domains|domains:buy buy", spends),
		on("heroku addons:create", spends),
		on("heroku ps:scale|ps:resize", spends, changesRemote),
		on("fly|flyctl scale count|vm|memory", spends, changesRemote),
		on("heroku pg:reset", destroys("empty database", nothing)),
		on("heroku pg:psql|psql", inService, runsSQL(valueOf("-c --command"))).values("-c"),
		on("heroku run|run:detached|ps:exec", network, onServer(valueOf("-a --app"), remoteShell)),
		on("fly|flyctl ssh console", network, onServer(valueOf("-a --app"), runsScript(valueOf("-C --command")), unless("-C --command", interactive))),
		on("fly|flyctl postgres|pg|mpg connect", inService, runsSQL(nothing)),
		on("railway connect", inService, runsSQL(nothing)),
		on("railway run", inService, usesSecret, runs).wrapping(),
		on("railway ssh", network, onServer(nothing, remoteShell)),
		on("wrangler d1 execute *", when("--remote", inService), runsSQL(valueOf("--command"))),
		on("wrangler d1 migrations", when("--remote", byVerb)),
		on("wrangler d1|kv|r2|kv:*", unless("--local", byVerb)),
		on("wrangler pages dev"),
		on("supabase db reset", when("--linked --db-url", inService), loses("empty database", nothing)),
		on("supabase stop", when("--no-backup", loses("delete volumes", nothing))),
		on("supabase db diff|lint|start"),
		on("supabase status"),
		on("supabase migration", when("--linked", changesRemote)),
		on(hosts + " dev|build|init|synth|types|start|stop|serve|help|version|local|gen|emulators:*|test|package|validate|telemetry|use|link|completion"),
		on("eas update", releases),
		on(hosts+" *", byVerb),
		on("vercel|vc|surge", unless("-v", releases)),

		on("stripe charges|payment_intents|payouts|transfers|refunds|subscriptions|invoices create|confirm|capture|pay", spends),
		on("stripe config", when("--list", secret)),
		on("stripe *", network, withVerb("delete|cancel", byVerb)),
		on("twilio phone-numbers:buy*|api:core:incoming-phone-numbers:create", spends),
		on("cast send", spends),
		on("solana transfer", spends),
		on("bitcoin-cli sendtoaddress|sendmany", spends),
	}
}

// inService is for a call that works on a machine which its service picks.
func inService(c *call) {
	network(c)
	c.otherMachine = UnknownMachine
}

// serviceRules covers the clients of other services. They share their verbs, so a name is enough to add one.
func serviceRules() []rule {
	const clients = "modal|render|koyeb|deployctl|dokku|caprover|cf|oci|ibmcloud|linode-cli|linode|vultr-cli|scw|civo|openstack|aliyun|exo|" +
		"runpodctl|vastai|sky|nomad|consul|flux|argo|argocd|velero|tkn|kn|shopify|sanity|convex|neon|neonctl|pscale|turso|atlas|upstash|" +
		"nhost|coolify|appwrite|northflank|scalingo|clever|platform|upsun|terminus|porter|qovery|aptible|convox|xata|avn|ccloud|tiger|" +
		"databricks|snow|kaggle|wandb|cog|sentry-cli|circleci|bk|buildkite-agent|drone|travis|jira|linear|tea|fastly|flarectl|cli53|akamai|" +
		"dnscontrol|auth0|okta|pd|newrelic|datadog-ci|ldcli|algolia|temporal|confluent|ceph|rbd|rados|radosgw-admin|jf|jfrog|gitlab-runner"
	const local = "dev|build|init|new|help|version|completion|config|validate|fmt|lint|template|synth|package|agent|codegen|envsubst|local"
	return []rule{
		on("linode-cli|linode|vultr-cli|civo|openstack|runpodctl|vastai linodes|instance|server|lke|kubernetes|create create|cluster-create|pod|pods|instance", spends),
		on("scw|oci instance|compute server|instance create|launch", spends),
		on("sky launch", spends),
		on("jira|linear|tea issue|issues|comment create|comment|add", messages),
		on("nomad run", releases),
		on("nomad job run", releases),
		on("temporal server"),
		on("nomad stop|job", when("-purge", destroys("delete job", last)), unless("-purge", byVerb)).singleDash(),
		on("fastly purge", changesRemote),
		on("flarectl zone purge", changesRemote),
		on("octodns-sync", when("--doit", changesRemote)),
		on("turso db shell *", inService, runsSQL(all)),
		on("pscale shell", inService, runsSQL(nothing)),
		on("snow sql", inService, runsSQL(valueOf("-q --query"))).values("-q --query"),
		on("atlas schema clean", inService, loses("empty database", nothing)),
		on("atlas migrate|schema", given("apply", migrates)),
		on("neon|neonctl connection-string|cs", network, secret),
		on("convex env list|get", network, secret),
		on("sf|sfdx org display", network, secret),
		on("sf project deploy start|quick", releases),
		on("convex import", when("--replace --replace-all", destroys("overwrite table", nothing)), changesRemote),
		on("jenkins-cli", given("delete-*", destroys("delete job", last)), given("disable-*|clear-queue|restart|shutdown|groovy", changesRemote)),
		on("java", valued("-jar", "*jenkins-cli.jar", as("jenkins-cli"))).values("-jar -cp -s -auth").singleDash(),
		on(clients + " " + local),
		on(clients+" *", byVerb),
		on("func azure functionapp publish", releases),
		on("cap|mina|dep", unless("-T --tasks", given("deploy|deploy:*", releases))),
		on("fastlane", given("deliver|pilot|supply|release|beta|upload_to_*", releases)),
	}
}

func queueRules() []rule {
	const brokers = "-s -H --server --host --bootstrap-server --brokers --zookeeper"
	atBroker := addressedBy(brokers, "")
	return []rule{
		options("kafka-topics|kafka-delete-records|kafka-consumer-groups|kafka-configs|kafka-acls|rpk|nats|rabbitmqadmin", brokers+" --topic --group"),
		on("kafka-topics", atBroker, when("--delete", loses("delete topic", valueOf("--topic"))), when("--create --alter", changesData)),
		on("kafka-delete-records", atBroker, loses("empty topic", nothing)),
		on("kafka-consumer-groups", atBroker, when("--delete --delete-offsets", loses("delete consumer group", valueOf("--group"))),
			when("--execute", loses("overwrite offsets of", valueOf("--group")))),
		on("kafka-configs|kafka-acls", atBroker, when("--alter --add --remove", changesData)),
		on("rabbitmqctl delete_user|clear_permissions|set_permissions|add_user", grants),
		on("rpk topic|group delete|trim-prefix", atBroker, loses("delete topic", all)),
		on("nats stream|str|s|kv|object|obj|consumer|account rm|del|delete|purge", atBroker, loses("delete stream", first)),
		options("rabbitmqctl", "-n -p --node --vhost"),
		on("rabbitmqctl purge_queue|delete_queue", loses("empty queue", first)),
		on("rabbitmqctl delete_vhost|reset|force_reset|forget_cluster_node", loses("delete queues", nothing)),
		on("rabbitmqadmin delete|purge", atBroker, loses("delete queue", prefixed("name="))),
		on("pulsar-admin topics|namespaces|tenants delete*|clear-backlog|truncate", loses("delete topic", first)),
		on("celery purge", loses("empty queues", nothing)),
		options("celery", "-A -b --app --broker"),
	}
}
