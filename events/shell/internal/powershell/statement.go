package powershell

import "strings"

// blockBody reads a script or the inside of braces.
func (p *parser) blockBody() *Block {
	block := new(Block)
	p.skipLines()
	for hasPrefixFold(p.rest(), "[CmdletBinding") || hasPrefixFold(p.rest(), "[OutputType") {
		p.typeName()
		p.skipLines()
	}
	if p.takeKeyword("param") != "" {
		block.Parameters = p.parameters()
	}
	block.Statements = p.statements()
	return block
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func (p *parser) block() *Block {
	p.skipLines()
	p.expect("{")
	block := p.blockBody()
	p.expect("}")
	return block
}

func (p *parser) parameters() (declared []Parameter) {
	p.skipLines()
	p.expect("(")
	for p.skipLines(); !p.done() && p.peek() != ')'; p.skipLines() {
		if p.peek() == '[' {
			p.typeName()
			continue
		}
		p.expect("$")
		parameter := Parameter{Name: p.variableName()}
		if p.skipLines(); p.take("=") != "" {
			p.skipLines()
			parameter.Default = p.expression(false)
		}
		p.skipLines()
		p.take(",")
		declared = append(declared, parameter)
	}
	p.expect(")")
	return declared
}

// statements reads up to a closing bracket or the end.
func (p *parser) statements() (list []Node) {
	for {
		if p.skipLines(); p.take(";") != "" {
			continue
		}
		if p.done() || p.peek() == ')' || p.peek() == '}' {
			return list
		}
		if statement := p.statement(); p.err == nil {
			list = append(list, statement)
		}
	}
}

func (p *parser) statement() Node {
	p.enter()
	defer p.leave()
	if p.peek() == ':' && isLetter(p.ahead(1)) { // a loop's label
		p.at++
		p.takeWhile(isNameByte)
		p.skipLines()
	}
	start, keyword := p.at, p.keyword()
	p.at += len(keyword)
	switch keyword {
	case "if":
		return p.ifStatement()
	case "while", "for":
		return &Control{Conditions: []Node{p.condition()}, Bodies: []*Block{p.block()}}
	case "do":
		body := p.block()
		if p.takeKeyword("while", "until") == "" {
			p.fail("want while or until")
		}
		return &Control{Conditions: []Node{p.condition()}, Bodies: []*Block{body}}
	case "foreach":
		return p.forEach()
	case "switch":
		return p.switchStatement()
	case "try":
		return p.try()
	case "trap":
		p.skipTypes()
		return &Control{Bodies: []*Block{p.block()}}
	case "function", "filter":
		return p.function()
	case "begin", "process", "end", "clean", "dynamicparam":
		if p.skipLines(); p.peek() == '{' {
			return &Try{Body: p.block()}
		}
	case "return", "throw", "exit", "break", "continue":
		if p.skipBlanks(); endsCommand(p.peek()) && p.peek() != '&' {
			return new(Group)
		}
		return p.chain()
	case "class", "enum", "workflow", "configuration", "else", "elseif", "catch", "finally":
		p.fail("%s is not expected here", keyword)
	}
	if p.err == nil {
		p.at = start
	}
	return p.chain()
}

// condition reads what stands in parentheses after a keyword.
func (p *parser) condition() Node {
	p.skipLines()
	p.expect("(")
	return p.group()
}

func (p *parser) ifStatement() Node {
	c := new(Control)
	for keyword := "if"; keyword != ""; keyword = p.takeKeyword("elseif", "else") {
		if keyword != "else" {
			c.Conditions = append(c.Conditions, p.condition())
		}
		if c.Bodies = append(c.Bodies, p.block()); keyword == "else" {
			break
		}
	}
	return c
}

func (p *parser) forEach() Node {
	p.skipLines()
	p.expect("(")
	p.skipLines()
	p.expect("$")
	loop := &ForEach{Variable: p.variableName()}
	p.skipLines()
	if !hasPrefixFold(p.rest(), "in") {
		p.fail("want in")
		return loop
	}
	p.at += len("in")
	loop.In = p.group()
	loop.Body = p.block()
	return loop
}

func (p *parser) switchStatement() Node {
	c := new(Control)
	for p.skipLines(); !p.done() && p.peek() != '{'; p.skipLines() {
		c.Conditions = append(c.Conditions, p.argument())
	}
	p.expect("{")
	for p.skipLines(); !p.done() && p.peek() != '}'; p.skipLines() {
		if p.take(";") == "" {
			c.Conditions = append(c.Conditions, p.argument())
			c.Bodies = append(c.Bodies, p.block())
		}
	}
	p.expect("}")
	return c
}

func (p *parser) try() Node {
	t := &Try{Body: p.block()}
	for p.takeKeyword("catch") != "" {
		p.skipTypes()
		t.Catches = append(t.Catches, p.block())
	}
	if p.takeKeyword("finally") != "" {
		t.Finally = p.block()
	}
	return t
}

func (p *parser) skipTypes() {
	for p.skipLines(); p.peek() == '[' || p.peek() == ','; p.skipLines() {
		if p.take(",") == "" {
			p.typeName()
		}
	}
}

func (p *parser) function() Node {
	p.skipLines()
	f := &Function{Name: p.takeWhile(func(c byte) bool { return !endsWord(c) })}
	var declared []Parameter
	if p.skipLines(); p.peek() == '(' {
		declared = p.parameters()
	}
	f.Body = p.block()
	f.Body.Parameters = append(declared, f.Body.Parameters...)
	return f
}

func (p *parser) chain() Node {
	links := []Link{{Pipeline: p.pipeline()}}
	for operator := p.take("&&", "||"); operator != ""; operator = p.take("&&", "||") {
		p.skipLines()
		links = append(links, Link{p.pipeline(), operator == "||"})
	}
	if p.take("&") == "" && !endsCommand(p.peek()) {
		p.fail("unexpected %q", p.peek())
	}
	if len(links) == 1 {
		return links[0].Pipeline
	}
	return &Chain{links}
}

// pipeline reads a pipeline or an assignment, and the blanks after it.
func (p *parser) pipeline() Node {
	var stages []Stage
	if p.startsExpression() {
		stage := Stage{Node: p.expression(true)}
		if operator := p.take("=", "+=", "-=", "*=", "/=", "%=", "??="); operator != "" {
			p.skipLines()
			assignment := &Assignment{stage.Node, operator, p.statement()}
			p.skipBlanks()
			return assignment
		}
		for p.redirection(&stage) {
			p.skipBlanks()
		}
		stages = append(stages, stage)
	} else {
		stages = append(stages, p.command())
	}
	for p.takePipe() {
		stages = append(stages, p.command())
	}
	return &Pipeline{stages}
}

// takePipe skips a |, which may start the next line.
func (p *parser) takePipe() bool {
	start := p.at
	if p.skipLines(); p.peek() == '|' && p.ahead(1) != '|' {
		p.at++
		p.skipLines()
		return true
	}
	if p.err == nil {
		p.at = start
	}
	return false
}

func (p *parser) startsExpression() bool {
	if kind, _ := p.quote(); kind != 0 {
		return true
	}
	if isDigit(p.peek()) { // a number, unless it is the start of a program's name
		start := p.at
		p.number()
		isNumber := !isLetter(p.peek()) && p.peek() != '_'
		p.at = start
		return isNumber
	}
	return strings.IndexByte("$(@[{-+!,", p.peek()) >= 0
}

func (p *parser) command() (stage Stage) {
	if p.peek() == '&' && p.ahead(1) != '&' || p.peek() == '.' && strings.IndexByte(" \t$({\"'", p.ahead(1)) >= 0 {
		p.at++
		p.skipBlanks()
	}
	c := &Command{Name: p.argument()}
	for p.skipBlanks(); !endsCommand(p.peek()); p.skipBlanks() {
		if p.take("--% ") != "" { // the rest goes to the program as it is
			for field := range strings.FieldsSeq(p.takeWhile(func(c byte) bool { return !isLineBreak(c) && c != '|' })) {
				c.Arguments = append(c.Arguments, &Text{strings.Trim(field, `"`)})
			}
		} else if !p.redirection(&stage) {
			c.Arguments = append(c.Arguments, p.optionOrArguments())
		}
	}
	stage.Node = c
	return stage
}

// redirection reads one, if it comes next.
func (p *parser) redirection(stage *Stage) bool {
	stream := p.peek()
	if stream != '>' && (p.ahead(1) != '>' || stream != '*' && !isDigit(stream)) {
		return false
	}
	if stream != '>' {
		p.at++
	}
	r := Redirection{Output: stream == '>' || stream == '1' || stream == '*', Appends: p.take(">>", ">") == ">>"}
	if p.take("&1", "&2") == "" {
		p.skipBlanks()
		r.File = p.argument()
		stage.Redirections = append(stage.Redirections, r)
	}
	return true
}

func (p *parser) optionOrArguments() Node {
	start, dash := p.at, p.dash()
	if dash == 0 || !isLetter(p.ahead(dash)) {
		return p.arguments()
	}
	p.at += dash
	option := &Option{Name: "-" + p.takeWhile(isNameByte)}
	switch {
	case p.take(":") != "":
		if p.skipBlanks(); !endsCommand(p.peek()) {
			option.Value = p.arguments()
		}
	case !endsWord(p.peek()) || p.peek() == ',': // a program's own kind of option
		p.at = start
		return p.arguments()
	}
	return option
}

// arguments reads one argument, or several that commas join.
func (p *parser) arguments() Node {
	var items []Node
	for more := true; more; {
		if p.take(",") != "" {
			p.skipLines()
		}
		items = append(items, p.argument())
		p.skipBlanks()
		more = p.peek() == ','
	}
	if len(items) == 1 {
		return items[0]
	}
	return &List{items}
}

func (p *parser) argument() Node {
	kind, _ := p.quote()
	switch c, next := p.peek(), p.ahead(1); {
	case kind != 0, c == '(', c == '{', c == '@' && strings.IndexByte("({'\"", next) >= 0:
		return p.postfix(p.primary())
	case c == '@' && isLetter(next):
		start := p.at
		p.at++
		if name := p.takeWhile(isNameByte); endsWord(p.peek()) {
			return &Variable{Name: name, Splat: true}
		}
		p.at = start
	case c == '$' && p.startsVariable():
		first := p.postfix(p.primary())
		if endsWord(p.peek()) || p.peek() == '>' {
			return first
		}
		return &Template{[]Node{first, p.word()}}
	case endsWord(c), c == '<':
		p.fail("want an argument")
		return new(Text)
	}
	return p.word()
}
