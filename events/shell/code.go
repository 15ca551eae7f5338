package shell

import (
	"slices"
	"strings"
)

// Inline code in Python, JavaScript, Ruby, Perl or PHP is unknown, but some of what it does is plain to see. These
// languages spell a call, a string and an assignment much alike, so one reader follows those and skips the rest.

type tokenKind uint8

const (
	nameToken    tokenKind = iota // with its dots; it starts with one where it follows a value
	stringToken                   // without its quotes
	commandToken                  // in the backquotes of Ruby, Perl or PHP
	markToken                     // any other character
)

type token struct {
	kind tokenKind
	text string
}

// A codeReader follows the tokens of inline code.
type codeReader struct {
	*call
	mentions  map[string]bool // whether the code holds a piece of text, for each that was asked about
	source    string
	tokens    []token
	variables map[string]word
}

// An argument is a value that is passed to a function, and the tokens that spell it.
type argument struct {
	word
	tokens []token
}

func (c *call) followCode(code word) {
	if !c.spend(4 * len(code.text)) {
		return
	}
	javaScript := matches("node*|tsx|ts-node|bun|deno|mongo*", c.name)
	r := &codeReader{call: c, source: code.text, tokens: tokenize(code.text, javaScript, matches("py*|manage.py|django*", c.name)), variables: map[string]word{}, mentions: map[string]bool{}}
	c.onStandIn = c.onStandIn || matches("*:memory:*|*tempfile*|*mkdtemp*", code.text)
	dir := c.dir
	for len(r.tokens) > 0 && !c.exhausted() {
		statements := r.list(true)
		if n := len(statements); n > 0 && c.has("-p --print") && javaScript {
			c.out = c.out.with(statements[n-1].word)
		}
	}
	c.dir = dir
}

func tokenize(text string, javaScript, python bool) (tokens []token) {
	for text != "" {
		first, end := text[0], 1
		switch {
		case first == '#' && !javaScript, strings.HasPrefix(text, "//") && !python:
			line, _, _ := strings.Cut(text, "\n")
			end = len(line)
		case strings.HasPrefix(text, "/*") && javaScript:
			_, rest, _ := strings.Cut(text, "*/")
			end = len(text) - len(rest)
		case first == '"' || first == '\'' || first == '`':
			literal := token{kind: stringToken}
			if literal.text, end = stringLiteral(text); first == '`' && !javaScript {
				literal.kind = commandToken
			}
			formatted := first == '`'
			if n := len(tokens); python && n > 0 && tokens[n-1].kind == nameToken && listed("f r b rb fr", tokens[n-1].text) {
				formatted, tokens = strings.Contains(tokens[n-1].text, "f"), tokens[:n-1]
			}
			tokens = append(append(tokens, token{literal.kind, withoutPlaceholders(literal.text, formatted)}), placeholders(literal.text, formatted)...)
		case !javaScript && !python && matches("%x(*|%x{*|qx(*|qx{*", text):
			command, _, _ := strings.Cut(text[len("%x("):], map[byte]string{'(': ")", '{': "}"}[text[2]])
			tokens, end = append(tokens, token{commandToken, command}), min(len(text), len("%x()")+len(command))
		case isNameByte(first):
			for end < len(text) && isNameByte(text[end]) && (text[end] != ':' || strings.HasPrefix(text[end:], "::") || text[end-1] == ':') {
				end++
			}
			tokens = append(tokens, token{nameToken, strings.ReplaceAll(text[:end], "::", ".")})
		case first == '\n' || first > ' ':
			tokens = append(tokens, token{markToken, text[:1]})
		}
		text = text[end:]
	}
	return tokens
}

func isNameByte(b byte) bool {
	return isLetter(b) || '0' <= b && b <= '9' || b == '_' || b == '.' || b == '$' || b == ':'
}

// stringLiteral returns the contents of the string that text starts with, and its length with the quotes.
func stringLiteral(text string) (contents string, length int) {
	quote := text[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text, triple) {
		quote = triple
	}
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], quote):
			return unescapeC(text[len(quote):i]), i + len(quote)
		case text[i] == '\n' && (quote == `"` || quote == "'"):
			return hole, i // no string after all, but a quote in a regular expression
		}
	}
	return hole, len(text)
}

// withoutPlaceholders puts a hole in place of each {…} or ${…} of a formatted string.
func withoutPlaceholders(text string, formatted bool) string {
	var plain strings.Builder
	for formatted {
		before, rest, _ := strings.Cut(text, "{")
		_, after, closed := strings.Cut(rest, "}")
		if !closed {
			break
		}
		plain.WriteString(strings.TrimSuffix(before, "$") + hole)
		text = after
	}
	return plain.String() + text
}

// placeholders returns those of a formatted string that are the environment or a variable of it, since they are in its value.
func placeholders(text string, formatted bool) (tokens []token) {
	for _, rest, ok := strings.Cut(text, "{"); ok && formatted; _, rest, ok = strings.Cut(rest, "{") {
		if inside, _, _ := strings.Cut(rest[:min(len(rest), maxName)], "}"); matches("os.environ*|os.getenv*|process.env*", inside) {
			tokens = append(tokens, tokenize(inside, false, false)...)
		}
	}
	return tokens
}

func (r *codeReader) contains(text string) bool {
	held, ok := r.mentions[text]
	if !ok {
		held = strings.Contains(r.source, text)
		r.mentions[text] = held
	}
	return held
}

func (r *codeReader) next(marks string) bool {
	return len(r.tokens) > 0 && r.tokens[0].kind == markToken && strings.Contains(marks, r.tokens[0].text)
}

// list reads expressions up to and including a closing bracket. Among statements, an assignment sets a variable.
func (r *codeReader) list(statements bool) (items []argument) {
	for len(r.tokens) > 0 && r.spend(0) {
		switch {
		case r.next(")]}"):
			r.tokens = r.tokens[1:]
			return items
		case r.next(",;\n"):
			r.tokens = r.tokens[1:]
		default:
			start := r.tokens
			value := r.expression(statements)
			items = append(items, argument{value, start[:len(start)-len(r.tokens)]})
		}
	}
	return items
}

// inner reads what is between brackets, from the opening one on.
func (r *codeReader) inner() (items []argument) {
	statements := r.next("{")
	r.tokens = r.tokens[1:]
	r.nested(func() word {
		items = r.list(statements)
		return word{}
	})
	return items
}

// expression returns what is known of a value. Strings that stand side by side, or are added, are joined.
func (r *codeReader) expression(statement bool) word {
	var parts []word
	assigned, previous, hidden := "", "", false
	for len(r.tokens) > 0 && !r.next(")]},;\n") && r.spend(0) {
		t := r.tokens[0]
		if r.next("([{") {
			parts = append(parts, r.bracketed())
			continue
		}
		switch r.tokens = r.tokens[1:]; {
		case t.kind == stringToken:
			parts = append(parts, word{text: t.text})
		case t.kind == commandToken:
			parts = append(parts, r.runScript(word{text: t.text}))
		case t.kind == markToken && t.text == "/":
			parts = append(parts, word{text: "/"})
		case t.kind == markToken && t.text != "+":
			parts, hidden = append(parts, unresolved), hidden || strings.Contains("!?=<>", t.text)
		case t.kind == markToken, listed("const let var my await new return", t.text):
		case r.next("=") && len(r.tokens) > 1 && r.tokens[1].text != "=" && r.tokens[1].text != ">":
			assigned, parts, r.tokens = t.text, nil, r.tokens[1:]
		case listed("for as of", previous):
			delete(r.variables, t.text)
		case strings.HasPrefix(t.text, ".") && len(parts) > 0:
			parts[len(parts)-1] = r.name(t.text, parts[len(parts)-1])
		default:
			parts, hidden = append(parts, r.name(t.text, unresolved)), hidden || listed("in if not", t.text)
		}
		previous = t.text
	}
	value := r.join(parts, "")
	if hidden { // a test of a value is not the value
		value = word{text: value.text}
	}
	if statement && assigned != "" {
		r.variables[assigned] = value
	}
	return value
}

// bracketed reads a group or a collection. A list is spelled as the command that it would be.
func (r *codeReader) bracketed() word {
	isList := r.next("[")
	items := r.inner()
	values := make([]word, len(items))
	for i, item := range items {
		if values[i] = item.word; isList && r.spend(len(item.text)) {
			values[i].text = quote(item.text)
		}
	}
	return r.join(values, " ")
}

// name follows a variable, a property or a call. If the name starts with a dot, it belongs to receiver.
func (r *codeReader) name(name string, receiver word) word {
	if value, ok := r.environment(name); ok {
		return value
	}
	if value, ok := r.variables[name]; ok && !r.next("(") {
		return value
	}
	dot := strings.LastIndexByte(name, '.')
	if value, ok := r.variables[name[:max(dot, 0)]]; ok {
		receiver = value
	}
	var args []argument
	switch {
	case r.next("("):
		args = r.inner()
	case len(r.tokens) > 0 && r.tokens[0].kind != markToken && listed("system exec script puts print p pp echo glob unlink rm_rf rm_r", name[dot+1:]):
		for first := true; first || r.next(","); first = false { // Ruby and Perl need no parentheses
			if !first {
				r.tokens = r.tokens[1:]
			}
			args = append(args, argument{word: r.nested(func() word { return r.expression(false) })})
		}
	case !listed("delete_all destroy_all", name[dot+1:]) && name != "Dir.home":
		return r.property(name[dot+1:], receiver)
	}
	return r.function(name, receiver, args)
}

func (r *codeReader) property(name string, receiver word) word {
	if listed("length size keys", name) {
		return unresolved
	}
	return receiver.withoutText()
}

// environment reads the environment, or one variable of it.
func (r *codeReader) environment(name string) (word, bool) {
	rest, ok := cutAnyPrefix(strings.TrimPrefix(name, "."), "os.environ", "process.env", "Deno.env", "Bun.env", "os.getenv", "getenv", "ENV", "$ENV", "$_ENV")
	if !ok || rest != "" && rest[0] != '.' {
		return word{}, false
	}
	variable, member, _ := strings.Cut(strings.TrimPrefix(rest, "."), ".")
	switch {
	case listed("keys length setdefault pop update", variable) || member == "length":
		return unresolved, true
	case (variable == "" || listed("get fetch", variable)) && r.next("([{"):
		args := r.inner()
		if len(args) == 0 || len(args[0].tokens) == 0 {
			return environment, true
		}
		return r.variable(args[0].tokens[0].text), true
	case variable == "" || listed("items copy values to_h toObject inspect", variable):
		return environment, true
	}
	return r.variable(variable), true
}

func values(args []argument) []word {
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = arg.word
	}
	return words
}

// mentions reports whether any of the arguments has a name that matches.
func mentions(args []argument, patterns string) bool {
	return slices.ContainsFunc(args, func(arg argument) bool {
		return slices.ContainsFunc(arg.tokens[:min(len(arg.tokens), 64)], func(t token) bool { return t.kind == nameToken && matches(patterns, t.text) })
	})
}
