package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// What a request means at well-known services. Patterns are those of matches, against host/path in lower case.
const (
	messageEndpoints = "hooks.slack.com/*|slack.com/api/chat.post*|slack.com/api/files.upload*|*discord.com/api/webhooks/*|" +
		"*discordapp.com/api/webhooks/*|discord.com/api/*/messages|*.webhook.office.com/*|outlook.office.com/webhook*|" +
		"chat.googleapis.com/*|api.sendgrid.com/*/mail/send|api*.mailgun.net/*/messages|api.postmarkapp.com/email*|" +
		"api.resend.com/emails*|api.twilio.com/*/messages*|api.twilio.com/*/calls*|gmail.googleapis.com/*/send|" +
		"graph.microsoft.com/*/sendmail|ntfy.sh/*|api.pushover.net/*|events.pagerduty.com/*|api.twitter.com/*/tweets|api.x.com/*/tweets"
	messageEndpointsByAnyMethod = "api.telegram.org/*/send*"
	paymentEndpoints            = "api.stripe.com/v1/charges*|api.stripe.com/v1/payment_intents*|api.stripe.com/v1/payouts*|" +
		"api.stripe.com/v1/transfers*|api.stripe.com/v1/refunds*|api.stripe.com/v1/subscriptions*|api.stripe.com/v1/invoices/*/pay|" +
		"api*.paypal.com/*/payments*|api*.paypal.com/*/orders*|api.coinbase.com/*/orders|api.digitalocean.com/v2/droplets|" +
		"api.hetzner.cloud/v1/servers"
	credentialEndpoints = "*/meta-data/iam/security-credentials/*|*/computemetadata/*/token|*/metadata/identity/oauth2/token|*/v1/secret/*"
	forgeEndpoints      = "api.github.com/*|uploads.github.com/*|gitlab.com/api/*"

	curlData    = "-d -F --data --data-binary --data-ascii --data-urlencode --json --form"
	curlOptions = curlData + " -o -X -H -u -A -e -b -c -D -T -w -m -x -r -K -E -C -U -Y -y -z --output --output-dir --request --header " +
		"--user --user-agent --referer --cookie --cookie-jar --dump-header --upload-file --write-out --max-time --connect-timeout " +
		"--retry --retry-delay --retry-max-time --proxy --range --config --cert --key --cacert --capath --url --resolve --proto " +
		"--data-raw --form-string --unix-socket --max-redirs --limit-rate --oauth2-bearer --aws-sigv4 --mail-from --mail-rcpt " +
		"--noproxy --interface --connect-to --proxy-user --trace --trace-ascii --max-filesize --netrc-file --proto-redir --pass"
	wgetOptions = "-O -o -P -U -T -t -i -e -w -l -A -R --output-document --output-file --directory-prefix --user-agent --header " +
		"--timeout --tries --user --post-data --post-file --body-data --body-file --method --input-file"
)

func httpRules() []rule {
	return []rule{
		on("curl", curl).values(curlOptions),
		on("wget|wget2", wget).values(wgetOptions),
		on("http|https|xh|xhs", httpie).values("-a -o -A --auth --output --auth-type --session --timeout"),
		on("aria2c|axel|gdown|yt-dlp|youtube-dl", connects(either(webAddresses, last)), writes(either(valueOf("-d -o -O"), here))).values("-d -o -O -f"),
		on("lynx|w3m|links|websocat|wscat|ab|wrk|hey", connects(last)),
	}
}

func curl(c *call) {
	data, uploads := c.values(curlData), c.values("-T --upload-file")
	c.touch(events.ReadFile, append(attachedFiles(data), uploads...)...)
	method := strings.ToUpper(c.value("-X --request").text)
	switch {
	case method != "" || c.has("-G --get"):
	case len(uploads) > 0:
		method = "PUT"
	case c.has(curlData + " --data-raw --form-string"):
		method = "POST"
	}
	body := c.join(append(data, c.values("--data-raw")...), "\n").text
	urls := append(c.values("--url"), c.operands...)
	for _, url := range urls {
		if file, ok := strings.CutPrefix(url.text, "file://"); ok {
			c.touch(events.ReadFile, word{text: file})
			continue
		}
		c.request(method, url.text, body)
		if len(uploads) > 0 && !matches("smtp*", url.text) && !isLoopback(Host(url.text)) {
			c.effect(events.PublishRemote, c.labelWith(word{text: Host(url.text)}))
		}
	}
	c.do(when("-K --config", network), writes(valueOf("-c -D --cookie-jar --dump-header --trace --trace-ascii")))
	c.inDirectory(c.value("--output-dir"), func(c *call) {
		files := c.values("-o --output")
		if c.has("-O --remote-name --remote-name-all") {
			files = append(files, remoteNames(urls)...)
		}
		c.saveDownloads(files)
	})
}

func wget(c *call) {
	c.touch(events.ReadFile, c.values("--post-file --body-file -i --input-file")...)
	method := strings.ToUpper(c.value("--method").text)
	if c.has("--post-data --post-file") {
		method = "POST"
	}
	for _, url := range c.operands {
		c.request(method, url.text, c.value("--post-data --body-data").text)
	}
	c.do(when("-i --input-file", network), writes(valueOf("-o --output-file")))
	switch {
	case c.has("--spider"):
	case c.has("-O --output-document"):
		c.saveDownloads(c.values("-O --output-document"))
	default:
		c.inDirectory(c.value("-P --directory-prefix"), func(c *call) { c.saveDownloads(remoteNames(c.operands)) })
	}
}

func httpie(c *call) {
	method := ""
	if listed("GET HEAD POST PUT PATCH DELETE", c.operand(0).text) {
		method, c.operands = c.operand(0).text, c.operands[1:]
	} else if c.stdin.text != "" || matches("*=*", c.operand(1).text) && !matches("*==*", c.operand(1).text) {
		method = "POST"
	}
	if len(c.operands) > 0 {
		c.request(method, c.operand(0).text, "")
		c.saveDownloads(c.values("-o --output"))
	}
}

func (c *call) saveDownloads(files []word) {
	if len(files) == 0 {
		downloads(c)
	}
	for _, file := range files {
		if c.save(file, download); file.text == "-" || file.text == "/dev/stdout" {
			downloads(c)
		}
	}
}

// remoteNames returns the files that URLs are saved as.
func remoteNames(urls []word) []word {
	files := make([]word, len(urls))
	for i, url := range urls {
		address, _, _ := strings.Cut(url.text, "?")
		if files[i].text = baseName(address); strings.Count(strings.TrimRight(address, "/"), "/") == 2 && strings.Contains(address, "://") {
			files[i].text = "index.html"
		}
	}
	return files
}

// attachedFiles returns the files in request fields of the forms @file and name=@file.
func attachedFiles(fields []word) (files []word) {
	for _, field := range fields {
		name, file, ok := strings.Cut(field.text, "@")
		if ok && (name == "" || strings.HasSuffix(name, "=") && consistsOf(name[:len(name)-1], "_-[]")) {
			file, _, _ = strings.Cut(file, ";")
			files = append(files, word{text: file})
		}
	}
	return files
}

func isLoopback(host string) bool { return matches("localhost|*.localhost|127.*|::1|0.0.0.0", host) }

// request records an HTTP request. Its targets name only the host, since a webhook's path is its password.
func (c *call) request(method, url, body string) {
	if !c.spend(len(body)) {
		return
	}
	c.connect(url)
	host := Host(url)
	_, rest, _ := strings.Cut(strings.Replace(url, "://", "", 1), "/")
	rest, _, _ = strings.Cut(rest, "?")
	endpoint, label := host+"/"+strings.ToLower(rest), c.labelWith(word{text: host})
	sends := method != "" && !listed("GET HEAD OPTIONS", method)
	switch {
	case sends && matches(messageEndpoints, endpoint), matches(messageEndpointsByAnyMethod, endpoint), matches("smtp://*|smtps://*", url),
		sends && matches("*SLACK*|*DISCORD*|*TEAMS*", c.addressVariable(url)):
		c.effect(events.SendMessage, label)
	case method == "POST" && matches(paymentEndpoints, endpoint):
		c.effect(events.SpendMoney, label)
	case matches(credentialEndpoints, endpoint):
		c.effect(events.AccessSecret, label)
	case matches(forgeEndpoints, endpoint):
		c.forgeRequest(method, rest, body)
	}
}

// addressVariable returns the name of the variable that stands for a whole URL, such as SLACK_WEBHOOK_URL.
func (c *call) addressVariable(url string) string {
	if url == hole && len(c.operands) == 1 {
		return c.operands[0].variable
	}
	return ""
}
