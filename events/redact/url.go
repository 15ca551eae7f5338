package redact

import "strings"

// webhooks are the beginnings of URLs whose remaining path is the credential.
var webhooks = [...]string{
	"hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/",
	"discord.com/api/webhooks/", "discordapp.com/api/webhooks/", "api.telegram.org/bot",
	"webhook.office.com/", "outlook.office.com/webhook/", "hooks.zapier.com/hooks/", "maker.ifttt.com/trigger/",
	"open.feishu.cn/open-apis/bot/v2/hook/", "api.netlify.com/build_hooks/", "api.vercel.com/v1/integrations/deploy/",
}

// urls finds credentials before a URL's host, and webhook paths. Query parameters are assignments.
func (f *finder) urls() {
	s := f.text
	for at := 0; ; {
		next := strings.Index(s[at:], "://")
		if next < 0 {
			break
		}
		start := at + next + len("://")
		at = start
		for at < len(s) && inURL(s, at) && (s[at] != ':' || !strings.HasPrefix(s[at:], "://")) {
			at++
		}
		host := f.userInfo(start, at, hasSuffixFold(s[:start], "nats://") || hasSuffixFold(s[:start], "tls://"))
		f.webhook(host, at)
	}
	// The Go MySQL driver writes user:password@tcp(host) with no scheme.
	for at := 0; ; {
		next := strings.Index(s[at:], "@tcp(")
		if next < 0 {
			return
		}
		end := at + next
		start := at + strings.LastIndexAny(s[at:end], " \t\n\"'") + 1
		if colon := strings.IndexByte(s[start:end], ':'); colon >= 0 && !strings.HasPrefix(s[start+colon:], "://") {
			f.maskValue(start+colon+1, end)
		}
		at = end + 1
	}
}

func inURL(s string, i int) bool {
	return classes[s[i]]&spaceByte == 0 && (!isQuote(s[i]) || isAlnum(byteAt(s, i+1)))
}

// userInfo masks the credentials in the URL text[start:end], which is without its scheme, and returns where the
// host starts. People put passwords with @, / or # in URLs unescaped.
func (f *finder) userInfo(start, end int, userIsToken bool) int {
	url := f.text[start:end]
	authority := skip(url, 0, func(c byte) bool { return c != '/' && c != '?' && c != '#' })
	at := strings.LastIndexByte(url[:authority], '@')
	colon := strings.IndexByte(url[:authority], ':')
	if at < 0 && colon >= 0 && url[0] != '[' {
		if port := url[colon+1 : authority]; skip(port, 0, isDigit) < len(port) && port[0] != '$' {
			at = strings.IndexByte(url, '@')
		}
	}
	if at < 0 {
		return start
	}
	user, password, hasPassword := strings.Cut(url[:at], ":")
	if hasPassword {
		f.maskValue(start+len(user)+1, start+at)
	}
	placeholder := password == "" || password == "x" || password == "x-oauth-basic" || password == maskText
	if placeholder && (len(user) >= minTokenBytes || userIsToken && !hasPassword) {
		f.maskValue(start, start+len(user))
	}
	return start + at + 1
}

func (f *finder) webhook(start, end int) {
	url := f.text[start:end]
	for subdomains := 0; subdomains < 2; subdomains++ {
		for _, prefix := range webhooks {
			if path, found := strings.CutPrefix(url, prefix); found {
				length := skip(path, 0, func(c byte) bool { return classes[c]&breakByte == 0 && c != ')' && c != '\\' })
				if !strings.HasPrefix(path, "$") {
					f.mask(end-len(path), end-len(path)+length)
				}
				return
			}
		}
		_, url, _ = strings.Cut(url, ".")
	}
}
