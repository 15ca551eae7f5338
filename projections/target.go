package projections

import (
	"path"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// workspace is what a run's paths are cleaned against. Its paths are clean and absolute, or empty if not known.
// Windows paths are kept in lower case, with forward slashes.
type workspace struct {
	root, home string
	windows    bool
}

func newWorkspace(root, home string) workspace {
	w := workspace{windows: looksWindows(root) || root == "" && looksWindows(home)}
	if t := w.path(home); t.absolute() {
		w.home = t.text
	}
	if t := w.path(root); t.absolute() {
		w.root = t.text
	}
	return w
}

type targetKind uint8

const (
	textTarget targetKind = iota
	commandTarget
	hostTarget
	pathTarget
)

// target is an effect's target in the form that globs are matched against.
type target struct {
	kind targetKind
	// absent says that the effect has no target.
	absent bool
	// text is the text or the host. Of a path it is the absolute form, or one that starts with "~" or ".." if that
	// cannot be known. It is empty for a path that was given relative to the workspace and stays in it.
	text string
	// inside is a path relative to the workspace, and empty for one outside it.
	inside  string
	windows bool
	in      *workspace

	// The rest is set from logic 2 on. elsewhere says that the path is on another machine.
	elsewhere, isGlob bool
	// mayRespell says that other is yet to be made from written; see spelling.go.
	mayRespell bool
	written    string
	other      *target
	budget     budget
}

func (w *workspace) target(of events.SideEffect, text string) target {
	switch {
	case text == "":
		return target{absent: true}
	case of.OnFile():
		return w.path(text)
	case of == events.NetworkAccess:
		if host, ok := hostOf(text); ok {
			return target{kind: hostTarget, text: host}
		}
		return target{kind: hostTarget} // with no host that can be told
	case of == events.ExecuteCommand:
		return target{kind: commandTarget, text: text}
	}
	return target{text: text}
}

// path cleans a path lexically. Senders resolve symlinks.
func (w *workspace) path(text string) target {
	t := target{kind: pathTarget, in: w}
	t.windows = w.windows || looksWindows(text) || w.root == "" && strings.Contains(text, `\`)
	if t.windows {
		text = windowsForm(text)
	}
	switch {
	case text == "~" || strings.HasPrefix(text, "~/"):
		if w.home == "" {
			t.text = strings.TrimSuffix("~/"+path.Clean("."+text[1:]), "/.")
			return t
		}
		text = w.home + text[1:]
	case otherHome(text):
		t.text = text
		return t
	case t.windows && strings.HasPrefix(text, "/") && volume(text) == "":
		text = volume(w.root) + text
	case !strings.HasPrefix(text, "/") && (!t.windows || volume(text) == ""):
		clean := path.Clean(text)
		if clean != ".." && !strings.HasPrefix(clean, "../") {
			t.inside = clean
			return t
		}
		if w.root == "" {
			t.text = clean
			return t
		}
		text = w.root + "/" + clean
	}
	if drive := volume(text); t.windows && drive != "" {
		t.text = drive + path.Clean("/"+text[len(drive):])
	} else {
		t.text = path.Clean(text)
	}
	t.inside = below(w.root, t.text)
	return t
}

// inWorkspace reports whether a path is in the run's own workspace, by any of its spellings.
func (t *target) inWorkspace() bool {
	return !t.elsewhere && (t.inside != "" || t.respelled() != nil && t.respelled().inside != "")
}

func (t *target) absolute() bool {
	return strings.HasPrefix(t.text, "/") || t.windows && hasDrive(t.text)
}

// whole returns a path's text, which is made only when a glob needs it.
func (t *target) whole() string {
	switch {
	case t.text != "" || t.kind != pathTarget || t.in.root == "":
	case t.inside == ".":
		t.text = t.in.root
	default:
		t.text = strings.TrimSuffix(t.in.root, "/") + "/" + t.inside
	}
	return t.text
}

// inHome returns a path relative to the home folder, and is empty for one outside it.
func (t *target) inHome() string {
	if t.in.home == "" {
		if rest := below("~", t.text); rest != ".." && !strings.HasPrefix(rest, "../") {
			return rest
		}
	}
	return below(t.in.home, t.whole())
}

// below returns name relative to folder, or "" if it is not in it.
func below(folder, name string) string {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	switch {
	case folder == "" || !ok || name == "":
		return ""
	case rest == "" || rest == "/":
		return "."
	case rest[0] == '/':
		return rest[1:]
	}
	return ""
}

// otherHome reports whether text starts with the home folder of a named user, such as "~root/".
func otherHome(text string) bool {
	return len(text) > 2 && text[0] == '~' && isLetter(text[1]) && strings.Contains(text, "/")
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func hasDrive(text string) bool { return len(text) >= 2 && text[1] == ':' && isLetter(text[0]) }

func looksWindows(text string) bool {
	return strings.HasPrefix(text, `\\`) || hasDrive(text) && (len(text) == 2 || text[2] == '\\' || text[2] == '/')
}

func windowsForm(text string) string {
	text = strings.ToLower(strings.ReplaceAll(text, `\`, "/"))
	if rest, ok := strings.CutPrefix(text, "//?/unc/"); ok {
		return "//" + rest
	}
	if (strings.HasPrefix(text, "//?/") || strings.HasPrefix(text, "//./")) && hasDrive(text[4:]) {
		return text[4:]
	}
	return text
}

// volume returns the drive or the share at the start of a Windows path. No ".." leaves it.
func volume(text string) string {
	if hasDrive(text) {
		return text[:2]
	}
	if rest, ok := strings.CutPrefix(text, "//"); ok {
		server, rest, _ := strings.Cut(rest, "/")
		share, _, _ := strings.Cut(rest, "/")
		if server != "" && share != "" {
			return text[:len("//")+len(server)+len("/")+len(share)]
		}
	}
	return ""
}

// hostOf returns the lower-cased host of a URL, of host:port, or of git's user@host:path. It is written out because
// net/url reads only the first of those.
func hostOf(text string) (host string, ok bool) {
	host = strings.TrimSpace(text)
	if scheme, rest, found := strings.Cut(host, "://"); found && !strings.ContainsAny(scheme, `/\?#@ `) {
		host = rest
	}
	host = strings.TrimPrefix(host, "//")
	if end := strings.IndexAny(host, `/\?#`); end >= 0 {
		host = host[:end]
	}
	if strings.ContainsAny(host, " \t\r\n,;|") {
		return "", false
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	if address, bracketed := strings.CutPrefix(host, "["); bracketed {
		host, _, _ = strings.Cut(address, "]")
	} else if strings.Count(host, ":") == 1 || strings.Trim(host, "0123456789abcdefABCDEF:.") != "" {
		host, _, _ = strings.Cut(host, ":")
	}
	return strings.ToLower(strings.TrimSuffix(host, ".")), host != ""
}
