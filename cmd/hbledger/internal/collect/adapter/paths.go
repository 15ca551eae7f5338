package adapter

import (
	"path/filepath"
	"slices"
	"strings"
)

// Home returns the home folder that path lies in, by where systems put them, or "".
func Home(path string) string {
	path = withoutLongPrefix(path)
	slashed := strings.ReplaceAll(path, `\`, "/")
	if slashed == "/root" || strings.HasPrefix(slashed, "/root/") {
		return "/root"
	}
	parent := 0
	for _, homes := range []string{"/Users/", "/home/", "/var/home/", "/usr/home/"} {
		if strings.HasPrefix(slashed, homes) {
			parent = len(homes)
		}
	}
	const onAnyDrive = "C:/Users/"
	if len(slashed) > len(onAnyDrive) && strings.EqualFold(slashed[1:len(onAnyDrive)], onAnyDrive[1:]) {
		parent = len(onAnyDrive)
	}
	user, _, _ := strings.Cut(slashed[parent:], "/")
	if parent == 0 || user == "" || user == "Shared" || user == "Public" {
		return ""
	}
	return Path(path[:parent+len(user)])
}

// HomeAbove returns what comes before folder in path, where folder is one that a runtime keeps in the home folder,
// such as "/.claude/projects/". It returns "" if path does not pass through folder.
func HomeAbove(path, folder string) string {
	if at := strings.Index(strings.ReplaceAll(path, `\`, "/"), folder); at > 0 && absolute(path) {
		return Path(path[:at])
	}
	return ""
}

// Within resolves a folder that may be given relative to dir.
func Within(dir, folder string) string {
	switch {
	case folder == "":
		return dir
	case dir == "" || absolute(folder) || strings.HasPrefix(folder, "~"):
		return folder
	}
	return dir + "/" + folder
}

func absolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\`) || len(path) > 2 && path[1] == ':'
}

// EscapeGlob returns the glob that matches only this path.
var EscapeGlob = strings.NewReplacer(`\`, "/", "*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]", "}", "[}]").Replace

// Below returns the glob of all that is in folder.
func Below(folder string) string {
	return strings.TrimSuffix(EscapeGlob(Path(folder)), "/") + "/**"
}

// withoutLongPrefix removes the \\?\ with which Windows marks a path that may be long.
func withoutLongPrefix(path string) string {
	if share, found := strings.CutPrefix(path, `\\?\UNC\`); found {
		return `\\` + share
	}
	return strings.TrimPrefix(path, `\\?\`)
}

// Folders returns the absolute paths of folders on this machine, which may be relative to dir or start with ~.
func Folders(names []string, dir, home string) (folders []string) {
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		if rest, inHome := strings.CutPrefix(name, "~"); inHome {
			name = filepath.Join(home, rest)
		}
		folders = append(folders, filepath.Clean(Within(dir, name)))
	}
	return folders
}
