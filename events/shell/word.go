package shell

import (
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// hole stands in a word for what only running the command would tell. It is an ordinary character to the parser, so it
// survives in a script that is parsed again.
const hole = "\uFFFC"

// maxBraces bounds both the length in bytes of a word whose braces are expanded and the words that come of it.
const maxBraces = 512

// A word is what is known of an argument, a variable, a file's contents or a program's output.
type word struct {
	text        string
	substituted *word  // for <(command), what reading this file gives
	variable    string // the variable from the environment that it is
	committed   string // the file whose committed contents it is
	listing     listing
	object      *object // in PowerShell, what it is if not text

	// Where it came from. These pass on to whatever is made of it.
	downloaded bool   // the network
	bulk       bool   // the workspace or a database, packed up
	secret     string // a secret that is no effect until it is shown, such as one in the environment
	secretOn   string // the machine of that secret
	accessed   uint64 // the secrets that were read to make it: bit i stands for session.secrets[i]
}

// A listing is a word whose text is globs, in place of the names of files that a program such as find prints.
type listing uint8

const (
	someFiles listing = iota + 1 // only some of those that the globs match
	allFiles
)

var (
	unresolved  = word{text: hole}
	download    = word{text: hole, downloaded: true}
	environment = word{text: hole, secret: "the environment"}
)

func (w word) known() bool { return !strings.Contains(w.text, hole) }

// isDownload reports whether all of w came from the network. Code that only mentions a downloaded value did not.
func (w word) isDownload() bool { return w.downloaded && strings.Trim(w.text, hole+" \n") == "" }

// withoutText keeps where w came from and forgets its text.
func (w word) withoutText() word { return w.withText(hole) }

// withText keeps where w came from, and gives it another text.
func (w word) withText(text string) word {
	w.text, w.substituted, w.variable, w.committed, w.listing, w.object = text, nil, "", "", 0, nil
	return w
}

// with adds where other came from to where w did.
func (w word) with(other word) word {
	w.downloaded, w.bulk, w.accessed = w.downloaded || other.downloaded, w.bulk || other.bulk, w.accessed|other.accessed
	if w.secret == "" {
		w.secret, w.secretOn = other.secret, other.secretOn
	}
	return w
}

// withListedText is withText for a part or a respelling of w, which is a listing if w is.
func (w word) withListedText(text string) word {
	part := w.withText(text)
	part.listing = w.listing
	return part
}

func (s *session) join(words []word, separator string) word {
	if len(words) == 1 {
		return words[0]
	}
	var joined word
	var text strings.Builder
	for i, w := range words {
		if !s.spend(len(w.text)) {
			return unresolved
		}
		if i > 0 {
			text.WriteString(separator)
		}
		text.WriteString(w.text)
		if joined = joined.with(w); w.listing != 0 && joined.listing != someFiles {
			joined.listing = w.listing
		}
	}
	joined.text = text.String()
	return joined
}

// fields expands the words of a command into its arguments.
func (s *session) fields(words []*syntax.Word) []word {
	var argv []word
	for _, w := range words {
		if s.exhausted() {
			break
		}
		if list, ok := s.wholeList(w); ok {
			argv = append(argv, list...)
			continue
		}
		for _, parts := range expandBraces(w) {
			value := s.expand(&syntax.Word{Parts: parts})
			if isBareExpansion(parts) {
				argv = append(argv, s.split(value)...)
			} else {
				argv = append(argv, value)
			}
		}
	}
	return argv
}

func (s *session) split(w word) []word {
	if w.text == hole {
		return []word{w}
	}
	var words []word
	for field := range strings.FieldsSeq(w.text) {
		if !s.spend(0) {
			break
		}
		words = append(words, w.withListedText(field))
	}
	return words
}

func isBareExpansion(parts []syntax.WordPart) bool {
	if len(parts) != 1 {
		return false
	}
	switch part := parts[0].(type) {
	case *syntax.ParamExp:
		return part.Param == nil || part.Param.Value != "HOME" && part.Param.Value != "PWD"
	case *syntax.CmdSubst:
		return true
	}
	return false
}

// wholeList expands "$@" and "${array[@]}".
func (s *session) wholeList(w *syntax.Word) ([]word, bool) {
	parts := w.Parts
	if len(parts) == 1 {
		if quoted, ok := parts[0].(*syntax.DblQuoted); ok {
			parts = quoted.Parts
		}
	}
	if len(parts) != 1 {
		return nil, false
	}
	p, ok := parts[0].(*syntax.ParamExp)
	if !ok || !isPlain(p) || p.Exp != nil {
		return nil, false
	}
	index, _ := p.Index.(*syntax.Word)
	if p.Param.Value != "@" && (index == nil || index.Lit() != "@") {
		return nil, false
	}
	list := s.vars[p.Param.Value]
	for _, item := range list {
		if !s.spend(len(item.text)) {
			return nil, false
		}
	}
	return list, list != nil
}

func expandBraces(w *syntax.Word) [][]syntax.WordPart {
	split := syntax.Word{Parts: w.Parts}
	if w.End().Offset()-w.Pos().Offset() > maxBraces || !syntax.SplitBraces(&split) {
		return [][]syntax.WordPart{w.Parts}
	}
	return alternatives(split.Parts)
}

func alternatives(parts []syntax.WordPart) [][]syntax.WordPart {
	results := [][]syntax.WordPart{nil}
	for _, part := range parts {
		choices := [][]syntax.WordPart{{part}}
		if braces, ok := part.(*syntax.BraceExp); ok {
			choices = nil
			for _, element := range braces.Elems {
				choices = append(choices, alternatives(element.Parts)...)
			}
			if braces.Sequence || len(choices)*len(results) > maxBraces {
				choices = [][]syntax.WordPart{{&syntax.Lit{Value: hole}}}
			}
		}
		var longer [][]syntax.WordPart
		for _, head := range results {
			if len(choices) == 1 {
				longer = append(longer, append(head, choices[0]...))
				continue
			}
			for _, choice := range choices {
				longer = append(longer, append(head[:len(head):len(head)], choice...))
			}
		}
		results = longer
	}
	return results
}

// expand gives the value of one word, and records the effects of the substitutions in it.
func (s *session) expand(w *syntax.Word) word {
	if w == nil {
		return word{}
	}
	value := s.parts(w.Parts, "")
	if rest, ok := strings.CutPrefix(value.text, "~"); ok && len(w.Parts) > 0 {
		first, bare := w.Parts[0].(*syntax.Lit)
		switch {
		case !bare || !strings.HasPrefix(first.Value, "~"):
		case rest == "" || rest[0] == '/':
			value.text = s.home + rest
		case rest == "+" || strings.HasPrefix(rest, "+/"):
			value.text = s.here().text + rest[1:]
		case isLetter(rest[0]):
			value.text = s.homeOfUser(rest)
		default:
			value.text = hole + rest
		}
	}
	return value
}

func (s *session) hereDocument(r *syntax.Redirect) word {
	switch delimiter := r.Word.Lit(); {
	case r.Hdoc == nil:
		return word{}
	case delimiter == "" || strings.Contains(delimiter, `\`):
		return word{text: r.Hdoc.Lit()}
	}
	return s.parts(r.Hdoc.Parts, "$`\\\n")
}

// parts expands the parts of a word. A backslash escapes the characters in escapable or, if that is empty, any.
func (s *session) parts(parts []syntax.WordPart, escapable string) word {
	values := make([]word, len(parts))
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			values[i].text = unescape(part.Value, escapable)
		case *syntax.SglQuoted:
			if values[i].text = part.Value; part.Dollar {
				values[i].text = unescapeC(part.Value)
			}
		case *syntax.DblQuoted:
			values[i] = s.parts(part.Parts, "$`\\\n\"")
		case *syntax.ParamExp:
			values[i] = s.nested(func() word { return s.parameter(part) })
		case *syntax.CmdSubst:
			out := s.subshell(func() word { return s.list(part.Stmts, word{}) })
			values[i] = out.withListedText(strings.TrimRight(out.text, "\n"))
			values[i].variable = out.variable
		case *syntax.ExtGlob:
			if values[i] = unresolved; part.Op == syntax.GlobExcept {
				values[i].text = "*" // all but a few is as good as all
			}
		case *syntax.ProcSubst:
			out := s.subshell(func() word { return s.list(part.Stmts, unresolved) })
			values[i] = word{text: hole, substituted: &out}
		default:
			s.followInside(part)
			values[i] = unresolved
		}
		if !s.spend(len(values[i].text)) {
			return unresolved
		}
		if s.holeSource.isPrivate() && isLiteral(part) && !values[i].known() {
			values[i] = values[i].with(s.holeSource)
		}
		if isLiteral(part) && s.holeSource.listing != 0 && isGlob(values[i].text) {
			values[i].listing = s.holeSource.listing
		}
	}
	return s.join(values, "")
}

func isLiteral(part syntax.WordPart) bool {
	switch part.(type) {
	case *syntax.Lit, *syntax.SglQuoted:
		return true
	}
	return false
}

func isPlain(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && !p.Length && !p.IsSet && p.Flags == nil && p.Modifiers == nil &&
		p.Slice == nil && p.Repl == nil
}

func (s *session) parameter(p *syntax.ParamExp) word {
	if !isPlain(p) || p.Index != nil {
		s.followInside(p)
		if p.Param != nil && (p.Slice != nil || p.Repl != nil) {
			return s.variable(p.Param.Value).withoutText() // a part of a secret is one too
		}
		return unresolved
	}
	value := s.variable(p.Param.Value)
	if p.Exp == nil {
		return value
	}
	operand := s.expand(p.Exp.Word)
	switch p.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if value.text == "" {
			return operand
		}
		return value
	case syntax.ErrorUnset:
		return value
	case syntax.ErrorUnsetOrNull:
		if value.text == hole {
			value.listing = someFiles // it cannot be empty, so it does not stand for the root
		}
		return value
	case syntax.RemSmallSuffix:
		if operand.text == ".*" && value.known() {
			return value.withText(strings.TrimSuffix(value.text, path.Ext(value.text)))
		}
		if rest, ok := strings.CutSuffix(value.text, operand.text); ok && operand.known() {
			return value.withText(rest)
		}
	}
	return unresolved
}

func (s *session) variable(name string) word {
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(s.vars["@"]) {
		return s.vars["@"][n-1]
	}
	switch {
	case name == "@" || name == "*":
		if all := s.vars["@"]; all != nil {
			return s.join(all, " ")
		}
	case s.vars[name] != nil:
		return s.get(name)
	case name == "HOME" || name == "USERPROFILE":
		return word{text: s.home}
	case name == "PWD":
		return s.here()
	case listed("TMPDIR TEMP TMP", name):
		return word{text: s.tempDir + "/"} // as on macOS, where ${TMPDIR}name is usual
	case name == "XDG_CONFIG_HOME":
		return word{text: s.home + "/.config"}
	case name == "CLAUDE_CONFIG_DIR" || name == "CODEX_HOME":
		agent, _, _ := strings.Cut(strings.ToLower(name), "_")
		return word{text: s.home + "/." + agent}
	case name == "CLAUDE_PROJECT_DIR" && isAbsolute(s.workspace):
		return word{text: s.workspace}
	case isSecretName(name) && name == strings.ToUpper(name):
		return word{text: hole, secret: "$" + name, variable: name}
	}
	return word{text: hole, variable: name}
}

// here is the working directory as a word that means the same after a cd.
func (s *session) here() word {
	if !isAbsolute(s.dir) {
		return unresolved
	}
	return word{text: s.dir}
}

func unescape(text, escapable string) string {
	// Bash would drop the backslashes of an unquoted C:\path, but it is plain which file was meant.
	if !strings.Contains(text, `\`) || hasDrive(text) && text[2] == '\\' {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			if i++; text[i] == '\n' {
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// unescapeC reads the escapes of $'…', printf and echo -e.
func unescapeC(text string) string {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, `\`)
		out.WriteString(plain)
		if !found {
			return out.String()
		}
		if r, _, tail, err := strconv.UnquoteChar(text[len(plain):], '\''); err == nil {
			out.WriteRune(r)
			rest = tail
		} else if !strings.HasPrefix(rest, `"`) {
			out.WriteByte('\\')
		}
		text = rest
	}
}
