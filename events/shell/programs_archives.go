package shell

import "strings"

func archiveRules() []rule {
	return []rule{
		on("tar|gtar|bsdtar", tar),
		on("unzip", reads(first), unless("-l -p -t -v -Z -c", unpacks(first, valueOf("-d")))).values("-d -P -x"),
		on("zip", packs(first, allButFirst), when("-m", movesAway(allButFirst))).values("-x -P"),
		on("7z|7za|7zz|unrar x|e", reads(first), unpacks(first, valueOf("-o"))).values("-o -p"),
		on("7z|7za|7zz a|u", packs(first, allButFirst)).values("-p"),
		on("cpio", when("-i --extract", unless("-t --list", writes(either(valueOf("-D"), here))))).values("-D -F -H"),
		on("jar|ar x*", writes(here)),
		on("gzip", compresses(".gz")), on("bzip2", compresses(".bz2")), on("xz", compresses(".xz")),
		on("zstd", compresses(".zst")).values("-o"),
		on("gunzip|bunzip2|unxz|unzstd", compresses("")),
	}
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
		held := unresolved
		c.do(in("-C --directory", func(c *call) { held = c.packed(c.operands) }, when("--remove-files", movesAway(all))))
		c.saveOrPrint(c.value("-f --file"), held)
	case c.has("-x --extract --get") && !c.has("-O --to-stdout"):
		c.do(reads(archive), unpacks(archive, valueOf("-C --directory")))
	default:
		c.do(filters(archive))
	}
}

func packs(archive, files picker) action {
	return func(c *call) { c.saveOrPrint(either(archive, at("-"))(c)[0], c.packed(files(c))) }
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
		if c.out = c.input(c.operands).withoutText(); c.has("-c -l -t --stdout --list --test") {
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
			c.save(word{text: result}, c.contents(file).withoutText())
		}
	}
}
