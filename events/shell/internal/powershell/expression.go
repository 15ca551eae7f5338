package powershell

import "strings"

// expression reads an expression and the blanks after it. Among a method's arguments, a comma makes no list.
func (p *parser) expression(commas bool) Node {
	o := &Operation{Operands: []Node{p.list(commas)}}
	for operator := p.operator(); operator != ""; operator = p.operator() {
		p.skipLines()
		o.Operators, o.Operands = append(o.Operators, operator), append(o.Operands, p.list(commas))
	}
	if len(o.Operators) == 0 {
		return o.Operands[0]
	}
	return o
}

// operator reads a binary operator, if one comes next.
func (p *parser) operator() string {
	if dash := p.dash(); dash > 0 && isLetter(p.ahead(dash)) {
		p.at += dash
		return "-" + strings.ToLower(p.takeWhile(isLetter))
	}
	if p.ahead(1) == '=' || p.sees("??=") || p.sees("*>") {
		return ""
	}
	return p.take("..", "??", "+", "-", "*", "/", "%", "?", ":")
}

func (p *parser) list(commas bool) Node {
	items := []Node{p.unary()}
	for p.skipBlanks(); commas && p.take(",") != ""; p.skipBlanks() {
		p.skipLines()
		items = append(items, p.unary())
	}
	if len(items) == 1 {
		return items[0]
	}
	return &List{items}
}

func (p *parser) unary() Node {
	p.enter()
	defer p.leave()
	if p.peek() == '[' {
		t := &Type{Name: p.typeName()}
		if p.sees("::") || p.peek() == '.' {
			return p.postfix(t)
		}
		p.skipBlanks()
		if kind, _ := p.quote(); kind != 0 || isDigit(p.peek()) || strings.IndexByte("$(@[{!", p.peek()) >= 0 || p.peek() == '-' && isDigit(p.ahead(1)) {
			t.Value = p.unary()
		}
		return t
	}
	operator := p.take("++", "--", "!", ",")
	if operator == "" && (p.dash() > 0 || p.peek() == '+') {
		operator = p.operator()
	}
	if operator == "" {
		value := p.postfix(p.primary())
		if p.take("++", "--") != "" {
			return &Assignment{value, "++", new(Group)}
		}
		return value
	}
	p.skipLines()
	if operator == "," {
		return &List{[]Node{p.unary()}}
	}
	return &Operation{Operands: []Node{nil, p.unary()}, Operators: []string{operator}}
}

// typeName reads a type or an attribute in brackets.
func (p *parser) typeName() string {
	start := p.at
	for open := 0; !p.done(); {
		if kind, _ := p.quote(); kind != 0 {
			p.quotation()
			continue
		}
		p.at++
		switch p.source[p.at-1] {
		case '[':
			open++
		case ']':
			if open--; open == 0 {
				return p.source[start+1 : p.at-1]
			}
		}
	}
	p.fail("want ]")
	return ""
}

func (p *parser) primary() Node {
	p.enter()
	defer p.leave()
	switch kind, _ := p.quote(); {
	case kind != 0:
		return p.quotation()
	case p.take("(", "$(", "@(") != "":
		return p.group()
	case p.take("@{") != "":
		return p.table()
	case p.sees("@'") || p.sees(`@"`):
		return p.hereString()
	case p.peek() == '{':
		return p.block()
	case p.take("$") != "":
		return &Variable{Name: p.variableName()}
	case isDigit(p.peek()) || p.peek() == '.' && isDigit(p.ahead(1)):
		return &Text{p.number()}
	}
	p.fail("want a value")
	return new(Text)
}

func (p *parser) number() string {
	start := p.at
	if p.take("0x", "0X") != "" {
		p.takeWhile(isNameByte)
	}
	if p.takeWhile(isDigit); p.peek() == '.' && isDigit(p.ahead(1)) {
		p.at++
		p.takeWhile(isDigit)
	}
	if p.peek()|0x20 == 'e' && isDigit(p.ahead(1)) {
		p.at++
		p.takeWhile(isDigit)
	}
	for _, suffix := range [...]string{"kb", "mb", "gb", "tb", "pb", "l", "d"} {
		if hasPrefixFold(p.rest(), suffix) && !isLetter(p.ahead(len(suffix))) {
			p.at += len(suffix)
			break
		}
	}
	return p.source[start:p.at]
}

// group reads what follows an opening parenthesis.
func (p *parser) group() Node {
	g := &Group{p.statements()}
	p.expect(")")
	return g
}

// table reads what follows @{.
func (p *parser) table() Node {
	t := new(Table)
	for p.skipLines(); !p.done() && p.peek() != '}'; p.skipLines() {
		if p.take(";") != "" {
			continue
		}
		if isLetter(p.peek()) || p.peek() == '_' {
			t.Keys = append(t.Keys, &Text{p.takeWhile(isNameByte)})
		} else {
			t.Keys = append(t.Keys, p.unary())
		}
		p.skipBlanks()
		p.expect("=")
		p.skipLines()
		t.Values = append(t.Values, p.statement())
	}
	p.expect("}")
	return t
}

// postfix reads the properties, calls and indexes that follow a value.
func (p *parser) postfix(value Node) Node {
	depth := p.depth
	defer func() { p.depth = depth }()
	for ; ; p.enter() {
		start := p.at
		switch {
		case p.take("[", "?[") != "":
			p.skipLines()
			value = &Index{value, p.expression(true)}
			p.skipLines()
			p.expect("]")
		case !p.sees("..") && p.take(".", "::", "?.") != "":
			if isLineBreak(p.peek()) {
				p.skipLines()
			}
			member := &Member{Of: value}
			if kind, _ := p.quote(); kind != 0 || p.peek() == '$' || p.peek() == '(' {
				member.Arguments = []Node{p.primary()}
			} else if member.Name = p.takeWhile(isNameByte); member.Name == "" && p.err == nil {
				p.at = start
				return value
			}
			p.methodArguments(member)
			value = member
		default:
			return value
		}
	}
}

func (p *parser) methodArguments(member *Member) {
	if p.peek() == '{' { // .Where{…}
		member.Call, member.Arguments = true, append(member.Arguments, p.block())
		return
	}
	if member.Call = p.take("(") != ""; !member.Call {
		return
	}
	for p.skipLines(); !p.done() && p.peek() != ')'; p.skipLines() {
		member.Arguments = append(member.Arguments, p.expression(false))
		if p.skipLines(); p.peek() != ')' {
			p.expect(",")
		}
	}
	p.expect(")")
}
