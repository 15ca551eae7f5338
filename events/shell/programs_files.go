package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func fileRules() []rule {
	return []rule{
		on("rm|unlink|trash|trash-put|rimraf|del", deletes(all)),
		on("shred", deletes(all)).values("-n -s"),
		on("rmdir", plainly(events.DeleteFile, all)),
		on("mkdir|mkfifo", plainly(events.WriteFile, all)).values("-m --mode"),
		on("touch|truncate|fallocate", writes(all)).values("-t -d -r -s -l --date --reference --size"),
		on("mktemp", plainly(events.WriteFile, somewhere)),
		on("cp|ditto", reads(sources), copies).values(targetOptions),
		on("mv", copies, deletes(sources)).values(targetOptions),
		on("ln", links).values(targetOptions),
		on("install", when("-d", plainly(events.WriteFile, all)), unless("-d", reads(sources), copies), when("-m -o -g --mode", setsMode)).
			values(targetOptions + " -m -o -g --mode"),
		on("rename", writes(allButFirst), deletes(allButFirst)),
		on("split|csplit", reads(first), writes(here)).values("-b -l -n -a"),
		on("dd", reads(prefixed("if=")), writes(prefixed("of="))),
		on("mkfs|mkfs.ext4|mkfs.xfs|mkfs.vfat|mkswap|wipefs", writes(last)),
		on("chmod", chmods(afterMode)),
		on("chown|chgrp|chattr|chflags|setcap|chcon", chmods(afterMode)),
		on("setfacl", chmods(all)).values("-m -x --modify --remove"),
		on("icacls", given("/grant*|/deny|/remove*|/reset|/setowner|/inheritance*", chmods(first))),
		on("tree", writes(valueOf("-o"))).values("-o -L -I -P"),
		on("find|gfind", find),
		on("fd|fdfind", fd),
	}
}

func archiveRules() []rule {
	return []rule{
		on("tar|gtar|bsdtar", tar),
		on("unzip", reads(first), unless("-l -p -t -v -Z -c", unpacks(first, valueOf("-d")))).values("-d -P -x"),
		on("zip", writes(first), reads(allButFirst), when("-m", deletes(allButFirst))).values("-x -P"),
		on("7z|7za|7zz|unrar x|e", reads(first), unpacks(first, valueOf("-o"))).values("-o -p"),
		on("7z|7za|7zz a|u", writes(first), reads(allButFirst)).values("-p"),
		on("cpio", when("-i --extract", unless("-t --list", writes(either(valueOf("-D"), here))))).values("-D -F -H"),
		on("jar|ar x*", writes(here)),
		on("gzip", compresses(".gz")), on("bzip2", compresses(".bz2")), on("xz", compresses(".xz")),
		on("zstd", compresses(".zst")).values("-o"),
		on("gunzip|bunzip2|unxz|unzstd", compresses("")),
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
		c.save(c.destination(source), c.contents(source))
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
	copies(c)
}

func prefixed(prefix string) picker {
	return func(c *call) (words []word) {
		for _, w := range c.operands {
			if rest, ok := strings.CutPrefix(w.text, prefix); ok {
				words = append(words, w.saying(rest))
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

// find stands for what it finds with a glob: ROOT/**/NAME.
func find(c *call) {
	args := c.args
	for len(args) > 0 && listed("-H -L -P -E -x -s", args[0].text) {
		args = args[1:]
	}
	n := slices.IndexFunc(args, func(w word) bool { return matches("-*|(|!", w.text) })
	if n < 0 {
		n = len(args)
	}
	roots, tests := args[:n], args[n:]
	if len(roots) == 0 {
		roots = here(c)
	}
	found := make([]word, len(roots))
	name := soughtName(tests)
	for i, root := range roots {
		if !c.spend(len(name)) {
			return
		}
		found[i].text = strings.TrimSuffix(root.text, "/") + "/**/" + name
	}
	out := c.join(found, "\n")
	for i := 0; i < len(tests); i++ {
		switch text := tests[i].text; {
		case text == "-delete":
			c.touch(events.DeleteFile, found...)
		case listed("-fprint -fprintf -fprint0 -fls", text) && i+1 < len(tests):
			c.touch(events.WriteFile, tests[i+1])
		case listed("-exec -execdir -ok -okdir", text):
			start := i + 1
			for i++; i < len(tests) && tests[i].text != ";" && (tests[i].text != "+" || tests[i-1].text != "{}"); {
				i++
			}
			c.runWith(tests[start:i], "{}", found)
			out = c.out
		}
	}
	if c.out = out; len(roots) == 1 && strings.ContainsAny(out.text, " \t") {
		c.out = out.blurred() // a reader that splits on spaces would make other paths of it
	}
}

// soughtName returns the name that find looks for, if it is sure to be the only one.
func soughtName(tests []word) string {
	name := "*"
	for i, test := range tests {
		switch {
		case listed("-o -or", test.text):
			return "*"
		case listed("-name -iname", test.text) && i+1 < len(tests) && (i == 0 || !listed("! -not", tests[i-1].text)):
			name = tests[i+1].text
		}
	}
	return name
}

func fd(c *call) {
	i := slices.IndexFunc(c.args, func(w word) bool { return listed("-x -X --exec --exec-batch", w.text) })
	if i < 0 {
		return
	}
	argv, placeholder := c.args[i+1:], ""
	if slices.ContainsFunc(argv, func(w word) bool { return strings.Contains(w.text, "{}") }) {
		placeholder = "{}"
	}
	c.runWith(argv, placeholder, somewhere(c))
}

func tar(c *call) {
	if len(c.args) > 0 && !strings.HasPrefix(c.args[0].text, "-") {
		// In the old style the archive follows the letters, wherever f stands among them.
		letters := c.args[0].text
		if strings.Contains(letters, "f") {
			letters = strings.ReplaceAll(letters, "f", "") + "f"
		}
		c.args = append([]word{{text: "-" + letters}}, c.args[1:]...)
	}
	c.parse(optionSyntax{valued: "-f -C -T -X -I --file --directory --exclude --files-from --strip-components --transform"}, 0)
	archive := valueOf("-f --file")
	switch {
	case c.has("-c -r -u --create --append --update"):
		c.do(writes(archive), in("-C --directory", reads(all), when("--remove-files", deletes(all))))
	case c.has("-x --extract --get") && !c.has("-O --to-stdout"):
		c.do(reads(archive), unpacks(archive, valueOf("-C --directory")))
	default:
		c.do(filters(archive))
	}
}

// unpacks writes an archive's files into a folder. If the archive was downloaded, so is all that runs from there.
func unpacks(archive, folder picker) action {
	return func(c *call) {
		c.do(writes(either(folder, here)))
		if c.input(archive(c)).downloaded {
			for _, dir := range folder(c) {
				if c.resolve(dir.text) != c.dir {
					c.store(dir, download)
				}
			}
		}
	}
}

func compresses(suffix string) action {
	return func(c *call) {
		if c.out = c.input(c.operands).blurred(); c.has("-c -l -t --stdout --list --test") {
			return
		}
		for _, file := range c.operands {
			result := file.text + suffix
			if dot := strings.LastIndexByte(file.text, '.'); dot > 0 && (suffix == "" || c.has("-d --decompress")) {
				result = file.text[:dot]
			}
			if c.has("-o") {
				result = c.value("-o").text
			}
			c.save(word{text: result}, c.contents(file).blurred())
		}
	}
}
