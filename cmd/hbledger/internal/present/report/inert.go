// Package report writes what commands show: text for people, and JSON and YAML for programs. It takes plain data, and
// calls no ledger. Senders' text passes through [Inert] on its way, so that it cannot act on a terminal.
package report

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"
)

// isControl reports whether a character does something to a terminal, or to the order or visibility of the text around it.
// The zero-width joiners are spared: emoji and several scripts need them.
func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r != '\u200c' && r != '\u200d' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Inert returns text on one line, with escape sequences, carriage returns, bidirectional overrides and invalid bytes
// spelt out as in Go.
func Inert(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isControl) {
		return text
	}
	var inert strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if isControl(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			inert.WriteString(quoted[1 : len(quoted)-1])
		} else {
			inert.WriteRune(r)
		}
		text = text[size:]
	}
	return inert.String()
}

// Clip returns inert text of at most limit columns. It cuts the middle, since both ends of a path or command matter.
func Clip(text string, limit int) string { return clip(text, limit, limit*3/5) }

// clip keeps headWidth columns of the start, and fills the rest with the end.
func clip(text string, limit, headWidth int) string {
	text = Inert(text)
	total := width(text)
	if total <= limit {
		return text
	}
	head, tail := 0, 0
	for graphemes, column := uniseg.NewGraphemes(text), 0; total-column >= limit-headWidth && graphemes.Next(); {
		_, tail = graphemes.Positions()
		if column += graphemes.Width(); column <= headWidth {
			head = tail
		}
	}
	return text[:head] + "…" + text[tail:]
}

// Count writes a number with its noun, such as "1 run" or "12,000 runs".
func Count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number groups digits by thousands.
func Number[N int | uint64](n N) string { return humanize.Comma(int64(n)) }

// Size writes a number of bytes, such as "1.5 GiB".
func Size(bytes uint64) string { return strings.Replace(humanize.IBytes(bytes), ".0 ", " ", 1) }
