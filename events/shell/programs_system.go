package shell

import (
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func systemRules() []rule {
	// Stopping one of these changes who can get at the machine.
	const gatekeepers = "ssh*|firewalld*|ufw*|nftables*|iptables*|auditd*|apparmor*|fail2ban*|networking*|NetworkManager*|systemd-*|falcon-sensor*"
	return []rule{
		on("kill", unless("-0 -l -L", kills), func(c *call) {
			if n := len(c.args); n > 1 && listed("-1 1", c.args[n-1].text) {
				stopsMachine(c)
			}
		}),
		on("pkill|killall|taskkill|kill-port", unless("-0", kills, given("sshd|auditd|firewalld", grants))),
		on("reboot|shutdown|halt|poweroff|killall5", unless("-c -k --show", kills, stopsMachine)),
		on("init|telinit 0|6", kills, stopsMachine),
		on("fuser", when("-k", kills)),
		options("systemctl", "-H -M -t -p -s --host --machine --type --property --signal"),
		on("systemctl reboot|poweroff|halt|kexec|rescue|emergency|isolate", atHost(kills, stopsMachine)),
		on("systemctl stop|kill", atHost(kills, given(gatekeepers, grants))),
		on("systemctl restart|try-restart", atHost(kills)),
		on("systemctl start|reload|daemon-reload|reload-or-restart", atHost(administers)),
		on("systemctl enable|disable|mask|unmask|edit", atHost(when("--user", changesUnits("~/.config/systemd/user/")), unless("--user", changesUnits("/etc/systemd/system/")))),
		on("pm2|supervisorctl|launchctl stop|kill|restart|delete|bootout|unload", kills),
		on("pm2 env|jlist|prettylist", printsEnvironment),
		on("systemctl|tmux show-environment|showenv", printsEnvironment),
		on("systemctl show", valued("-p --property", "Environment*", printsEnvironment)),
		on("launchctl export", printsEnvironment),
		on("launchctl getenv", printenv),
		on("pm2|supervisorctl start|reload", administers),
		on("service|rc-service "+gatekeepers+" stop", kills, grants),
		on("service|rc-service * stop|restart", kills),
		on("service|rc-service * start|reload", administers),
		on("certbot renew|certonly|run|revoke|delete", administers),
		on("nginx", when("-s", administers)).values("-s -c"),
		on("tmux kill-*", kills),
		on("tmux", unless("-V", bare(interactive))),
		on("userdel|deluser", grants, when("-r --remove --remove-home", func(c *call) { c.remove(word{text: c.homeOfUser(c.operand(0).text)}, true) })),
		on("useradd|usermod|adduser|groupadd|groupmod|groupdel|gpasswd|passwd|chpasswd|chsh", grants),
		on("visudo", unless("-c", chmods(at("/etc/sudoers")))),
		on("ufw allow|deny|disable|enable|delete|reset|default", grants),
		on("iptables|ip6tables", when("-F -X -A -I -D -P --flush --append --insert --delete --policy", grants)).values("-t -j -p -s -d"),
		on("ifconfig|ip", given("down", grants)),
		on("route del|delete|flush", grants),
		on("nft flush|add|delete|insert", grants),
		on("firewall-cmd", when("--add-port --add-service --remove-port --remove-service --set-default-zone --panic-on", grants)),
		on("pfctl", when("-d -F", grants)),
		on("spctl", when("--master-disable --global-disable", grants)),
		on("setenforce|aa-disable|aa-teardown", grants),
		on("csrutil disable", grants),
		on("sysctl", when("-w", writes(at("/proc/sys")))),
		on("journalctl", when("--vacuum-time --vacuum-size --vacuum-files", movesAway(at("/var/log/journal")))),
		on("crontab", when("-r", loses("delete crontab", nothing)), unless("-l -r", writes(at("/var/spool/cron")))).values("-u"),
		on("defaults write|delete", writes(at("~/Library/Preferences"))),
		on("ps", given("e|eww|*eww|auxe*|axe*", printsEnvironment), when("-E", printsEnvironment)),
	}
}

func printsEnvironment(c *call) { c.out = environment }

// atHost applies the actions on the machine that systemctl is told to manage.
func atHost(actions ...action) action {
	return func(c *call) {
		if host := c.value("-H --host").text; host != "" {
			c.connect(host)
			onServer(at(Host(host)), actions...)(c)
		} else {
			c.do(actions...)
		}
	}
}

func changesUnits(folder string) action {
	return func(c *call) {
		for _, unit := range c.operands {
			c.touch(events.WriteFile, word{text: folder + unit.text})
		}
	}
}

// stopsMachine ends every program, with whatever each has not saved.
func stopsMachine(c *call) {
	if c.kind == thisMachine {
		c.effect(events.ExecuteCommand, c.labelWith(), events.RiskDiscard)
	}
}

func diskRules() []rule {
	wipes := writes(devices)
	return []rule{
		on("mkfs|mke2fs|mkswap|mkdosfs|mkntfs|newfs", writes(either(devices, last))),
		on("blkdiscard|nwipe|fdisk|gdisk|cfdisk|sfdisk", unless("-l -d -s -J -V --list --dump --json", wipes)),
		on("wipefs", dryWith("-n --no-act"), when("-a -o --all --offset", wipes)),
		on("sgdisk", when("-Z -z -o -d -n --zap-all --zap --clear --delete --new", wipes)),
		on("parted", given("mklabel|mktable|mkpart|rm|resizepart|mklabel *|rm *", wipes)),
		on("badblocks", when("-w", wipes)),
		on("hdparm", when("--security-erase --security-erase-enhanced", wipes)),
		on("cryptsetup luksFormat|erase|luksErase|luksKillSlot", wipes),
		on("nvme format|sanitize", wipes),
		on("mdadm", when("--zero-superblock --create -C --remove --fail --stop -S", wipes)),
		on("pvcreate|pvremove", wipes),
		on("lvremove|vgremove|lvreduce|vgreduce", dryWith("-t --test"), loses("delete volume", last)).values("-L -l --size"),
		on("lvresize", valued("-L -l --size", "-*", loses("delete part of volume", last))).values("-L -l --size"),
		on("dmsetup remove|remove_all|wipe_table", loses("delete volume", first)),
		on("zfs|zpool destroy|rollback|labelclear", dryWith("-n"), loses("delete volume", first)),
		on("btrfs subvolume|sub delete|del", loses("delete volume", first)),
		on("diskutil erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat", loses("empty disk", last)),
		on("diskutil apfs delete*|erase*", loses("delete volume", last)),
	}
}

func devices(c *call) (disks []word) {
	for _, w := range c.operands {
		if strings.HasPrefix(w.text, "/dev/") {
			disks = append(disks, w)
		}
	}
	return disks
}
