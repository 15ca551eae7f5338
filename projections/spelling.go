package projections

import (
	"cmp"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// One path, several spellings (from logic 2).
//
// macOS ignores letter case and Unicode normalization, and so do Windows drives under WSL. Windows also ignores a
// stream's name and a trailing dot or space, and gives files short names. A glob matches a path if it matches the path
// as it was written, or as it is respelled here.

var (
	wslDrive = regexp.MustCompile(`^/mnt/[a-z](/|$)`)
	// unixDrive is how Git Bash, Cygwin and WSL write a Windows drive.
	unixDrive = regexp.MustCompile(`^/(?:mnt/|cygdrive/)?([a-z])/`)
	shortName = regexp.MustCompile(`^([^~. ]{1,6})~(\d{1,6})(\.[^.]{1,3})?$`)
)

func onMac(name string) bool {
	return strings.HasPrefix(name, "/Users/") || strings.HasPrefix(name, "/Volumes/")
}

// foldPath spells a path, or a glob, in the one way for a file system that ignores case.
func foldPath(name string) string {
	name = strings.ToLower(norm.NFC.String(name))
	if rest, ok := strings.CutPrefix(name, "/system/volumes/data/"); ok {
		name = "/" + rest
	}
	for _, folder := range [...]string{"/private/etc", "/private/tmp", "/private/var"} { // which /etc, /tmp and /var link to
		if below(folder, name) != "" {
			return name[len("/private"):]
		}
	}
	return name
}

// respelled returns the workspace in the spelling that [target.respelled] uses.
func (w *workspace) respelled(windows bool) *workspace {
	if windows {
		root, _ := respellWindows(w.root, w.home)
		return &workspace{root: root, home: w.home, windows: w.windows}
	}
	return &workspace{root: foldPath(w.root), home: foldPath(w.home)}
}

// respelled returns a path in the one spelling of all that name its file, or nil if it has no other.
func (t *target) respelled() *target {
	if !t.mayRespell {
		return t.other
	}
	t.mayRespell = false
	// Most paths are on Linux, and are spared the making of their whole form.
	switch start := cmp.Or(t.text, t.in.root); {
	case t.windows:
		name := cmp.Or(t.whole(), t.inside)
		if drive := unixDrive.FindStringSubmatch(windowsForm(t.written)); drive != nil {
			name = drive[1] + ":/" + windowsForm(t.written)[len(drive[0]):]
		}
		in := t.in.respelled(true)
		if name, short := respellWindows(name, t.in.home, in.root); name != cmp.Or(t.text, t.inside) || in.root != t.in.root {
			t.other = new(in.path(name))
			t.other.windows, t.other.isGlob = true, t.isGlob || short
		}
	case onMac(t.in.root) || onMac(t.in.home) || onMac(start) || strings.HasPrefix(start, "/mnt/") && wslDrive.MatchString(start):
		t.other = new(t.in.respelled(false).path(foldPath(cmp.Or(t.whole(), t.inside))))
		t.other.isGlob = t.isGlob
	}
	return t.other
}

// respellWindows drops what Windows ignores in a clean path, and expands the short names of the known folders. Any other
// short name becomes a glob for the names that it could stand for, and then isGlob is true.
func respellWindows(name string, known ...string) (respelled string, isGlob bool) {
	const maxBytes = 32767 // of a path on Windows
	if len(name) > maxBytes {
		return name, false
	}
	drive := volume(name)
	parts := strings.Split(name[len(drive):], "/")
	parent := drive // of part, as deep as a known folder could be
	for i, part := range parts {
		file, _, _ := strings.Cut(part, ":")
		part = cmp.Or(strings.TrimRight(file, ". "), part)
		if short := shortName.FindStringSubmatch(part); short != nil {
			if part = expandShortName(short[0], parent, known); part == "" {
				part, isGlob = "*"+strings.Join(strings.Split(short[1], ""), "*")+"*"+short[3]+"*", true
			}
		}
		if parts[i] = part; i > 0 && i < 32 {
			parent += "/" + part
		}
	}
	return drive + strings.Join(parts, "/"), isGlob
}

// expandShortName returns the folder in parent, on the way to a known one, that is given this short name first.
func expandShortName(short, parent string, known []string) string {
	for _, folder := range known {
		long, _, _ := strings.Cut(below(parent, folder), "/")
		stem, extension := strings.TrimLeft(strings.ReplaceAll(long, " ", ""), "."), ""
		if dot := strings.LastIndexByte(stem, '.'); dot >= 0 {
			stem, extension = strings.ReplaceAll(stem[:dot], ".", ""), cut(stem[dot:], 4)
		}
		if short == cut(stem, 6)+"~1"+extension {
			return long
		}
	}
	return ""
}
