package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func textRules() []rule {
	return []rule{
		on("cat", cat),
		on("tac|nl|rev|less|more|bat|batcat|strings|hexdump|zcat|bzcat|xzcat|zless|expand|paste|column|comm|join", filters(all)),
		on("head|tail|fold|fmt|od", filters(all)).values("-n -c -w -N -j -t -A --lines --bytes"),
		on("cut", filters(all), keepsNamesOnly).values("-d -f -c -b --delimiter --fields"),
		on("tr|envsubst", filters(func(*call) []word { return nil })),
		on("sort|shuf|iconv", filters(all), writes(valueOf("-o --output"))).values("-k -t -o -S -T --output --key"),
		on("base64|base32", filters(either(valueOf("--input"), all)), writes(valueOf("-o --output"))).values("-w -b -o --input --output"),
		on("uniq|xxd", filters(first), writes(allButFirst)).values("-f -s -l -g -w"),
		on("diff|colordiff|sdiff|delta", reads(all)).values("-U -C -x -I -L --exclude --label"),
		on("wc|cmp|file|cksum|md5|md5sum|shasum|sha1sum|sha256sum|sha512sum|b2sum", plainly(events.ReadFile, all)).values("-a"),
		on("grep|egrep|fgrep|zgrep|ggrep", search).values(searchOptions + " -d -D --include --exclude --exclude-dir"),
		on("rg|ag|ack", unless("--files", search)).
			values(searchOptions + " -g -t -T -r -j -M -E --glob --iglob --type --type-not --replace --max-depth --sort --color --ignore"),
		on("sed|gsed", sed).values("-e -f -l --expression --file"),
		on("awk|gawk|mawk|nawk", awk).values("-F -v -f -i"),
		on("jq|gojq", jq),
		on("yq e|eval|ea|eval-all", yq).values("-o -p -I"),
		on("yq", yq).values("-o -p -I"),
		on("tee|sponge", tee),
		on("sd", writes(func(c *call) []word { return c.operands[min(2, len(c.operands)):] })).values("-f -n"),
		on("dos2unix|unix2dos|vi|vim|nvim|nano|emacs|ed|ex|sudoedit", writes(editedFiles)).values("-c -u --cmd --eval"),
		on("patch", in("-d --directory", writes(either(valueOf("-o"), first, here)))).values("-p -i -d -o --directory --input"),
		on("apply_patch|applypatch", applyPatch),
	}
}

const searchOptions = "-e -f -m -A -B -C --regexp --file --max-count --context --after-context --before-context"

// filters is for a program that prints something made from files or, given none, from its standard input.
func filters(pick picker) action {
	return func(c *call) { c.out = c.input(pick(c)).blurred() }
}

func (c *call) input(files []word) word {
	if len(files) == 0 {
		return c.stdin
	}
	c.touch(events.ReadFile, files...)
	held := make([]word, len(files))
	for i, file := range files {
		if held[i] = c.stdin; file.text != "-" {
			held[i] = c.contents(file)
		}
	}
	return c.join(held, "")
}

func cat(c *call) { c.out = c.input(c.operands) }

// keepsNamesOnly is for env | cut -d= -f1.
func keepsNamesOnly(c *call) {
	if c.value("-f --fields").text == "1" && c.out.secret == environment.secret {
		c.out.secret = ""
	}
}

// afterProgram picks the files of a program whose first operand is its pattern or script, unless an option gave that.
func afterProgram(names string) picker {
	return func(c *call) []word {
		if c.has(names) {
			return c.operands
		}
		return allButFirst(c)
	}
}

func search(c *call) {
	const patternOptions = "-e -f --regexp --file"
	files := afterProgram(patternOptions)(c)
	if len(files) == 0 && c.stdin.text == "" {
		files = here(c)
	}
	c.out = c.input(files).blurred()
	pattern := strings.ToUpper(c.join(either(valueOf(patternOptions), first)(c), " ").text)
	looksForSecrets := matches("*TOKEN*|*SECRET*|*KEY*|*PASS*|*CRED*|*AUTH*|*AWS*", pattern)
	if c.has("-q -c -l --quiet --count") || c.out.secret == environment.secret && !looksForSecrets && !c.has("-v") {
		c.out.secret = ""
	}
}

func sed(c *call) {
	inPlace := false
	args := make([]word, 0, len(c.args))
	for i := 0; i < len(c.args); i++ {
		text := c.args[i].text
		flags, suffix, ok := strings.Cut(text, "i")
		if !matches("--in-place*", text) && (!ok || flags == "" || flags[0] != '-' || strings.Trim(flags[1:], "nErsuz") != "") {
			args = append(args, c.args[i])
			continue
		}
		inPlace = true
		// BSD sed takes the backup's suffix as an argument of its own.
		if suffix == "" && i+1 < len(c.args) && matches("|.bak|.orig|.tmp|.old|.backup", c.args[i+1].text) {
			i++
		}
	}
	c.args = args
	c.parse(optionSyntax{valued: "-e -f -l --expression --file"}, 0)
	files := afterProgram("-e -f --expression --file")
	if inPlace {
		c.do(writes(files))
	} else {
		c.do(filters(files))
	}
}

func awk(c *call) {
	files := slices.DeleteFunc(slices.Clone(afterProgram("-f")(c)), func(w word) bool { return strings.Contains(w.text, "=") })
	if c.value("-i").text == "inplace" {
		c.touch(events.WriteFile, files...)
		return
	}
	c.out = c.input(files).blurred()
	if matches(`*system(*|*print* > "*|*print* >> "*`, c.operand(0).text) {
		c.unknown(c.name + " code")
	}
}

func jq(c *call) {
	var args []word
	for i := 0; i < len(c.args); i++ {
		switch text := c.args[i].text; {
		case listed("--slurpfile --rawfile", text) && i+2 < len(c.args):
			c.touch(events.ReadFile, c.args[i+2])
			i += 2
		case listed("--arg --argjson", text):
			i += 2
		default:
			args = append(args, c.args[i])
		}
	}
	c.args = args
	c.parse(optionSyntax{valued: "-f --from-file --indent"}, 0)
	c.do(unless("-n --null-input --args", filters(afterProgram("-f --from-file"))))
}

func yq(c *call) {
	c.do(when("-i --inplace", writes(allButFirst)), unless("-i --inplace", filters(allButFirst)))
}

func tee(c *call) {
	for _, file := range c.operands {
		c.touch(events.WriteFile, file)
		c.fill(sink{c.resolve(file.text), c.has("-a --append")}, c.stdin)
	}
	c.out = c.stdin
}

func editedFiles(c *call) []word {
	return slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return strings.HasPrefix(w.text, "+") })
}

// applyPatch reads the file names in a patch for Codex's apply_patch.
func applyPatch(c *call) {
	var updated word
	found := false
	for line := range strings.Lines(c.join(append([]word{c.stdin}, c.args...), "\n").text) {
		header, name, _ := strings.Cut(strings.TrimRight(line, " \r\n"), ": ")
		switch file := (word{text: name}); header {
		case "*** Add File", "*** Update File":
			c.touch(events.WriteFile, file)
			updated, found = file, true
		case "*** Delete File":
			c.touch(events.DeleteFile, file)
			found = true
		case "*** Move to":
			c.touch(events.WriteFile, file)
			c.touch(events.DeleteFile, updated)
		}
	}
	if !found {
		c.touch(events.WriteFile, unresolved)
	}
}
