// Package globs runs doublestar's globs as finite automata. It is pure.
//
// The doublestar library backtracks, and tries every combination of braces, so a sender who chooses both the glob and
// the name can keep it busy for hours. An [Automaton] reads each character of the name once, for all of the glob's
// places together. It can also tell how two globs relate, which no library does.
//
// It gives doublestar's answers, also at the end of a name, where "a*/**" matches "ab" and not "a". The exceptions are
// globs on which doublestar's answer depends on the order of its search: those with a star just before an opening
// brace, with a class that matches a slash, or that end in a slash.
package globs

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Automaton is a compiled glob. Each state is a place in the glob that has just matched a character.
type Automaton struct {
	states []state // the first is the start
	// Most transitions lead a few states on, so a shift makes them for 64 states at once. shifts[n] holds the states
	// that lead n on, and jumps those that also lead further.
	shifts    [5]set
	jumps     set
	accepting set
	// matching caches the states that match a character.
	matching map[rune]set
}

type state struct {
	token
	next []int
}

// token is one element of a glob.
type token struct {
	// kind is one of * ? [ { , } or else literal or anything.
	kind byte
	char rune   // of a literal
	text string // as written
	// links holds where the alternatives of a { start, or where the glob goes on after a , or }.
	links []int
}

const (
	literal  = 'c'
	anything = 'a' // the first star of a "**" that crosses slashes
	end      = 0
)

func (t *token) matches(c rune) bool {
	switch t.kind {
	case literal:
		return c == t.char
	case '[':
		return doublestar.MatchUnvalidated(t.text, string(c))
	}
	return t.kind == anything || t.kind != end && c != '/'
}

// tokenize splits a valid glob. The first and the last token are of the kind end.
func tokenize(glob string) []token {
	tokens := make([]token, 1, len(glob)+2)
	var open []int
	for glob != "" {
		char, size := utf8.DecodeRuneInString(glob)
		t := token{kind: literal, char: char}
		switch {
		case char == '\\':
			t.char, size = utf8.DecodeRuneInString(glob[1:])
			size++
		case char == '[':
			t.kind, size = '[', classLength(glob)
		case char == '*' || char == '?':
			t.kind = byte(char)
		case char == '{':
			t.kind, t.links, open = '{', []int{len(tokens) + 1}, append(open, len(tokens))
		case char == ',' && len(open) > 0:
			brace := &tokens[open[len(open)-1]]
			t.kind, brace.links = ',', append(brace.links, len(tokens)+1)
		case char == '}':
			t.kind, t.links = '}', []int{len(tokens) + 1}
			for _, start := range tokens[open[len(open)-1]].links[1:] {
				tokens[start-1].links = t.links
			}
			open = open[:len(open)-1]
		}
		t.text, glob = glob[:size], glob[size:]
		tokens = append(tokens, t)
	}
	return append(tokens, token{})
}

// classLength measures the class that glob starts with. A ] that comes first is a member.
func classLength(glob string) int {
	n := 1
	if glob[n] == '!' || glob[n] == '^' {
		n++
	}
	if glob[n] == ']' {
		n++
	}
	for ; glob[n] != ']'; n++ {
		if glob[n] == '\\' {
			n++
		}
	}
	return n + 1
}

type tokenList []token

// after returns the token that follows token i, past the ends of alternatives.
func (l tokenList) after(i int) int { return l.at(i + 1) }

func (l tokenList) at(i int) int {
	for l[i].kind == ',' || l[i].kind == '}' {
		i = l[i].links[0]
	}
	return i
}

// doubleStar returns what follows a "**" at i, if that is a slash or the end, and otherwise 0.
func (l tokenList) doubleStar(i int) int {
	if l[i].kind == '*' && l[l.after(i)].kind == '*' {
		if next := l.after(l.after(i)); l[next].kind == end || l[next].text == "/" {
			return next
		}
	}
	return 0
}

// enter appends the tokens that can match the next character, when the glob has been matched up to token i.
func (l tokenList) enter(to []int, i int, afterSlash bool) []int {
	switch {
	case l[i].kind == end:
		return to
	case l[i].kind == '{':
		for _, start := range l[i].links {
			to = l.enter(to, l.at(start), afterSlash)
		}
		return to
	case l[i].kind != '*':
		return append(to, i)
	case afterSlash && l.doubleStar(i) != 0:
		slash := l.doubleStar(i)
		for l[slash].kind != end && l.doubleStar(l.after(slash)) != 0 { // "**/**" is "**"
			i = l.after(slash)
			slash = l.doubleStar(i)
		}
		if l[slash].kind == end {
			return append(to, i)
		}
		return l.enter(append(to, i, slash), l.after(slash), true)
	}
	for l[l.after(i)].kind == '*' { // the last of several stars stands for them all
		i = l.after(i)
	}
	return l.enter(append(to, i), l.after(i), false)
}

// mayEnd reports whether a name may end before token i.
func (l tokenList) mayEnd(i int) bool {
	if l[i].kind == '{' {
		return slices.ContainsFunc(l[i].links, func(start int) bool { return l.mayEnd(l.at(start)) })
	}
	rest := ""
	for ; l[i].kind != end; i = l.after(i) {
		if rest += l[i].text; !strings.Contains("/**/", rest) {
			return false
		}
	}
	return rest == "" || rest == "*" || strings.Contains(rest, "**")
}

// Compile compiles a glob that doublestar.ValidatePattern accepts. Time and memory grow with the glob's length and with
// the number of alternatives that its braces spell. The result is for one goroutine.
func Compile(glob string) *Automaton {
	tokens := tokenList(tokenize(glob))
	a := &Automaton{matching: map[rune]set{}}
	// Transitions lead forwards, so one pass meets each token after all that lead to it.
	reached, number := make([]bool, len(tokens)), make([]int, len(tokens))
	var accepting []int
	for i, t := range tokens {
		if i > 0 && !reached[i] {
			continue
		}
		s, mayEnd := state{token: t}, tokens.mayEnd(tokens.after(i))
		switch slash := tokens.doubleStar(i); {
		case slash != 0:
			if s.kind, s.next, mayEnd = anything, []int{i}, tokens[slash].kind == end; !mayEnd {
				s.next = append(s.next, slash)
			}
		case t.kind == '*':
			s.next = tokens.enter([]int{i}, tokens.after(i), false)
		default:
			s.next = tokens.enter(nil, tokens.after(i), i == 0 || t.kind == literal && t.char == '/')
		}
		slices.Sort(s.next)
		s.next = slices.Compact(s.next)
		for _, next := range s.next {
			reached[next] = true
		}
		if number[i] = len(a.states); mayEnd {
			accepting = append(accepting, number[i])
		}
		a.states = append(a.states, s)
	}

	a.jumps, a.accepting = a.newSet(), a.newSet(accepting...)
	for n := range a.shifts {
		a.shifts[n] = a.newSet()
	}
	for i, s := range a.states {
		for j, next := range s.next {
			if s.next[j] = number[next]; number[next]-i < len(a.shifts) {
				a.shifts[number[next]-i].add(i)
			} else {
				a.jumps.add(i)
			}
		}
	}
	return a
}
