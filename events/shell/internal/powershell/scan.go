package powershell

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxDepth bounds the nesting of brackets, and so the recursion of the parser and of whatever walks its tree.
const maxDepth = 200

// ErrTooDeep is the error of a script that may be right, but is nested past the limit.
var ErrTooDeep = errors.New("nested too deep")

// A parser reads source from left to right and never goes back by more than a word or a run of blanks. After an error it
// is at the end of the source, so that every loop stops.
type parser struct {
	source string
	at     int
	depth  int
	err    error
}

// Parse returns a script's tree. With an error, the tree has the statements before the faulty one.
func Parse(source string) (*Block, error) {
	p := &parser{source: source}
	script := p.blockBody()
	if !p.done() {
		p.fail("unexpected %q", p.peek())
	}
	return script, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("line %d: %w", 1+strings.Count(p.source[:p.at], "\n"), fmt.Errorf(format, args...))
	}
	p.at = len(p.source)
}

// enter counts one more level of nesting. The caller defers leave.
func (p *parser) enter() {
	if p.depth++; p.depth > maxDepth {
		p.fail("%w", ErrTooDeep)
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) done() bool   { return p.at >= len(p.source) }
func (p *parser) rest() string { return p.source[p.at:] }
func (p *parser) peek() byte   { return p.ahead(0) }

// ahead returns the byte n after the next one, or 0 past the end.
func (p *parser) ahead(n int) byte {
	if p.at+n >= len(p.source) {
		return 0
	}
	return p.source[p.at+n]
}

func (p *parser) sees(text string) bool { return strings.HasPrefix(p.rest(), text) }

// take skips the first of texts that comes next, and returns it, or "".
func (p *parser) take(texts ...string) string {
	for _, text := range texts {
		if p.sees(text) {
			p.at += len(text)
			return text
		}
	}
	return ""
}

func (p *parser) expect(text string) {
	if p.take(text) == "" {
		p.fail("want %s", text)
	}
}

func (p *parser) takeWhile(wanted func(byte) bool) string {
	start := p.at
	for !p.done() && wanted(p.peek()) {
		p.at++
	}
	return p.source[start:p.at]
}

// skipBlanks skips blanks, comments and continued lines, but no line break.
func (p *parser) skipBlanks() {
	for {
		switch c := p.peek(); {
		case c == ' ' || c == '\t' || c == '\f' || c == '\v':
			p.at++
		case c == '#':
			p.takeWhile(func(c byte) bool { return !isLineBreak(c) })
		case c == '<' && p.ahead(1) == '#':
			_, after, closed := strings.Cut(p.rest()[2:], "#>")
			if p.at = len(p.source) - len(after); !closed {
				p.fail("a comment does not end")
			}
		case c != '`' && c < utf8.RuneSelf, p.take("`\r\n", "`\n", "\u00a0", "\ufeff") == "":
			return
		}
	}
}

// skipLines is skipBlanks across line breaks.
func (p *parser) skipLines() {
	for p.skipBlanks(); isLineBreak(p.peek()); p.skipBlanks() {
		p.at++
	}
}

// keyword returns the lower-cased word that comes next, if it stands alone.
func (p *parser) keyword() string {
	const longest = len("dynamicparam")
	n := 0
	for n <= longest && isLetter(p.ahead(n)) {
		n++
	}
	if !endsWord(p.ahead(n)) {
		return ""
	}
	return strings.ToLower(p.rest()[:n])
}

// takeKeyword skips one of the keywords, and the line breaks before it. It moves nowhere if none comes next.
func (p *parser) takeKeyword(keywords ...string) string {
	start := p.at
	p.skipLines()
	word := p.keyword()
	for _, keyword := range keywords {
		if word == keyword {
			p.at += len(word)
			return word
		}
	}
	if p.err == nil {
		p.at = start
	}
	return ""
}

// quote returns the kind of quotation mark that comes next, which is ' or " or else 0, and its length. PowerShell takes
// typographic marks for the plain ones.
func (p *parser) quote() (kind byte, length int) {
	r, length := utf8.DecodeRuneInString(p.rest())
	switch r {
	case '\'', '‘', '’', '‚', '‛':
		return '\'', length
	case '"', '“', '”', '„':
		return '"', length
	}
	return 0, 0
}

// dash returns the length of the dash that comes next, which may be a typographic one too, or 0.
func (p *parser) dash() int {
	if r, length := utf8.DecodeRuneInString(p.rest()); r == '-' || r == '–' || r == '—' || r == '―' {
		return length
	}
	return 0
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }
func isLetter(c byte) bool    { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool     { return '0' <= c && c <= '9' }
func isNameByte(c byte) bool  { return isLetter(c) || isDigit(c) || c == '_' }

// endsWord reports whether a bare word ends before c.
func endsWord(c byte) bool { return strings.IndexByte("\x00 \t\f\v\r\n;|&(){},", c) >= 0 }

// endsCommand reports whether a command's arguments end before c.
func endsCommand(c byte) bool { return strings.IndexByte("\x00\r\n;|&)}", c) >= 0 }
