package redact

import "strings"

// maxNesting is how many quotations deep a command is looked for, as in ssh host "sh -c '…'".
const maxNesting = 4

// commands finds the secrets that are passed as arguments within a part of the text. The text may be prose, a cut
// command or another shell's, on all of which a shell parser would give up, so it is only cut into words.
func (f *finder) commands(within span, depth int) {
	s := f.text[:within.end]
	var buffer [24]span
	words := buffer[:0]
	var piped []span // what an echo earlier in the pipeline printed
	for i := within.start; i <= len(s); {
		c := byteAt(s, i)
		switch {
		case i == len(s) || classes[c]&breakByte != 0:
			piping := c == '|' && byteAt(s, i+1) != '|'
			if len(words) > 0 {
				printed, read := f.arguments(words)
				if read {
					f.maskPrinted(piped)
				}
				if read || !piping {
					piped = nil
				} else if printed < len(words) {
					piped = append([]span(nil), words[printed:]...)
				}
			}
			words, i = words[:0], i+1
		case classes[c]&spaceByte != 0, c == ',':
			i++
		case c == '\\' && classes[byteAt(s, i+1)]&spaceByte != 0: // a continued line
			i = skip(s, i+1, func(c byte) bool { return classes[c]&spaceByte != 0 })
		default:
			end := f.word(s, i, depth)
			words, i = append(words, span{i, end}), end
		}
	}
}

// word finds the end of the word at s[i], and looks for commands in its quotations.
func (f *finder) word(s string, i, depth int) int {
	if strings.HasPrefix(s[i:], "<<<") {
		return i + len("<<<")
	}
	for start := i; i < len(s) && classes[s[i]]&(spaceByte|breakByte) == 0; {
		if !isQuote(s[i]) && s[i] != '\\' {
			i++
		} else if i > start && s[i-1] == '[' { // a list of arguments begins: ["mysql", "-p…"]
			return i
		} else if inside, end, ok := quoted(s, i); ok {
			if depth < maxNesting {
				f.commands(inside, depth+1)
			}
			if i == start && (byteAt(s, end) == ',' || byteAt(s, end) == ']') {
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

// arguments masks the secrets among the words of one command. It returns the index of the first word that the
// command prints, if it is an echo, and whether it reads a secret from standard input.
func (f *finder) arguments(words []span) (printed int, reads bool) {
	var m manner
	printed = len(words)
	for i, at := range words {
		if inside := f.unwrap(at); isQuote(f.text[at.start]) && inside.start < inside.end && !strings.Contains(f.text[inside.start:inside.end], " ") {
			at = inside
		}
		word := f.text[at.start:at.end]
		var next span
		if i+1 < len(words) && !hasAnyPrefix(f.text[words[i+1].start:], "--", `"--`, "<", ">", "2>", "]") {
			next = words[i+1]
		}
		switch {
		case word == "<<<": // a password, or content like a here-document's
			f.maskWord(next)
		case strings.HasPrefix(word, "--"):
			f.longFlag(m, at, next)
			m |= mannerOf(word)
		case word[0] == '-' && len(word) > 1:
			m = f.shortFlag(m, at, next)
		default:
			f.operand(m, at, next)
			told := mannerOf(program(word))
			if told&printing != 0 && m&printing == 0 {
				printed = i + 1
			}
			if told&nextWord != 0 && looksLikeToken(f.text[next.start:next.end]) {
				f.maskWord(next)
			}
			m |= told
		}
	}
	if m&lastWord != 0 && len(words) > 3 && strings.Contains(f.text[words[0].start:words[len(words)-2].start], " -") {
		f.maskWord(words[len(words)-1])
	}
	return printed, m&readsSecret != 0 || m.storesSecret()
}

func (f *finder) maskPrinted(words []span) {
	for _, at := range words {
		if word := f.text[at.start:at.end]; word != "-n" && word != "-e" {
			f.maskWord(at)
		}
	}
}

// program strips what may stand around a program's name: a folder, the start of a substitution, ".exe".
func program(word string) string {
	start := len(word)
	for start > 0 && (isNameByte(word[start-1]) || word[start-1] == ':') {
		start--
	}
	return strings.TrimSuffix(word[start:], ".exe")
}

func (f *finder) longFlag(m manner, at, next span) {
	flag, _, attached := strings.Cut(f.text[at.start:at.end], "=")
	if attached {
		next = span{at.start + len(flag) + 1, at.end}
	}
	switch flag {
	case "--user", "--proxy-user", "--cert":
		if m&userPassword != 0 {
			f.maskAfter(next, ":%")
		}
	case "--from-literal":
		if m&secretStore != 0 {
			f.maskAfter(next, "=")
		}
	case "--body", "--value", "--data", "--secret-binary":
		if m.storesSecret() || flag == "--secret-binary" {
			f.maskWord(next)
		}
	default:
		// With "=" it is an assignment. A build's --secret id=… only names one.
		if !attached && !hasAnyPrefix(f.text[next.start:next.end], "-", "id=") && secretFlag(flag) {
			f.maskWord(next)
		}
	}
}

func (f *finder) shortFlag(m manner, at, next span) manner {
	flag := f.text[at.start+1 : at.end]
	value, last := next, flag[len(flag)-1]
	if len(flag) > 1 {
		value = span{at.start + 2, at.end}
	}
	plain := skip(flag, 0, isNameByte) == len(flag)
	switch {
	case plain && len(flag) > 3 && !hasDigit(flag) && secretFlag(flag) && next != span{} && f.text[next.start] != '-':
		f.maskWord(next) // a long flag in the manner of Go, Java or PowerShell
	case m.takesSecret(flag[0]) && (m&lowerK == 0 || len(flag) == 1):
		if text := f.text[value.start:value.end]; !isPortMapping(text) && (len(flag) > 1 || !isShortFlag(text)) {
			f.maskWord(value)
			m &^= firstLowerP
		}
	case m&userPassword != 0 && plain && (last == 'u' || last == 'U' || flag == "a" || flag == "E"):
		f.maskAfter(next, ":%,")
	case m&userPassword != 0 && (flag[0] == 'u' || flag[0] == 'U'):
		f.maskAfter(value, ":%,")
	case m&userPassword != 0 && flag == "b" && strings.Contains(f.text[next.start:next.end], "="):
		f.maskWord(next)
	case m&elevating != 0 && plain && len(flag) <= 3 && strings.Contains(flag, "S"):
		m |= readsSecret
	}
	return m
}

func (f *finder) operand(m manner, at, next span) {
	word, following := f.text[at.start:at.end], f.text[next.start:next.end]
	if name, _, ok := strings.Cut(word, "="); ok && hasSuffixFold(name, "proxy") {
		if address := f.unwrap(span{at.start + len(name) + 1, at.end}); isBareURL(f.text[address.start:address.end]) {
			f.userInfo(address.start, address.end, false)
		}
	}
	switch {
	case m&lowerK != 0 && strings.HasPrefix(strings.TrimLeft(word, `"'`), "pass:"):
		f.maskAfter(at, ":")
	case m.storesSecret() && strings.Contains(word, "="):
		f.maskAfter(at, "=")
	case m&userPassword != 0 && isBareURL(word):
		f.userInfo(at.start, at.end, false)
	case m&userSlash != 0 && !strings.HasPrefix(word, "@") && strings.Contains(word, "@") && strings.Contains(word, "/"):
		f.maskAfter(span{at.start, at.start + strings.LastIndexByte(word, '@')}, "/")
	case m&userThenPassword != 0 && mannerOf(word) == 0 && following != "" && following[0] != '-':
		f.maskWord(next)
	case following == "" || following[0] == '-':
	case m&setting != 0 && !strings.Contains(word, "=") && secretName(word) && mannerOf(following)&storing == 0,
		strings.EqualFold(word, "ConvertTo-SecureString"):
		f.maskWord(next)
	case (isQuote(following[0]) || following[0] == '\\') && (strings.EqualFold(word, "password") ||
		strings.EqualFold(word, "by") && hasSuffixFold(f.text[:at.start], "identified ") || word == "BY"):
		if inside, _, ok := quoted(following, 0); ok { // SQL
			f.maskValue(next.start+inside.start, next.start+inside.end)
		}
	}
}

// isBareURL reports whether a word is user:password@host, with no scheme.
func isBareURL(word string) bool {
	user, rest, _ := strings.Cut(word, ":")
	return strings.Contains(rest, "@") && !strings.Contains(user, "=") && !strings.ContainsAny(word, " {") && !strings.Contains(word, "://")
}

// maskWord masks an argument, inside its quotes if it has them.
func (f *finder) maskWord(at span) {
	at = f.unwrap(at)
	f.maskValue(at.start, at.end)
}

// maskAfter masks what follows the first of separators in an argument such as user:password.
func (f *finder) maskAfter(at span, separators string) {
	at = f.unwrap(at)
	word := f.text[at.start:at.end]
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
	word := f.text[at.start:at.end]
	if !strings.Contains(word, "(") {
		word = strings.TrimRight(word, ")")
	}
	if inside, end, ok := quoted(word, 0); ok && end == len(word) {
		return span{at.start + inside.start, at.start + inside.end}
	}
	return span{at.start, at.start + len(word)}
}

// looksLikeToken tells a token from the host, path or prose that may stand in its place.
func looksLikeToken(word string) bool {
	word = strings.Trim(word, `"'`)
	if len(word) < minTokenBytes || word[0] == '-' || strings.ContainsAny(word, ": ") {
		return false
	}
	return hasDigit(word) && !strings.ContainsAny(word, "./") || hasDigit(word) && hasLower(word) && word != strings.ToLower(word)
}

func isShortFlag(word string) bool { return len(word) == 2 && word[0] == '-' }

func isPortMapping(word string) bool {
	return strings.Contains(word, ":") && strings.Trim(word, "0123456789.:") == ""
}
