package powershell

import "strings"

// A template gathers literal text and what is substituted in it.
type template struct {
	parts   []Node
	literal strings.Builder
}

func (t *template) add(part Node) {
	if text, ok := part.(*Text); ok {
		t.literal.WriteString(text.Value)
		return
	}
	t.parts = append(t.parts, &Text{t.literal.String()}, part)
	t.literal.Reset()
}

func (t *template) finish() Node {
	if t.parts == nil {
		return &Text{t.literal.String()}
	}
	return &Template{append(t.parts, &Text{t.literal.String()})}
}

// word reads a bare word, which may have quotations, variables and subexpressions in it.
func (p *parser) word() Node {
	var t template
	for !p.done() && !endsWord(p.peek()) && !p.sees("`\n") && !p.sees("`\r") {
		if kind, _ := p.quote(); kind != 0 {
			t.add(p.quotation())
		} else {
			p.expandable(&t)
		}
	}
	if p.sees("`\r") && !p.sees("`\r\n") {
		p.at++
	}
	return t.finish()
}

// expandable reads one character, escape, variable or subexpression.
func (p *parser) expandable(t *template) {
	switch c := p.peek(); {
	case c == '`' && p.at+1 < len(p.source):
		escaped := p.ahead(1)
		if i := strings.IndexByte("nrt", escaped); i >= 0 {
			escaped = "\n\r\t"[i]
		}
		t.literal.WriteByte(escaped)
		p.at += 2
	case c == '$' && p.startsVariable():
		t.add(p.primary())
	default:
		t.literal.WriteByte(c)
		p.at++
	}
}

// startsVariable reports whether the $ that comes next starts a variable or a subexpression.
func (p *parser) startsVariable() bool {
	return isNameByte(p.ahead(1)) || strings.IndexByte("({?$^", p.ahead(1)) >= 0
}

// variableName reads what follows a $.
func (p *parser) variableName() string {
	if p.take("{") != "" {
		name := p.takeWhile(func(c byte) bool { return c != '}' })
		p.expect("}")
		return name
	}
	start := p.at
	if p.take("?", "$", "^") == "" && p.takeWhile(isNameByte) == "" {
		p.fail("want a variable's name")
		return ""
	}
	if p.peek() == ':' && isNameByte(p.ahead(1)) {
		p.at++
		p.takeWhile(isNameByte)
	}
	return p.source[start:p.at]
}

// quotation reads a string in single or double quotes. A doubled quote in it stands for one.
func (p *parser) quotation() Node {
	var t template
	opening, length := p.quote()
	for p.at += length; !p.done(); {
		switch kind, length := p.quote(); {
		case kind == opening:
			p.at += length
			if kind, length = p.quote(); kind != opening {
				return t.finish()
			}
			t.literal.WriteString(p.rest()[:length])
			p.at += length
		case opening == '"':
			p.expandable(&t)
		default:
			t.literal.WriteByte(p.peek())
			p.at++
		}
	}
	p.fail("a string does not end")
	return t.finish()
}

// hereString reads @'…'@ or @"…"@, each of whose marks has a line break on its inner side.
func (p *parser) hereString() Node {
	var t template
	quote := p.ahead(1)
	p.at += len("@'")
	if p.takeWhile(func(c byte) bool { return c == ' ' || c == '\t' }); !isLineBreak(p.peek()) {
		p.fail("text follows the start of a here-string")
	}
	closer := "\n" + string(quote) + "@"
	for first := true; !p.done(); first = false {
		switch {
		case isLineBreak(p.peek()) && p.take(closer, "\r"+closer) != "":
			return t.finish()
		case first:
			p.take("\r\n", "\n", "\r")
		case quote == '"':
			p.expandable(&t)
		default:
			t.literal.WriteByte(p.peek())
			p.at++
		}
	}
	p.fail("a here-string does not end")
	return t.finish()
}
