package shell

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func textRules() []rule {
	return []rule{
		on("cat", cat),
		on("tac|nl|rev|less|more|bat|batcat|strings|hexdump|zcat|bzcat|xzcat|zless|expand|paste|column|comm|join", filters(all)),
		on("head|tail", selectsLines(all)).values("-n -c --lines --bytes"),
		on("fold|fmt|od", filters(all)).values("-n -c -w -N -j -t -A --lines --bytes"),
		on("cut", filters(all), keepsNamesOnly).values("-d -f -c -b --delimiter --fields"),
		on("tr|envsubst", filters(nothing)),
		on("sort|shuf|iconv", selectsLines(all), writes(valueOf("-o --output"))).values("-k -t -o -S -T --output --key"),
		on("base64|base32", encodes, writes(valueOf("-o --output"))).values("-w -b -o --input --output"),
		on("uniq|xxd", selectsLines(first), writes(allButFirst)).values("-f -s -l -g -w"),
		on("diff|colordiff|sdiff|delta", filters(all), when("-q --brief", hidesValues)).values("-U -C -x -I -L --exclude --label"),
		on("wc|cmp|file|cksum|md5|md5sum|shasum|sha1sum|sha256sum|sha512sum|b2sum", plainly(events.ReadFile, all), hidesValues).values("-a"),
		on("grep|egrep|fgrep|zgrep|ggrep", search).values(searchOptions + " -d -D --include --exclude --exclude-dir"),
		on("rg|ag|ack", unless("--files", search), when("--files", listsBelow(either(all, here)))).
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
	return func(c *call) { c.out = c.input(pick(c)).withoutText() }
}

// selectsLines is filters for a program that prints some of the lines as they are, so that a listing stays one.
func selectsLines(pick picker) action {
	return func(c *call) {
		lines := c.input(pick(c))
		if c.out = lines.withoutText(); lines.listing != 0 && !c.has("-c -o") {
			c.out.text, c.out.listing = lines.text, someFiles
			if c.has("-v") || c.name == "sort" {
				c.out.listing = lines.listing // all but a few is as good as all
			}
		}
	}
}

func encodes(c *call) {
	text := c.input(either(valueOf("--input"), all)(c))
	c.out = text.withoutText()
	if plain, err := base64.StdEncoding.DecodeString(text.text); err == nil && c.name == "base64" && c.has("-d -D --decode") {
		c.out.text = string(plain)
	}
}

func (c *call) input(files []word) word {
	if len(files) == 0 {
		return c.stdin
	}
	held := make([]word, len(files))
	for i, file := range files {
		if held[i] = c.stdin; file.text != "-" && !c.exhausted() {
			held[i] = c.read(file)
		}
	}
	return c.join(held, "")
}

func cat(c *call) { c.out = c.input(c.operands) }

// keepsNamesOnly is for cut -d= -f1.
func keepsNamesOnly(c *call) {
	if c.value("-f --fields").text == "1" && (c.value("-d --delimiter").text == "=" || c.out.secret == environment.secret) {
		hidesValues(c)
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
		if slices.ContainsFunc(either(valueOf("-e --expression"), first)(c), masksValues) {
			hidesValues(c)
		}
	}
}

// masksValues reports whether a script for sed replaces all that follows an equals sign, and brings none of it back.
func masksValues(script word) bool {
	for command := range strings.SplitSeq(script.text, ";") {
		if command = strings.TrimSpace(command); len(command) < len("s///") || command[0] != 's' {
			continue
		}
		parts := strings.Split(command[2:], command[1:2])
		endsInValue := matches(`*=.*|*=).*|*=\).*|*=.+|*=).+|*=.\+|*=..*`, strings.TrimSuffix(parts[0], "$")) && !matches(`*=.*(*|*=.{*|*=.\{*|*=...*`, parts[0])
		if len(parts) > 1 && endsInValue && !strings.Contains(parts[1], "&") && !matches(`*(*=.*)*`, parts[0]) {
			return true
		}
	}
	return false
}

func awk(c *call) {
	files := slices.DeleteFunc(slices.Clone(afterProgram("-f")(c)), func(w word) bool { return strings.Contains(w.text, "=") })
	if c.value("-i").text == "inplace" {
		c.touch(events.WriteFile, files...)
		return
	}
	c.out = c.input(files).withoutText()
	if matches(`*system(*|*print* > "*|*print* >> "*`, c.operand(0).text) {
		c.unknown(c.name + " code")
		c.followCode(c.operand(0))
	}
	switch program := strings.ReplaceAll(c.operand(0).text, " ", ""); {
	case matches("*inENVIRON*print*ENVIRON[*", program):
		c.out = c.out.with(environment)
	case c.value("-F").text == "=" && matches("*print*$1*", program) && !matches("*$0*|*$2*|*$NF*", strings.ReplaceAll(program, "length($2)", "")):
		hidesValues(c)
	case matches("/*/{*", program) && seeksSettings(strings.Split(program, "/")[1]):
		hidesValues(c)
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
	switch filter := strings.TrimSpace(c.operand(0).text); {
	case filter == "env" || filter == "$ENV":
		c.out = environment
	case c.out.secret == settingsOfContainer && matches("*.State*|*.Network*|*.Mounts*|*.HostConfig*|*.Image*|*.Id*|*.Name*|*.ports*|*.image*", filter),
		strings.HasSuffix(filter, "keys") || strings.HasSuffix(filter, "keys[]") || filter == "length":
		hidesValues(c)
	}
}

func yq(c *call) {
	c.do(when("-i --inplace", writes(allButFirst)), unless("-i --inplace", filters(allButFirst)))
}

func tee(c *call) {
	for _, file := range c.operands {
		c.touch(events.WriteFile, file)
		c.writeTo(sink{name: cmp.Or(c.resolve(file.text), hole), appends: c.has("-a --append")}, c.stdin)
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
