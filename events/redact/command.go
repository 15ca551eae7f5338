package redact

import (
	"slices"
	"strings"
)

// A command is the words of one command, and what those that have been read tell of the rest.
type command struct {
	*finder
	words  []span
	traits traits
	// before counts the operands that come before the secret ones, with the trait positional.
	before int
	// printed and edits are the indexes of the first argument of an echo, and of an editor or an interpreter.
	printed, edits         int
	secretName, secretFile lazyBool
}

// read masks the secrets among the words.
func (c *command) read() {
	c.printed = c.literalExpression()
	previous := ""
	for i, whole := range c.words {
		at := whole
		if isQuote(c.text[at.start]) {
			if inside := c.unwrap(at); inside.start < inside.end && !strings.Contains(c.at(inside), " ") {
				at = inside
			}
		}
		word := c.at(at)
		var next span
		if i+1 < len(c.words) && !hasAnyPrefix(c.text[c.words[i+1].start:], "--", `"--`, "<", ">", "2>", "]") {
			next = c.words[i+1]
		}
		if c.traits&positional != 0 {
			c.positional(whole)
		}
		switch {
		case word == "<<<": // a password, or content like a here-document's
			c.maskContent(c.words[i+1 : min(i+2, len(c.words))])
		case word == "<(echo" || word == "<(printf":
			c.traits |= positional | content
			c.before = 0
		case strings.HasPrefix(word, "--"):
			c.longFlag(at, next)
		case word[0] == '-' && len(word) > 1:
			c.shortFlag(at, next)
		case word[0] == '/' && c.traits&slashSwitches != 0:
			c.slashSwitch(at, next)
		default:
			c.operand(at, next)
			word = program(word)
			c.addTraits(traitsOf(word), i, next)
		}
		if before, ok := operandsBeforePassword(previous, word); ok && c.traits&searching == 0 {
			c.traits, c.before = c.traits|positional, before
		}
		previous = word
	}
	if n := len(c.words); c.traits&lastWord != 0 && n > 3 && strings.Contains(c.text[c.words[0].start:c.words[n-2].start], " -") {
		c.maskWord(c.words[n-1])
	}
}

// literalExpression returns the index of the word that starts PowerShell's bare string, or list or sum of strings, if the
// command is that and no more. Otherwise it returns the number of words.
func (c *command) literalExpression() int {
	if hasAnyPrefix(c.at(c.words[0]), "@{") {
		return 0
	}
	i := 0
	if len(c.words) > 2 && c.at(c.words[1]) == "=" {
		i = 2
	} else if len(c.words) > 1 && c.at(c.words[0]) == "{" {
		i = 1
	}
	at := c.words[i]
	if c.text[at.start] == '$' { // $s='…', or only the variable
		at.start += strings.IndexByte(c.at(at), '=') + 1
	}
	start := skip(c.text[:at.end], at.start, func(c byte) bool { return c == '(' || c == '@' })
	next := byteAt(c.text, skip(c.text, at.end, isBlank))
	if first := byteAt(c.text[:at.end], start); !isQuote(first) && first != '$' || i+1 < len(c.words) && next != ',' && next != '+' && next != '>' && c.text[at.end-1] != ',' {
		return len(c.words)
	}
	c.words[i].start = start
	return i
}

// addTraits takes in what word i says of the command.
func (c *command) addTraits(added traits, i int, next span) {
	if c.traits&searching != 0 {
		added &^= editing | interpreting | saving
	}
	if added&printing != 0 && c.traits&printing == 0 {
		c.printed = i + 1
	}
	if added&(editing|interpreting|saving) != 0 && c.edits == len(c.words) {
		c.edits = i + 1
	}
	if added&nextWord != 0 && looksLikeToken(c.at(next)) || added&typing != 0 && c.textAsksPassword() {
		c.maskWord(next)
	}
	c.traits |= added
}

func (f *finder) textAsksPassword() bool {
	return f.asksPassword.get(func() bool { return strings.Contains(f.text, "expect") && containsAny(f.text, "assword", "assphrase") })
}

// maskContent masks words that may be a secret or any other text, so a variable among them is not known to hold a secret.
func (f *finder) maskContent(words []span) {
	for _, at := range words {
		at = f.unwrap(at)
		at = f.literalPart(at.start, at.end)
		f.mask(at.start, at.end)
	}
}

// positional counts a word of a program that takes a password as an operand, and masks it if its turn has come.
func (c *command) positional(at span) {
	word := c.at(at)
	switch bare := c.at(c.unwrap(at)); {
	case isRedirection(word) || word[0] == '#' || word[0] == '(':
		c.traits &^= positional | content
	case word[0] == '-' && len(word) > 1:
		if hasPrefixFold(word, "-String:") {
			c.maskAfter(at, ":")
		}
	case c.traits&slashSwitches != 0 && word[0] == '/':
	case c.traits&slashSwitches != 0 && (strings.HasPrefix(bare, `\\`) || strings.HasPrefix(bare, "//") || strings.Contains(bare, "://")),
		c.traits&slashSwitches != 0 && len(bare) == 2 && bare[1] == ':': // a share, a drive
	case c.before > 0:
		c.before--
	case c.traits&content != 0:
		c.maskContent([]span{at})
	default:
		c.maskWord(at)
	}
	if closesGroup(word) {
		c.traits &^= positional | content
	}
}

// hasSecretName reports whether one of the words is the name of a secret, as in --name DB_PASSWORD --value ….
func (c *command) hasSecretName() bool {
	return c.secretName.get(func() bool {
		return slices.ContainsFunc(c.words, func(at span) bool {
			word := c.at(c.unwrap(at))
			return !strings.Contains(word, " ") && !strings.HasPrefix(word, "-") && secretName(withoutScope(word))
		})
	})
}

// withoutScope takes the name out of Env:\NAME or /app/NAME.
func withoutScope(word string) string { return word[strings.LastIndexAny(word, `:\/`)+1:] }

func (c *command) longFlag(at, next span) {
	flag, _, attached := strings.Cut(c.at(at), "=")
	if attached {
		next = span{at.start + len(flag) + 1, at.end}
	}
	c.traits |= traitsOf(flag)
	switch flag {
	case "--user", "--proxy-user", "--cert":
		if c.traits&userPassword != 0 {
			c.maskAfter(next, ":%")
		}
	case "--from-literal":
		if c.traits&secretStore != 0 {
			c.maskAfter(next, "=")
		}
	case "--body", "--value", "--data", "--secret-binary":
		if c.traits.storesSecret() || flag == "--secret-binary" || flag != "--data" && c.hasSecretName() {
			c.maskWord(next)
		}
	case "--secret":
		if c.traits&setting != 0 && !attached { // pulumi config set --secret NAME VALUE
			c.traits, c.before = c.traits|positional, 1
			return
		}
		fallthrough
	default:
		value := c.at(next)
		if (value == "-" || value == "/dev/stdin") && secretFlag(strings.TrimSuffix(flag, "-file")) {
			c.traits |= readsSecret
		}
		// With "=" it is an assignment. A build's --secret id=… only names one.
		if !attached && !hasAnyPrefix(value, "-", "id=") && secretFlag(flag) {
			c.maskWord(next)
		}
	}
}

func (c *command) shortFlag(at, next span) {
	flag := c.text[at.start+1 : at.end]
	value, last := next, flag[len(flag)-1]
	if len(flag) > 1 {
		value = span{at.start + 2, at.end}
	}
	plain, m := skip(flag, 0, isNameByte) == len(flag), c.traits
	if flag == "u" || flag == "U" {
		c.traits |= namesUser
	}
	hasValue := next != span{} && c.text[next.start] != '-'
	switch {
	case flag == "stdin" && m&lowerK != 0:
		c.traits |= readsSecret
	case plain && hasValue && !hasDigit(flag) && (len(flag) > 3 && secretFlag(flag) || flag == "pwd" || flag == "pw" && m&puttyPassword != 0),
		m&(namesUser|searching) == namesUser && (flag == "p" || flag == "P") && looksLikePassword(c.at(c.unwrap(next))) && !strings.Contains(c.at(next), ":"),
		plain && hasValue && equalFold(flag, "value") && c.hasSecretName():
		c.maskWord(next) // a long flag in the manner of Go, Java or PowerShell
	case len(flag) > 2 && hasPrefixFold("encodedcommand", flag) || m&powerShell != 0 && equalsAnyFold(flag, "e", "ec", "en"):
		c.encodedCommand(c.unwrap(next))
	case m&slashSwitches != 0 && m&windowsP != 0 && hasPrefixFold(flag, "p:"):
		c.maskAfter(at, ":")
	case m.takesSecret(flag[0]) && (m&(lowerK|windowsP) == 0 || len(flag) == 1):
		if text := c.at(value); !isPortMapping(text) && (len(flag) > 1 || !isShortFlag(text)) {
			c.maskWord(value)
			c.traits &^= firstLowerP
		}
	case m&userPassword != 0 && plain && (last == 'u' || last == 'U' || flag == "a" || flag == "E"):
		c.maskAfter(next, ":%,")
	case m&userPassword != 0 && (flag[0] == 'u' || flag[0] == 'U'):
		c.maskAfter(value, ":%,")
	case m&userPassword != 0 && flag == "b" && strings.Contains(c.at(next), "="):
		c.maskWord(next)
	case m&elevating != 0 && plain && len(flag) <= 3 && strings.Contains(flag, "S"):
		c.traits |= readsSecret
	case equalsAnyFold(flag, "replace", "creplace", "ireplace"):
		c.traits |= replacing
	}
}

// slashSwitch looks at an option of a Windows program. One with a telling name and a colon is an assignment.
func (c *command) slashSwitch(at, next span) {
	name, _, attached := strings.Cut(c.text[at.start+1:at.end], ":")
	isSecret := c.traits&windowsP != 0 && equalsAnyFold(name, "p", "rp", "pd", "po", "gp") || secretFlag(name) || equalFold(name, "d") && c.hasSecretName()
	if isSecret && attached {
		c.maskAfter(at, ":")
	} else if isSecret && !strings.HasPrefix(c.at(next), "/") {
		c.maskWord(next)
	}
}

func (c *command) operand(at, next span) {
	word, following, m := c.at(at), c.at(next), c.traits
	name, _, assigns := strings.Cut(word, "=")
	if assigns && hasSuffixFold(name, "proxy") {
		if address := c.unwrap(span{at.start + len(name) + 1, at.end}); isBareURL(c.at(address)) {
			c.userInfo(address.start, address.end, false)
		}
	}
	if host := word[strings.LastIndexByte(word, '@')+1:]; len(host) > minTokenBytes && (m&resolving != 0 || hostLikelihood(host) == certainHost) {
		c.hostName(at.end-len(host), at.end)
	}
	switch {
	case m&lowerK != 0 && strings.HasPrefix(strings.TrimLeft(word, `"'`), "pass:"):
		c.maskAfter(at, ":")
	case m&lowerK != 0 && word == "stdin":
		c.traits |= readsSecret
	case m&slashSwitches != 0 && equalFold(name, "key") && !equalFold(word, "key=clear"), m.storesSecret() && assigns:
		c.maskAfter(at, "=")
	case m&lowerA != 0 && strings.HasPrefix(word, ">") && isQuote(byteAt(c.text, at.start-1)): // Redis's ACL SETUSER
		c.maskAfter(at, ">")
	case m&userPassword != 0 && isBareURL(word):
		c.userInfo(at.end-len(strings.TrimPrefix(word, "//")), at.end, false)
	case m&userSlash != 0 && !strings.HasPrefix(word, "@") && strings.Contains(word, "/") && (strings.Contains(word, "@") || !hasFileExtension(word)):
		if end := strings.LastIndexByte(word, '@'); end >= 0 {
			at.end = at.start + end
		}
		c.maskAfter(at, "/")
	case following == "" || following[0] == '-':
	case m&setting != 0 && (!assigns || m&slashSwitches != 0 && name == word[:len(word)-1]) && secretName(withoutScope(word)) && traitsOf(following)&storing == 0,
		m&sharePassword != 0 && hasAnyPrefix(word, "//", `\\`),
		m&userThenUsing != 0 && equalFold(word, "using"):
		c.maskWord(next)
	case equalFold(word, "password") && (isQuote(following[0]) || following[0] == '\\'),
		equalFold(word, "by") && (word == "BY" && isQuote(following[0]) || m&identifying != 0):
		if inside, _, ok := quoted(following, 0); ok { // SQL
			c.maskValue(next.start+inside.start, next.start+inside.end)
		} else if !equalsAnyFold(following, "password", "random", "values") && (word == "BY" || hasDigit(following)) {
			c.maskWord(next)
		}
	case m&searching == 0 && isPasswordWord(word) && looksLikePassword(c.at(c.unwrap(next))):
		c.maskWord(next)
	}
}

// isPasswordWord reports whether a subcommand or keyword, of whatever program, is one that a password follows.
func isPasswordWord(word string) bool {
	return equalsAnyFold(word[strings.LastIndexAny(word, "-._:")+1:], "password", "passphrase", "psk", "pw") && !strings.Contains(word, "/")
}

// isBareURL reports whether a word is user:password@host, with no scheme.
func isBareURL(word string) bool {
	user, rest, _ := strings.Cut(word, ":")
	return strings.Contains(rest, "@") && !strings.Contains(user, "=") && !strings.ContainsAny(word, " {") && !strings.Contains(word, "://")
}

func isShortFlag(word string) bool { return len(word) == 2 && word[0] == '-' }

func isPortMapping(word string) bool {
	return strings.Contains(word, ":") && strings.Trim(word, "0123456789.:") == ""
}
