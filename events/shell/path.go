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
		name = withoutAliases(fromGitBash(name))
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
	if i := strings.Index(name, hole); i >= 0 && strings.Contains(name[i:]+"/", "/../") {
		name = name[strings.LastIndex(name, hole):]
		if name = name[strings.LastIndex(name+"/", "/../")+1:]; strings.HasPrefix(name, "..") {
			name = hole + name[2:] // nothing is known of the folder above one that is not known
		}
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

// withoutAliases drops what Windows ignores in a name: dots and spaces at its end, and a stream such as ::$DATA.
func withoutAliases(name string) string {
	elements := strings.Split(name, "/")
	for i, element := range elements {
		if stream := strings.IndexByte(element, ':'); stream > len("C") {
			element = element[:stream]
		}
		if trimmed := strings.TrimRight(element, ". "); trimmed != "" {
			elements[i] = trimmed
		}
	}
	return strings.Join(elements, "/")
}

// displayPath turns a resolved path into a target, in its own system's spelling. What is not known of it becomes a
// glob, unless that is where it starts.
func displayPath(name string) string {
	if strings.HasPrefix(name, hole) {
		return ""
	}
	if strings.Contains(name, hole) {
		name = asGlob(name)
	}
	if hasDrive(name) || strings.HasPrefix(name, "//") {
		return strings.ReplaceAll(name, "/", `\`)
	}
	return name
}

// asGlob spells the holes in a path. One at the start of a name may hold folders too.
func asGlob(name string) string {
	var elements []string
	for element := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(element, hole) && (len(elements) == 0 || elements[len(elements)-1] != "**") {
			elements = append(elements, "**")
		}
		if element != hole {
			element = strings.ReplaceAll(element, hole, "*")
			for element != "**" && strings.Contains(element, "**") {
				element = strings.ReplaceAll(element, "**", "*")
			}
			elements = append(elements, element)
		}
	}
	if strings.HasSuffix(name, "/"+hole) {
		elements = append(elements, "*")
	}
	return strings.Join(elements, "/")
}

// displayAnywhere is displayPath for an effect whose file matters even if its folder is not known.
func displayAnywhere(name string) string {
	if _, rest, ok := strings.Cut(name, "/"); ok && strings.HasPrefix(name, hole) && strings.Trim(rest, "*/"+hole) != "" {
		name = "/" + hole + "/" + rest
	}
	if target := displayPath(name); len(target) <= maxPath {
		return target
	}
	return ""
}

// within reports whether a resolved path is the folder or lies below it.
func within(name, folder string) bool {
	if folder == "." {
		return !isAbsolute(name) && !strings.HasPrefix(name, hole) && !strings.HasPrefix(name+"/", "../")
	}
	n := len(strings.TrimSuffix(folder, "/"))
	if folder == "" || len(name) < n || len(name) > n && name[n] != '/' {
		return false
	}
	return name[:n] == folder[:n] || ignoresCase(folder) && strings.EqualFold(name[:n], folder[:n])
}

func ignoresCase(name string) bool { return hasDrive(name) || matches("//*|/Users/*|/mnt/*", name) }

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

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
