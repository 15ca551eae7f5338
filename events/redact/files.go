package redact

import (
	"path"
	"strings"

	"github.com/huoban-ledger/hbledger/events/shell"
)

// Which words name files, and which files hold secrets.

// isSecretFile reports whether text that is written to a file of this name may be a secret. That takes less than it
// does to call reading the file an access to one.
func isSecretFile(name string) bool {
	if name == "" || len(name) > 512 || !strings.ContainsAny(name, `./\_`) || strings.ContainsAny(name, "=()|;\n") || name == "process.env" || isSubstitution(name) {
		return false
	}
	name = strings.ToLower(strings.ReplaceAll(name, `\`, "/"))
	base := path.Base(name)
	switch base {
	case ".npmrc", ".yarnrc.yml", ".envrc", "wp-config.php", "wpa_supplicant.conf", "local.settings.json", "gradle.properties":
		return true
	}
	return shell.HoldsSecret(name) || strings.HasSuffix(base, ".tfvars") ||
		containsAny(name, "secret", "passw", "credential", "token", "vault") && (hasDataExtension(base) || isPath(name) && !strings.Contains(base, "."))
}

// isSubstitution reports whether a word looks like sed's s/a/b/.
func isSubstitution(word string) bool {
	return strings.HasPrefix(word, "s/") && strings.Count(word, "/") >= 3
}

// isFileName reports whether a word among text that is written is surely the name of a file, and can stay.
func isFileName(word string) bool {
	return !strings.ContainsAny(word, " =\n") && !isSubstitution(word) && !strings.Contains(word, "://") &&
		(isPath(word) || hasDataExtension(word) || isSecretFile(word))
}

func hasDataExtension(name string) bool {
	return hasAnySuffixFold(name, ".json", ".yaml", ".yml", ".toml", ".ini", ".conf", ".cfg", ".config", ".txt", ".xml", ".properties", ".csv",
		".example", ".sample", ".template", ".bak", ".tmp", ".plist")
}

// hasFileExtension reports whether a name ends with a dot and a few lower-case letters.
func hasFileExtension(name string) bool {
	start := skipBack(name, len(name), isLower)
	return start < len(name) && len(name)-start <= 5 && byteAt(name, start-1) == '.'
}

// isPath reports whether a value starts as only paths do. A slash alone is not enough: base64 has those.
func isPath(value string) bool {
	return hasAnyPrefix(value, "./", "../", "~/", `.\`, `..\`, `~\`, "/home/", "/Users/", "/root/", "/etc/", "/run/", "/var/", "/tmp/", "/dev/", "file://") ||
		len(value) > 3 && isLetter(value[0]) && value[1] == ':' && value[2] == '\\'
}
