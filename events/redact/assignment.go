package redact

import "strings"

// assignments finds values that = or : binds to the name of a secret: in the environment, flags, queries, headers,
// JSON, YAML and source code.
func (f *finder) assignments() {
	s := f.text
	for i := 0; i < len(s); i++ {
		if classes[s[i]]&bindingByte == 0 {
			continue
		}
		key := nameBefore(s, i)
		if key.start == key.end {
			continue
		}
		identifier, before := s[key.start:key.end], byteAt(s, key.start-1)
		if secretName(identifier) || (before == '?' || before == '&') && s[i] == '=' && secretParameter(identifier) {
			i = max(i, f.assignment(key, i)-1)
		} else if vagueName(identifier) {
			start := skip(s, i+1, func(c byte) bool { return isBlank(c) || isQuote(c) || c == '\\' })
			end := skip(s, start, func(c byte) bool { return isNameByte(c) || c == '+' || c == '/' })
			if looksLikeToken(s[start:end]) {
				f.mask(start, skip(s, end, func(c byte) bool { return c == '=' }))
			}
		}
	}
}

// nameBefore finds the name that ends before the operator at s[at], as in name=, "name" : and env["name"] =.
func nameBefore(s string, at int) span {
	end := at
	for end > 0 && isBlank(s[end-1]) {
		end--
	}
	for end > 0 && (isQuote(s[end-1]) || s[end-1] == '\\' || s[end-1] == ']') {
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
	case before == '{' && byteAt(s, key.start-2) == '$': // only ${NAME:-default} holds a value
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
	case colon && !quotedKey && (before == '/' || before == '$' || before == ':'): // a file, a variable, an ARN
		return start
	case colon && !quotedKey && !isBlank(next) && !isQuote(next) && !isQuote(before) && !isHeader(s[key.start:key.end]):
		return start // an image's tag, a script's name
	case !colon && key.end == at && isBlank(next): // NAME= sets it to nothing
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
	case hasSuffixFold(identifier, "authorization") && enclosing == 0:
		scheme := afterScheme(s, start)
		if scheme > start {
			end = bareEnd(s, scheme, false)
		}
		if scheme > start || !colon || !isBlank(s[start-1]) || hasDigit(s[start:end]) {
			return span{start, end}
		}
		return none
	case colon && enclosing != 0 && isHeader(identifier), colon && strings.EqualFold(identifier, "cookie") && strings.Contains(s[start:end], "="):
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
	case !colon && enclosing != 0 && isBlank(byteAt(s, end)) && !strings.HasSuffix(s[:key.start-1], "c ") && s[start] != '$':
		// In -e "NAME=two words" the value is all the rest; in sh -c "NAME=value command" it is not.
		return span{start, lineEnd(s, start, enclosing)}
	}
	return span{start, end}
}

func isHeader(identifier string) bool {
	return hasSuffixFold(identifier, "authorization") || hasSuffixFold(identifier, "cookie") ||
		hasAnyPrefix(identifier, "X-", "x-") || strings.EqualFold(identifier, "private-token")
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
		case c == '\\' && next != 0:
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

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}
