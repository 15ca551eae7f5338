package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func networkRules() []rule {
	return []rule{
		options("ssh|mosh|autossh", "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w -B"),
		on("ssh|mosh|autossh *", unless("-G", ssh)).wrapping(),
		on("scp", transfers).values("-c -F -i -J -l -o -P -S"),
		on("rsync", dryWith("-n"), transfers, prunes).
			values("-e -f --rsh --exclude --include --filter --exclude-from --files-from --chmod --port --rsync-path --bwlimit"),
		on("sftp|ftp|lftp|telnet", connects(first)).values("-b -i -o -P -F -e -u"),
		on("ssh-copy-id", connects(last), grants).values("-i -p -o"),
		on("ssh-keyscan", connects(all)).values("-t -p -T"),
		on("nc|ncat|netcat", when("-l", network), unless("-l -U", connects(first)), downloads).values("-w -p -i -s -q -x -e"),
		on("ping|ping6|traceroute|tracepath|mtr|whois|nslookup|host", connects(first)).values("-c -i -W -w -t -s -m -n"),
		on("dig", connects(lookedUpName), network),
		on("nmap|socat|grpcurl|iperf3|speedtest|ngrok|cloudflared|lt", network),
		on("mail|mailx|sendmail|msmtp|mutt|neomutt|swaks", reads(valueOf("-A -a --attach")), given("*@*|"+hole, messages), when("-t --to -s", messages)).
			values("-s -a -A -c -b -r -f --attach"),
		on("slack chat send", messages),
		on("slackcat|apprise|telegram-send|twurl", messages),
		on("ntfy publish|pub|send", messages),
		on("twilio api:core:messages:create|api:core:calls:create|email:send", messages),
	}
}

func ssh(c *call) {
	c.connect(c.subcommands[0].text)
	if len(c.operands) == 0 && c.stdin.text != "" && c.stdin.text != hole {
		c.operands = []word{{text: "sh"}}
	}
	c.do(remotely(runsScript(all)))
}

// transfers is for programs that copy between this machine and another: uploading publishes, downloading writes.
func transfers(c *call) {
	if len(c.operands) == 0 {
		return
	}
	to := c.operands[len(c.operands)-1]
	reach := func(w word) {
		if strings.Contains(w.text, "://") || c.name == "rclone" {
			network(c) // a bucket or a configured name, not a host
		} else {
			c.connect(w.text)
		}
	}
	for _, from := range allButLast(c) {
		held := download
		if isRemote(from.text) {
			reach(from)
			from.text = from.text[strings.IndexByte(from.text, ':')+1:]
			if c.holdsSecret(hole + "/" + from.text) {
				secret(c)
			}
		} else {
			c.touch(events.ReadFile, from)
			held = c.contents(from)
		}
		if isRemote(to.text) {
			continue
		}
		if strings.HasSuffix(from.text, "/") || from.text == "" {
			c.touch(events.WriteFile, to)
		} else {
			c.save(c.destination(from), held)
		}
	}
	if isRemote(to.text) {
		if reach(to); len(c.operands) > 1 {
			c.effect(events.PublishRemote, c.labelWith(word{text: Host(to.text)}))
		}
	}
}

func prunes(c *call) {
	local := func(words []word) []word {
		return slices.DeleteFunc(slices.Clone(words), func(w word) bool { return isRemote(w.text) })
	}
	if c.has("--delete --del --delete-after --delete-before --delete-during --delete-excluded") {
		c.touch(events.DeleteFile, local(last(c))...)
	}
	if c.has("--remove-source-files") {
		c.touch(events.DeleteFile, local(allButLast(c))...)
	}
}

func lookedUpName(c *call) []word {
	return slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return matches("+*", w.text) || !matches("*.*", w.text) })
}
