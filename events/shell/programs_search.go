package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// The programs that look for files or in them. What they would list stands as globs, such as ROOT/**/NAME.

// maxGlobs is the most globs that stand for what one call finds.
const maxGlobs = 16

func below(roots []word, names []string, which listing) (found []word) {
	if len(roots)*len(names) > maxGlobs && len(names) > 1 {
		names, which = []string{"*"}, someFiles
	}
	for _, root := range roots {
		for _, name := range names {
			found = append(found, word{text: strings.TrimSuffix(root.text, "/") + "/**/" + name, listing: which})
		}
	}
	return found
}

// list prints globs, unless a reader that splits on spaces would make other paths of them.
func (c *call) list(found []word) {
	if c.out = c.join(found, "\n"); strings.ContainsAny(c.out.text, " \t") {
		c.out = c.out.withoutText()
	}
}

func listsBelow(roots picker) action {
	return func(c *call) { c.list(below(roots(c), []string{"*"}, someFiles)) }
}

func listsTracked(c *call) {
	if len(c.operands) == 1 && strings.HasPrefix(c.operands[0].text, "*.") {
		c.list(below(here(c), []string{c.operands[0].text}, someFiles))
	} else if listsBelow(here)(c); len(c.operands) == 0 && !c.has("-m -d -i -u --modified --deleted --ignored --unmerged") {
		c.out.listing = allFiles
	}
}

func ls(c *call) {
	switch {
	case len(c.operands) == 0:
		c.list([]word{{text: "*", listing: allFiles}})
	case c.has("-d") || !slices.ContainsFunc(c.operands, func(w word) bool { return !isGlob(w.text) }):
		c.list(c.operands)
		c.out.listing = someFiles
	}
}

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
	names, which := soughtNames(tests)
	if !c.spend(len(roots) * len(strings.Join(names, ""))) {
		return
	}
	found := below(roots, names, which)
	c.list(found)
	for i := 0; i < len(tests); i++ {
		switch text := tests[i].text; {
		case text == "-delete" && !slices.ContainsFunc(tests, func(w word) bool { return w.text == "-empty" }):
			c.touch(events.DeleteFile, found...)
		case text == "-delete":
			movesAway(func(*call) []word { return found })(c)
		case listed("-fprint -fprintf -fprint0 -fls", text) && i+1 < len(tests):
			c.touch(events.WriteFile, tests[i+1])
		case listed("-exec -execdir -ok -okdir", text):
			start, printed := i+1, c.out.withoutText()
			for i++; i < len(tests) && tests[i].text != ";" && (tests[i].text != "+" || tests[i-1].text != "{}"); {
				i++
			}
			c.runWith(tests[start:i], "{}", found)
			c.out = c.out.with(printed)
		}
	}
	if i := slices.IndexFunc(names, c.namesSecret); i >= 0 && !c.out.isPrivate() {
		c.searchesForSecrets(roots, names[i])
	}
}

// soughtNames returns globs that cover the names that find's tests let through, and whether they let all through.
func soughtNames(tests []word) (names []string, which listing) {
	alternatives, pruned := 1, 0
	which = allFiles
	for i, test := range tests {
		switch {
		case listed("-exec -execdir -ok -okdir", test.text):
			return coverAll(names, alternatives-pruned), which
		case test.text == "-prune":
			names, pruned, which = nil, alternatives, someFiles
		case listed("-o -or", test.text):
			alternatives++
		case test.text == "-not" || i > 0 && listed("! -not", tests[i-1].text) && listed("-name -iname -path -ipath", test.text):
			// All but a few is as good as all.
		case listed("-name -iname", test.text) && i+1 < len(tests):
			if len(names) < alternatives-pruned {
				names = append(names, tests[i+1].text)
			}
		case i > 0 && tests[i-1].text == "-type" && !listed("f d", test.text),
			matches("-*", test.text) && !listed("-type -mindepth -maxdepth -depth -xdev -delete -print -print0", test.text):
			which = someFiles
		}
	}
	return coverAll(names, alternatives-pruned), which
}

// coverAll returns the names if each of find's alternatives has one.
func coverAll(names []string, alternatives int) []string {
	if len(names) == 0 || len(names) < alternatives {
		return []string{"*"}
	}
	return names
}

func fd(c *call) {
	args, argv := c.args, []word(nil)
	if i := slices.IndexFunc(args, func(w word) bool { return listed("-x -X --exec --exec-batch", w.text) }); i >= 0 {
		c.args, argv = args[:i], args[i+1:]
	}
	c.parse(optionSyntax{valued: "-e -t -d -E --extension --type --max-depth --exclude"}, 0)
	name, which := "*", someFiles
	if extensions := c.values("-e --extension"); len(extensions) == 1 {
		name = "*." + extensions[0].text
	} else if len(extensions) == 0 && !c.has("-E --exclude") && matches("|.", c.operand(0).text) {
		which = allFiles
	}
	found := below(either(allButFirst, here)(c), []string{name}, which)
	if c.list(found); argv != nil {
		c.runWith(argv, placeholderIn(argv), found)
	}
}

func search(c *call) {
	const patternOptions = "-e -f --regexp --file"
	files := afterProgram(patternOptions)(c)
	if len(files) == 0 && c.stdin.text == "" {
		files = here(c)
	}
	selectsLines(func(*call) []word { return files })(c)
	pattern := c.join(either(valueOf(patternOptions), first)(c), "|").text
	recursive := c.has("-r -R --recursive") || !strings.HasSuffix(c.name, "grep")
	seeksSecrets := matches("*TOKEN*|*SECRET*|*KEY*|*PASS*|*CRED*|*AUTH*|*AWS*|*DATABASE*|*AKIA*|*GHP_*|*SK-*|*API*", strings.ToUpper(pattern))
	if included := c.values("--include -g --glob"); recursive && len(files) > 0 {
		for _, name := range included {
			if c.namesSecret(name.text) {
				c.out = c.out.with(c.read(below(files, []string{name.text}, someFiles)[0]))
			}
		}
		if matches(credentialPatterns, strings.ToUpper(pattern)) {
			c.searchesForSecrets(files, "*")
		}
	}
	switch {
	case c.has("-l --files-with-matches") && recursive && len(files) > 0 && !slices.ContainsFunc(files, func(w word) bool { return path.Ext(w.text) != "" && w.text != "." }):
		c.list(below(files, []string{"*"}, someFiles))
	case c.has("-l --files-with-matches") && len(files) > 0:
		c.list(files)
		c.out.listing = someFiles
	case c.has("-q -c -l -L --quiet --count"), c.has("-o --only-matching") && matchesNamesOnly(pattern):
		hidesValues(c)
	case c.has("-v -A -B -C --invert-match"):
	case c.out.secret == settingsOfContainer && !seeksSecrets && !matches("*Env*", pattern), c.out.isPrivate() && seeksSettings(pattern):
		hidesValues(c)
	}
	if seeksSecrets && !c.has("-q -c -l -L --quiet --count") && slices.ContainsFunc(files, isShellProfile) {
		c.out = c.out.with(c.readSecret(displayAnywhere(c.resolve(files[slices.IndexFunc(files, isShellProfile)].text))))
	}
}

// isShellProfile is true of the files where people export their tokens, among much else.
func isShellProfile(file word) bool {
	return listed(".bashrc .zshrc .zshenv .zprofile .profile .bash_profile config.fish", baseName(file.text))
}

// credentialPatterns are what a search for credentials looks for, in upper case.
const credentialPatterns = "*PASSWORD*|*PASSWD*|*SECRET*|*TOKEN*|*API*KEY*|*ACCESS_KEY*|*PRIVATE KEY*|*AKIA*|*GHP_*|*SK-*|*SK_LIVE*|*XOXB*|*CREDENTIAL*"

// searchesForSecrets records a search for credentials, in files of that name, wherever it reaches beyond the project.
func (c *call) searchesForSecrets(folders []word, name string) {
	for _, folder := range folders {
		if c.isBeyondProject(folder) {
			c.effect(events.AccessSecret, displayAnywhere(c.resolve(folder.text+"/**/"+name)))
		}
	}
}

// isBeyondProject reports whether a folder is a whole home, its settings, or more.
func (s *session) isBeyondProject(folder word) bool {
	name := s.resolve(folder.text)
	if isEverything(path.Base(name)) {
		name = path.Dir(name)
	}
	return name != s.workspace && (within(s.home, name) || s.isHome(folded(name)) || listed("/ /etc /home /Users", name) || name == s.home+"/.config")
}

func (s *session) namesSecret(name string) bool {
	return name != "*" && s.holdsSecret("/"+strings.TrimPrefix(name, "**/")) || matches("id_*|*credentials*", name)
}

// matchesNamesOnly reports whether a pattern stops at the equals sign of NAME=value.
func matchesNamesOnly(pattern string) bool {
	name := strings.TrimSuffix(strings.ReplaceAll(pattern, "[^=]", "A"), "=")
	return (name != pattern || strings.HasPrefix(name, "^")) && consistsOf(name, `^[]_-*+\()|`)
}

// seeksSettings reports whether each alternative of a pattern names a variable that holds no secret.
func seeksSettings(pattern string) bool {
	const settings = "*PORT|*HOST|*_ENV|DEBUG|*_LEVEL|*_REGION|*_MODEL|*_ENABLED|*_DIR|*PATH|*_MODE|*BASE_URL|*ENDPOINT|*PROXY|*HOME|*_VERSION|*FLAGS|" +
		"LANG*|LC_*|TERM*|COLOR*|SHELL|USER|PWD|EDITOR|DISPLAY|WAYLAND*|XDG*|TMP*|TEMP|TZ|CI|GO|GOROOT|GOOS|GOARCH|CGO*|NODE|NODE_OPTIONS|NVM*|" +
		"JAVA*|PYTHON*|VIRTUAL*|VENV|CONDA*|CUDA*|RUST*|LD_*|DYLD*|GIT_*|SSH_AUTH_SOCK|WSL*|ANDROID*"
	for name := range strings.FieldsFuncSeq(strings.ToUpper(pattern), func(r rune) bool { return strings.ContainsRune(`|\()^=`, r) }) {
		if !matches(settings, name) || isSecretName(name) {
			return false
		}
	}
	return pattern != ""
}
