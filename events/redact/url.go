package redact

import "strings"

// webhooks are the beginnings of URLs whose remaining path is the credential.
var webhooks = [...]string{
	"hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/",
	"discord.com/api/webhooks/", "discordapp.com/api/webhooks/", "api.telegram.org/bot",
	"webhook.office.com/", "outlook.office.com/webhook/", "hooks.zapier.com/hooks/", "maker.ifttt.com/trigger/",
	"open.feishu.cn/open-apis/bot/v2/hook/", "api.netlify.com/build_hooks/", "api.vercel.com/v1/integrations/deploy/",
	"infura.io/v3/", "infura.io/ws/v3/", "g.alchemy.com/v2/", "alchemyapi.io/v2/", "quiknode.pro/", "hc-ping.com/",
}

// urls finds credentials before and in a URL's host, and webhook paths. Query parameters are assignments.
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
		f.hostName(host, at)
		f.webhook(host, at)
	}
	f.addressesWithoutScheme()
}

// addressesWithoutScheme finds the Go MySQL driver's user:password@tcp(host) and Oracle's jdbc:oracle:thin:user/password@host.
func (f *finder) addressesWithoutScheme() {
	s := f.text
	for at := 0; ; {
		next := strings.IndexByte(s[at:], '@')
		if next < 0 {
			return
		}
		end := at + next
		start := at + strings.LastIndexAny(s[at:end], " \t\n\"'") + 1
		last := skip(s, end, func(c byte) bool { return !isSpace(c) && !isQuote(c) })
		word := s[start:last]
		if oracle := strings.Index(word, "jdbc:oracle:"); oracle >= 0 && oracle < end-start {
			f.maskAfter(span{start + oracle, start + strings.LastIndexByte(word, '@')}, "/")
		} else if network := max(strings.LastIndex(word, "@tcp("), strings.LastIndex(word, "@unix("), strings.LastIndex(word, "@cloudsql(")); network >= 0 {
			if colon := strings.IndexByte(word[:network], ':'); colon >= 0 && !strings.HasPrefix(word[colon:], "://") {
				f.maskValue(start+colon+1, start+network)
			}
		}
		at = last
	}
}

func inURL(s string, i int) bool {
	return classes[s[i]]&spaceByte == 0 && (!isQuote(s[i]) || isAlnum(byteAt(s, i+1)))
}

// userInfo masks the credentials in the URL text[start:end], which is without its scheme, and returns where the
// host starts.
func (f *finder) userInfo(start, end int, userIsToken bool) int {
	url := f.text[start:end]
	web := hasSuffixFold(f.text[:start], "http://") || hasSuffixFold(f.text[:start], "https://")
	at := userInfoEnd(url, web)
	if at < 0 {
		return start
	}
	user, password, hasPassword := strings.Cut(url[:at], ":")
	if hasPassword {
		f.maskValue(start+len(user)+1, start+at)
	}
	placeholder := password == "" || password == "x" || password == "x-oauth-basic" || password == maskText
	if placeholder && (len(user) >= minTokenBytes && !strings.Contains(user, "@") || userIsToken && !hasPassword) {
		f.maskValue(start, start+len(user))
	}
	return start + at + 1
}

// userInfoEnd returns the offset of the @ before the host, or -1. People put passwords with @, /, ? or # in URLs
// unescaped, and paths have @ too, so it goes by which reading gives the likelier host.
func userInfoEnd(url string, web bool) int {
	authority := skip(url, 0, func(c byte) bool { return c != '/' && c != '?' && c != '#' })
	at := strings.LastIndexByte(url[:authority], '@')
	colon := strings.IndexByte(url[:authority], ':')
	if colon < 0 || url[0] == '[' || colon == 1 && authority == 2 { // no password, an IPv6 address, a drive
		return at
	}
	best := hostLikelihood(url[at+1:])
	if at < colon { // host:port, or user:password with a slash
		port := url[colon+1 : authority]
		switch isPort := port != "" && len(port) <= 5 && skip(port, 0, isDigit) == len(port) || port != "" && isPortVariable(port); {
		case !isPort:
			best = noHost
		case !web && at >= 0: // the user may be a mail address
			best = likelyHost
		case best == certainHost && !strings.Contains(url[at+1:colon], ".") && url[at+1:colon] != "localhost":
			best = possibleHost
			if web {
				best = likelyHost
			}
		}
	} else if !web && best == likelyHost {
		best = possibleHost
	}
	for i := authority; i < len(url) && best != certainHost; i++ {
		if url[i] == '?' && startsPair(url, i) && best != noHost {
			break // a query
		}
		if url[i] != '@' {
			continue
		}
		later := hostLikelihood(url[i+1:])
		if later > best || later == best && best == possibleHost && (!web || at > colon) && url[i-1] != '/' || best == noHost {
			at, best = i, later
		}
	}
	return at
}

func isPortVariable(port string) bool {
	return strings.IndexByte("${%<", port[0]) >= 0 && (!hasLower(port) || strings.Contains(strings.ToLower(port), "port"))
}

const (
	noHost       = iota
	possibleHost // a bare name, or a reference
	likelyHost   // it has a dot, and ends in a word
	certainHost  // it has a port or a common top-level domain, or is an address
)

// hostLikelihood says how much the start of rest looks like a host.
func hostLikelihood(rest string) int {
	end := skip(rest, 0, isNameByte)
	host, next := rest[:end], byteAt(rest, end)
	top := host[strings.LastIndexByte(host, '.')+1:]
	switch dotted := len(top) < len(host); {
	case host == "" && (next == '$' || next == '{' || next == '%' || next == '/'):
		return possibleHost
	case host == "" && next == '[':
		return certainHost
	case host == "" || next == '@' || next == '!' || next == '=' || next == '+':
		return noHost
	case next == ':' && isDigit(byteAt(rest, end+1)), host == "localhost", strings.Count(host, ".") == 3 && strings.Trim(host, "0123456789.") == "",
		dotted && equalsAnyFold(top, "com", "org", "net", "io", "dev", "app", "co", "cloud", "local", "internal", "example", "test", "edu", "gov"):
		return certainHost
	case dotted && len(top) > 1 && skip(top, 0, isLetter) == len(top):
		return likelyHost
	case dotted && !isLetter(byteAt(top, 0)):
		return noHost // a version
	}
	return possibleHost
}

// generatedDomains are those of providers that give random names to their customers' resources. Such a name is an
// address that a rule may be about, and no key.
var generatedDomains = [...]string{
	".amazonaws.com", ".on.aws", ".cloudfront.net", ".cloudflarestorage.com", ".r2.dev", ".azure.com", ".windows.net",
	".azurewebsites.net", ".googleusercontent.com", ".run.app", ".es.io", ".found.io", ".dweb.link", ".w3s.link",
}

// hostName masks the labels that look like keys in the host name at the start of text[start:end]. The domain stays.
func (f *finder) hostName(start, end int) {
	host := f.text[start:skip(f.text[:end], start, isNameByte)]
	if len(host) < minTokenBytes {
		return
	}
	for _, domain := range generatedDomains {
		if hasSuffixFold(host, domain) {
			return
		}
	}
	for range strings.Count(strings.TrimSuffix(host, "."), ".") - 1 {
		label, rest, _ := strings.Cut(host, ".")
		if looksRandom(label) {
			f.mask(start, start+len(label))
		}
		host, start = rest, start+len(label)+1
	}
}

// looksRandom tells a key from a name: it has a long stretch of letters and digits, or changes between digits and the two
// cases more often than words do.
func looksRandom(label string) bool {
	kind := func(c byte) [2]bool { return [2]bool{isUpper(c), isDigit(c)} }
	changes := 0
	for i := 1; i < len(label); i++ {
		if kind(label[i]) != kind(label[i-1]) {
			changes++
		}
	}
	run := longestRun(label)
	return run >= 32 && hasDigit(label) && changes >= 4 || run >= minTokenBytes && hasUpper(label) && hasLower(label) && changes*5 >= len(label)*2
}

func (f *finder) webhook(start, end int) {
	url := f.text[start:end]
	for subdomains := 0; subdomains < 3; subdomains++ {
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
