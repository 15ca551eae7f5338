// Package redact masks secrets in text before it is sent, because the ledger keeps what it gets.
//
// A secret is found by its shape (a vendor's token, a JWT, a private key) or by its place (a password flag, an
// assignment to a telling name, an authorization header, the credentials in a URL). References such as $TOKEN are
// left alone. A password with neither a known shape nor a telling place is not found.
//
// The package does no work at start-up and takes time in proportion to the text.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// maskText stands where a secret was. It is the same for every secret, so it leaves nothing to test a guess against.
const maskText = "[REDACTED]"

// maxRounds bounds how often a mask may uncover another secret, as when it takes a stray quote with it.
const maxRounds = 6

// Text returns s with "[REDACTED]" for each secret. Masking its result changes nothing.
func Text(s string) string {
	for range maxRounds {
		masked := replace(s, secretsIn(s), maskText)
		if masked == s {
			return s
		}
		s = masked
	}
	return maskText
}

// Value is [Text] for a value that is stored under a name, such as a label. If the name says that the value is a
// secret, all of it is masked.
func Value(name, value string) string {
	if secretName(name) && !harmless(value, false) {
		return maskText
	}
	return Text(value)
}

// A finder collects the secrets in text.
type finder struct {
	text    string
	secrets []span
}

type span struct{ start, end int }

// secretsIn looks at each byte once, and starts only the searches that could find something. Most texts are a
// path or a name, and start none.
func secretsIn(s string) []span {
	var seen class
	run, longestRun := 0, 0
	for i := range len(s) {
		c := classes[s[i]]
		seen |= c
		run = (run + 1) & -int(c&nameByte)
		longestRun = max(longestRun, run)
	}
	if seen&^nameByte == 0 && longestRun < minTokenBytes {
		return nil
	}
	f := finder{text: s}
	if longestRun >= minTokenBytes {
		f.tokens()
	}
	if seen&bindingByte != 0 {
		f.assignments()
		f.urls()
	}
	if seen&tagByte != 0 {
		f.elements()
	}
	if seen&(spaceByte|quoteByte) != 0 {
		f.privateKeys()
		f.commands(span{0, len(s)}, 0)
	}
	return f.secrets
}

func (f *finder) mask(start, end int) {
	if start < end {
		f.secrets = append(f.secrets, span{start, end})
	}
}

// maskValue masks what stands in a secret's place, unless it plainly is none. A command substitution in it stays,
// so that a mask does not hide a command.
func (f *finder) maskValue(start, end int) {
	if start >= end {
		return
	}
	value, literal := f.text[start:end], start > 0 && f.text[start-1] == '\''
	if harmless(value, literal) {
		return
	}
	if length := strings.Index(value, "$("); length >= 0 && !literal && strings.Contains(value[length:], ")") {
		end = start + length
	}
	f.mask(start, end)
}

// replace puts with in place of each of spans, which may overlap.
func replace(s string, spans []span, with string) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, cut := range spans {
		if i == 0 || cut.start > done {
			out.WriteString(s[done:cut.start])
			out.WriteString(with)
		}
		done = max(done, cut.end)
	}
	out.WriteString(s[done:])
	return out.String()
}
