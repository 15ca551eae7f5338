package shell

import (
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// Changing what runs in a cloud is publishRemote. It is spendMoney only where it starts something billed by the hour.
func cloudRules() []rule {
	const terraform = "terraform|tofu|terragrunt"
	const hosts = "vercel|netlify|fly|flyctl|wrangler|firebase|railway|serverless|sls|sst|cdk|sam|eb|heroku|supabase|amplify|eas|kamal|surge"
	const changes = "create|delete|update|deploy|set|add|remove|start|stop|restart|resize|submit|up|import|upload|upload-batch|patch"
	return []rule{
		options("aws", "--profile --region --output --query --endpoint-url --exclude --include --acl --cache-control --content-type"),
		on("aws configure get", given("*secret*|*token*|*access_key*", secret)),
		on("aws configure export-credentials", secret),
		on("aws configure set", writes(at("~/.aws/config"))),
		on("aws configure"),
		on("aws s3 cp|sync|mv", transfers, prunes, network),
		on("aws s3 rm|mb|rb", publishes),
		on("aws secretsmanager *get-secret-value", network, secret),
		on("aws ssm get-parameter*", network, when("--with-decryption", secret)),
		on("aws ecr|ecr-public|sts|kms|eks|iam|codeartifact get-login*|assume-role*|get-*token|decrypt|create-access-key", network, secret),
		on("aws ses|sesv2|sns|sqs send-*|publish*", messages),
		on("aws iam attach-*|detach-*|put-*-policy|add-user-to-group|update-assume-role-policy", publishes, grants),
		on("aws s3api put-*-acl|put-bucket-policy", publishes, grants),
		on("aws ec2|rds|eks|emr|redshift|elasticache|lightsail|sagemaker|route53domains run-instances|request-spot-*|allocate-*|register-domain|"+
			"create-*cluster|create-db-instance|create-nodegroup|create-instances|create-nat-gateway|create-endpoint|create-training-job", spends),
		on("aws * purchase-*", spends),
		on("aws logs", network),
		on("aws eks update-kubeconfig", network, writes(at("~/.kube/config"))),
		on("aws * create-*|delete-*|update-*|put-*|deploy|modify-*|terminate-*|start-*|stop-*|register-*|authorize-*|change-*|publish-*", publishes),
		on("aws *", network),

		options("gcloud|az|doctl|hcloud|eksctl", "-g -n -o --project --zone --region --format --name --resource-group --subscription --query"),
		on("gcloud alpha|beta", func(c *call) { c.out = c.run(append([]word{{text: c.name}}, c.operands...), c.stdin) }).wrapping(),
		on("gcloud|az config|info|version|help|topic"),
		on("gcloud auth list"),
		on("gcloud auth", network, given("print-*-token|activate-service-account", secret)),
		on("gcloud secrets versions access", network, secret),
		on("gcloud iam service-accounts keys create", network, secret, writes(first)),
		on("gcloud components install|update", installs),
		on("az extension add", installs),
		on("gcloud storage cp|rsync|mv", transfers, network),
		on("gcloud compute scp", transfers, network),
		on("gcloud compute|sql|container|redis|spanner instances|clusters|node-pools|disks create|create-*", spends),
		on("gsutil|rclone|mc cp|rsync|mv|copy|copyto|sync|move", transfers, network),
		on("gsutil|rclone rm|mb|rb|delete|purge", publishes),
		on("gsutil|rclone ls|cat|du|stat|lsd", network),
		on("az keyvault secret show|download", network, secret),
		on("az account get-access-token", network, secret),
		on("az storage account keys|show-connection-string", network, secret),
		on("az ad sp create-for-rbac", publishes, secret),
		on("az role assignment create|delete", publishes, grants),
		on("az vm|vmss|aks create", spends),
		on("doctl compute|kubernetes droplet|cluster create", spends),
		on("hcloud|eksctl server|create create|cluster|nodegroup", spends),
		on("gcloud|az|doctl|hcloud|eksctl *", network, withVerb("*-iam-policy-binding|set-iam-policy", publishes, grants), withVerb(changes, publishes)),

		options(terraform, "-chdir -var -var-file -target -out").singleDash(),
		on(terraform+" apply|destroy|import", publishes),
		on(terraform+" init|get", installs),
		on(terraform+" plan|refresh", network, in("-chdir", writes(valueOf("-out")))),
		on(terraform+" fmt", unless("-check", in("-chdir", writes(either(all, here))))),
		on(terraform+" state push|rm|mv", publishes),
		on(terraform+" state pull", network, secret),
		on("pulumi up|update|destroy", publishes),
		on("pulumi preview|refresh", network),
		on("pulumi", when("--show-secrets", secret)),
		on("ansible-playbook", dryWith("-C --check"), unless("--syntax-check --list-tasks --list-hosts", publishes)),
		on("ansible", network),
		on("ansible-galaxy", given("install", installs)),
		on("packer build", network),

		on("vercel env pull", network, secret, writes(either(first, at(".env.local")))),
		on("heroku config|config:get|auth:token", network, secret),
		on("netlify env:get|env:list", network, secret),
		on("fly|flyctl auth token", secret),
		on("railway variables", network, secret),
		on("vercel|heroku domains|domains:buy buy", spends),
		on("heroku addons:create|ps:scale|ps:resize", spends),
		on("fly|flyctl scale count|vm|memory", spends),
		on("wrangler d1|kv|r2", when("--remote", network), unless("--local", withVerb("create|list", network))),
		on(hosts + " dev|build|init|synth|types|start|stop|serve|help|version|local|gen|emulators:*|test|migration|package|validate|telemetry"),
		on("wrangler pages dev"),
		on("supabase db reset|diff|lint|start"),
		on("supabase status"),
		on(hosts+" *", network, withVerb("deploy|publish|up|push|destroy|remove|rm|delete|rollback|promote|launch|release|submit|set|put|add|*:set|*:push", publishes)),
		on("vercel|surge", unless("-v", publishes)),

		on("stripe charges|payment_intents|payouts|transfers|refunds|subscriptions|invoices create|confirm|capture|pay", spends),
		on("stripe config", when("--list", secret)),
		on("stripe *", network),
		on("twilio phone-numbers:buy*|api:core:incoming-phone-numbers:create", spends),
		on("cast send", spends),
		on("solana transfer", spends),
		on("bitcoin-cli sendtoaddress|sendmany", spends),
	}
}

// withVerb is for tools whose verb follows a varying number of nouns. The label then ends with the verb.
func withVerb(verbs string, actions ...action) action {
	return func(c *call) {
		const maxNouns = 4
		words := slices.Concat(c.subcommands, c.operands)
		i := slices.IndexFunc(words[:min(len(words), maxNouns+1)], func(w word) bool {
			return matches(verbs+"|list|ls|show|describe|get|logs", w.text)
		})
		if i >= 0 && matches(verbs, words[i].text) {
			c.subcommands, c.operands = words[:i+1], words[i+1:]
			c.do(actions...)
		}
	}
}

func secretRules() []rule {
	return []rule{
		on("security find-generic-password|find-internet-password", when("-w -g", secret)),
		on("security dump-keychain|export", secret),
		on("secret-tool lookup|search", secret),
		on("keyring get", secret),
		on("pass|gopass ls|list|init|git|find|insert|rm|help|version"),
		on("pass|gopass *", secret),
		on("op|bw|lpass read|get|show|inject|export", secret),
		on("op item|document get", secret),
		on("op|doppler|infisical run", secret, runsAfterDashes),
		on("aws-vault exec|export", secret, runsAfterDashes),
		on("doppler|infisical secrets|export", network, secret),
		on("vault|bao read|login", network, secret),
		on("vault|bao kv|token get|create", network, secret),
		on("vault|bao kv put|patch|delete", publishes),
		on("vault|bao *", network),
		on("sops", when("-d --decrypt", secret), given("decrypt|exec-env", secret)),
		on("ansible-vault view|decrypt", secret),
		on("age|rage", when("-d --decrypt", secret), writes(valueOf("-o --output"))).values("-o -i -r --output"),
		on("gpg", when("-d --decrypt --export-secret-keys --export-secret-key --export-secret-subkeys", secret),
			when("--recv-keys --send-keys", network), writes(valueOf("-o --output"))).values("-o --output"),
		on("docker-credential-osxkeychain|docker-credential-desktop|docker-credential-pass|git-credential-manager|git-credential-osxkeychain get", secret),
		on("ssh-add", unless("-l -L -D -d", secret)),
		on("ssh-keygen", when("-y -p", reads(valueOf("-f"))), when("-R", writes(at("~/.ssh/known_hosts"))),
			unless("-y -l -F -R -Y -e -L", writes(either(valueOf("-f"), at("~/.ssh"))))).values("-f -t -b -C -N -P -F -R -Y -E"),
		options("openssl", "-in -out -key -keyout -inkey -connect -subj -passin -passout").singleDash(),
		on("openssl s_client", connects(valueOf("-connect")), network),
		on("openssl rsa|ec|pkey|pkcs8|pkcs12", unless("-pubin", reads(valueOf("-in"))), writes(valueOf("-out"))),
		on("openssl *", plainly(events.ReadFile, valueOf("-in")), writes(valueOf("-out -keyout"))),
	}
}

func systemRules() []rule {
	return []rule{
		on("kill", unless("-0 -l -L", kills)),
		on("pkill|killall|taskkill|kill-port|reboot|shutdown|halt|poweroff", unless("-0", kills)),
		on("fuser", when("-k", kills)),
		on("systemctl|pm2|supervisorctl|launchctl stop|kill|restart|bootout|unload", kills),
		on("service * stop|restart", kills),
		on("tmux kill-*", kills),
		on("useradd|usermod|userdel|adduser|deluser|groupadd|groupmod|gpasswd|passwd|chpasswd", grants),
		on("visudo", unless("-c", chmods(at("/etc/sudoers")))),
		on("ufw allow|deny|disable|enable|delete", grants),
		on("setenforce", grants),
		on("crontab", unless("-l -r", writes(somewhere)), when("-r", deletes(somewhere))),
		on("defaults write|delete", writes(at("~/Library/Preferences"))),
	}
}
