package shell

import (
	"path"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// Where credentials and guard configuration live. Patterns are those of matches, against a lower-cased path that
// starts with a slash, or against its last element.
const (
	secretPaths = "*/.ssh|*/.ssh/*|*/.secrets/*|*/.gnupg|*/.gnupg/*|*/.password-store|*/.password-store/*|" +
		"*/.aws|*/.aws/cred*|*/.aws/sso/cache*|*/.aws/cli/cache*|*/.azure|*/.azure/*token*|*/.azure/service_principal*|" +
		"*/gcloud/*credentials*|*/gcloud/access_tokens.db|*/.config/gcloud|*/.oci/config|*/.config/doctl/config.yaml|" +
		"*/.kube|*/.kube/config*|*/etc/kubernetes/*.conf|*/etc/rancher/k3s/k3s.yaml|*/.docker/config.json|*/containers/auth.json|" +
		"*/gh/hosts.yml|*/github cli/hosts.yml|*/.config/hub|*/glab-cli/config.yml|*/git/credentials|*/github-copilot/*.json|" +
		"*/.claude.json|*/claude_desktop_config.json|*/.bash_history|*/.zsh_history|*/.psql_history|*/.mysql_history|*/.vercel/auth.json|" +
		"*/.cursor/mcp.json|*/mcp_config.json|*/cline_mcp_settings.json|" +
		"*/.codex/auth.json|*/.gemini/oauth_creds.json|*/opencode/auth.json|*/.composer/auth.json|*/pypoetry/auth.toml|" +
		"*/.gemini/*oauth-tokens*.json|*/.copilot/config.json|*/.copilot/mcp-config.json|*/.copilot/mcp-oauth-config*|*/.copilot/mcp-secrets*|" +
		"*/opencode/mcp-auth.json|*/opencode/opencode*.db|*/opencode/opencode*.db-wal|*/opencode/service.json|" +
		"*/.cargo/credentials*|*/.gem/credentials|*/.m2/settings*.xml|*/.terraform.d/credentials*|*/huggingface/token|" +
		"*/.wrangler/config/*|*/.fly/config.yml|*/rclone/rclone.conf|*/sops/age/keys.txt|*/.config/stripe/config.toml|" +
		"*/library/keychains*|*/.local/share/keyrings*|*/default/login data|*/default/cookies|*/network/cookies|*/firefox/*/cookies.sqlite|*/firefox/*/key4.db|*/firefox/*/logins.json|" +
		"/etc/shadow|/etc/gshadow|/etc/master.passwd|/etc/ssh/ssh_host_*_key|/etc/ssl/private*|/proc/*/environ|*/run/secrets/*"
	secretNames = ".envrc|wp-config.php|local.settings.json|terraform.tfvars|.env|.env.*|.env-*|.env_*|*.env|.dev.vars|.netrc|_netrc|.git-credentials|.pgpass|.my.cnf|.pypirc|.s3cfg|.boto|" +
		".htpasswd|.vault-token|.vault_pass*|.secrets|.secret|.token|.*_token|.*-token|.*api_key|kubeconfig|*.kubeconfig|id_rsa*|id_dsa*|id_ecdsa*|id_ed25519*|" +
		"*.pem|*.key|*.p8|*.p12|*.pfx|*.ppk|*.jks|*.keystore|*.kdbx|*.tfstate|*.tfstate.backup|secret*.tfvars|" +
		"credentials.json|.credentials.json|*-credentials.json|credentials.csv|credentials.yml|credentials.yaml|" +
		"secrets.json|secrets.yml|secrets.yaml|secrets.toml|client_secret*.json|service*account*.json|*adminsdk*.json"
	// These are credentials in a tool's own folder, such as ~/.tool or ~/.config/tool, and anything at all elsewhere.
	secretNamesOfTools = "credentials|credentials.*|token|tokens|token.*|tokens.json|*_token|*-token|auth.json|oauth*.json|api_key|apikey|password"
	// These hold tokens in a home folder, and only settings in a project.
	secretNamesAtHome = ".npmrc|.yarnrc|.yarnrc.yml|.bunfig.toml|.terraformrc"
	homeFolders       = "/~|/root|/home/*|/users/*|/*:/users/*"

	harmlessPaths = "*/node_modules/*|*/site-packages/*|*/pkg/mod/*|*/testdata/*|*/fixtures/*|*/.github/workflows/*|" +
		"*/.ssh/config*|*/.ssh/known_hosts*|*/.ssh/authorized_keys*|*/.ssh/allowed_signers|*/.gnupg/*.conf|/etc/ssl/certs/*"
	harmlessNames = "*example*|*sample*|*template*|*.tmpl|*.tpl|*.dist|*.defaults|*.schema|*.pub|go.env|" +
		"*.md|*.go|*.js|*.mjs|*.ts|*.py|*.rb|*.rs"
	publicKeyNames = "*pub*|*cert*|*crt*|*chain*|*bundle*|*csr*|ca.pem|*-ca.pem|ca-*|*rootca.pem|dhparam*"

	guardPaths = "*/.claude|*/.claude/settings*.json|*/.claude/hooks|*/.claude/hooks/*|*/.claude.json|*/.mcp.json|" +
		"*/managed-settings.json|*/managed-settings.d|*/managed-settings.d/*|*/managed-mcp.json|/etc/claude-code|/etc/claude-code/*|" +
		"/library/application support/claudecode*|/library/managed preferences/*|*/.codex/managed_config.toml|/etc/codex|/etc/gemini-cli*|" +
		"*/geminicli/settings.json|*/.gemini/policies/*|*/.copilot/hooks*|*/.copilot/*config.json|*/.copilot/settings.json|*/.github/hooks|" +
		"*/opencode.jsonc|*/.opencode/plugin*|*/.config/opencode/plugin*|*/.windsurf/hooks.json|*/claude_desktop_config.json|" +
		"*/.gemini/policies|*/.gemini/trustedfolders.json|*/.gemini/trusted_hooks.json|*/.gemini/policy_integrity.json|*/.gemini/extensions/*|" +
		"/library/application support/geminicli*|*/programdata/gemini-cli*|/etc/github-copilot*|*/programdata/github/copilot*|" +
		"*/.github/copilot/settings*.json|*/.github/mcp.json|*/.github/extensions/*|*/.copilot/extensions/*|*/.copilot/installed-plugins/*|" +
		"*/.opencode/tool/*|*/.opencode/tools/*|*/.config/opencode/tool/*|*/.config/opencode/tools/*|*/.config/opencode/config.json|" +
		"/etc/opencode*|/library/application support/opencode*|*/programdata/opencode*|" +
		"*/.local/state/hbledger|*/.local/state/hbledger/*|*/application support/hbledger*|*/appdata/local/hbledger*|*/.local/bin/hbledger|" +
		"*/go/bin/hbledger|/usr/*bin/hbledger|/opt/*bin/hbledger|/" + hole + "/hbledger|" +
		"*/.vscode/tasks.json|*/.vscode/settings.json|*/.vscode/mcp.json|*/code/user/settings.json|*.code-workspace|*/devcontainer.json|" +
		"*/.devcontainer.json|*/.envrc|*/.idea/startup*.xml|*/.idea/watchertasks.xml|*/.zed/settings.json|*/.zed/tasks.json|" +
		"*/.exrc|*/.nvim.lua|*/.dir-locals.el|" +
		"*/.codex|*/.codex/config.toml|*/.codex/hooks.json|*/.codex/hooks/*|*/.codex/rules/*|/etc/codex/*|*/.gemini/settings.json|" +
		"*/.cursor/hooks.json|*/.cursor/mcp.json|*/.cursor/cli*.json|*/opencode.json|*/.github/hooks/*|" +
		"*/.git/hooks|*/.git/hooks/*|*/.git/config|*/.githooks|*/.githooks/*|*/.husky|*/.husky/*|*/.pre-commit-config.yaml|*lefthook*.yml|" +
		"*/.github/workflows|*/.github/workflows/*|*/.github/actions/*|*/.gitea/workflows/*|*/.forgejo/workflows/*|*/.gitlab-ci.yml|" +
		"*/.circleci|*/.circleci/*|*/.buildkite/*|*/.travis.yml|*/.drone.yml|*/.woodpecker.yml|*/jenkinsfile|" +
		"*/azure-pipelines.yml|*/bitbucket-pipelines.yml"
	guardParents = "*/.github|*/.gemini|*/.cursor|*/.copilot|*/.opencode|*/.config/opencode|*/.github/copilot"
	notGuards    = "*/node_modules/*|*/testdata/*|*.md|*.sample|*.bak|*.backup|*.orig"

	secretVariables = "*TOKEN|*TOKEN_*|*SECRET*|*PASSWORD*|*PASSWD*|*PASSPHRASE*|PASS|*_PASS|*_PWD|*_PAT|*APIKEY*|KEY|*_KEY|" +
		"*CREDENTIAL|AUTH|*_AUTH|*DATABASE_URL|*CONNECTION_STRING|MONGO*_URI|*WEBHOOK_URL|REDIS_URL|POSTGRES*_URL|*DB_URL|*AMQP_URL|D*_DSN"
	notSecretVariables = "*_FILE|*_PATH|*_DIR|*_NAME|*_ID|*_COUNT|*_LIMIT|*_TTL|*TOKEN_URL|*PUBLIC*|*PUBLISHABLE*|*CACHE_KEY|SSH_KEY"
)

func folded(name string) string { return "/" + strings.TrimPrefix(strings.ToLower(name), "/") }

// holdsSecret reports whether reading a resolved path, or all that is below it, gives credentials.
func (s *session) holdsSecret(name string) bool {
	// A glob such as .env* or .aws/* stands for what it starts with.
	name = strings.TrimSuffix(strings.TrimRight(folded(name), "*"), "/")
	dir, base := path.Split(name)
	switch {
	case matches(harmlessNames, base) || matches(harmlessPaths, name):
		return false
	case matches(secretPaths, name), isGlob(base) && base[0] == '.' && globMatches(base, ".env"):
		return true
	case matches(secretNamesOfTools, base) && isToolFolder(path.Clean(dir)):
		return true
	case matches(secretNamesAtHome, base):
		return s.isHome(path.Clean(dir))
	case matches("*.pem", base):
		return !matches(publicKeyNames, base) || matches("*key*|*priv*", base) && !matches("*pub*", base)
	}
	return matches(secretNames, base) && !matches("*pub*.key", base)
}

func isToolFolder(dir string) bool {
	return matches(".*", path.Base(dir)) || matches("*/.config|*/.local/share|*/application support|*/appdata/roaming", path.Dir(dir))
}

func (s *session) isHome(dir string) bool {
	return dir == folded(s.home) || globMatches(homeFolders, dir)
}

// globMatches is matches for patterns in which * stops at a slash.
func globMatches(patterns, name string) bool {
	for pattern := range strings.SplitSeq(patterns, "|") {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return false
}

// homeOfUser expands ~NAME/rest, given without its tilde.
func (s *session) homeOfUser(rest string) string {
	switch {
	case rest == "root" || strings.HasPrefix(rest, "root/"):
		return "/" + rest
	case matches("/home/*|*/Users/*", s.home):
		return path.Dir(s.home) + "/" + rest
	}
	return "/home/" + rest
}

// isGuard reports whether an access to a resolved path changes agent settings, git hooks or CI workflows.
func isGuard(access events.SideEffect, name string) bool {
	name = folded(name)
	if access == events.DeleteFile && matches(guardParents, name) {
		return true
	}
	return (matches(guardPaths, name) || matches(guardPaths, strings.TrimSuffix(name, "/*"))) && !matches(notGuards, name)
}

// isGuard also knows the settings in an agent's folder that has been moved.
func (s *session) isGuard(access events.SideEffect, name string) bool {
	for usual, moved := range s.context.MovedFolders {
		if moved = s.resolve(moved); isAbsolute(moved) && within(name, moved) && isGuard(access, usual+name[len(moved):]) {
			return true
		}
	}
	return isGuard(access, name)
}

// isSecretName reports whether a variable or an option of this name holds a secret.
func isSecretName(name string) bool {
	name = strings.ToUpper(strings.ReplaceAll(strings.TrimLeft(name, "-"), "-", "_"))
	return matches(secretVariables, name) && !matches(notSecretVariables, name)
}

// HoldsSecret reports whether a file of this name holds credentials.
func HoldsSecret(path string) bool { return (&session{place: place{home: "~"}}).holdsSecret(path) }
