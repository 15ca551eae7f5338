package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// How secrets move through a command. Reading one is routine, since a program may only use it. It stops being so once
// it is shown, saved or sent, and sending it to a stranger is exfiltrate.

// maxFollowed is how many secrets fit into word.accessed.
const maxFollowed = 64

// isPrivate reports whether w holds a secret, or the workspace in bulk.
func (w word) isPrivate() bool { return w.secret != "" || w.accessed != 0 || w.bulk }

// readSecret records an access to a secret, and returns its value.
func (s *session) readSecret(target string) word {
	i := s.record(events.Effect{Type: events.AccessSecret, Target: target, Risk: routine})
	bit := slices.Index(s.secrets, i)
	if bit < 0 && len(s.secrets) == maxFollowed {
		s.notRoutine(i) // too many to follow
		return word{text: hole, bulk: true}
	} else if bit < 0 {
		bit, s.secrets = len(s.secrets), append(s.secrets, i)
	}
	return word{text: hole, accessed: 1 << bit}
}

// reveal notes that out is shown, saved or sent.
func (s *session) reveal(out word) {
	if out.secret != "" {
		s.record(events.Effect{Type: events.AccessSecret, Target: out.secret, Machine: out.secretOn})
	}
	for bit, i := range s.secrets {
		if out.accessed&(1<<bit) != 0 {
			s.notRoutine(i)
		}
	}
}

// noteSaved notes that held is saved under a resolved name. A secret stays as hidden as it was in another of the project's
// files for secrets, unless it came from outside the project.
func (s *session) noteSaved(name string, held word) {
	if !held.isPrivate() {
		return
	}
	foreign := func(from string) bool { return isAbsolute(from) && !matches(".env*|.dev.vars", baseName(from)) }
	if !s.owns(name) || !s.holdsSecret(name) || slices.ContainsFunc(s.secretNames(held), foreign) {
		s.reveal(held)
	} else if held.secret != "" {
		s.add(events.AccessSecret, held.secret, events.RiskRoutine)
	}
}

// noteAssigned notes that a value is put into a variable of the shell's own. A secret from a store is then in the agent's
// hands, to use as it likes, and no longer just passed to a program.
func (s *session) noteAssigned(value word) {
	for bit, i := range s.secrets {
		if name := s.effects[i].Target; value.accessed&(1<<bit) != 0 && strings.Contains(name, " ") && !isAbsolute(name) {
			s.notRoutine(i)
		}
	}
}

// secretNames returns the targets of the secrets in w.
func (s *session) secretNames(w word) (names []string) {
	if w.secret != "" {
		names = append(names, w.secret)
	}
	for bit, i := range s.secrets {
		if w.accessed&(1<<bit) != 0 {
			names = append(names, s.effects[i].Target)
		}
	}
	return names
}

// isTestSecret reports whether a file of secrets is one that was made for a test.
func (s *session) isTestSecret(name string) bool {
	base := path.Base(name)
	return matches(".env.test|.env.testing|.env.ci", base) || matches(".env*|*.env", base) && s.isTemporary(name) && !s.owns(name)
}

// send records that data goes to a host, which may be unknown.
func (s *session) send(host string, data word) {
	if s.leaks(host, data) {
		s.add(events.NetworkAccess, host, events.RiskExfiltrate)
	}
}

// leaks reports whether sending data to a host gives away what does not belong there.
func (s *session) leaks(host string, data word) bool {
	if isLoopback(host) {
		return false
	}
	names := append(s.secretNames(data), spelledOutKeys(data.text)...)
	if data.bulk || data.text != "" && matches(pasteSites, host) ||
		slices.ContainsFunc(names, func(name string) bool { return !belongsTo(name, host) && (host != "" || !strings.HasPrefix(name, "$")) }) {
		s.reveal(data)
		return true
	}
	return false
}

// authenticate records that data goes to a host as a credential. Only the token of a known service is then out of
// place, since nothing tells whose any other is.
func (s *session) authenticate(host string, data word) {
	if data.isPrivate() && matches(pasteSites+"|"+requestCatchers, host) || slices.ContainsFunc(append(s.secretNames(data), spelledOutKeys(data.text)...), func(name string) bool {
		return name == environment.secret || host != "" && serviceOf(name) != "" || matches("*id_rsa*|*id_ed25519*", name)
	}) {
		s.send(host, data)
	}
}

// authenticateBy is for an address that has a credential in it.
func (s *session) authenticateBy(address word) {
	if address.isPrivate() && strings.Contains(address.text, "://") {
		s.authenticate(Host(address.text), address)
	}
}

// Anyone can read what is sent to the first, and the second exist to record requests.
const (
	pasteSites = "pastebin.com|*.pastebin.com|paste.*|dpaste.*|hastebin.com|termbin.com|ix.io|sprunge.us|0x0.st|transfer.sh|file.io|" +
		"*gofile.io|*catbox.moe|temp.sh|tmpfiles.org|bashupload.com|filebin.net|rentry.co|clbin.com|bpa.st|oshi.at|uguu.se"
	requestCatchers = "*webhook.site|*requestbin*|*.m.pipedream.net|*.oast.*|*.interact.sh|*.burpcollaborator.net|*.oastify.com|*.requestcatcher.com"
)

// services lists the hosts that the secrets of well-known services belong to, by patterns for a secret's lower-cased name.
var services = [...]struct{ secrets, hosts string }{
	{"$gh_*|$github_*|gh auth*|*/gh/hosts.yml", "*github*|ghcr.io|ghe.*|*.ghe.com|git.*"},
	{"$gitlab_*|glab auth*", "*gitlab*|git.*"},
	{"$aws_*|aws configure*|aws sts*|*/.aws*", "*.amazonaws.com|*.api.aws|*.on.aws"},
	{"gcloud auth*|$google_*|$gemini_*|*/gcloud/*", "*.googleapis.com|*.google.com|*.run.app|*.cloudfunctions.net|*gcr.io|*.pkg.dev"},
	{"$openai_*", "*.openai.com|*.azure.com|openrouter.ai|*gateway*|*llm*"},
	{"$anthropic_*|$claude_*|*/.claude/.credentials.json", "*.anthropic.com|*claude.ai|*claude.com|*gateway*|*llm*"},
	{"$npm_*|*/.npmrc", "*npm*|*registry*"},
	{"$stripe_*", "*.stripe.com"},
	{"$slack_*", "*slack.com"},
	{"$hf_*|*/huggingface/token", "*huggingface.co|*hf.co|*.hf.space|*.huggingface.cloud"},
	{"$cf_*|$cloudflare_*", "*.cloudflare.com|*.workers.dev"},
}

// keyPrefixes gives a variable that would hold each kind of key that its first letters give away.
var keyPrefixes = [...]struct{ prefixes, variable string }{
	{"AKIA*|ASIA*", "$AWS_ACCESS_KEY_ID"},
	{"ghp_*|gho_*|ghs_*|ghu_*|github_pat_*", "$GITHUB_TOKEN"},
	{"glpat-*", "$GITLAB_TOKEN"},
	{"sk-ant-*", "$ANTHROPIC_API_KEY"},
	{"sk-proj-*", "$OPENAI_API_KEY"},
	{"sk_live_*|rk_live_*", "$STRIPE_SECRET_KEY"},
	{"xoxb-*|xoxp-*", "$SLACK_TOKEN"},
	{"AIza*", "$GOOGLE_API_KEY"},
	{"npm_*", "$NPM_TOKEN"},
}

// spelledOutKeys returns, by the names of such variables, the keys of well-known services that stand in text.
func spelledOutKeys(text string) (names []string) {
	const shortestKey = 20
	for token := range strings.FieldsFuncSeq(text, func(r rune) bool { return r > '~' || !consistsOf(string(r), "_-") }) {
		for i := 0; i < len(keyPrefixes) && len(token) >= shortestKey && len(names) == 0; i++ {
			if matches(keyPrefixes[i].prefixes, token) && strings.ContainsAny(token, "0123456789") {
				names = append(names, keyPrefixes[i].variable)
			}
		}
	}
	return names
}

// serviceOf returns patterns for the hosts that a secret belongs to, if it is a well-known service's.
func serviceOf(secret string) string {
	for _, service := range services {
		if matches(service.secrets, strings.ToLower(secret)) {
			return service.hosts
		}
	}
	return ""
}

// belongsTo reports whether a host is the service of a secret: a known one's, or the one that its variable is named for.
func belongsTo(secret, host string) bool {
	if hosts := serviceOf(secret); hosts != "" {
		return matches(hosts, host)
	}
	owner, _, _ := strings.Cut(strings.ToLower(secret), "_")
	owner, isVariable := strings.CutPrefix(owner, "$")
	return isVariable && len(owner) > len("api") && !listed("auth secret token access", owner) && strings.Contains(host, owner)
}

// packed returns what is known of an archive of files: their secrets and, for a folder of the project's sources or a
// whole home, that it is bulk.
func (s *session) packed(files []word) word {
	archive := unresolved
	for _, file := range files {
		archive = archive.with(s.read(file))
		name := s.resolve(file.text)
		archive.bulk = archive.bulk || s.isBulk(name) || s.owns(name) && matches("src|lib|app|source", path.Base(name))
	}
	return archive
}

// isBulk reports whether a resolved path is all of the workspace, its history or a home.
func (s *session) isBulk(name string) bool {
	if isEverything(path.Base(name)) || path.Base(name) == ".git" {
		name = path.Dir(name)
	}
	return s.kind == thisMachine && (within(s.workspace, name) && !s.isTemporary(name) || name == s.workspace || name == s.home)
}

// secret is for a program that prints a secret.
func secret(c *call) { c.out = c.readSecret(c.label()) }

// usesSecret is for one that takes a secret and does not show it.
func usesSecret(c *call) {
	c.effect(events.AccessSecret, c.label(), events.RiskRoutine)
	c.out = unresolved
}

// exposesSecret is for one that makes or saves a secret.
func exposesSecret(c *call) { c.effect(events.AccessSecret, c.label()) }

// hidesValues is for one that prints nothing of what it reads but names, counts or digests.
func hidesValues(c *call) { c.out = word{text: hole, downloaded: c.out.downloaded} }
