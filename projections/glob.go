package projections

import (
	"path"
	"strings"
)

// globReading says whether a glob is read narrowly or widely. Either way, doubt goes against the run.
type globReading bool

const (
	// permitting globs let something happen, and so are read narrowly. Only a [fullMatch] counts.
	permitting globReading = false
	// restricting globs are those of a deny or requireApproval rule, and are read widely.
	restricting globReading = true
)

// match says how a glob, or a rule, matches an effect. Of several keys that must all match, the least counts.
type match uint8

const (
	noMatch match = iota
	// mayMatch says that too little is known of the effect to tell.
	mayMatch
	fullMatch
)

func matchIf(matches bool) match {
	if matches {
		return fullMatch
	}
	return noMatch
}

// glob is one glob, ready for each kind of target. Most globs are the same for all kinds, and share one pattern.
type glob struct {
	written string
	posix   pathGlob
	// folded is for the paths of file systems that ignore case; see spelling.go.
	windows, folded *pathGlob
	host            *pattern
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

func newGlob(text string) *glob {
	g := &glob{written: text, posix: newPathGlob(text, false)}
	g.windows, g.folded, g.host = &g.posix, &g.posix, &g.posix.pattern
	host := strings.ToLower(strings.TrimSuffix(text, "."))
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1] // an IPv6 address
	}
	if host != g.posix.text || text == "" {
		g.host = new(newPattern(host))
	}
	if text != windowsForm(text) || strings.HasPrefix(text, "//") || hasDrive(text) {
		g.windows = new(newPathGlob(windowsForm(text), true))
	}
	if folded := foldPath(text); folded != text {
		g.folded = new(newPathGlob(folded, false))
	}
	return g
}

// spellOut calls [pattern.spellOut] on each form of the glob.
func (g *glob) spellOut() {
	for _, p := range [...]*pattern{&g.posix.pattern, &g.windows.pattern, &g.folded.pattern, g.host} {
		if p.spelled == nil {
			p.spellOut()
		}
	}
}

// weight is roughly the bytes that the glob takes, with its text.
func (g *glob) weight() int {
	if g.windows == &g.posix && g.folded == &g.posix && g.host == &g.posix.pattern {
		return 160 + len(g.written)
	}
	return 400 + 4*len(g.written)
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

// newGlobs keeps a nil list apart from an empty one.
func newGlobs(texts []string) []*glob {
	if texts == nil {
		return nil
	}
	globs := make([]*glob, len(texts))
	for i, text := range texts {
		globs[i] = newGlob(text)
	}
	return globs
}

// matchAny returns the best match of any of the globs.
func matchAny(globs []*glob, t *target, reading globReading) (best match) {
	for _, g := range globs {
		if best = max(best, g.match(t, reading)); best == fullMatch {
			break
		}
	}
	return best
}

// matchName matches a tool, a branch or a sender. An empty name matches nothing.
func matchName(globs []*glob, name string, b *budget) (best match) {
	for i := 0; name != "" && i < len(globs) && best != fullMatch; i++ {
		if !b.spend(len(name) / 8) {
			return mayMatch
		}
		best = matchIf(globs[i].matchText(name, false))
	}
	return best
}

func (g *glob) match(t *target, reading globReading) match {
	switch {
	case t.absent:
		return mayMatch
	case t.elsewhere && reading == permitting:
		return noMatch
	case t.kind == hostTarget && t.text == "":
		return max(mayMatch, g.host.match("", &t.budget))
	case t.kind == hostTarget:
		return g.host.match(t.text, &t.budget)
	case t.kind != pathTarget && strings.HasPrefix(t.text, g.textStart()) && !t.budget.spend(len(t.text)/8):
		return mayMatch
	case t.kind != pathTarget:
		return matchIf(g.matchText(t.text, t.kind == commandTarget && reading == permitting))
	}
	written, respelled := &g.posix, g.folded
	if t.windows {
		written, respelled = g.windows, g.windows
	}
	best := written.matchPath(t, reading, &t.budget)
	if best != fullMatch && t.respelled() != nil {
		best = max(best, respelled.matchPath(t.respelled(), reading, &t.budget))
	}
	return best
}

func (g *pathGlob) matchPath(t *target, reading globReading, b *budget) match {
	switch g.base {
	case inHome:
		return g.matchIn(t.in.home, t.inHome(), t, reading, b)
	case inRoot:
		name := t.whole()
		if t.windows && volume(g.text) == "" { // "/tmp/**" is on the workspace's drive, or in doubt on any
			if drive := volume(name); reading == restricting || drive == volume(t.in.root) {
				name = name[len(drive):]
			}
		}
		return g.matchIn("", name, t, reading, b)
	}
	best := g.matchIn(t.in.root, t.inside, t, reading, b)
	if best == fullMatch || reading == permitting || !strings.HasPrefix(g.text, "**/") {
		return best
	}
	// The whole path counts inside the workspace too, or a run could hide ~/.ssh by calling it its workspace.
	if t.text == "" && !t.isGlob && !strings.Contains(t.inside, g.word) && !strings.Contains(t.in.root, g.word) || t.whole() == "" {
		return best
	}
	return max(best, g.matchForm(strings.TrimLeft(t.whole(), "/"), t, reading, b))
}

// matchIn matches the target's name relative to a folder, which is empty if the target is not in that folder.
func (g *pathGlob) matchIn(folder, name string, t *target, reading globReading, b *budget) match {
	switch {
	case name != "":
		return g.matchForm(name, t, reading, b)
	case reading == restricting && t.isGlob && folder != "" && t.absolute(): // "/srv/*/a" reaches into /srv/app
		return min(mayMatch, g.below(folder).compare(t.text, b))
	}
	return noMatch
}

// matchForm matches one form of the target's path.
func (g *pathGlob) matchForm(name string, t *target, reading globReading, b *budget) match {
	asWritten := g.match(name, b)
	// A name such as app/[id].ts may be no glob at all, and a rule that escapes its brackets means just that name.
	if !t.isGlob || asWritten == fullMatch && strings.Contains(g.text, `\`) {
		return asWritten
	}
	// A glob of stars and question marks matches its own text, so whatever contains it does too.
	if asWritten == noMatch && reading == permitting && !strings.ContainsAny(name, `[{\`) {
		return noMatch
	}
	return max(min(asWritten, mayMatch), g.compare(name, b))
}

// textStart and textEnd return what a text must start and end with in order to match.
func (g *glob) textStart() string {
	start, _, _ := strings.Cut(g.written, "*")
	return start
}

func (g *glob) textEnd() string { return g.written[strings.LastIndexByte(g.written, '*')+1:] }

// matchText matches text in which only * is special. If guarded, a * stops short of anything that would start another
// command or redirect this one.
func (g *glob) matchText(text string, guarded bool) bool {
	first, last := g.textStart(), g.textEnd()
	if first == g.written {
		return text == first
	}
	if len(text) < len(first)+len(last) || !strings.HasPrefix(text, first) || !strings.HasSuffix(text, last) {
		return false
	}
	// The earliest place of each piece is the best: a guarded piece that holds an operator has only one.
	at, end := len(first), len(text)-len(last)
	for piece := range strings.SplitSeq(g.written[len(first):len(g.written)-len(last)], "*") {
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
