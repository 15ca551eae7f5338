package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/events"
)

// maxLoopItems is the longest list that a for loop is followed through item by item.
const maxLoopItems = 32

// The functions here take what a piece of the command has on its standard input, and return what it prints.

// script parses and follows shell source.
func (s *session) script(source, stdin word) word {
	if source.isDownload() {
		s.runDownload()
		return unresolved
	}
	if source.listing != 0 && !strings.Contains(source.text, " ") {
		source.text = hole
	}
	if !s.spend(len(source.text)) {
		return unresolved
	}
	defer func(outer word) { s.holeSource = outer }(s.holeSource)
	s.holeSource = word{secret: source.secret, accessed: source.accessed, listing: source.listing}
	text := strings.ToValidUTF8(strings.TrimPrefix(source.text, "\uFEFF"), "\uFFFD")
	stmts, ok := parse(text, syntax.LangBash)
	if !ok {
		if asZsh, ok := parse(text, syntax.LangZsh); ok {
			stmts = asZsh
		} else {
			s.unknown(doesNotParse) // a shell still runs the lines before the fault
			stmts = withQuoteClosed(text, stmts)
		}
	}
	return s.nested(func() word { return s.list(stmts, stdin) })
}

// withQuoteClosed returns what a command tries to do if all that it lacks is a closing quote, and else the fallback.
func withQuoteClosed(text string, fallback []*syntax.Stmt) []*syntax.Stmt {
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	for _, quote := range [...]string{"'", `"`} {
		if strings.Count(lastLine, quote)%2 == 1 {
			if stmts, ok := parse(text+quote, syntax.LangBash); ok {
				return stmts
			}
		}
	}
	return fallback
}

func parse(text string, language syntax.LangVariant) (stmts []*syntax.Stmt, ok bool) {
	ok = true
	for stmt, err := range syntax.NewParser(syntax.Variant(language)).StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			ok = false
		} else if ok {
			stmts = append(stmts, stmt)
		}
	}
	return stmts, ok
}

func (s *session) runDownload() {
	s.tagCommand(events.RiskRemoteCode)
	s.unknown("downloaded code")
}

func (s *session) list(stmts []*syntax.Stmt, stdin word) word {
	outs := make([]word, len(stmts))
	for i, stmt := range stmts {
		outs[i] = s.statement(stmt, stdin)
	}
	return s.join(outs, "")
}

func (s *session) statement(stmt *syntax.Stmt, stdin word) word {
	if !s.spend(0) {
		return unresolved
	}
	var sinks []sink
	for _, redirect := range stmt.Redirs {
		if to, ok := s.redirect(redirect, &stdin); ok {
			sinks = append(sinks, to)
		}
	}
	var out word
	if stmt.Background {
		s.background++
		out = s.subshell(func() word { return s.command(stmt.Cmd, stdin) })
		s.background--
	} else {
		out = s.command(stmt.Cmd, stdin)
	}
	return s.writeToAll(sinks, out)
}

// A sink is a file that standard output is sent to.
type sink struct {
	name    string // resolved before the command runs, which may change directory
	appends bool
	host    string // set instead of name for Bash's /dev/tcp
}

// writeToAll sends out to the sinks, and returns what is left to show.
func (s *session) writeToAll(sinks []sink, out word) word {
	for _, to := range sinks {
		s.writeTo(to, out)
	}
	if sinks != nil {
		return word{}
	}
	return out
}

func (s *session) writeTo(to sink, out word) {
	if to.name == "/dev/null" {
		return
	}
	if to.name == "" {
		s.send(to.host, out)
		return
	}
	s.noteSaved(to.name, out)
	if out.committed == to.name && !to.appends {
		s.accessFile(events.WriteFile, to.name, s.discarding()...)
	}
	if earlier, ok := s.files[to.name]; to.appends && ok {
		out = s.join([]word{earlier, out}, "")
	} else if to.appends {
		out = out.withoutText()
	}
	if to.name != hole {
		s.files[to.name] = out
		s.remember(to.name, out)
	}
}

// redirect records a redirection's effect. It replaces stdin, or returns where standard output goes.
func (s *session) redirect(r *syntax.Redirect, stdin *word) (sink, bool) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		*stdin = s.hereDocument(r)
		return sink{}, false
	}
	file := s.expand(r.Word)
	if socket, ok := cutAnyPrefix(file.text, "/dev/tcp/", "/dev/udp/"); ok && r.Op != syntax.WordHdoc {
		s.add(events.NetworkAccess, Host(socket))
		return sink{host: Host(socket)}, r.N == nil && strings.HasPrefix(r.Op.String(), ">")
	}
	switch r.Op {
	case syntax.WordHdoc:
		*stdin = file
	case syntax.RdrIn:
		*stdin = s.read(file)
	case syntax.DplIn:
	default:
		if r.Op == syntax.DplOut && (r.N != nil || !file.known() || strings.Trim(file.text, "0123456789-") == "") {
			break
		}
		s.access(events.WriteFile, file)
		if r.N == nil || r.N.Value == "1" {
			return sink{name: cmp.Or(s.resolve(file.text), hole), appends: strings.Contains(r.Op.String(), ">>")}, true
		}
	}
	return sink{}, false
}

func (s *session) command(cmd syntax.Command, stdin word) word {
	switch cmd := cmd.(type) {
	case nil:
		return stdin // $(< file)
	case *syntax.CallExpr:
		return s.simple(cmd, stdin)
	case *syntax.BinaryCmd:
		return s.chain(cmd, stdin)
	case *syntax.Block:
		return s.nested(func() word { return s.list(cmd.Stmts, stdin) })
	case *syntax.Subshell:
		return s.subshell(func() word { return s.list(cmd.Stmts, stdin) })
	case *syntax.IfClause:
		var outs []word
		for ; cmd != nil; cmd = cmd.Else {
			outs = append(outs, s.branch(cmd.Cond, cmd.Then, stdin))
		}
		return s.join(outs, "")
	case *syntax.WhileClause:
		return s.branch(cmd.Cond, cmd.Do, stdin)
	case *syntax.CaseClause:
		s.expand(cmd.Word)
		var outs []word
		for _, item := range cmd.Items {
			outs = append(outs, s.branch(nil, item.Stmts, stdin))
		}
		return s.join(outs, "")
	case *syntax.ForClause:
		return s.nested(func() word { return s.loop(cmd, stdin) })
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			s.funcs[cmd.Name.Value] = cmd.Body
			return word{}
		}
	case *syntax.DeclClause:
		if listed("export declare typeset", cmd.Variant.Value) && !slices.ContainsFunc(cmd.Args, namesSomething) {
			return environment
		}
		for _, assign := range cmd.Args {
			s.assign(assign)
		}
		return word{}
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return s.nested(func() word { return s.statement(cmd.Stmt, stdin) })
		}
	}
	s.followInside(cmd)
	return unresolved
}

// namesSomething is false of the options with which export and declare still list the environment.
func namesSomething(arg *syntax.Assign) bool {
	return arg.Name != nil || arg.Value == nil || !listed("-p -x -px -xp", arg.Value.Lit())
}

// followInside follows the commands inside a node that has no meaning of its own here, such as a test or arithmetic.
func (s *session) followInside(node syntax.Node) {
	syntax.Walk(node, func(n syntax.Node) bool {
		stmt, ok := n.(*syntax.Stmt)
		if ok {
			s.subshell(func() word { return s.statement(stmt, word{}) })
		}
		return !ok && (n == nil || s.spend(0))
	})
}

func (s *session) branch(condition, body []*syntax.Stmt, stdin word) word {
	s.reveal(s.nested(func() word { return s.list(condition, stdin) }))
	return s.conditionally(func() word { return s.list(body, stdin) })
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// chain follows a pipeline, or a list joined by && and ||. The parser nests these to the left, however long they are.
func (s *session) chain(last *syntax.BinaryCmd, stdin word) word {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		inner, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || len(left.Redirs) > 0 || isPipe(inner.Op) != isPipe(last.Op) {
			break
		}
		links = append(links, inner)
	}
	slices.Reverse(links)
	if isPipe(last.Op) {
		out := s.subshell(func() word { return s.statement(links[0].X, stdin) })
		for _, link := range links {
			out = s.subshell(func() word { return s.statement(link.Y, out) })
		}
		return out
	}
	outs := []word{s.nested(func() word { return s.statement(links[0].X, stdin) })}
	for _, link := range links {
		follow := s.nested
		if link.Op == syntax.OrStmt {
			follow = s.conditionally
		}
		outs = append(outs, follow(func() word { return s.statement(link.Y, stdin) }))
	}
	return s.join(outs, "")
}

func (s *session) loop(loop *syntax.ForClause, stdin word) word {
	over, ok := loop.Loop.(*syntax.WordIter)
	if !ok || over.Name == nil {
		s.followInside(loop.Loop)
		return s.branch(nil, loop.Do, stdin)
	}
	items := s.fields(over.Items)
	if len(items) == 0 || len(items) > maxLoopItems {
		items = []word{unresolved}
	}
	outs := make([]word, len(items))
	for i, item := range items {
		s.set(over.Name.Value, item)
		outs[i] = s.list(loop.Do, stdin)
	}
	return s.join(outs, "")
}

func (s *session) simple(cmd *syntax.CallExpr, stdin word) word {
	argv, mark := s.fields(cmd.Args), len(s.undo)
	for _, assign := range cmd.Assigns {
		s.assign(assign)
	}
	if len(argv) == 0 {
		for _, changed := range s.undo[mark:] {
			s.noteAssigned(s.get(changed.name))
		}
		return word{}
	}
	var out word
	if body, defined := s.funcs[argv[0].text]; body != nil {
		out = s.callFunction(body, argv, stdin)
	} else if defined && s.background > 0 && len(argv) == 1 && stdin.text != "" {
		s.add(events.ExecuteCommand, "fork bomb", events.RiskDiscard) // it pipes into itself in the background
	} else if alias, ok := s.aliases[argv[0].text]; ok {
		out = s.run(append(s.split(alias), argv[1:]...), stdin)
	} else {
		out = s.run(argv, stdin)
	}
	if len(cmd.Assigns) > 0 {
		s.rewind(mark)
	}
	return out
}

func (s *session) callFunction(body *syntax.Stmt, argv []word, stdin word) word {
	outer := s.vars["@"]
	s.set("@", argv[1:]...)
	s.funcs[argv[0].text] = nil // once through a recursive function shows all that it does
	out := s.nested(func() word { return s.statement(body, stdin) })
	s.funcs[argv[0].text], s.vars["@"] = body, outer
	return out
}

func (s *session) assign(assign *syntax.Assign) {
	switch {
	case assign.Name == nil || assign.Naked:
		s.expand(assign.Value)
	case assign.Append || assign.Index != nil:
		s.followInside(assign)
		s.set(assign.Name.Value, unresolved)
	case assign.Array != nil:
		var values []word
		for _, element := range assign.Array.Elems {
			if element.Value != nil {
				values = append(values, s.fields([]*syntax.Word{element.Value})...)
			}
		}
		s.set(assign.Name.Value, values...)
	default:
		s.setPlain(assign.Name.Value, s.expand(assign.Value))
	}
}

// setPlain assigns one value. A secret is not carried into targets, where redaction could no longer tell what it is.
func (s *session) setPlain(name string, value word) {
	if isSecretName(name) && !matches("file:*|sqlite*", value.text) && value.text != hole {
		value = value.withText(withoutCredentials(value.text))
	}
	s.set(name, value)
}

// withoutCredentials returns the host and the database of a database's URL, and nothing of any other secret.
func withoutCredentials(secret string) string {
	scheme, rest, _ := strings.Cut(secret, "://")
	if !matches("postgres*|mysql*|mariadb|redis*|mongodb*|sqlserver", scheme) || Host(secret) == "" {
		return hole
	}
	_, database, _ := strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "/")
	database, _, _ = strings.Cut(database, "?")
	return scheme + "://" + Host(secret) + "/" + database
}
