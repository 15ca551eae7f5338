package shell

import (
	"cmp"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func fileRules() []rule {
	return []rule{
		on("rm|grm|srm", when("-r -R --recursive", deletesTrees(all)), unless("-r -R --recursive", deletes(all))),
		on("rimraf|del-cli", deletesTrees(all)),
		on("unlink|del", deletes(all)),
		on("trash|trash-put", movesAway(all)),
		on("shred|gshred|wipe", shreds).values("-n -s --iterations --size"),
		on("rmdir", plainly(events.DeleteFile, all)),
		on("mkdir|mkfifo", plainly(events.WriteFile, all)).values("-m --mode"),
		on("touch|truncate|fallocate", writes(all)).values("-t -d -r -s -l --date --reference --size"),
		on("mktemp", makesTemporary).values("-p"),
		on("cp|gcp|ditto", copies).values(targetOptions),
		on("mv|gmv", moves).values(targetOptions),
		on("ln", links).values(targetOptions),
		on("install", when("-d", plainly(events.WriteFile, all)), unless("-d", copies), when("-m -o -g --mode", setsMode)).
			values(targetOptions + " -m -o -g --mode"),
		on("rename", writes(allButFirst), movesAway(allButFirst)),
		on("split|csplit", reads(first), writes(here)).values("-b -l -n -a"),
		on("dd|gdd|dcfldd", dd),
		on("chmod", chmod),
		on("chown|chgrp|chattr|chflags|setcap|chcon", chmods(afterMode)),
		on("setfacl", chmods(all)).values("-m -x --modify --remove"),
		on("icacls", given("/grant*|/deny|/remove*|/reset|/setowner|/inheritance*", chmods(first))),
		on("tree", writes(valueOf("-o"))).values("-o -L -I -P"),
		on("find|gfind", find),
		on("fd|fdfind", fd),
		on("ls", unless("-l -o -g -R", ls)),
	}
}

const targetOptions = "-t -S --target-directory --suffix"

func sources(c *call) []word {
	if c.has("-t --target-directory") && c.name != "rsync" {
		return c.operands
	}
	return allButLast(c)
}

// destination returns where a source ends up. Without the file system, only its spelling shows that a target is a folder.
func (c *call) destination(source word) word {
	to, isFolder := c.value("-t --target-directory"), true
	if to.text == "" || c.name == "rsync" {
		to = c.operands[len(c.operands)-1]
		isFolder = len(c.operands) > 2 || strings.HasSuffix(to.text, "/") || listed(". .. ~", baseName(to.text)) ||
			to.text == c.home || to.text == "/tmp" || listed("bin .claude .codex", baseName(to.text)) && baseName(to.text) != baseName(source.text)
	}
	name := baseName(source.text)
	if !isFolder || strings.Contains(name, hole) || name == ".." {
		return to
	}
	return word{text: strings.TrimSuffix(to.text, "/") + "/" + name}
}

func copies(c *call) {
	for _, source := range sources(c) {
		held := c.read(source)
		held.bulk = held.bulk || c.isBulk(c.resolve(source.text))
		c.saveOrPrint(c.destination(source), held)
	}
}

// renames is copies for a program that does not read what it moves.
func renames(c *call) {
	for _, source := range sources(c) {
		c.save(c.destination(source), c.contents(source))
	}
}

func moves(c *call) {
	if len(c.operands) > 1 && last(c)[0].text == "/dev/null" {
		deletesTrees(sources)(c)
	} else {
		c.do(renames, movesAway(sources))
	}
	for _, source := range sources(c) {
		if c.resolve(source.text) == c.workspace+"/.git" {
			movesAway(at(source.text), events.RiskDiscard)(c)
		}
	}
}

// movesAway is deletes for files that live on elsewhere, so that nothing is destroyed.
func movesAway(pick picker, risks ...events.Risk) action {
	return func(c *call) {
		for _, file := range pick(c) {
			if !c.dryRun {
				c.eachFile(file, func(name string) { c.change(events.DeleteFile, name, risks...) })
			}
		}
	}
}

// shreds counts a file as a folder would, since it is meant to be beyond recovery.
func shreds(c *call) {
	for _, file := range c.operands {
		if isDisk(file.text) {
			c.touch(events.WriteFile, file)
		} else {
			c.remove(file, true)
		}
	}
}

func dd(c *call) {
	c.saveOrPrint(either(prefixed("of="), at("-"))(c)[0], c.input(prefixed("if=")(c)).withoutText())
}

func makesTemporary(c *call) {
	folder, template := cmp.Or(c.value("-p --tmpdir").text, c.tempDir), c.operand(0).text
	if c.out = (word{text: folder + "/tmp." + hole}); template != "" {
		prefix, _, _ := strings.Cut(template, "XXX")
		if c.out.text = prefix + hole; c.has("-t -p --tmpdir") {
			c.out.text = folder + "/" + c.out.text
		}
	}
	plainly(events.WriteFile, at(c.out.text))(c)
}

// chmod is routine where it makes one of the session's own files executable, or private.
func chmod(c *call) {
	everyday := matches("+x|u+x|a+x|ug+x|ugo+x|+rx|u+rx|u+rwx|755|0755|744|0744|750|0750|700|0700|600|0600|644|0644|400|0400", c.operand(0).text) &&
		!c.has("-R --recursive") || matches("u+w|u+rw|u+rwX", c.operand(0).text)
	for _, file := range afterMode(c) {
		c.eachFile(file, func(name string) {
			own := c.owns(name) || c.isTemporary(name) || c.kind == thisMachine && strings.HasPrefix(name, hole)
			c.change(events.ChangePermission, name, routineIf(everyday && own)...)
		})
	}
}

// setsMode is for install -m, which is a change of permission only in name unless it sets the user or group id.
func setsMode(c *call) {
	if mode := c.value("-m --mode").text; strings.Contains(mode, "s") || len(mode) == 4 && isNumber(mode) && mode[0] != '0' {
		c.do(chmods(last))
	}
}

func links(c *call) {
	if len(c.operands) == 1 {
		c.operands = append(c.operands, word{text: "."})
	}
	renames(c)
}

func prefixed(prefix string) picker {
	return func(c *call) (words []word) {
		for _, w := range c.operands {
			if rest, ok := strings.CutPrefix(w.text, prefix); ok {
				words = append(words, w.withText(rest))
			}
		}
		return words
	}
}

// afterMode picks the files of chmod and its kin, whose mode may look like an option.
func afterMode(c *call) []word {
	if c.has("--reference") || c.name == "chmod" && c.has("-r -w -x -s -X") || c.name == "chattr" && c.has("-i -a") {
		return c.operands
	}
	return allButFirst(c)
}
