package redact

import "strings"

// maxNameBytes is how much of a name's end is read.
const maxNameBytes = 64

// A name is the lower-cased words of an identifier, however it joins them.
type name struct {
	letters [maxNameBytes]byte
	ends    [maxNameBytes + 1]uint8 // word i is letters[ends[i]:ends[i+1]]
	words   int
}

func (n *name) read(identifier string) {
	identifier = identifier[max(0, len(identifier)-maxNameBytes):]
	length := uint8(0)
	for i := range len(identifier) {
		c, next := identifier[i], byteAt(identifier, i+1)
		if !isLower(c) && !isUpper(c) {
			continue
		}
		n.letters[length] = c | 0x20
		length++
		if !isLower(next) && (!isUpper(next) || isLower(c)) {
			n.words++
			n.ends[n.words] = length
		}
	}
}

// word returns word i, or nothing if there is none.
func (n *name) word(i int) []byte {
	if i < 0 {
		return nil
	}
	return n.letters[n.ends[i]:n.ends[i+1]]
}

// secretAt reports whether word i names a secret. In the name of an environment variable, nearly any key is one.
func (n *name) secretAt(i int, variable bool) bool {
	word := string(n.word(i))
	switch word {
	case "pass", "pw", "auth", "authorization", "cookie", "credential", "credentials", "creds", "jwt", "bearer", "psk", "otp",
		"storepass", "keypass", "sshpass", "requirepass", "dbpass", "passcode", "sessionid", "mnemonic", "psw", "pswd", "passw":
		return true
	case "pwd": // but not the working directory
		return i > 0 || !variable
	case "pat", "dsn", "webhook", "salt":
		return variable
	case "sk":
		return variable && i > 0
	case "material": // as in netsh's keyMaterial
		return string(n.word(i-1)) == "key"
	case "signature":
		return string(n.word(i-1)) == "access"
	case "login":
		return strings.HasSuffix(string(n.word(i-1)), "sonar") // as in -Dsonar.login
	case "key":
		switch string(n.word(i - 1)) {
		case "api", "access", "secret", "private", "auth", "signing", "encryption", "license", "account", "master", "client",
			"subscription", "deploy", "app", "admin", "service", "session", "shared", "functions", "wep", "preshared":
			return true
		case "", "public", "pub", "sort", "cache", "primary", "foreign", "partition", "idempotency", "project":
			return false
		}
		return variable
	}
	if variable && (strings.HasSuffix(word, "pass") || strings.HasSuffix(word, "pwd")) {
		return word != "bypass" && word != "compass" && word != "oldpwd"
	}
	for _, suffix := range [...]string{"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "authkey"} {
		if strings.HasSuffix(word, suffix) {
			return true
		}
	}
	return false
}

// secretName reports whether a value bound to identifier is a secret: DB_PASSWORD, apiKey and SECRET_KEY_BASE are,
// TOKEN_FILE and max_tokens are not.
func secretName(identifier string) bool {
	var n name
	n.read(identifier)
	variable := !hasLower(identifier[max(0, len(identifier)-maxNameBytes):])
	if n.secretAt(n.words-1, variable) {
		return true
	}
	switch string(n.word(n.words - 1)) {
	case "value", "string", "base", "b", "hex", "data", "hash", "prod", "production", "staging", "dev", "test", "old", "new", "confirmation":
		return !strings.HasSuffix(identifier, ".test") && n.secretAt(n.words-2, variable)
	case "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "name", "id", "arn", "user", "username", "type", "mode", "method",
		"count", "length", "len", "size", "limit", "max", "min", "ttl", "timeout", "expiry", "enabled", "required", "env", "var", "header",
		"store", "backend", "provider", "command", "cmd", "helper", "stdin", "sock", "prefix", "region":
		return false
	}
	for i := range n.words - 1 {
		if word := string(n.word(i)); variable && (word == "password" || word == "secret" || word == "token" || word == "key" && n.secretAt(i, false)) {
			return true
		}
	}
	return false
}

// vagueName reports whether a value bound to identifier is a secret if it looks like one.
func vagueName(identifier string) bool {
	for _, suffix := range [...]string{"key", "keys", "secrets", "tokens", "code", "session", "signature"} {
		if hasSuffixFold(identifier, suffix) {
			return true
		}
	}
	return false
}

// secretFlag reports whether the argument after a long flag is a secret.
func secretFlag(flag string) bool {
	flag = strings.TrimLeft(flag, "-")
	return !hasAnyPrefix(flag, "no-", "ask-", "with-", "use-", "show-", "skip-", "prompt-", "print-", "generate-", "allow-") && secretName(flag)
}

// secretParameter reports whether a name that is harmless elsewhere holds a secret in a URL's query.
func secretParameter(identifier string) bool {
	switch strings.ToLower(identifier) {
	case "key", "sig", "signature", "code", "session", "sas", "appid", "x-amz-signature", "x-goog-signature":
		return true
	}
	return false
}
