package redact

import "strings"

// Connection strings, as ODBC, ADO.NET, OLE DB, JDBC and Azure write them, are name=value pairs between semicolons. A
// value may have spaces and the shell's operators in it, and ODBC quotes one in braces.

// maxPairBytes is how far a neighbouring pair is looked for.
const maxPairBytes = 200

// inConnectionString reports whether the name before the = at text[at] is that of a secret in a connection string.
func (f *finder) inConnectionString(key span, at int) bool {
	s, identifier := f.text, f.at(key)
	isPwd := equalFold(identifier, "pwd")
	if key.end != skipBack(s, at, isBlank) || !isPwd && !secretName(identifier) || byteAt(s, key.start-1) == '$' {
		return false
	}
	if isPwd && byteAt(s, at+1) == '{' {
		return true
	}
	before := s[max(0, key.start-maxPairBytes):key.start]
	if semicolon := strings.LastIndexByte(before, ';'); semicolon >= 0 && !strings.ContainsAny(before[semicolon:], "=\n\"'") &&
		len(strings.Fields(before[semicolon+1:])) <= 2 && !containsAny(before[semicolon:], "export ", "env ", "sudo ") {
		previous := before[:semicolon]
		previous = previous[strings.LastIndexByte(previous, ';')+1:]
		if equals := strings.LastIndexByte(previous, '='); equals >= 0 && isConnectionKey(previous, equals) || strings.Contains(previous, "jdbc:") {
			return isPwd || hasLower(identifier) || !isBlank(s[key.start-1])
		}
	}
	_, next, found := strings.Cut(s[at:min(len(s), at+maxPairBytes)], ";")
	equals := strings.IndexByte(next, '=')
	return found && equals >= 0 && equals < 32 && isConnectionKey(next, equals) && (isQuote(byteAt(s, key.start-1)) || byteAt(s, key.start-1) == ';')
}

func isConnectionKey(s string, equals int) bool {
	name := nameBefore(s, equals)
	return equalsAnyFold(s[name.start:name.end], "server", "source", "driver", "dsn", "uid", "id", "user", "username", "userid", "database", "dbq",
		"databasename", "catalog", "provider", "host", "hostname", "port", "endpoint", "accountname", "sharedaccesskeyname", "encrypt", "security",
		"info", "trustservercertificate", "timeout", "pooling", "sslmode", "mode", "protocol", "authentication", "account", "warehouse", "schema")
}

// connectionSecret masks the value at start, and returns its end.
func (f *finder) connectionSecret(start int) int {
	s := f.text
	start = skip(s, start, isBlank)
	if byteAt(s, start) == '{' {
		end := start + 1
		for ; end < len(s) && s[end] != '\n' && (s[end] != '}' || byteAt(s, end+1) == '}'); end++ {
			if s[end] == '}' {
				end++ // a doubled brace stands for one
			}
		}
		if byteAt(s, end) == '}' {
			f.maskValue(start+1, end)
		} else {
			f.mask(start, end)
		}
		return end
	}
	if inside, end, ok := quoted(s, start); ok && (!closesQuote(s, start) || byteAt(s, end) == ';') {
		f.maskValue(inside.start, inside.end)
		return end
	}
	end := start
	for ; end < len(s) && s[end] != ';' && s[end] != '\n' && s[end] != '\r'; end++ {
		if isQuote(s[end]) && closesQuote(s, end) || s[end] == '\\' && isQuote(byteAt(s, end+1)) && closesQuote(s, end+1) ||
			isBlank(s[end]) && strings.IndexByte("-&|>", byteAt(s, end+1)) >= 0 {
			break
		}
	}
	f.maskValue(start, end)
	return end
}
