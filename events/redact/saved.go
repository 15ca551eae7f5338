package redact

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// savedText finds the literal text that echo or printf puts into a file, in a script that stands at offset in the
// command. Variables and substitutions in it stay, so that no command is hidden.
func savedText(script string, offset, depth int) (found []span) {
	prints := strings.Contains(script, "echo") || strings.Contains(script, "printf")
	if !prints || !strings.Contains(script, ">") && !strings.Contains(script, "tee") || len(script) > maxParsedBytes || depth > maxNesting {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	saving := []bool{false} // for each open node, whether what it prints ends in a file
	syntax.Walk(file, func(node syntax.Node) bool {
		saved := saving[len(saving)-1]
		switch node := node.(type) {
		case nil:
			saving = saving[:len(saving)-1]
			return true
		case *syntax.Stmt:
			saved = saved || savesOutput(node)
		case *syntax.BinaryCmd:
			saved = saved || (node.Op == syntax.Pipe || node.Op == syntax.PipeAll) && savesOutput(node.Y)
		case *syntax.CmdSubst, *syntax.ProcSubst:
			saved = false
		case *syntax.CallExpr:
			if printed := argumentsOf(node, "echo", "printf"); saved && printed != nil {
				for _, at := range literals(script, printed) {
					found = append(found, span{offset + at.start, offset + at.end})
				}
			}
			for _, at := range quotedScripts(script, node) {
				found = append(found, savedText(script[at.start:at.end], offset+at.start, depth+1)...)
			}
		}
		saving = append(saving, saved)
		return true
	})
	return found
}

func savesOutput(statement *syntax.Stmt) bool {
	isFile := func(w *syntax.Word) bool { return !strings.HasPrefix(w.Lit(), "/dev/") }
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok && slices.ContainsFunc(argumentsOf(call, "tee"), isFile) {
		return true
	}
	return slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool {
		return slices.Contains([]string{">", ">>", ">|", "&>", "&>>"}, r.Op.String()) && (r.N == nil || r.N.Value == "1") && isFile(r.Word)
	})
}

// argumentsOf returns what follows the short options of a call, if it is to one of the programs.
func argumentsOf(call *syntax.CallExpr, programs ...string) []*syntax.Word {
	skipping := func(words []*syntax.Word, names ...string) []*syntax.Word {
		for len(words) > 0 && (slices.Contains(names, words[0].Lit()) || len(words[0].Lit()) <= 3 && strings.HasPrefix(words[0].Lit(), "-")) {
			words = words[1:]
		}
		return words
	}
	words := skipping(call.Args, "sudo", "command", "builtin")
	if len(words) == 0 || !slices.Contains(programs, program(words[0].Lit())) {
		return nil
	}
	return skipping(words[1:])
}

// literals returns the literal parts of words, joined where only blanks part them.
func literals(script string, words []*syntax.Word) (found []span) {
	add := func(at span) {
		if last := len(found) - 1; last >= 0 && found[last].end <= at.start && strings.Trim(script[found[last].end:at.start], " \t") == "" {
			found[last].end = at.end
		} else if at.start < at.end {
			found = append(found, at)
		}
	}
	for _, word := range words {
		syntax.Walk(word, func(node syntax.Node) bool {
			switch node.(type) {
			case *syntax.Lit:
				add(extent(script, node))
			case *syntax.SglQuoted:
				add(insideQuotes(script, node))
			case *syntax.Word, *syntax.DblQuoted:
				return true
			}
			return false
		})
	}
	return found
}

// quotedScripts returns the quotations that a call hands to a shell: after -c, or to ssh.
func quotedScripts(script string, call *syntax.CallExpr) (found []span) {
	for i := 1; i < len(call.Args); i++ {
		before, parts := call.Args[i-1].Lit(), call.Args[i].Parts
		if len(parts) == 1 && (strings.HasPrefix(before, "-") && strings.HasSuffix(before, "c") || call.Args[0].Lit() == "ssh") {
			switch parts[0].(type) {
			case *syntax.SglQuoted, *syntax.DblQuoted:
				found = append(found, insideQuotes(script, parts[0]))
			}
		}
	}
	return found
}

func extent(script string, node syntax.Node) span {
	end := min(int(node.End().Offset()), len(script))
	return span{min(int(node.Pos().Offset()), end), end}
}

func insideQuotes(script string, node syntax.Node) span {
	at := extent(script, node)
	start := at.start + strings.IndexAny(script[at.start:at.end], `'"`) + 1
	return span{start, max(start, at.end-1)}
}
