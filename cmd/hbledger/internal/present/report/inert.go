// Package report writes what commands show to people. Senders' text passes through [Inert] on its way.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// acts reports whether a character does something to a terminal, or to the order or visibility of the text around it.
// The zero-width joiners are spared: emoji and several scripts need them.
func acts(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r != '\u200c' && r != '\u200d' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Inert returns text on one line, with escape sequences, carriage returns, bidirectional overrides and invalid bytes
// spelt out as in Go.
func Inert(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, acts) {
		return text
	}
	var inert strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if acts(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			inert.WriteString(quoted[1 : len(quoted)-1])
		} else {
			inert.WriteRune(r)
		}
		text = text[size:]
	}
	return inert.String()
}

// Clip returns inert text of at most width characters. It cuts the middle, since both ends of a path or command tell.
func Clip(text string, width int) string {
	text = Inert(text)
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	runes, head := []rune(text), width*3/5
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-head-1):])
}

// Count writes a number with its noun, such as "1 run" or "12,000 runs".
func Count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number groups digits by thousands.
func Number[N int | uint64](n N) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}
