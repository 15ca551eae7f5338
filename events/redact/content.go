package redact

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events/shell"
)

// dropContent cuts the literal text that a command puts into a file, or notes it for a later one in the pipeline.
// What Bash's echo and printf put there is found by savedText, which knows the grammar.
func (c *command) dropContent(p *pipeline, depth int, piped bool) {
	own := c.words[:c.firstRedirection()]
	redirected := c.redirectsOutput()
	if c.traits&saving != 0 {
		c.dropValues(own[min(c.edits, len(own)):])
	}
	if (redirected || c.traits&(saving|teeing) != 0) && (len(p.printed) > 0 || c.printed < len(own)) && c.hasSecretFile() {
		c.noteVariablesIn(p.printed...)
		c.noteVariablesIn(own[min(c.printed, len(own)):]...)
	}
	switch {
	case c.traits&saving != 0, c.traits&teeing != 0 && c.hasSecretFile():
		c.omitWords(p.printed)
		p.printed = nil
	case redirected && c.printed < len(own) && (c.printed <= 1 || c.at(own[c.printed-2]) == "{") && (depth == 0 || c.textNamesWindowsShell()):
		c.omitWords(own[c.printed:])
	}

	replaces := c.traits&replacing != 0 || c.traits&interpreting == 0 && depth == 0 && slices.ContainsFunc(own, func(at span) bool {
		return containsAny(c.at(at), ".Replace(", ".replace(")
	})
	if replaces && c.textNamesSecretFile() && containsAny(strings.ToLower(c.text[c.words[0].start:min(len(c.text), c.words[len(c.words)-1].end+maxStatementGap)]), "set-content", "out-file", "writeall", ">") {
		c.omitWords(own)
	}
	if c.traits&(editing|interpreting) == 0 && len(p.edits) == 0 {
		return
	}
	// Without a file of secrets, an edit is ordinary work that an auditor wants to read.
	names := c.hasSecretFile()
	arguments := own[min(c.edits, len(own)):]
	switch {
	case c.traits&(editing|interpreting) == 0:
		if names && (redirected || c.traits&(saving|teeing) != 0) {
			c.dropEdits(p.edits)
			p.edits = nil
		}
	case names && (redirected || c.writesInPlace(arguments)):
		c.dropEdits(append(p.edits, arguments...))
		p.edits = nil
		if !redirected {
			c.omitWords(p.printed) // an ed script, or the text that inline code reads
			p.printed = nil
		}
	case piped:
		p.edits = append(p.edits, arguments...)
	}
}

// maxStatementGap is how far after a replacement, in bytes, the statement that saves its result is looked for.
const maxStatementGap = 1024

func (c *command) firstRedirection() int {
	if i := slices.IndexFunc(c.words, func(at span) bool { return isRedirection(c.at(at)) }); i >= 0 {
		return i
	}
	return len(c.words)
}

// redirectsOutput reports whether standard output goes to a file.
func (c *command) redirectsOutput() bool {
	for i, at := range c.words {
		file, redirects := strings.CutPrefix(strings.TrimLeft(c.at(at), "1*"), ">")
		if file = strings.TrimPrefix(file, ">"); file == "" && i+1 < len(c.words) {
			file = c.at(c.words[i+1])
		}
		if redirects && file != "" && !strings.HasPrefix(file, "/dev/") && !equalsAnyFold(file, "nul", "$null") {
			return true
		}
	}
	return false
}

// writesInPlace reports whether the arguments of an editor or an interpreter make it change a file.
func (c *command) writesInPlace(arguments []span) bool {
	if c.traits&editing != 0 && c.edits > 0 {
		switch program(c.at(c.words[c.edits-1])) {
		case "ed", "ex", "vi", "vim", "nvim", "sd", "augtool":
			return true
		}
	}
	return slices.ContainsFunc(arguments, func(at span) bool {
		word := c.at(at)
		if len(word) > 1 && word[0] == '-' && word[1] != '-' && strings.HasPrefix(strings.TrimLeft(word[1:], "0123456789Eaglnprswuz"), "i") {
			return true
		}
		switch word {
		case "--inplace", "--set", "--merge", "put", "-L", "-replace", "-insert":
			return true
		}
		return strings.HasPrefix(word, "--in-place") || strings.Contains(word, "print") && containsAny(word, `>"`, `> "`) ||
			c.traits&interpreting != 0 && containsAny(word, "write", "Write", "append", "dump(", "put_contents", "set_key", "file=", "puts", "inplace", "'>", `">`)
	})
}

// dropEdits cuts the arguments of an editor or an interpreter, but for options and file names. Of code that is simply
// quoted, only the string literals go.
func (c *command) dropEdits(arguments []span) {
	c.noteVariablesIn(arguments...)
	for _, at := range arguments {
		word, inside := c.at(at), c.unwrap(at)
		switch bare := c.at(inside); {
		case word[0] == '-':
			if start := skip(word, 0, isNameByte); start < len(word) {
				c.omitWords([]span{{at.end - len(strings.TrimPrefix(word[start:], "=")), at.end}})
			}
		case isFileName(bare), equalsAnyFold(word, "e", "ed", "eval", "put", "set", "w", "write", "inplace", "{}", "+", `\`):
		case inside == at && strings.Contains(word, "$("):
			c.omitWords([]span{at})
		case inside == at:
			c.omitQuotation(at)
		case c.traits&editing != 0 || !c.dropLiteralsOfCode(inside):
			c.omitQuotation(inside)
		}
	}
}

// dropLiteralsOfCode cuts the string literals of inline code, and reports false if it cannot tell them from the rest.
func (f *finder) dropLiteralsOfCode(code span) bool {
	text := f.at(code)
	// Perl, Ruby and JavaScript have other ways to quote.
	if !strings.Contains(text, "(") || containsAny(text, "`", "<<", "%q", "%Q", "%w", " q(", " q{", "qq", "=~") || hasAnyPrefix(text, "s/", "s|", "s#") ||
		containsAny(text, " s/", ";s/", " s|", " s#") {
		return false
	}
	literals, ok := stringLiterals(f.text, code)
	for _, at := range literals {
		if literal := f.at(at); !isFileName(strings.TrimLeft(literal, "> ")) && len(literal) > 2 && !equalsAnyFold(literal, "utf8", "utf-8", `\n`, "node:fs") {
			f.omitQuotation(at)
		}
	}
	return ok
}

// stringLiterals returns the insides of the quotations in a part of s, and whether all of them close.
func stringLiterals(s string, within span) (literals []span, ok bool) {
	s = s[:within.end]
	for i := within.start; i < len(s); i++ {
		if inside, end, ok := quoted(s, i); ok {
			if s[i] == '\'' && s[inside.end-1] == '\\' {
				return nil, false
			}
			literals, i = append(literals, inside), end-1
		} else if isQuote(s[i]) {
			return nil, false
		}
	}
	return literals, true
}

// dropValues cuts the content among the arguments of Set-Content and the like: -Value, or what follows the path.
func (c *command) dropValues(arguments []span) {
	isFlag := func(at span) bool { return c.text[at.start] == '-' && isLetter(byteAt(c.text, at.start+1)) }
	hasPath := slices.ContainsFunc(arguments, func(at span) bool {
		return equalsAnyFold(c.at(at), "-Path", "-LiteralPath", "-FilePath", "-Name", "-LP")
	})
	takesContent := !equalsAnyFold(program(c.at(c.words[c.edits-1])), "Out-File", "Tee-Object")
	for i := 0; i < len(arguments); i++ {
		word := c.at(arguments[i])
		name, _, attached := strings.Cut(word, ":")
		isValue := len(name) > 1 && hasPrefixFold("-Value", name) || len(name) > 3 && hasPrefixFold("-InputObject", name)
		switch {
		case isFlag(arguments[i]) && !isValue:
			if !attached && !equalsAnyFold(name, "-Force", "-NoNewline", "-Append", "-PassThru", "-AsByteStream", "-NoClobber") {
				i = c.argumentEnd(arguments, i+1) - 1
			}
		case !isValue && (!hasPath || !takesContent):
			hasPath, i = true, c.argumentEnd(arguments, i)-1
		default:
			start := arguments[i].start
			if isValue {
				start += len(name) + 1
			}
			if isValue && !attached {
				i++
			}
			if end := c.argumentEnd(arguments, i); i < end {
				value := span{start, arguments[end-1].end}
				if c.omitLiterals(value); c.hasSecretFile() {
					c.noteVariablesIn(value)
				}
				i = end - 1
			}
		}
	}
}

// argumentEnd returns the index after PowerShell's argument that starts at words[i], which brackets and commas may carry on.
func (f *finder) argumentEnd(words []span, i int) int {
	for reach := 0; i < len(words); i++ {
		at := words[i]
		if at.start >= reach && hasAnyPrefix(f.at(at), "(", "@(", "$(") {
			reach = closingBracket(f.text[:words[len(words)-1].end], at.start+strings.IndexByte(f.at(at), '(')+1)
		}
		if at.end > reach && f.text[at.end-1] != ',' && byteAt(f.text, skip(f.text, at.end, isBlank)) != ',' {
			return i + 1
		}
	}
	return len(words)
}

// omitWords cuts the literal text in words, unless savedText has done so.
func (f *finder) omitWords(words []span) {
	for len(words) > 0 {
		n := 1 // the words may come from several commands
		for n < len(words) && strings.Trim(f.text[words[n-1].end:words[n].start], " \t,") == "" {
			n++
		}
		if all := (span{words[0].start, words[n-1].end}); !strings.Contains(f.at(all), omittedText) {
			f.omitLiterals(all)
		}
		words = words[n:]
	}
}

// omitLiterals cuts the quotations and bare words in a part of the text. Variables, operators and commands in brackets stay.
func (f *finder) omitLiterals(within span) {
	s := f.text[:within.end]
	isBare := func(c byte) bool { return !isQuote(c) && strings.IndexByte("$(){},\n", c) < 0 }
	for i := within.start; i < len(s); {
		inside, end, isQuoted := quoted(s, i)
		switch c, next := s[i], byteAt(s, i+1); {
		case isQuoted:
			f.omitQuotation(inside)
		case c == '(' && (isLetter(next) || byteAt(s, i-1) == '$') && !isAlnum(byteAt(s, i-1)):
			end = closingBracket(s, i+1)
		case c == '`' && strings.Contains(s[i+1:], "`"):
			end = i + 2 + strings.IndexByte(s[i+1:], '`')
		case c == '$' || c == '-' && isLetter(next) || c == '.' && i > within.start && s[i-1] == ')':
			end = skip(s, i+1, func(c byte) bool { return isNameByte(c) || c == ':' || c == '{' || c == '}' })
		case c == '[' && strings.HasPrefix(s[skip(s, i+1, isNameByte):], "]::"):
			end = skip(s, skip(s, i+1, isNameByte)+len("]::"), isNameByte)
		case isSpace(c) || isQuote(c) || strings.IndexByte("(){},@+=", c) >= 0:
			end = i + 1
		default:
			end = skip(s, i, isBare)
			f.omitQuotation(span{i, max(i, skipBack(s, end, isSpace))})
		}
		i = end
	}
}

// omitQuotation cuts the inside of a quotation, but for the commands that are substituted in it.
func (f *finder) omitQuotation(inside span) {
	text, literal := f.at(inside), byteAt(f.text, inside.start-1) == '\''
	if harmless(text, literal) && !strings.ContainsAny(text, " =") && !hasAnyPrefix(text, "`n", "`r", "$(") {
		return
	}
	for s := f.text[:inside.end]; !literal; {
		length := strings.Index(s[inside.start:], "$(")
		if length < 0 {
			break
		}
		f.cut(inside.start, inside.start+length, omittedText)
		inside.start = min(inside.end, closingBracket(s, inside.start+length+len("$("))+1)
	}
	f.cut(inside.start, inside.end, omittedText)
}

// noteVariablesIn remembers that the variables in words, which go into a file of secrets, hold secrets.
func (f *finder) noteVariablesIn(words ...span) {
	for _, at := range words {
		for _, rest := range strings.Split(f.at(at), "$")[1:] {
			rest = strings.TrimPrefix(rest, "{")
			f.noteVariable("$" + rest[:skip(rest, 0, func(c byte) bool { return isAlnum(c) || c == '_' })])
		}
	}
}

func (c *command) hasSecretFile() bool {
	return c.secretFile.get(func() bool { return slices.ContainsFunc(c.words, c.mayNameSecretFile) })
}

// mayNameSecretFile reports whether a word is the name of a file of secrets, is code that has one as a string, or is a
// variable in a command that names one.
func (f *finder) mayNameSecretFile(at span) bool {
	at = f.unwrap(span{skip(f.text[:at.end], at.start, func(c byte) bool { return c == '>' }), at.end})
	word := strings.TrimPrefix(f.at(at), "of=") // dd's
	if isSecretFile(word) || (word == "{}" || strings.HasPrefix(word, "$") && !strings.Contains(word, " ")) && f.textNamesSecretFile() {
		return true
	}
	quote := strings.IndexAny(word, `"'`)
	return quote >= 0 && slices.ContainsFunc(strings.FieldsFunc(word[quote:], func(r rune) bool { return r == '"' || r == '\'' }), func(piece string) bool {
		return isSecretFile(strings.Trim(piece, `\> `))
	})
}

func (f *finder) textNamesSecretFile() bool {
	return f.namesSecretFile.get(func() bool {
		return slices.ContainsFunc(strings.FieldsFunc(f.text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;|&()<>,", r) }), isSecretFile)
	})
}

func (f *finder) textNamesWindowsShell() bool {
	return f.namesWindowsShell.get(func() bool { return containsAny(strings.ToLower(f.text), "powershell", "pwsh", "cmd /", "cmd.exe") })
}

// encodedCommand masks PowerShell's -EncodedCommand whole, if the command in it has anything to mask.
func (f *finder) encodedCommand(at span) {
	if script, ok := shell.DecodePowerShell(f.at(at)); ok && Command(script) != script {
		f.mask(at.start, at.end)
	}
}
