package redact

import "strings"

// maxNesting is how many quotations deep a command is looked for, as in ssh host "sh -c '…'".
const maxNesting = 4

// commands finds the secrets that are passed as arguments within a part of the text. The text may be prose, a cut
// command or any shell's, on which a shell parser would give up, so it is only cut into words.
func (f *finder) commands(within span, depth int) {
	s := f.text[:within.end]
	var buffer [24]span
	words := buffer[:0]
	var p pipeline
	for i := within.start; i <= len(s); {
		c := byteAt(s, i)
		switch {
		case i == len(s) || classes[c]&breakByte != 0:
			if len(words) > 0 {
				f.stage(&p, words, depth, c == '|' && byteAt(s, i+1) != '|')
			}
			words, i = words[:0], i+1
		case isSpace(c), c == ',':
			i++
		case (c == '\\' || c == '`' || c == '^') && isSpace(byteAt(s, i+1)): // a continued line
			i = skip(s, i+1, isSpace)
		default:
			end := f.word(s, i, depth)
			words, i = append(words, span{i, end}), end
		}
	}
}

// A pipeline holds the literal text that is on its way from one command to a later one.
type pipeline struct {
	printed []span // the arguments of an echo, or PowerShell's bare string
	edits   []span // the arguments of an editor or an interpreter
	inTable bool   // PowerShell's @{ is open, so each statement is an entry
	grouped bool   // a bracket is open, so what several commands print goes the same way
}

// stage looks at one command, whose output goes to the next if piped is set.
func (f *finder) stage(p *pipeline, words []span, depth int, piped bool) {
	opener, closer := f.text[words[0].start], f.text[words[len(words)-1].end-1]
	c := command{finder: f, words: words, printed: len(words), edits: len(words)}
	c.read()
	if p.inTable {
		c.printed = 0
	}
	p.inTable = (p.inTable || opener == '@' && c.printed == 0) && closer != '}' && closer != ')'
	p.grouped = p.inTable || (p.grouped || opener == '(' || opener == '{') && closer != ')' && closer != '}'
	switch {
	case c.traits&readsSecret != 0 || c.traits.storesSecret():
		f.maskPrinted(p.printed)
		p.printed = nil
	case c.traits&encoding != 0:
		for _, at := range p.printed { // the user:password of basic authentication
			if word := f.at(at); !strings.ContainsAny(word, " {") && !strings.Contains(word, "://") {
				f.maskAfter(at, ":")
			}
		}
		p.printed = nil
	}
	if f.dropsContent {
		c.dropContent(p, depth, piped)
	}
	if !piped && !p.grouped {
		*p = pipeline{}
	} else if c.printed < len(words) {
		if !p.grouped && closer != ')' && closer != '}' {
			p.printed = nil
		}
		p.printed = append(p.printed, words[c.printed:]...)
	}
}

func (f *finder) maskPrinted(words []span) {
	for _, at := range words {
		if word := f.at(at); word != "-n" && word != "-e" && word != "-ne" {
			f.maskWord(at)
		}
	}
}

// word finds the end of the word at s[i], and looks for commands in its quotations.
func (f *finder) word(s string, i, depth int) int {
	if strings.HasPrefix(s[i:], "<<<") {
		return i + len("<<<")
	}
	for start := i; i < len(s) && classes[s[i]]&(spaceByte|breakByte) == 0; {
		if s[i] == '<' && i > start && (strings.HasPrefix(s[i:], "<<<") || byteAt(s, i+1) == '(') {
			return i
		} else if !isQuote(s[i]) && s[i] != '\\' {
			i++
		} else if i > start && s[i-1] == '[' { // a list of arguments begins: ["mysql", "-p…"]
			return i
		} else if inside, end, ok := quoted(s, i); ok {
			if depth < maxNesting {
				f.commands(inside, depth+1)
			}
			if next := byteAt(s, end); i == start && (next == ',' || next == ']') || next == '>' {
				return end
			}
			i = end
		} else if s[i] == '\\' && i+1 < len(s) && s[i+1] != '\n' {
			i += 2
		} else {
			i++
		}
	}
	return i
}

// program strips what may stand around a program's name: a folder, the start of a substitution, ".exe".
func program(word string) string {
	name := word[skipBack(word, len(word), func(c byte) bool { return isNameByte(c) || c == ':' }):]
	if hasSuffixFold(name, ".exe") {
		return strings.ToLower(name[:len(name)-len(".exe")])
	}
	return name
}

// maskWord masks an argument, inside its quotes if it has them.
func (f *finder) maskWord(at span) {
	if word := f.at(at); strings.HasPrefix(word, "(") && (isCmdlet(word[1:]) || hasAnyPrefix(word, "($", "([")) {
		return // PowerShell computes it
	}
	at = f.unwrap(at)
	f.maskValue(at.start, at.end)
}

// maskAfter masks what follows the first of separators in an argument such as user:password.
func (f *finder) maskAfter(at span, separators string) {
	at = f.unwrap(at)
	word := f.at(at)
	switch cut := strings.IndexAny(word, separators); {
	case cut < 0:
	case cut == len(word)-1 && word[cut] == ':' && len(word) > minTokenBytes: // a key as the user, with no password
		f.maskValue(at.start, at.end-1)
	default:
		f.maskWord(span{at.start + cut + 1, at.end})
	}
}

// unwrap takes the quotes off a word, and the bracket that closes a substitution around its command.
func (f *finder) unwrap(at span) span {
	word := f.at(at)
	bare := strings.TrimRight(word, ")")
	if inside, end, ok := quoted(bare, 0); ok && end == len(bare) {
		return span{at.start + inside.start, at.start + inside.end}
	}
	if !strings.Contains(word, "(") {
		word = bare
	}
	return span{at.start, at.start + len(word)}
}

// closesGroup reports whether a word ends with a parenthesis that was opened before it.
func closesGroup(word string) bool {
	return strings.HasSuffix(word, ")") && closingBracket(word, 0) < len(word)
}

func isRedirection(word string) bool {
	return hasAnyPrefix(strings.TrimLeft(word, "0123456789*"), "<", ">")
}

// looksLikeToken tells a token from the host, path or prose that may stand in its place.
func looksLikeToken(word string) bool {
	word = strings.Trim(word, `"'`)
	if len(word) < minTokenBytes || word[0] == '-' || strings.ContainsAny(word, ": ") {
		return false
	}
	return hasDigit(word) && !strings.ContainsAny(word, "./") || hasDigit(word) && hasLower(word) && word != strings.ToLower(word)
}

// looksLikePassword tells a password from the file name or prose that may stand in its place.
func looksLikePassword(word string) bool {
	if len(word) < 6 || strings.ContainsAny(word, " =(") || !hasLower(word) && !hasUpper(word) || !hasDigit(word) && !strings.ContainsAny(word[:len(word)-1], "!@#^") {
		return false
	}
	return !strings.ContainsAny(word, "./") || hasUpper(word) && hasLower(word) && !hasFileExtension(word)
}
