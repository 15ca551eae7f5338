package shell

// Changing what runs in a cloud is publishRemote. It is spendMoney only where it starts something billed by the hour.
func cloudRules() []rule {
	return []rule{
		options("aws", "--profile --region --output --query --endpoint-url --exclude --include --acl --cache-control --content-type --color "+
			"--query-string --sql --statement --target --parameters --cli-binary-format --storage-class --sse"),
		on("aws configure get", given("*secret*|*token*|*access_key*", secret)),
		on("aws configure export-credentials", secret),
		on("aws configure set", writes(at("~/.aws/config"))),
		on("aws configure"),
		on("aws s3 cp|sync|mv", network, transfers, when("--delete", prunes), valued("--acl", "public-read*", changesAccess)),
		on("aws s3 rb", destroys("delete bucket", first)),
		on("aws s3 rm", destroys("delete files in", first)),
		on("aws secretsmanager *get-secret-value", network, secret),
		on("aws ssm get-parameter*", network, when("--with-decryption", secret)),
		on("aws ssm start-session", network, interactive),
		on("aws ssm send-command", changesRemote),
		on("aws ecs execute-command", network, onServer(valueOf("--task"), runsScript(valueOf("--command")))).values("--task --command"),
		on("aws lambda get-function|get-function-configuration", network, unless("--query", secret), valued("--query", "*Environment*", secret)),
		on("aws lambda update-function-code", releases),
		on("aws ecr|ecr-public|sts|kms|eks|iam|codeartifact|rds get-login*|assume-role*|get-*token|decrypt|create-access-key|generate-db-auth-token", network, secret),
		on("aws ses|sesv2|sns|sqs send-*|publish*", messages),
		on("aws iam attach-*|detach-*|put-*-policy|add-user-to-group|update-assume-role-policy", changesAccess),
		on("aws s3api put-*-acl|put-bucket-policy|delete-public-access-block", changesAccess),
		on("aws ec2|rds|eks|emr|redshift|elasticache|lightsail|sagemaker|route53domains run-instances|request-spot-*|allocate-*|register-domain|"+
			"create-*cluster|create-db-instance|create-nodegroup|create-instances|create-nat-gateway|create-endpoint|create-training-job", spends),
		on("aws * purchase-*", spends),
		on("aws athena|rds-data|redshift-data|dynamodb start-query-execution|execute-statement", inService, runsSQL(valueOf("--query-string --sql --statement"))),
		on("aws logs start-*|stop-*", network),
		on("aws eks update-kubeconfig", network, writes(at("~/.kube/config"))),
		on("aws * *", awsOperation).values("--bucket --name --id --instance-ids --volume-id --table-name --stack-name --db-instance-identifier " +
			"--db-cluster-identifier --function-name --repository-name --secret-id --log-group-name --user-name --snapshot-id --cluster-name"),
		on("aws *", network),

		options("gcloud|az|doctl|hcloud|eksctl", "-g -n -o --project --zone --region --format --name --resource-group --subscription --query "+
			"--account --configuration --verbosity --context --command --impersonate-service-account"),
		on("gcloud alpha|beta", as("gcloud")).wrapping(),
		on("gcloud|az config|configure|info|version|help|topic"),
		on("gcloud auth list"),
		on("gcloud auth", network, given("print-*-token", secret), given("activate-service-account", usesSecret)),
		on("gcloud secrets versions access", network, secret),
		on("gcloud iam service-accounts keys create", network, exposesSecret, writes(first)),
		on("gcloud components install|update", installs),
		on("az extension add", installs),
		on("gcloud storage cp|rsync|mv", network, transfers, when("--delete-unmatched-destination-objects", prunes)),
		on("gcloud storage rm", destroys("delete files in", all)),
		on("gcloud compute scp", network, transfers),
		on("gcloud compute ssh *", network, onServer(subcommand, runsScript(valueOf("--command")), unless("--command", remoteShell))),
		on("gcloud spanner databases execute-sql", inService, runsSQL(valueOf("--sql"))).values("--sql"),
		on("gcloud compute|sql|container|redis|spanner instances|clusters|node-pools|disks create|create-*", spends),
		on("az keyvault secret show|download", network, secret),
		on("az account get-access-token", network, secret),
		on("az account set|clear"),
		on("az storage account keys|show-connection-string", network, secret),
		on("az webapp|functionapp config appsettings|connection-string list", network, secret),
		on("az webapp|functionapp deployment list-publishing-*", network, secret),
		on("az acr|cosmosdb|redis credential|keys|list-keys", network, secret),
		on("az ad sp create-for-rbac", changesRemote, secret),
		on("az role assignment create|delete", changesAccess),
		on("az vm run-command invoke", network, onServer(valueOf("-n --name"), runsScript(valueOf("--scripts")))).values("--scripts"),
		on("az vm|vmss|aks create", spends),
		on("doctl compute|kubernetes droplet|cluster create", spends),
		on("doctl databases|auth connection|token", network, secret),
		on("gcloud services api-keys get-key-string", network, secret),
		on("az ad app|sp credential reset", changesRemote, secret),
		on("doctl auth init|list|switch|remove", network),
		on("hcloud context"),
		on("hcloud|eksctl server|create create|cluster|nodegroup", spends),
		on("eksctl delete *", destroys("delete cluster", valueOf("-n --name"))),
		on("gcloud|az|doctl|hcloud|eksctl *", withVerb("*-iam-policy-binding|set-iam-policy", changesAccess), byVerb),
	}
}

func infrastructureRules() []rule {
	const terraform = "terraform|tofu|terragrunt|terraspace"
	const frameworks = "cdk|cdktf|sam|serverless|sls|sst|azd|amplify|chalice|zappa|helmfile|kapp|kamal|eb"
	destroysAll := destroys("delete infrastructure", nothing)
	return []rule{
		options(terraform, "-chdir -var -var-file -target -out --working-dir --terragrunt-working-dir").singleDash(),
		on("terragrunt run-all|run|stack", as("terragrunt")).wrapping(),
		on(terraform+" destroy|destroy-all|down", destroysAll),
		on(terraform+" apply", when("-destroy --destroy", destroysAll), unless("-destroy --destroy", changesRemote)),
		on(terraform+" import|taint|untaint|force-unlock", changesRemote),
		on(terraform+" init|get", installs),
		on(terraform+" plan|refresh", network, in("-chdir", writes(valueOf("-out")))),
		on(terraform+" fmt", unless("-check", in("-chdir", writes(either(all, here))))),
		on(terraform+" state push|rm|mv|replace-provider", changesRemote),
		on(terraform+" state pull", network, secret),
		on(terraform+" workspace delete", destroys("delete workspace", first)),
		on(terraform+" output", func(c *call) {
			if isSecretName(c.operand(0).text) || c.has("-json") && len(c.operands) == 0 {
				secret(c)
			}
		}),
		on(terraform+" show", when("-json", bare(secret))),
		options("pulumi", "-C -s --cwd --stack"),
		on("pulumi destroy|down|dn", destroysAll),
		on("pulumi up|update|cancel|import", changesRemote),
		on("pulumi stack rm", destroys("delete stack", first)),
		on("pulumi state delete|unprotect|move", changesRemote),
		on("pulumi preview|refresh", network),
		on("pulumi config get", func(c *call) {
			if wordsOf(c.operand(0).text).has("password|secret|token|key") {
				secret(c)
			}
		}),
		on("pulumi", when("--show-secrets", secret)),
		on("aws-nuke|azure-nuke|gcp-nuke", when("--no-dry-run", destroysAll)),
		on("cloud-nuke aws|gcp", destroysAll),
		on("packer build", network),
		options(frameworks, "-e -f -s --stage --profile --region --environment --file --app"),
		on(frameworks+" destroy|delete|remove|down|undeploy|terminate", destroysAll),
		on("helmfile apply|sync", releases),
		on(frameworks + " dev|build|init|new|synth|help|version|local|package|validate|lint|template|config|add|types|install"),
		on(frameworks+" *", byVerb),
	}
}

func storageRules() []rule {
	const buckets = "gsutil|s3cmd|s5cmd|mc|mcli|azcopy|b2|ossutil"
	return []rule{
		options("rclone", "--config --exclude --include --filter --transfers --min-age --max-age --backup-dir --log-file"),
		on("rclone sync|bisync", dryWith("-n"), transfers, unless("--backup-dir", prunes)),
		on("rclone copy|copyto|move|moveto", dryWith("-n"), transfers),
		on("rclone delete|deletefile|purge|cleanup|dedupe", dryWith("-n"), deletesStored),
		on("rclone config show|dump", secret),
		on("rclone link", makesPublic),
		on("rclone ls*|cat|size|check|about", network),
		options(buckets, "-h -o -x --exclude --include --endpoint-url --older-than"),
		on(buckets+" cp|copy|mv|put|get|rsync|sync|mirror", dryWith("-n"), network, transfers,
			when("-d --delete --delete-removed --remove --delete-destination", prunes)),
		on(buckets+" rb", destroys("delete bucket", first)),
		on(buckets+" rm|del|remove", destroys("delete files in", all)),
		on(buckets+" acl|iam|setacl|anonymous", network, withVerb("set|ch|setacl", changesAccess)),
		on("mc alias|config"),
		on(buckets+" *", byVerb),
		on("hdfs|hadoop dfs|fs", when("-rm -rmr", destroys("delete files in", all))).singleDash(),
		options("restic|borg|kopia", "-r --repo --keep-last --keep-daily --keep-weekly --keep-monthly"),
		on("restic|borg forget|prune|delete", dryWith("-n"), loses("delete backups", nothing)),
		on("kopia snapshot delete", loses("delete backups", nothing)),
		on("tmutil delete*", loses("delete backups", nothing)),
		on("vssadmin|wbadmin delete", loses("delete backups", nothing)),
	}
}

// deletesStored is for rclone, whose paths may also be this machine's.
func deletesStored(c *call) {
	if isRemote(c.operand(0).text) {
		c.otherMachine = c.machineOf(c.operand(0))
		destroys("delete files in", first)(c)
	} else {
		deletesTrees(first)(c)
	}
}
