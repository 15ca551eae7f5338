package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func networkRules() []rule {
	return []rule{
		on("scp", transfers).values("-c -F -i -J -l -o -P -S"),
		on("rsync", dryWith("-n --list-only"), transfers, when(rsyncDeletes, prunes), when("--remove-source-files", movesAway(localSources))).
			values("-e -f --rsh --exclude --include --filter --exclude-from --files-from --chmod --port --rsync-path --bwlimit"),
		on("sftp|ftp|lftp|telnet", connects(first), sendsInput(first), transfersByScript).values("-b -i -o -P -F -e -u"),
		on("ssh-copy-id", connects(last), grants).values("-i -p -o"),
		on("ssh-keyscan", connects(all)).values("-t -p -T"),
		on("nc|ncat|netcat", when("-l", network), unless("-l -U", connects(first), sendsInput(first)), when("-e -c --exec --sh-exec", runsDownload), downloads).values("-w -p -i -s -q -x -e"),
		on("ping|ping6|traceroute|tracepath|mtr|whois|nslookup|host", connects(first), looksUp).values("-c -i -W -w -t -s -m -n"),
		on("dig|drill", connects(lookedUpName), looksUp, network),
		on("socat", connects(socketAddresses), sendsInput(socketAddresses), network),
		on("ngrok http|tcp|start", opensTunnel),
		on("cloudflared tunnel", when("--url", opensTunnel), network),
		on("lt|localtunnel|bore", opensTunnel),
		on("tailscale funnel status"),
		on("tailscale funnel", opensTunnel),
		on("nmap|grpcurl|iperf3|speedtest|ngrok|cloudflared", network),
		on("nsupdate", changesRemote),
		on("mail|mailx|sendmail|msmtp|mutt|neomutt|swaks", given("*@*|"+hole, mails), when("-t --to -s", mails)).
			values("-s -a -A -c -b -r -f --attach"),
		on("slack chat send", messages),
		on("slackcat|apprise|telegram-send|twurl", messages),
		on("ntfy publish|pub|send", messages),
		on("twilio api:core:messages:create|api:core:calls:create|email:send", messages),
	}
}

const rsyncDeletes = "--delete --del --delete-after --delete-before --delete-during --delete-delay --delete-excluded"

// sendsInput is for a program that sends its standard input to the host that is picked.
func sendsInput(host picker) action {
	return func(c *call) {
		if c.stdin.text != "" {
			c.send(Host(either(host, somewhere)(c)[0].text), c.stdin)
		}
	}
}

// transfersByScript is for the commands that sftp and its kin are given.
func transfersByScript(c *call) {
	script := c.join(append(c.values("-e"), c.stdin), ";").text
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		switch command = strings.TrimSpace(command); {
		case matches("rm -r*|mirror *-R*--delete*|mirror *--delete*-R*", command):
			c.address(c.operand(0).text)
			destroys("delete files", nothing)(c)
		case matches("put *|mput *|rm *|rmdir *|delete *|mdelete *|rename *|chmod *|mirror *-R*", command):
			c.address(c.operand(0).text)
			changesRemote(c)
		}
	}
}

func runsDownload(c *call) { c.runDownload() }

func looksUp(c *call) {
	for _, name := range c.operands {
		c.sendInHostName(name)
	}
}

// opensTunnel lets anybody reach a port of this machine.
func opensTunnel(c *call) { c.do(network, grants) }

func mails(c *call) {
	messages(c)
	text := c.stdin
	if files := c.values("-A -a --attach"); len(files) > 0 {
		text = text.with(c.attach(files))
	}
	if text.isPrivate() {
		c.reveal(text)
		c.connect("", events.RiskExfiltrate)
	}
}

func socketAddresses(c *call) (addresses []word) {
	for _, w := range c.operands {
		if kind, address, _ := strings.Cut(w.text, ":"); matches("TCP|TCP4|TCP6|UDP|OPENSSL|SSL", strings.ToUpper(kind)) {
			addresses = append(addresses, w.withText(address))
		}
	}
	return addresses
}

// transfers is for programs that copy between this machine and another: uploading publishes, downloading writes.
func transfers(c *call) {
	if len(c.operands) == 0 {
		return
	}
	to, sent := c.operands[len(c.operands)-1], word{}
	for _, from := range allButLast(c) {
		held := download
		if c.isElsewhere(from) {
			c.reach(from)
			machine := c.machineOf(from)
			if from.text = from.text[strings.IndexByte(from.text, ':')+1:]; c.holdsSecret(hole + "/" + from.text) {
				c.record(events.Effect{Type: events.AccessSecret, Target: c.label(), Machine: machine})
			}
		} else {
			held = c.input([]word{from})
			held.bulk = held.bulk || from.text != "-" && c.isBulk(c.resolve(from.text))
			sent = sent.with(held)
		}
		switch {
		case c.isElsewhere(to):
		case strings.HasSuffix(from.text, "/") || from.text == "":
			c.reveal(held)
			c.touch(events.WriteFile, to)
		default:
			c.saveOrPrint(c.destination(from), held)
		}
	}
	if !c.isElsewhere(to) {
		return
	}
	if c.reach(to); len(c.operands) > 1 {
		risks := []events.Risk{events.RiskRemoteChange}
		if _, folder, _ := strings.Cut(to.text, ":"); sent.isPrivate() {
			c.reveal(sent)
			risks[0] = events.RiskExfiltrate
		} else if c.isTemporary(folder) {
			risks = nil
		}
		c.otherMachine = c.machineOf(to)
		c.publish(c.labelWith(word{text: Host(to.text)}), risks...)
	}
}

// isElsewhere reports whether an operand of a transfer names another machine or a bucket.
func (c *call) isElsewhere(w word) bool {
	return isRemote(w.text) || c.name == "mc" && strings.Contains(w.text, "/") && !matches(".*|/*|~*", w.text)
}

// machineOf returns the machine in host:path or, for rclone, the name of the storage. A bucket is no machine.
func (c *call) machineOf(w word) string {
	if strings.Contains(w.text, "://") && !strings.HasPrefix(w.text, "rsync:") || c.name == "mc" {
		return ""
	}
	return cmp.Or(Host(w.text), UnknownMachine)
}

func (c *call) reach(w word) {
	if listed("scp rsync", c.name) || strings.HasPrefix(w.text, "http") {
		c.connect(w.text)
	} else {
		network(c) // a bucket or a configured name, not a host
	}
}

// prunes is for a transfer that deletes whatever the destination has and the source lacks.
func prunes(c *call) {
	if len(c.operands) < 2 || c.dryRun {
		return
	}
	to := last(c)[0]
	switch machine := c.machineOf(to); {
	case !c.isElsewhere(to):
		if from := c.operands[0]; c.name == "rsync" && !strings.HasSuffix(from.text, "/") && !isEverything(baseName(from.text)) && baseName(from.text) != "." {
			to.text += "/" + baseName(from.text) // only the folder of that name is made to match
		}
		c.remove(to, true)
	case machine == "" || c.name != "rsync":
		c.otherMachine = machine
		destroys("delete files in", last)(c)
	default:
		c.elsewhere(machine, func() word {
			c.remove(word{text: cmp.Or(strings.TrimLeft(to.text[strings.IndexByte(to.text, ':'):], ":"), ".")}, true)
			return word{}
		})
	}
}

func localSources(c *call) []word {
	return slices.DeleteFunc(slices.Clone(allButLast(c)), c.isElsewhere)
}

func lookedUpName(c *call) []word {
	return slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return matches("+*", w.text) || !matches("*.*", w.text) })
}
