package redact

import "strings"

// assignments finds values that = or : binds to the name of a secret: in the environment, flags, queries, headers,
// JSON, YAML and source code.
func (f *finder) assignments() {
	s := f.text
	secretEntry := -1 // where the name of an entry such as {"name": "DB_PASSWORD", "value": …} ends
	for i := 0; i < len(s); i++ {
		if classes[s[i]]&bindingByte == 0 {
			continue
		}
		key := nameBefore(s, i)
		if key.start == key.end {
			continue
		}
		identifier, before := s[key.start:key.end], byteAt(s, key.start-1)
		switch {
		case identifier == "DSN" && !strings.ContainsAny(s[i+1:bareEnd(s[:min(len(s), i+maxPairBytes)], i+1, false)], ":@"): // ODBC's is only a name
		case s[i] == '=' && f.inConnectionString(key, i):
			i = max(i, f.connectionSecret(i+1)-1)
		case s[i] == '=' && f.variables[identifier]:
			i = max(i, f.variableAssignment(key, i)-1)
		case secretName(identifier),
			s[i] == '=' && (before == '?' || before == '&') && secretParameter(identifier),
			s[i] == '=' && identifier == "PWD" && !startsDirectory(s[i+1:]),
			secretEntry >= 0 && key.start-secretEntry <= maxEntryGap && hasSuffixFold(identifier, "value"):
			i, secretEntry = max(i, f.assignment(key, i)-1), -1
		case vagueName(identifier) || hasSuffixFold(identifier, "name"):
			start := skip(s, i+1, func(c byte) bool { return isBlank(c) || isQuote(c) || c == '\\' })
			end := skip(s, start, func(c byte) bool { return isNameByte(c) || c == '+' || c == '/' })
			if secretEntry = -1; secretName(s[start:end]) {
				secretEntry = end
			}
			if vagueName(identifier) && looksLikeToken(s[start:end]) {
				f.mask(start, skip(s, end, func(c byte) bool { return c == '=' }))
			}
		}
	}
}

// variableAssignment is assignment for a variable that is known by its use to hold a secret, or the name of its file.
func (f *finder) variableAssignment(key span, at int) int {
	s := f.text
	start := skip(s, at+1, isBlank)
	if hasAnyPrefix(s[start:], "@(", "@{") {
		end := closingBracket(s, start+len("@("))
		literals, _ := stringLiterals(s, span{start, end})
		for _, literal := range literals {
			f.maskValue(literal.start, literal.end)
		}
		return end
	}
	if isFileName(strings.Trim(s[start:bareEnd(s[:min(len(s), start+maxPairBytes)], start, false)], `"'`)) {
		return start
	}
	return f.assignment(key, at)
}

// maxEntryGap is how many bytes may lie between an entry's name and the key of its value.
const maxEntryGap = 40

// startsDirectory tells the shell's PWD from a password.
func startsDirectory(value string) bool {
	value = strings.TrimLeft(value, `"'`)
	return hasAnyPrefix(value, "/", "~", ".") || isPath(value)
}

// nameBefore finds the name that ends before the operator at s[at], as in name=, name +=, "name" :, env["name"] = and
// ${env:name} =.
func nameBefore(s string, at int) span {
	end := at
	if before := byteAt(s, at-1); s[at] == '=' && (before == '+' || before == '?') {
		end--
	}
	for end > 0 && isBlank(s[end-1]) {
		end--
	}
	for end > 0 && (isQuote(s[end-1]) || s[end-1] == '\\' || s[end-1] == ']' || s[end-1] == '}' && s[at] == '=') {
		end--
	}
	start := end
	for start > 0 && isNameByte(s[start-1]) {
		start--
	}
	if start < end && byteAt(s, start-1) == '\\' && (s[start] == 'n' || s[start] == 't') {
		start++ // an escaped line break or tab
	}
	return span{start, end}
}

// elements finds <password>…</password> and the like.
func (f *finder) elements() {
	s := f.text
	for at := 0; ; {
		next := strings.Index(s[at:], "</")
		if next < 0 {
			return
		}
		end := at + next
		opened := at + strings.LastIndexByte(s[at:end], '>')
		at = skip(s, end+len("</"), isNameByte)
		if name := s[end+len("</") : at]; opened > 0 && s[opened] == '>' && strings.HasSuffix(s[:opened], name) && secretName(name) {
			f.maskValue(opened+1, end)
		}
	}
}

// assignment masks the value that the operator at s[at] binds to key, and returns how far it has read.
func (f *finder) assignment(key span, at int) int {
	s := f.text
	start, colon := at+1, s[at] == ':'
	before, next := byteAt(s, key.start-1), byteAt(s, start)
	quotedKey := isQuote(s[key.end]) || s[key.end] == '\\'
	switch {
	case before == '{' && byteAt(s, key.start-2) == '$' && s[key.end] != '}': // only ${NAME:-default} holds a value
		if next != '-' && next != '=' {
			return start
		}
		end := skip(s, start, func(c byte) bool { return c != '}' && c != '\n' })
		f.maskValue(start+1, end)
		return end
	case colon && next == '=', !colon && next == '>':
		start, colon = start+1, false
	case next == s[at]: // == or ::
		return start + 1
	case colon && key.end == at && isSwitch(s, key) && !isSpace(next) && next != '/':
		colon = false
	case colon && !quotedKey && (before == '/' && !isBlank(next) || before == '$' || before == ':'): // a file, a variable, an ARN
		return start
	case colon && !quotedKey && !isBlank(next) && !isQuote(next) && !isQuote(before) && !isHeader(s[key.start:key.end]):
		return start // an image's tag, a script's name
	case !colon && key.end == at && isBlank(next) && !isPowerShellVariable(s, key): // NAME= sets it to nothing
		return start
	case !colon && !quotedKey && isQuote(before) && next == before: // "NAME=" is a pattern
		return start
	}
	start = skip(s, start, isBlank)
	if byteAt(s, start) == '$' && byteAt(s, start+1) == '\'' {
		start++
	}
	if hasAnyPrefix(s[start:], "$(", "${", "`") {
		return start
	}
	var enclosing byte // the quote that holds both name and value
	if isQuote(before) && !quotedKey {
		enclosing = before
	}
	inside, end, isQuoted := quoted(s, start)
	switch {
	case isQuote(byteAt(s, start)) && closesQuote(s, start) && (!isQuoted || s[start] == enclosing || classes[byteAt(s, start+1)]&spaceByte != 0):
		return start // the text ends with the name, as a prompt or a pattern does
	case isQuoted && hasAnyPrefix(s[inside.start:], "$("):
		return start
	case isQuoted && strings.HasPrefix(s[end:], `\''`): // the shell's way to put ' in a word
		inside.end = bareEnd(s, end+len(`\''`), false)
	case isQuoted && byteAt(s, end) == s[start] && (enclosing != s[start] && !closesQuote(s, end) || isPowerShellVariable(s, key)):
		for more := true; more; { // PowerShell's and SQL's way
			var rest span
			if rest, _, more = quoted(s, end); more {
				inside.end, end = rest.end, rest.end+1
			}
		}
	case isQuoted && !colon && (isAlnum(byteAt(s, end)) || isQuote(byteAt(s, end)) && !closesQuote(s, end)): // the word goes on
		inside.end = bareEnd(s, end, false)
	case !isQuoted:
		inside = f.unquotedValue(key, start, colon, enclosing)
		end = inside.end
	}
	if identifier := s[key.start:key.end]; hasSuffixFold(identifier, "authorization") {
		inside.start = afterScheme(s[:inside.end], inside.start)
	}
	f.maskValue(inside.start, inside.end)
	return max(start, end, inside.end)
}

// unquotedValue finds the value at start. It is empty where the text is prose or code and binds nothing.
func (f *finder) unquotedValue(key span, start int, colon bool, enclosing byte) span {
	s := f.text
	identifier := s[key.start:key.end]
	end := bareEnd(s, start, colon)
	none := span{end, end}
	switch {
	case colon && end > start && s[end-1] == ':': // a pattern, and then the name again: s/password: .*/password: …/
		return span{start, start}
	case isPowerShellVariable(s, key) && (isCmdlet(s[start:end]) || byteAt(s, start) == '[' && !hasAnyPrefix(s[start:], maskText) ||
		skip(s, start, isLower) == end && isBlank(byteAt(s, end)) && isBlank(s[start-1]) && isLetter(byteAt(s, end+1))):
		return none // a command or an expression
	case !colon && enclosing == 0 && followsSet(s, key.start) && s[skipBack(s, start, isBlank)-2] == identifier[len(identifier)-1]:
		return span{start, max(end, setValueEnd(s, start))}
	case hasSuffixFold(identifier, "authorization") && enclosing == 0:
		scheme := afterScheme(s, start)
		if scheme > start {
			end = bareEnd(s, scheme, false)
		}
		if scheme > start || !colon || !isBlank(s[start-1]) || hasDigit(s[start:end]) {
			return span{start, end}
		}
		return none
	case colon && enclosing != 0 && isHeader(identifier), colon && equalFold(identifier, "cookie") && strings.Contains(s[start:end], "="):
		return span{start, lineEnd(s, start, enclosing)}
	case byteAt(s, end) == '(' || strings.Contains(s[start:end], "[") && !strings.Contains(s[start:end], "]") || hasAnyPrefix(s[start:], "process.env.", "os.environ"):
		if !hasDigit(s[start:end]) {
			return none // a call or a lookup
		}
		return span{start, lineEnd(s, start, enclosing)}
	case colon && startsLine(s, key.start) && key.start > 0 && enclosing == 0: // YAML
		return span{start, lineEnd(s, start, 0)}
	case colon && isBlank(byteAt(s, end)) && isAlnum(byteAt(s, end+1)) && !hasDigit(s[start:end]):
		return none // "token: refresh it first"
	case !colon && enclosing != 0 && (isBlank(byteAt(s, end)) || !hasLower(identifier) && !startsPair(s, end)) && !strings.HasSuffix(s[:key.start-1], "c ") && byteAt(s, start) != '$':
		// In -e "NAME=two words" the value is all the rest; in sh -c "NAME=value command" it is not.
		return span{start, lineEnd(s, start, enclosing)}
	}
	return span{start, end}
}

// startsPair reports whether s[i] separates what precedes it from another name=value.
func startsPair(s string, i int) bool {
	end := skip(s, i+1, isNameByte)
	return end > i+1 && byteAt(s, end) == '='
}

// isSwitch reports whether key is an option whose value follows a colon, as in /pass:… and -Password:….
func isSwitch(s string, key span) bool {
	start := key.start
	if byteAt(s, start-1) == '/' {
		start--
	}
	return (s[start] == '/' || s[start] == '-') && isBlank(byteAt(s, start-1))
}

func isPowerShellVariable(s string, key span) bool {
	return byteAt(s, key.start-1) == '$' || hasSuffixFold(s[:key.start], "env:")
}

// isCmdlet reports whether a word looks like Read-Host.
func isCmdlet(word string) bool {
	verb, noun, _ := strings.Cut(word, "-")
	return noun != "" && skip(noun, 0, isLetter) == len(noun) &&
		equalsAnyFold(verb, "get", "read", "new", "convertto", "convertfrom", "invoke", "import", "select", "join")
}

// followsSet reports whether cmd's set command stands before s[i], and not SQL's or that of another program.
func followsSet(s string, i int) bool {
	end := skipBack(s, i, isBlank)
	if end == i || !hasSuffixFold(s[:end], "set") {
		return false
	}
	start := skipBack(s, end-len("set"), isBlank)
	return start == 0 || strings.IndexByte("\n&(\"@", s[start-1]) >= 0 || hasSuffixFold(s[:start], "/c") || hasSuffixFold(s[:start], "/k")
}

// setValueEnd finds the end of a value of cmd's set, which may have spaces, and in which a caret escapes.
func setValueEnd(s string, start int) int {
	i := start
	for ; i < len(s) && strings.IndexByte("&|\r\n", s[i]) < 0 && (!isQuote(s[i]) || !closesQuote(s, i)); i++ {
		if s[i] == '^' && i+1 < len(s) {
			i++
		}
	}
	return max(start, skipBack(s, i, isBlank))
}

func isHeader(identifier string) bool {
	return hasSuffixFold(identifier, "authorization") || hasSuffixFold(identifier, "cookie") ||
		hasAnyPrefix(identifier, "X-", "x-") || equalFold(identifier, "private-token")
}

// afterScheme skips the "Bearer " or "Basic " of an authorization header.
func afterScheme(s string, start int) int {
	end := skip(s, start, isAlnum)
	if end-start <= len("negotiate") && isBlank(byteAt(s, end)) {
		switch strings.ToLower(s[start:end]) {
		case "bearer", "basic", "token", "digest", "negotiate", "ntlm", "apikey", "key", "bot", "oauth", "ssws", "splunk":
			return skip(s, end, isBlank)
		}
	}
	return start
}

// bareEnd finds the end of a value that is not quoted. In a mapping, a comma or a brace ends it too.
func bareEnd(s string, i int, inMapping bool) int {
	for ; i < len(s); i++ {
		switch c, next := s[i], byteAt(s, i+1); {
		case c == '\\' && (isQuote(next) && closesQuote(s, i+1) || next == '\n'):
			return i
		case c == '\\' && next != 0, c == '^' && strings.IndexByte("&|<>()", next) >= 0:
			i++
		case classes[c]&(spaceByte|breakByte) != 0, c == '(', c == ')', c == '<', c == '>', c == '`',
			isQuote(c) && closesQuote(s, i),
			c == ',' && (inMapping || isBlank(next)), c == '}' && inMapping:
			return i
		}
	}
	return i
}

// closesQuote reports whether the quote at s[i] looks like the end of a quotation.
func closesQuote(s string, i int) bool {
	next := byteAt(s, i+1)
	return classes[next]&(spaceByte|breakByte|quoteByte) != 0 || strings.IndexByte("\x00,)]}\\", next) >= 0
}

// lineEnd finds the end of the line, or of the quotation that quote opened.
func lineEnd(s string, i int, quote byte) int {
	for ; i < len(s) && s[i] != '\n' && s[i] != '\r'; i++ {
		if s[i] == quote && quote != 0 || quote == 0 && isQuote(s[i]) && closesQuote(s, i) {
			if s[i-1] != '\\' {
				return i
			}
			if closesQuote(s, i) {
				return i - 1
			}
		}
	}
	return i
}

func startsLine(s string, i int) bool {
	for i > 0 && (isBlank(s[i-1]) || s[i-1] == '-') {
		i--
	}
	return i == 0 || s[i-1] == '\n'
}
