package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// remoteShellRules covers the programs that run a command on another machine.
func remoteShellRules() []rule {
	return []rule{
		options("ssh|mosh|autossh", "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w -B"),
		on("ssh|mosh|autossh *", unless("-G", ssh)).wrapping(),
		on("tsh|tailscale ssh *", ssh).wrapping(),
		on("pdsh|clush|pssh|parallel-ssh", network, onServer(valueOf("-w -H -g"), runsScript(all))).values("-w -H -h -g -l -p -t").wrapping(),
		options("adb", "-s"),
		on("adb shell", onServer(either(valueOf("-s"), at("android")), remoteShell)).wrapping(),
		on("vagrant ssh", inContainer(either(first, at("vagrant")), runsScript(valueOf("-c --command")), unless("-c --command", interactive))).values("-c --command"),
		on("vagrant destroy", loses("delete machine", first)),
		on("multipass|lxc|incus exec *", inContainer(subcommand, runs)).wrapping(),
		on("multipass|lxc|incus|limactl|colima|orb delete|rm", loses("delete machine", all)),
		on("orb|orbctl|rdctl reset|factory-reset", loses("delete containers and volumes", nothing)),
		on("ddev|lando|wp-env delete|destroy|clean", loses("delete containers and volumes", nothing)),
		on("ddev|lando exec|artisan|drush|wp|mysql|psql", func(c *call) {
			if c.operands = c.args; c.args[0].text == "exec" {
				c.operands = c.args[1:]
			}
			inContainer(at(c.name), runsCommandOrScript)(c)
		}),
		on("virsh undefine|vol-delete|vol-wipe|pool-delete", loses("delete machine", first)),
		on("VBoxManage|vboxmanage unregistervm", when("--delete", loses("delete machine", first))),
		on("qm|pct destroy", loses("delete machine", first)),
		on("wsl", when("--unregister", loses("delete machine", first)), unless("--unregister --list -l --status --shutdown", runsCommandOrScript, bare(interactive))).
			values("-d -u --distribution --user --cd").wrapping(),

		options("ansible", "-i -m -a -u -l -e -f --inventory --module-name --args --user --limit --extra-vars"),
		on("ansible *", dryWith("-C --check --list-hosts"), network, ansible),
		on("ansible-playbook", dryWith("-C --check"), unless("--syntax-check --list-tasks --list-hosts --list-tags", changesRemote)),
		on("ansible-galaxy", given("install", installs)),
		on("salt|salt-ssh * cmd.run", network, onServer(func(c *call) []word { return c.subcommands }, runsScript(first))),
		on("salt|salt-ssh * state.apply|state.highstate|state.sls|pkg.*|service.*|file.*|system.*", func(c *call) { c.dryRun = c.anyOperand("test=True|test=true") }, changesRemote),
		on("knife node|client|environment delete", changesRemote),
		on("bolt command run", network, onServer(valueOf("-t --targets"), runsScript(first))).values("-t --targets"),
	}
}

func ssh(c *call) {
	host := Host(subcommand(c)[0].text)
	c.connect(host)
	if c.stdin.isPrivate() && c.stdin.text == hole {
		c.send(host, c.stdin)
	}
	if len(c.operands) > 0 || !c.has("-N -O -W") && !matches("git@*", subcommand(c)[0].text) {
		onServer(at(host), remoteShell)(c)
	}
}

// remoteShell follows the operands, joined by spaces as ssh joins them, or else what the shell there is given to read.
func remoteShell(c *call) {
	if len(c.operands) > 0 {
		runsScript(all)(c)
	} else if c.stdin.text == "" {
		c.awaitsInput()
	} else if c.stdin.text != hole || c.stdin.downloaded {
		c.out = c.script(c.stdin, word{})
	} else {
		changesRemote(c) // a script that is not known
	}
}

// ansible follows one module on the hosts of a pattern.
func ansible(c *call) {
	module, arguments := c.value("-m --module-name").text, c.value("-a --args")
	module = module[strings.LastIndexByte(module, '.')+1:]
	switch {
	case c.dryRun || listed("ping setup debug stat gather_facts", module):
	case listed("shell command raw", module) || module == "":
		onServer(subcommand, runsScript(valueOf("-a --args")))(c)
	case module == "file" && strings.Contains(arguments.text, "state=absent"):
		c.operands = c.split(arguments)
		onServer(subcommand, deletesTrees(either(prefixed("path="), prefixed("dest="), somewhere)))(c)
	default:
		c.address(subcommand(c)[0].text)
		c.publish(c.labelWith(word{text: module}), events.RiskRemoteChange)
	}
}
