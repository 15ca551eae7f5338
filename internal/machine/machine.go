// Package machine reads what only a sender beside the agent can know: where links lead, which files a glob matches, the
// repository's branch and remotes, and the configured registries. It starts no process, and what it cannot read stays
// unknown.
package machine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/huoban-ledger/hbledger/events/shell"
)

// Describe adds to a context, which has its folders already, what this machine says about them.
func Describe(in shell.Context) shell.Context {
	readRepository(&in)
	in.Registries = registries(in.Dir, in.Home)
	return withFiles(in)
}

// withFiles lets the classifier look at this machine's files.
func withFiles(in shell.Context) shell.Context {
	in.TempDir = filepath.ToSlash(os.Getenv("TMPDIR"))
	in.Glob = new(globber).glob
	in.ReadFile = readText
	in.RealPath = func(path string) string { return realPath(path, in.Workspace, in.Home, "/tmp", "/var", "/etc") }
	return in
}

// User returns the name of the account that this process runs as.
func User() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"))
}

// realPath follows the links in a path. A link on the way to one of the roots moves all of it and hides nothing, as with
// /tmp on macOS, so what lies in a root keeps that root's spelling.
func realPath(path string, roots ...string) string {
	if !filepath.IsAbs(path) || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/") {
		return path // those links would be the hook's own
	}
	real := filepath.Clean(path)
	if mayHaveLinks(real) {
		real = followLinks(real, maxLinks)
	}
	if real == filepath.Clean(path) {
		return path
	}
	for _, root := range roots {
		if root == "" {
			continue
		}
		if below, err := filepath.Rel(followLinks(root, maxLinks), real); err == nil && filepath.IsLocal(below) {
			return filepath.ToSlash(filepath.Join(root, below))
		}
	}
	return filepath.ToSlash(real)
}

// mayHaveLinks rules out most clean paths quickly: it walks down from the root, and stops at the first name that is missing.
func mayHaveLinks(path string) bool {
	if runtime.GOOS == "windows" { // where following links also expands short names
		return true
	}
	end := 0
	for name := range strings.SplitSeq(path[1:], "/") {
		end += len("/") + len(name)
		if info, err := os.Lstat(path[:end]); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return !errors.Is(err, fs.ErrNotExist)
		}
	}
	return false
}

const maxLinks = 40

// followLinks also takes a path that does not exist yet, and a link to one: a write creates it.
func followLinks(path string, linksLeft int) string {
	if _, err := os.Stat(path); err == nil { // one system call, where a walk to a missing name takes many
		if real, err := filepath.EvalSymlinks(path); err == nil {
			return real
		}
	}
	folder := filepath.Dir(path)
	if folder == path {
		return path
	}
	folder = followLinks(folder, linksLeft)
	path = filepath.Join(folder, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || linksLeft == 0 {
		return path
	} else if !filepath.IsAbs(target) {
		target = filepath.Join(folder, target)
	}
	// Halving bounds the work that a loop of links can cause.
	return followLinks(target, linksLeft/2)
}

// Past these limits a glob stays a glob, which a rule then has to treat as unknown.
const (
	maxGlobMatches = 64   // for one pattern
	maxGlobEntries = 4096 // of folders, for one call
)

// globber lists files as a shell would, within the limits.
type globber struct {
	fs.FS
	entries int
}

func (g *globber) glob(pattern string) (paths []string, ok bool) {
	if strings.Contains(pattern, "**") {
		return nil, false
	}
	base, rest := doublestar.SplitPattern(pattern)
	g.FS = os.DirFS(base)
	matches, err := doublestar.Glob(g, rest, doublestar.WithNoHidden())
	if err != nil || len(matches) > maxGlobMatches || g.entries > maxGlobEntries {
		return nil, false
	}
	for _, match := range matches {
		paths = append(paths, strings.TrimSuffix(base, "/")+"/"+match)
	}
	slices.Sort(paths)
	return paths, true
}

// Stat keeps [fs.Stat] from opening the file, which for a named pipe would never return.
func (g *globber) Stat(name string) (fs.FileInfo, error) { return fs.Stat(g.FS, name) }

func (g *globber) ReadDir(name string) ([]fs.DirEntry, error) {
	if info, err := g.Stat(name); err != nil || !info.IsDir() || g.entries > maxGlobEntries {
		return nil, errors.Join(err, fs.ErrInvalid)
	}
	folder, err := g.Open(name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, _ := folder.(fs.ReadDirFile).ReadDir(maxGlobEntries + 1 - g.entries)
	g.entries += len(entries)
	return entries, nil
}
