package projections

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// globReading says whether a glob is read narrowly or widely. Either way, doubt goes against the run.
type globReading bool

const (
	// permitting globs let something happen, and so are read narrowly.
	permitting globReading = false
	// restricting globs are those of a deny or requireApproval rule, and are read widely.
	restricting globReading = true
)

// glob is one glob, ready for each kind of target.
type glob struct {
	written        string
	pieces         []string // of text, between its stars
	host           pattern
	posix, windows pathGlob
}

type pathGlob struct {
	pattern
	base base
}

// base is what a glob for paths is relative to.
type base uint8

const (
	inWorkspace base = iota
	inRoot
	inHome
)

// pattern is a doublestar pattern, with the literal text that whatever it matches must start and end with.
type pattern struct {
	text           string
	prefix, suffix string
	// word is literal text within one name of whatever it matches, which rules out most targets cheaply.
	word  string
	valid bool
}

func newPattern(text string) pattern {
	const special = `*?[]{}\`
	p := pattern{text: text, prefix: text, valid: doublestar.ValidatePattern(text) && huoban.GlobIsBounded(text)}
	if first := strings.IndexAny(text, special); first >= 0 {
		// "a/**" matches "a" and "**/a" matches "a", so a slash next to a wildcard is not certain.
		p.prefix = strings.TrimSuffix(text[:first], "/")
		p.suffix = strings.Trim(text[strings.LastIndexAny(text, special)+1:], "/")
	}
	if !strings.ContainsAny(text, `[{\`) {
		for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '*' || c == '?' || c == '/' }) {
			if len(word) > len(p.word) {
				p.word = word
			}
		}
	}
	return p
}

func (p *pattern) match(name string) bool {
	switch {
	case !p.valid || !strings.HasPrefix(name, p.prefix) || !strings.HasSuffix(name, p.suffix):
		return false
	case len(p.prefix) == len(p.text):
		return name == p.text
	case p.text[len(p.prefix):] == "/**":
		return len(name) == len(p.prefix) || name[len(p.prefix)] == '/'
	}
	return strings.Contains(name, p.word) && doublestar.MatchUnvalidated(p.text, name)
}

func newGlob(text string) *glob {
	host := strings.ToLower(strings.TrimSuffix(text, "."))
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1] // an IPv6 address
	}
	g := &glob{written: text, pieces: strings.Split(text, "*"), host: newPattern(host), posix: newPathGlob(text, false)}
	if g.windows = g.posix; text != windowsForm(text) || strings.HasPrefix(text, "//") || hasDrive(text) {
		g.windows = newPathGlob(windowsForm(text), true)
	}
	return g
}

func newPathGlob(text string, windows bool) pathGlob {
	switch {
	case text == "":
		return pathGlob{}
	case text == "~" || strings.HasPrefix(text, "~/"):
		return pathGlob{newPattern(path.Clean("." + text[1:])), inHome}
	case windows && volume(text) != "":
		drive := volume(text)
		return pathGlob{newPattern(drive + path.Clean("/"+text[len(drive):])), inRoot}
	case text[0] == '/':
		return pathGlob{newPattern(path.Clean(text)), inRoot}
	}
	return pathGlob{newPattern(path.Clean(text)), inWorkspace}
}

func newGlobs(texts []string) []*glob {
	globs := make([]*glob, len(texts))
	for i, text := range texts {
		globs[i] = newGlob(text)
	}
	return globs
}

func matchAny(globs []*glob, t *target, reading globReading) bool {
	for _, g := range globs {
		if g.match(t, reading) {
			return true
		}
	}
	return false
}

func (g *glob) match(t *target, reading globReading) bool {
	switch {
	case t.absent:
		return reading == restricting
	case t.kind == pathTarget && t.windows:
		return g.windows.matchPath(t, reading)
	case t.kind == pathTarget:
		return g.posix.matchPath(t, reading)
	case t.kind == hostTarget:
		return t.text == "" && reading == restricting || g.host.match(t.text)
	}
	return g.matchText(t.text, t.kind == commandTarget && reading == permitting)
}

func (g *pathGlob) matchPath(t *target, reading globReading) bool {
	switch g.base {
	case inHome:
		name := t.inHome()
		return name != "" && g.match(name)
	case inRoot:
		name := t.whole()
		if t.windows && volume(g.text) == "" { // "/tmp/**" is on the workspace's drive, or in doubt on any
			if drive := volume(name); reading == restricting || drive == volume(t.in.root) {
				name = name[len(drive):]
			}
		}
		return name != "" && g.match(name)
	}
	if t.inside != "" && g.match(t.inside) {
		return true
	}
	if reading == permitting || !strings.HasPrefix(g.text, "**/") {
		return false
	}
	// The whole path counts inside the workspace too, or a run could hide ~/.ssh by calling it its workspace.
	if t.text == "" && !strings.Contains(t.inside, g.word) && !strings.Contains(t.in.root, g.word) {
		return false
	}
	return t.whole() != "" && g.match(strings.TrimLeft(t.whole(), "/"))
}

// matchText matches text in which only * is special. If guarded, a * stops short of anything that would start another
// command or redirect this one.
func (g *glob) matchText(text string, guarded bool) bool {
	first, last := g.pieces[0], g.pieces[len(g.pieces)-1]
	if len(g.pieces) == 1 {
		return text == first
	}
	if len(text) < len(first)+len(last) || !strings.HasPrefix(text, first) || !strings.HasSuffix(text, last) {
		return false
	}
	// The earliest place of each piece is the best: a guarded piece that holds an operator has only one.
	at, end := len(first), len(text)-len(last)
	for _, piece := range g.pieces[1 : len(g.pieces)-1] {
		skipped := strings.Index(text[at:end], piece)
		if skipped < 0 || guarded && holdsOperator(text, at, at+skipped) {
			return false
		}
		at += skipped + len(piece)
	}
	return !guarded || !holdsOperator(text, at, end)
}

// holdsOperator reports whether text[from:to] holds a shell operator, or half of a "$(".
func holdsOperator(text string, from, to int) bool {
	return from < to && (strings.ContainsAny(text[from:to], ";&|<>`\n\r") || strings.Contains(text[max(from-1, 0):min(to+1, len(text))], "$("))
}
