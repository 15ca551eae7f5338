package toolcall

import (
	"cmp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/huoban-ledger/hbledger/events/shell"
)

// WithOneSpelling has the classifier spell the workspace and the home folder as the session does, wherever the file
// system takes other spellings too. Otherwise a path inside them would seem to be outside.
func WithOneSpelling(in shell.Context) shell.Context {
	workspace, followLinks := cmp.Or(in.Workspace, in.Dir), in.RealPath
	if nameComparer(workspace) != nil || nameComparer(in.Home) != nil {
		in.RealPath = func(path string) string {
			if followLinks != nil {
				path = cmp.Or(followLinks(path), path)
			}
			return respell(path, workspace, in.Home)
		}
	}
	return in
}

// respell returns path with the spelling of the first of the folders that it lies in.
func respell(path string, folders ...string) string {
	for _, folder := range folders {
		sameName := nameComparer(folder)
		if folder = strings.TrimRight(folder, `/\`); sameName == nil {
			continue
		} else if strings.HasPrefix(path, folder) {
			return path
		}
		if rest, found := cutFolder(path, folder, sameName); found {
			return folder + rest
		}
	}
	return path
}

// nameComparer returns how a folder's file system compares names, judging by its path. It is nil if that is exactly.
func nameComparer(folder string) func(a, b string) bool {
	onWSLDrive := strings.HasPrefix(folder, "/mnt/") && len(folder) > len("/mnt/c") && folder[len("/mnt/c")] == '/'
	switch {
	case IsWindows(folder), onWSLDrive:
		return func(a, b string) bool {
			return strings.EqualFold(a, b) || strings.EqualFold(a, shortName(b)) || strings.EqualFold(shortName(a), b)
		}
	case strings.HasPrefix(folder, "/Users/"), strings.HasPrefix(folder, "/Volumes/"):
		return func(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }
	}
	return nil
}

// IsWindows reports whether an absolute path is on a Windows drive or share.
func IsWindows(path string) bool {
	return len(path) > 2 && path[1] == ':' || strings.HasPrefix(path, `\\`)
}

// cutFolder returns what follows folder in path, from the separator on.
func cutFolder(path, folder string, sameName func(a, b string) bool) (rest string, found bool) {
	firstName := func(path string) (name, rest string) {
		if end := strings.IndexAny(path, `/\`); end >= 0 {
			return path[:end], path[end:]
		}
		return path, ""
	}
	for {
		var a, b string
		a, path = firstName(path)
		b, folder = firstName(folder)
		if same := sameName(a, b); !same || folder == "" || path == "" {
			return path, same && folder == ""
		}
		path, folder = path[1:], folder[1:]
	}
}

// shortName returns the 8.3 name that Windows gives the first file of a long name. ~2 and so on are other files.
func shortName(name string) string {
	stem, extension := name, ""
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		stem, extension = name[:dot], name[dot:min(dot+4, len(name))]
	}
	letters := []rune(strings.ReplaceAll(strings.ReplaceAll(stem, " ", ""), ".", ""))
	return string(letters[:min(len(letters), 6)]) + "~1" + extension
}

// IsRooted reports whether a path, of any system, names the same place from every working directory.
func IsRooted(path string) bool { return strings.IndexAny(path, `/\~`) == 0 || IsWindows(path) }
