package shell

import (
	"path"
	"strings"
)

// maxPath is Linux's limit on a path, in bytes.
const maxPath = 4096

// resolve cleans a path against the working directory. The result has forward slashes and starts with /, C:/, //, ~
// or a hole, unless the command's own directory was not given.
func (s *session) resolve(name string) string {
	if name == "" {
		return ""
	}
	if !s.spend(len(s.dir) + len(name)) {
		return hole
	}
	if s.windows || isWindowsPath(name) {
		name = strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "//?/")
		name = fromGitBash(name)
	} else if strings.HasPrefix(name, "//") {
		name = "/" + strings.TrimLeft(name, "/")
	}
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		name = s.home + name[1:]
	case !isAbsolute(name) && !strings.HasPrefix(name, hole):
		name = strings.TrimSuffix(s.dir, "/") + "/" + name
	}
	if len(name) > maxPath {
		return hole
	}
	if i := strings.LastIndex(name, hole); i >= 0 {
		// What follows the hole may still name a secret or a guard.
		if _, rest, ok := strings.Cut(name[i:], "/"); ok {
			return hole + path.Clean("/"+rest)
		}
		return hole
	}
	switch {
	case hasDrive(name):
		return name[:2] + path.Clean(name[2:])
	case strings.HasPrefix(name, "//"):
		return "/" + path.Clean(name)
	case strings.HasPrefix(name, "~/"):
		return strings.TrimSuffix("~/"+path.Clean("."+name[1:]), "/.")
	}
	return path.Clean(name)
}

// fromGitBash turns /c/Users into C:/Users.
func fromGitBash(name string) string {
	rest := strings.TrimPrefix(name, "/cygdrive")
	if len(rest) >= 2 && rest[0] == '/' && isLetter(rest[1]) && (len(rest) == 2 || rest[2] == '/') {
		return strings.ToUpper(rest[1:2]) + ":/" + rest[2:]
	}
	return name
}

// displayPath turns a resolved path into a target, in its own system's spelling.
func displayPath(name string) string {
	switch {
	case strings.Contains(name, hole):
		return ""
	case hasDrive(name) || strings.HasPrefix(name, "//"):
		return strings.ReplaceAll(name, "/", `\`)
	}
	return name
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func hasDrive(name string) bool {
	return len(name) >= 3 && isLetter(name[0]) && name[1] == ':' && (name[2] == '/' || name[2] == '\\')
}

func isWindowsPath(name string) bool { return hasDrive(name) || strings.HasPrefix(name, `\\`) }

func isAbsolute(name string) bool {
	return strings.HasPrefix(name, "/") || hasDrive(name) || name == "~" || strings.HasPrefix(name, "~/")
}

// isStream reports whether a resolved path is a device that keeps nothing. A disk is not one.
func isStream(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	return ok && matches("null|zero|full|random|urandom|stdin|stdout|stderr|console|tty*|fd/*|pts/*", device) ||
		strings.HasPrefix(name, "/proc/self/fd/")
}

func baseName(name string) string {
	name = strings.TrimRight(name, `/\`)
	return name[strings.LastIndexAny(name, `/\`)+1:]
}

// Host returns the lower-cased host of a URL, of host:path or of a bare host, or "" if that is not known.
func Host(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	if i := strings.IndexAny(address, "/?#"); i >= 0 {
		// An unescaped password can hold these characters; better no host than a piece of it.
		if at := strings.LastIndexByte(address, '@'); at > i && hasWordAsPort(address[:i]) {
			return ""
		}
		address = address[:i]
	}
	address = address[strings.LastIndexByte(address, '@')+1:]
	if bracketed, ok := strings.CutPrefix(address, "["); ok {
		address, _, _ = strings.Cut(bracketed, "]")
	} else {
		address, _, _ = strings.Cut(address, ":")
	}
	if len(address) > 253 || !consistsOf(address, ".-_:") {
		return ""
	}
	return strings.ToLower(address)
}

func hasWordAsPort(authority string) bool {
	_, port, ok := strings.Cut(authority, ":")
	return ok && !strings.Contains(authority, "@") && !isNumber(port)
}

// isRemote reports whether an operand of scp, rsync or git is a URL or host:path.
func isRemote(operand string) bool {
	before, _, ok := strings.Cut(operand, ":")
	return ok && before != "" && before != "file" && !strings.Contains(before, "/") && !hasDrive(operand)
}
