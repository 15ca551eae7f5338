package shell

import (
	"slices"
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
	// A DELETE here removes something that costs money or holds data.
	cloudHosts = "api.cloudflare.com|*.amazonaws.com|*.googleapis.com|*.azure.com|*.windows.net|api.digitalocean.com|api.hetzner.cloud|" +
		"api.linode.com|api.vercel.com|api.netlify.com|api.heroku.com|*.fly.io|api.machines.dev|*.supabase.co*|*.neon.tech|api.render.com|" +
		"*.railway.app|*.railway.com|api.fastly.com|*.firebaseio.com|*.pinecone.io|*.mongodb.com|api.stripe.com|*.auth0.com|*.okta.com|" +
		"*.datadoghq.*|api.pagerduty.com|app.terraform.io|*.algolia.net"
	// The usual ports of search engines and of document, vector and time-series databases that are run over HTTP.
	databasePorts  = "9200 5984 6333 7700 8108 8983 8086 8123"
	forgeEndpoints = "api.github.com/*|uploads.github.com/*|gitlab.com/api/*"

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
		on("pastebinit|wgetpaste|haste|ffsend|croc|wormhole", given("receive|download", network), unless("-l", pastes)),
		on("lynx|w3m|links|websocat|wscat|ab|wrk|hey", connects(last)),
	}
}

// pastes is for a program whose one job is to hand files to whoever has their address.
func pastes(c *call) {
	if !c.connected {
		c.reveal(c.input(slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return listed("send upload", w.text) })))
		c.connect("", events.RiskExfiltrate)
	}
}

// A request is what a client sends over HTTP.
type request struct {
	method      string
	url         word
	body        []word // fields and the contents of files
	credentials []word // headers, users and cookies
}

func curl(c *call) {
	data, uploads := c.values(curlData), c.values("-T --upload-file")
	r := request{
		method:      strings.ToUpper(c.value("-X --request").text),
		body:        append(c.fieldsAndFiles(data), c.values("--data-raw --form-string")...),
		credentials: c.values("-H --header -u --user -b --cookie -A --user-agent -e --referer --oauth2-bearer"),
	}
	if c.has("-v --verbose") {
		c.reveal(c.join(r.credentials, " ")) // it prints the headers that it sends
	}
	if len(uploads) > 0 {
		r.body = append(r.body, c.attach(uploads))
	}
	switch {
	case r.method != "" || c.has("-G --get"):
	case len(uploads) > 0:
		r.method = "PUT"
	case c.has(curlData + " --data-raw --form-string"):
		r.method = "POST"
	}
	urls := append(c.values("--url"), c.operands...)
	for _, r.url = range urls {
		if file, ok := strings.CutPrefix(r.url.text, "file://"); ok {
			c.touch(events.ReadFile, word{text: file})
			continue
		}
		c.request(r)
		if len(uploads) > 0 && !matches("smtp*", r.url.text) && !isLoopback(Host(r.url.text)) {
			c.effect(events.PublishRemote, c.labelWith(word{text: Host(r.url.text)}))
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
	c.touch(events.ReadFile, c.values("-i --input-file")...)
	r := request{method: strings.ToUpper(c.value("--method").text), body: c.values("--post-data --body-data"), credentials: c.values("--header --password")}
	if files := c.values("--post-file --body-file"); len(files) > 0 {
		r.body = append(r.body, c.attach(files))
	}
	if c.has("--post-data --post-file") {
		r.method = "POST"
	}
	for _, r.url = range c.operands {
		c.request(r)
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
	r := request{credentials: c.values("-a --auth")}
	if method := strings.ToUpper(c.operand(0).text); listed("GET HEAD POST PUT PATCH DELETE", method) {
		r.method, c.operands = method, c.operands[1:]
	} else if c.stdin.text != "" || matches("*=*|*@*", c.operand(1).text) && !matches("*==*", c.operand(1).text) {
		r.method = "POST"
	}
	for _, item := range allButFirst(c) {
		if i := strings.IndexAny(item.text, ":=@"); i > 0 && item.text[i] == ':' {
			r.credentials = append(r.credentials, item)
		} else {
			r.body = append(r.body, c.fieldsAndFiles([]word{item})...)
		}
	}
	if c.stdin.text != "" {
		r.body = append(r.body, c.attach([]word{{text: "-"}}))
	}
	if r.url = c.operand(0); strings.HasPrefix(r.url.text, ":") {
		r.url.text = "localhost" + r.url.text
	}
	if r.url.text != "" {
		c.request(r)
		c.saveDownloads(c.values("-o --output"))
	}
}

// fieldsAndFiles returns request fields, with a file's contents in place of each one that attaches it.
func (c *call) fieldsAndFiles(fields []word) []word {
	for i, field := range fields {
		if files := attachedFiles([]word{field}); len(files) > 0 {
			fields[i] = c.attach(files)
		}
	}
	return fields
}

// attach returns the contents of files that are sent whole.
func (c *call) attach(files []word) word {
	held := c.input(files)
	if slices.ContainsFunc(files, func(file word) bool { return file.text != "-" }) {
		c.reveal(held)
	}
	return held
}

func (c *call) saveDownloads(files []word) {
	if len(files) == 0 {
		downloads(c)
	}
	for _, file := range files {
		c.saveOrPrint(file, download)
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

// attachedFiles returns the files in request fields of the forms @file, name@file, name=@file and name=<file.
func attachedFiles(fields []word) (files []word) {
	for _, field := range fields {
		name, file, ok := strings.Cut(field.text, "@")
		if !ok {
			name, file, ok = strings.Cut(field.text, "=<")
		}
		if ok && consistsOf(strings.TrimSuffix(name, "="), "_-[]") {
			file, _, _ = strings.Cut(file, ";")
			files = append(files, word{text: file})
		}
	}
	return files
}

// request records an HTTP request. Its targets name only the host, since a webhook's path is its password.
func (c *call) request(r request) {
	body, url := c.join(r.body, "\n").text, r.url.text
	if !c.spend(len(body)) {
		return
	}
	c.connect(url)
	host := Host(url)
	authority, rest, _ := strings.Cut(strings.Replace(url, "://", "", 1), "/")
	rest, _, _ = strings.Cut(rest, "?")
	c.followSecretsIn(r, host, strings.ToLower(rest))
	endpoint, label := host+"/"+strings.ToLower(rest), c.labelWith(word{text: host})
	sends := r.method != "" && !listed("GET HEAD OPTIONS", r.method)
	c.otherMachine = ""
	switch {
	case sends && matches(messageEndpoints, endpoint), matches(messageEndpointsByAnyMethod, endpoint), matches("smtp://*|smtps://*", url),
		sends && matches("*SLACK*|*DISCORD*|*TEAMS*", r.url.variable):
		c.effect(events.SendMessage, label)
	case r.method == "POST" && matches(paymentEndpoints, endpoint):
		c.effect(events.SpendMoney, label)
	case matches(credentialEndpoints, endpoint):
		c.effect(events.AccessSecret, label)
	case matches(forgeEndpoints, endpoint):
		c.forgeRequest(r.method, rest, body)
	case !sends:
	case listed(databasePorts, authority[strings.LastIndexByte(authority, ':')+1:]) || matches("*.es.*|*elastic*|*opensearch*", host):
		c.address(url)
		c.changesOverHTTP(r.method, rest, body)
	case matches(cloudHosts, host) && (r.method == "DELETE" || matches("*mutation*Delete*|*mutation*delete*", body)):
		c.publish(label+": delete resource", events.RiskDestroy)
	case (r.method == "DELETE" || matches("*/doDelete|*/delete|*/destroy", rest)) && host != "" && !isLoopback(host),
		matches(cloudHosts, host) && (r.method != "POST" || matches("*purge*", rest)):
		c.address(url)
		c.publish(label, events.RiskRemoteChange)
	}
}

// followSecretsIn follows the secrets in a request. One in a header, a login or a field that is named for it is a credential.
func (c *call) followSecretsIn(r request, host, path string) {
	for _, credential := range r.credentials {
		c.authenticate(host, credential)
	}
	_, address, _ := strings.Cut(r.url.text, "://")
	if authority, _, _ := strings.Cut(address, "/"); matches("*"+hole+"*.*.*", authority) && !strings.Contains(authority, "@") {
		c.sendInHostName(r.url)
	}
	if r.url.isPrivate() && r.url.text != hole || spelledOutKeys(r.url.text) != nil {
		r.body = append(slices.Clip(r.body), r.url)
	}
	for _, data := range r.body {
		lower := strings.NewReplacer(`"`, "", " ", "", ":", "=").Replace(strings.ToLower(data.text))
		named := matches("*key="+hole+"*|*token="+hole+"*|*secret="+hole+"*|*password="+hole+"*|*appid="+hole+"*|*"+hole+"@*|*/bot"+hole+"*", lower)
		// An API may want its key in the query. Any other site has no use for one there.
		if data.text == r.url.text && matches("*?*="+hole+"*", data.text) && !matches("*api*", host) && !matches("*api*|v1*|v2*|v3*|rest/*|graphql*", path) {
			named = false
		}
		if !data.bulk && !matches(pasteSites, host) && (named && data.accessed == 0 || data.text != hole && matches("*token*|*login*|*auth*|*session*", path)) {
			c.authenticate(host, data)
		} else {
			c.send(host, data)
		}
	}
}

// sendInHostName is for a secret in a host's name, which the servers of its domain get to see.
func (c *call) sendInHostName(address word) {
	if address.isPrivate() && address.text != hole || spelledOutKeys(address.text) != nil {
		c.reveal(address)
		c.connect(address.text, events.RiskExfiltrate)
	}
}

// changesOverHTTP is for a request to a database that is run over HTTP.
func (c *call) changesOverHTTP(method, path, body string) {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "collections/"), "indexes/"), "/")
	c.onStandIn = c.otherMachine == "" && isTestDatabase(name)
	switch {
	case method == "DELETE" && !matches("*/_doc/*|*/documents/*|_search*|_pit*", path):
		c.lose(c.lossTarget("drop index", word{text: name}))
	case matches("*/_delete_by_query", path):
		c.lose(c.lossTarget("empty index", word{text: name}))
	case path == "":
		c.runSQL(body)
	case c.otherMachine != "" && !matches("*search*|*query*|*_count|*_find|*_mget|*scroll*", path):
		c.publish(c.labelWith(word{text: c.otherMachine}), events.RiskRemoteChange)
	}
}
