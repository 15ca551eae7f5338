package redact

import "strings"

// functionCalls finds secrets among the arguments of a function in inline code, PowerShell or SQL, such as
// SetEnvironmentVariable('API_KEY', '…') and login('bob', '…').
func (f *finder) functionCalls() {
	s := f.text
	for at := 0; ; {
		next := strings.IndexByte(s[at:], '(')
		if next < 0 {
			return
		}
		at += next + 1
		first, end := argument(s, at)
		if byteAt(s, end) != ',' && byteAt(s, end) != ')' {
			continue
		}
		var second span
		if s[end] == ',' {
			second, _ = argument(s, end+1)
		}
		nameEnd := skipBack(s, at-1, func(c byte) bool { return c == '=' || isBlank(c) })
		if hasSuffixFold(s[:nameEnd], "]::new") {
			nameEnd -= len("]::new")
		}
		name := s[skipBack(s, nameEnd, isNameByte):nameEnd]
		switch {
		case first.start < first.end && second.start < second.end && secretName(f.at(first)) && !strings.Contains(f.at(first), " ") && setsByName(name):
			if hasSuffixFold(f.at(first), "authorization") {
				second.start = afterScheme(s[:second.end], second.start)
			}
			f.maskValue(second.start, second.end)
		case hasAnySuffixFold(name, "credential", "credentials", "auth", "login", "authenticate", "changeUserPassword"):
			f.maskValue(second.start, second.end)
		case second == span{} && hasAnySuffixFold(name, "password", "SecureString", "SetToken", "SetApiKey") && !hasPrefixFold(name, "get") && s[at-2] != ' ':
			f.maskValue(first.start, first.end)
		case f.dropsContent && hasAnySuffixFold(name, "WriteAllText", "AppendAllText", "WriteAllLines", "AppendAllLines") && s[end] == ',':
			content := span{end + 1, closingBracket(s, end)}
			if f.omitLiterals(content); f.textNamesSecretFile() {
				f.noteVariablesIn(content)
			}
			at = content.end
		case hasAnySuffixFold(name, "GetBytes", "btoa", "Buffer.from") && !containsAny(f.at(first), " ", "{", "://"): // for basic authentication
			f.maskAfter(first, ":")
		}
	}
}

// setsByName reports whether a function of this name takes the name of a setting and then its value, or its default.
func setsByName(function string) bool {
	function = strings.ToLower(function[max(0, len(function)-maxNameBytes):])
	return containsAny(function, "set", "put", "add", "append", "env", "header", "insert", "store")
}

// argument reads the argument at s[i]. It returns the inside if that is a quotation, and the offset of what follows.
func argument(s string, i int) (literal span, end int) {
	i = skip(s, i, isBlank)
	if inside, end, ok := quoted(s, i); ok {
		return inside, skip(s, end, isBlank)
	}
	return span{}, skip(s, i, func(c byte) bool { return isNameByte(c) || c == '$' || c == ':' })
}

// closingBracket finds the parenthesis or brace that closes what is open at s[i], or the end of s.
func closingBracket(s string, i int) int {
	for open := 1; i < len(s); i++ {
		if _, end, ok := quoted(s, i); ok {
			i = end - 1
		} else if s[i] == '(' || s[i] == '{' {
			open++
		} else if s[i] == ')' || s[i] == '}' {
			if open--; open == 0 {
				return i
			}
		}
	}
	return len(s)
}
