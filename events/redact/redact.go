// Package redact masks secrets in text and in events before they are sent, because the ledger keeps what it gets.
//
// A secret is found by its shape (a vendor's token, a JWT, a private key) or by its place (a password flag, an
// assignment to a telling name, an authorization header, the credentials in a URL). References such as $TOKEN are
// left alone. A password with neither a known shape nor a telling place is not found.
//
// The package does no work at start-up and takes time in proportion to the text. That is why its rules are our own: it
// runs in a hook on every tool call, and loading a repository scanner's rules takes longer than the whole hook may. Such
// scanners also pass over plain passwords, which most secrets in commands are. The price is fewer vendors' tokens; a new
// shape is one entry in token.go.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// maskText stands where a secret was. It is the same for every secret, so it leaves nothing to test a guess against.
	maskText = "[REDACTED]"
	// omittedText stands where [Command] has dropped a file's content or a prompt.
	omittedText = "[OMITTED]"
)

// maxRounds bounds how often a mask may uncover another secret, as when it takes a stray quote with it.
const maxRounds = 6

// Text returns s with "[REDACTED]" for each secret. Masking its result changes nothing.
func Text(s string) string {
	if len(s) < minTokenBytes && isOneWord(s) {
		return s
	}
	return untilStable(s, func(s string) string { return maskOnce(s, false) })
}

// Command is [Text] for a command of Bash, PowerShell or cmd. It also drops the bodies of here-documents and
// here-strings, what echo, Set-Content and the like put into a file, and what an editor or inline code puts into a file
// of secrets. Classify a command first, since what is dropped may be a script. "[OMITTED]" stands in its place.
func Command(command string) string {
	if isOneWord(command) {
		return Text(command)
	}
	return untilStable(command, func(s string) string {
		if strings.Contains(s, "\n") {
			s = omit(s, powerShellBodies(s))
			if strings.Contains(s, "<<") {
				s = omit(s, hereDocuments(s))
			}
		}
		return maskOnce(omit(s, savedText(s, 0, 0)), true)
	})
}

// isOneWord reports whether s is a name or a path, in which only a token's shape can give a secret away.
func isOneWord(s string) bool {
	for i := range len(s) {
		if !isNameByte(s[i]) && s[i] != '/' {
			return false
		}
	}
	return true
}

// Value is [Text] for a value that is stored under a name, such as a label. If the name says that the value is a
// secret, all of it is masked.
func Value(name, value string) string {
	if secretName(name) && !harmless(value, false) {
		return maskText
	}
	return Text(value)
}

func untilStable(s string, round func(string) string) string {
	for range maxRounds {
		masked := round(s)
		if masked == s {
			return s
		}
		s = masked
	}
	return maskText
}

func maskOnce(s string, dropsContent bool) string {
	f := finder{text: s, dropsContent: dropsContent}
	f.find()
	return replace(s, f.cuts)
}

// A finder collects the secrets in text.
type finder struct {
	text         string
	dropsContent bool // the text is a command, so what it writes to files is cut too
	cuts         []cut
	// variables are those that stand in a secret's place. What the text assigns to them is a secret, whatever their name.
	variables map[string]bool
	// These facts about the whole text are worked out when they are first needed.
	namesSecretFile, namesWindowsShell, asksPassword lazyBool
}

type span struct{ start, end int }

// A cut is a part of the text, and what will stand in its place.
type cut struct {
	span
	with string
}

// A lazyBool is computed at most once.
type lazyBool struct{ known, value bool }

func (f *lazyBool) get(compute func() bool) bool {
	if !f.known {
		f.known, f.value = true, compute()
	}
	return f.value
}

// find looks at each byte once, and starts only the searches that could find something. Most texts are a
// path or a name, and start none.
func (f *finder) find() {
	s := f.text
	var seen class
	run, longest := 0, 0
	for i := range len(s) {
		c := classes[s[i]]
		seen |= c
		run = (run + 1) & -int(c&nameByte)
		longest = max(longest, run)
	}
	if longest >= minTokenBytes {
		f.tokens()
	}
	if seen&bindingByte != 0 {
		f.urls()
	}
	if seen&tagByte != 0 {
		f.elements()
	}
	if seen&quoteByte != 0 {
		f.functionCalls()
	}
	if seen&(spaceByte|quoteByte|tagByte) != 0 {
		f.privateKeys()
		f.commands(span{0, len(s)}, 0)
	}
	if seen&bindingByte != 0 {
		known := len(f.variables)
		if f.assignments(); len(f.variables) > known {
			f.assignments()
		}
	}
}

func (f *finder) at(s span) string { return f.text[s.start:s.end] }

func (f *finder) cut(start, end int, with string) {
	if start < end && f.text[start:end] != maskText && f.text[start:end] != omittedText {
		f.cuts = append(f.cuts, cut{span{start, end}, with})
	}
}

func (f *finder) mask(start, end int) { f.cut(start, end, maskText) }

// maskValue masks what stands in a secret's place, unless it plainly is none.
func (f *finder) maskValue(start, end int) {
	at := f.literalPart(start, end)
	if at.start == at.end && start < end {
		f.noteVariable(f.text[start:end])
	}
	f.mask(at.start, at.end)
}

// literalPart is the part of a value that may be a secret. A command substitution is left out, so that a mask does not
// hide a command.
func (f *finder) literalPart(start, end int) span {
	if start >= end {
		return span{}
	}
	value, literal := f.text[start:end], start > 0 && f.text[start-1] == '\''
	if harmless(value, literal) {
		return span{}
	}
	if length := strings.Index(value, "$("); length >= 0 && !literal && strings.Contains(value[length:], ")") {
		end = start + length
	}
	return span{start, end}
}

// noteVariable remembers that reference, if it is $NAME, ${NAME}, $env:NAME or %NAME%, holds a secret.
func (f *finder) noteVariable(reference string) {
	name := strings.TrimPrefix(strings.Trim(reference, "${}%"), "env:")
	if !hasAnyPrefix(reference, "$", "%") || name == "" || skip(name, 0, isNameByte) < len(name) || secretName(name) {
		return
	}
	if f.variables == nil {
		f.variables = map[string]bool{}
	}
	f.variables[name] = true
}

func omit(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	cuts := make([]cut, len(spans))
	for i, at := range spans {
		cuts[i] = cut{at, omittedText}
	}
	return replace(s, cuts)
}

// replace makes the cuts. Of those that overlap, the first and longest says what stands for them all.
func replace(s string, cuts []cut) string {
	if len(cuts) == 0 {
		return s
	}
	slices.SortFunc(cuts, func(a, b cut) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(b.with, a.with))
	})
	var out strings.Builder
	done := 0
	for i, c := range cuts {
		if i == 0 || c.start > done {
			out.WriteString(s[done:c.start])
			out.WriteString(c.with)
		}
		done = max(done, c.end)
	}
	out.WriteString(s[done:])
	return out.String()
}
