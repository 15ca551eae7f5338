package redact

import "strings"

type class uint8

const (
	nameByte    class = 1 << iota // may be part of a name or a token; must be 1, as find makes a mask of it
	spaceByte                     // separates words
	bindingByte                   // binds a value to a name
	breakByte                     // ends a command
	quoteByte
	tagByte // may open an XML tag
)

const nb = nameByte

// classes is written out so that it costs nothing at start-up.
var classes = [256]class{
	' ': spaceByte, '\t': spaceByte, '\r': spaceByte, '\n': spaceByte | breakByte,
	';': breakByte, '&': breakByte, '|': breakByte,
	'=': bindingByte, ':': bindingByte, '"': quoteByte, '\'': quoteByte, '<': tagByte,
	'-': nb, '.': nb, '_': nb,
	'0': nb, nb, nb, nb, nb, nb, nb, nb, nb, nb,
	'A': nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb,
	'a': nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb, nb,
}

func isNameByte(c byte) bool { return classes[c]&nameByte != 0 }
func isQuote(c byte) bool    { return classes[c]&quoteByte != 0 }
func isBlank(c byte) bool    { return c == ' ' || c == '\t' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isUpper(c byte) bool    { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool    { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool   { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool    { return isLetter(c) || isDigit(c) }
func isSpace(c byte) bool    { return classes[c]&spaceByte != 0 }

// skip returns the first offset from i on whose byte is not wanted.
func skip(s string, i int, wanted func(byte) bool) int {
	for i < len(s) && wanted(s[i]) {
		i++
	}
	return i
}

// byteAt is s[i], or 0 outside s.
func byteAt(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

func hasLower(s string) bool {
	return skip(s, 0, func(c byte) bool { return !isLower(c) }) < len(s)
}

func hasUpper(s string) bool {
	return skip(s, 0, func(c byte) bool { return !isUpper(c) }) < len(s)
}

// equalFold is strings.EqualFold for ASCII. It says no without a call, as it nearly always must.
func equalFold(a, b string) bool {
	return len(a) == len(b) && (a == "" || a[0]|0x20 == b[0]|0x20) && strings.EqualFold(a, b)
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && equalFold(s[:len(prefix)], prefix)
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && equalFold(s[len(s)-len(suffix):], suffix)
}

func equalsAnyFold(s string, candidates ...string) bool {
	for _, candidate := range candidates {
		if equalFold(s, candidate) {
			return true
		}
	}
	return false
}

func hasAnySuffixFold(s string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if hasSuffixFold(s, suffix) {
			return true
		}
	}
	return false
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

// skipBack returns the offset after the last byte before i that is not wanted.
func skipBack(s string, i int, wanted func(byte) bool) int {
	for i > 0 && wanted(s[i-1]) {
		i--
	}
	return i
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// quoted returns the inside of the quotation that opens at s[i], and the offset after it. In a script that is
// itself quoted, \" opens and closes one. A quote that never closes opens none.
func quoted(s string, i int) (inside span, end int, ok bool) {
	escaped := byteAt(s, i) == '\\'
	if escaped {
		i++
	}
	quote := byteAt(s, i)
	if !isQuote(quote) {
		return span{}, 0, false
	}
	for j := i + 1; j < len(s); j++ {
		switch {
		case s[j] == '\\' && escaped && byteAt(s, j+1) == quote:
			return span{i + 1, j}, j + 2, true
		case s[j] == '\\' && (quote == '"' || escaped):
			j++
		case s[j] == quote && !escaped:
			return span{i + 1, j}, j + 1, true
		case s[j] == quote:
			return span{}, 0, false
		}
	}
	return span{}, 0, false
}

// harmless reports whether a value in a secret's place is only a reference to one, or a switch. In a literal value,
// which stood in single quotes, a dollar sign is more likely part of a password.
func harmless(value string, literal bool) bool {
	switch value {
	case "", "0", "1", "-", "true", "false", "True", "False", "null", "nil", "None", "none", "yes", "no", "on", "off",
		"string", "str", "stdin", "...", "*", "=", "{", "[", "|", ">":
		return true
	}
	last := value[len(value)-1]
	switch value[0] {
	case '$':
		name := value[1:]
		if hasPrefixFold(name, "env:") {
			name = name[len("env:"):]
		}
		if hasAnyPrefix(name, "(", "{") {
			return !literal || last == ')' || last == '}'
		}
		return name != "" && skip(name, 0, isNameByte) == len(name) && (!literal || !hasLower(name))
	case '`':
		return !literal
	case '%':
		return last == '%' || value == "%s" || value == `%s\n` || value == "%v"
	case '<':
		return last == '>'
	case '{':
		return last == '}' && (strings.HasPrefix(value, "{{") || skip(value, 1, isNameByte) == len(value)-1)
	}
	return isPath(strings.TrimPrefix(value, "@")) || hasAnyPrefix(value, "env:", "op://", `\$`)
}
