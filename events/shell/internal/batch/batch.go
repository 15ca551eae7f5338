// Package batch parses the command lines and batch files of cmd.exe. Variables stay in the words as they are written.
package batch

import (
	"cmp"
	"errors"
	"strings"
)

// maxDepth bounds the nesting of parentheses, ifs and fors.
const maxDepth = 100

// A Command is a simple command, a list in parentheses, an if or a for.
type Command struct {
	// Joint is how it follows the command before: "|", "&&", "||", or "" for & and a line break.
	Joint string
	// Words are a simple command's. They keep their quotes, and have lost the carets that escaped anything.
	Words        []string
	Redirections []Redirection
	// Group is what stands in parentheses.
	Group []Command
	// Branches are the commands of an if and its else, or the body of a for.
	Branches []Command
	Loop     *Loop
}

// A Loop is the head of a for: the options, the variable's letter and the words in parentheses.
type Loop struct {
	Options  []string
	Variable string
	Set      []string
}

// A Redirection is an operator, such as "<", ">>" or "2>", and a file.
type Redirection struct{ Operator, File string }

var (
	errSyntax = errors.New("the syntax of the command is incorrect")
	// ErrTooDeep is the error of a command that may be right, but is nested past the limit.
	ErrTooDeep = errors.New("nested too deep")
)

type parser struct {
	rest         string
	depth, inner int // all nesting, and open parentheses
	err          error
}

// Parse returns the commands in source. With an error, they are those before the faulty one.
func Parse(source string) ([]Command, error) {
	p := &parser{rest: strings.ReplaceAll(source, "\r", "")}
	list := p.list()
	return list, p.err
}

func (p *parser) fail() { p.err, p.rest = cmp.Or(p.err, errSyntax), "" }

func (p *parser) take(texts ...string) string {
	p.rest = strings.TrimLeft(p.rest, " \t")
	for _, text := range texts {
		if rest, ok := strings.CutPrefix(p.rest, text); ok {
			p.rest = rest
			return text
		}
	}
	return ""
}

// takeKeyword skips a word in any case.
func (p *parser) takeKeyword(keyword string) bool {
	p.take()
	n := len(keyword)
	if len(p.rest) < n || !strings.EqualFold(p.rest[:n], keyword) || len(p.rest) > n && strings.IndexByte(" \t\n(", p.rest[n]) < 0 {
		return false
	}
	p.rest = p.rest[n:]
	return true
}

func (p *parser) closes() bool { return p.inner > 0 && strings.HasPrefix(p.rest, ")") }

func (p *parser) list() (list []Command) {
	for joint := ""; ; {
		if p.rest = strings.TrimLeft(p.rest, " \t\n"); p.rest == "" || p.closes() {
			if joint != "" {
				p.fail()
			}
			return list
		}
		command := p.command()
		if command.Joint = joint; p.err == nil {
			list = append(list, command)
		}
		switch joint = p.take("&&", "||", "|", "&", "\n"); {
		case joint == "&" || joint == "\n":
			joint = ""
		case joint == "" && p.rest != "" && !p.closes():
			p.fail()
		}
	}
}

func (p *parser) command() (c Command) {
	if p.depth++; p.depth > maxDepth {
		p.err, p.rest = ErrTooDeep, ""
		return c
	}
	defer func() { p.depth-- }()
	p.rest = strings.TrimLeft(p.rest, " \t@")
	switch {
	case p.takeKeyword("rem") || p.take(":") != "": // a comment or a label
		line, _, _ := strings.Cut(p.rest, "\n")
		p.rest = p.rest[len(line):]
	case p.take("(") != "":
		p.inner++
		c.Group = p.list()
		if p.inner--; p.take(")") == "" {
			p.fail()
		}
		for p.redirection(&c) {
		}
	case p.takeKeyword("if"):
		p.condition()
		if c.Branches = []Command{p.command()}; p.takeKeyword("else") {
			c.Branches = append(c.Branches, p.command())
		}
	case p.takeKeyword("for"):
		c.Loop = p.loop()
		c.Branches = []Command{p.command()}
	default:
		for {
			if p.redirection(&c) {
				continue
			}
			word := p.word("")
			if word == "" {
				return c
			}
			c.Words = append(c.Words, word)
		}
	}
	return c
}

// condition skips that of an if.
func (p *parser) condition() {
	p.takeKeyword("/i")
	p.takeKeyword("not")
	if !p.takeKeyword("exist") && !p.takeKeyword("defined") && !p.takeKeyword("errorlevel") {
		if p.word("="); p.take("==") == "" {
			p.word("") // equ, lss and the like
		}
	}
	if p.word("") == "" {
		p.fail()
	}
}

func (p *parser) loop() *Loop {
	l := new(Loop)
	for !p.takeKeyword("in") && p.err == nil {
		if l.Variable != "" {
			l.Options = append(l.Options, l.Variable)
		}
		if l.Variable = p.word(""); l.Variable == "" {
			p.fail()
		}
	}
	if l.Variable = strings.TrimLeft(l.Variable, "%"); len(l.Variable) != 1 || p.take("(") == "" {
		p.fail()
	}
	p.inner++
	for p.rest = strings.TrimLeft(p.rest, " \t\n"); p.rest != "" && !p.closes(); p.rest = strings.TrimLeft(p.rest, " \t\n") {
		word := p.word("")
		if l.Set = append(l.Set, word); word == "" {
			p.fail()
		}
	}
	if p.inner--; p.take(")") == "" || !p.takeKeyword("do") {
		p.fail()
	}
	return l
}

// redirection reads one, if it comes next.
func (p *parser) redirection(c *Command) bool {
	operator := p.take(">>", ">", "<", "1>>", "1>", "2>>", "2>", "0<")
	if operator == "" {
		return false
	}
	if strings.HasPrefix(p.rest, "&") { // to another stream
		p.rest = p.rest[min(len(p.rest), len("&1")):]
	} else if file := p.word(""); file != "" {
		c.Redirections = append(c.Redirections, Redirection{strings.TrimLeft(operator, "01"), file})
	} else {
		p.fail()
	}
	return true
}

// word reads up to a blank, an operator or one of stops that is not quoted. The end of a line closes a quotation.
func (p *parser) word(stops string) string {
	var word strings.Builder
	quoted := false
	for p.take(); p.rest != "" && p.rest[0] != '\n'; p.rest = p.rest[1:] {
		switch c := p.rest[0]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '^' && len(p.rest) > 1:
			if p.rest = p.rest[1:]; p.rest[0] == '\n' {
				continue
			}
		case c == ' ' || c == '\t':
			if word.Len() > 0 {
				return word.String()
			}
			continue
		case strings.IndexByte("&|<>", c) >= 0 || strings.IndexByte(stops, c) >= 0 || p.closes():
			return word.String()
		}
		word.WriteByte(p.rest[0])
	}
	return word.String()
}
