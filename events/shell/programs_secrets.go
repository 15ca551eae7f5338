package shell

import "github.com/huoban-ledger/hbledger/events"

// secretRules covers secret stores and the tools that handle keys.
func secretRules() []rule {
	const vault = "vault|bao"
	return []rule{
		on("security find-generic-password|find-internet-password", when("-w -g", secret)),
		on("security dump-keychain|export", secret),
		on("security delete-keychain|delete-*-password", loses("delete secret", nothing)),
		on("secret-tool lookup|search", secret),
		on("dotnet user-secrets list", secret),
		on("bws secret list|get", network, secret),
		on("teller|envchain|berglas|credstash|summon show|env|export|sh|access|get|getall", secret),
		on("keyring get", secret),
		on("wg showconf", secret),
		on("hf auth token", secret),
		on(vault+" print token", secret),
		on("nmcli", when("-s --show-secrets", secret), given("show-password", secret)),
		on("pass|gopass rm|remove|delete", loses("delete secret", first)),
		on("pass|gopass ls|list|init|git|find|insert|help|version"),
		on("pass|gopass *", secret),
		on("op|bw|lpass|rbw read|get|show|inject|export", secret),
		on("bw list items", secret),
		on("op item|document get", secret),
		on("op item|document|vault|user delete|remove|rm", deletesByNoun),
		on("bw|lpass delete|rm", destroys("delete secret", nothing)),
		on("op|doppler|infisical|dotenvx run", usesSecret, runsAfterDashes, runsScript(valueOf("--command"))).values("--command"),
		on("aws-vault|chamber exec", usesSecret, runsAfterDashes),
		on("aws-vault|chamber|dotenvx export|env|get|read|keypair", secret),
		on("doppler|infisical secrets set|upload", changesRemote),
		on("doppler|infisical * delete", deletesByNoun),
		on("doppler|infisical secrets|export", network, unless("--only-names", secret)),
		on(vault+" read|login", network, secret),
		on(vault+" kv|token get|create", network, secret),
		on(vault+" secrets|auth disable", destroys("delete secrets engine", first)),
		on(vault+" kv delete|destroy", destroys("delete secret", first)),
		on(vault+" write", changesRemote),
		on(vault+" operator seal|step-down|rekey|rotate", changesRemote),
		on(vault+" *", byVerb),
		on("sops", when("-d --decrypt", secret), given("decrypt", secret), given("exec-env", usesSecret)),
		on("ansible-vault view|decrypt", secret),
		on("age|rage", when("-d --decrypt", secret), savesOutput).values("-o -i -r --output"),
		on("gpg", when("-d --decrypt --export-secret-keys --export-secret-key --export-secret-subkeys", secret),
			when("--delete-secret-keys --delete-secret-key --delete-secret-and-public-key", loses("delete secret key", nothing)),
			when("--recv-keys --send-keys", network), savesOutput).values("-o --output"),
		on("docker-credential-osxkeychain|docker-credential-desktop|docker-credential-pass|git-credential-manager|git-credential-osxkeychain get", secret),
		on("trufflehog|gitleaks|detect-secrets", func(c *call) { c.searchesForSecrets(last(c), "*") }),
		on("lazagne", exposesSecret),
		on("ssh-add", unless("-l -L -D -d", usesSecret)),
		on("ssh-keygen", when("-y -p", usesFiles(valueOf("-f"))), when("-R", writes(at("~/.ssh/known_hosts"))),
			unless("-y -l -F -R -Y -e -L", writes(either(valueOf("-f"), at("~/.ssh"))))).values("-f -t -b -C -N -P -F -R -Y -E"),
		options("openssl", "-in -out -key -keyout -inkey -connect -subj -passin -passout").singleDash(),
		on("openssl s_client", connects(valueOf("-connect")), sendsInput(valueOf("-connect")), network),
		on("openssl rsa|ec|pkey|pkcs8|pkcs12", unless("-pubin", filters(valueOf("-in"))), when("-pubout -noout", unless("-text", hidesValues)),
			func(c *call) { c.saveOrPrint(c.value("-out"), c.out) }),
		on("openssl enc|base64|aes-*", filters(valueOf("-in")), func(c *call) { c.saveOrPrint(c.value("-out"), c.out) }),
		on("openssl *", plainly(events.ReadFile, valueOf("-in")), writes(valueOf("-out -keyout")), hidesValues),
	}
}

func savesOutput(c *call) { c.saveOrPrint(c.value("-o --output"), c.out) }
