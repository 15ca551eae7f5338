// Package shell infers the side effects of a shell command from its text.
//
// It parses the command as Bash (or, failing that, Zsh), follows what the text alone decides (the directory, plain
// variables, what is piped where) and looks each program up in tables. It runs nothing, and knows of the file system
// and the environment only what its [Context] says.
//
// Every branch counts as taken. A program that the tables lack has no effect beyond being run, writing the file that
// its --output names and reaching the URLs among its operands; a command that cannot be read has the effect unknown; a
// path that is partly known is a glob, and one that is not known leaves its effect without a target. Nothing is redacted
// or shortened: that is for the caller.
package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/events"
)

// Past any of these limits, what is left of the command is unknown, and [MetLimit] says so.
const (
	maxLength  = 1 << 20  // bytes in a command, which is more than a model writes in one call
	maxDepth   = 64       // nested blocks, substitutions, wrappers and scripts
	maxOptions = 256      // options in one call
	maxEffects = 256      // effects with a target; later ones keep their type and risk
	maxWork    = 16 << 20 // bytes expanded and parsed again; loops and variables can multiply a short command
	stepWork   = 32       // what a statement or a word costs beside its bytes
)

// Classify returns the effects of a command: first the executeCommand itself, then what it implies, each once.
func Classify(command string, in Context) []events.Effect {
	return classify(command, in, func(s *session, source word) word { return s.script(source, word{}) })
}

// ClassifyArgs is [Classify] for a program that is run without a shell, so that nothing in argv is expanded.
// Where argv only hands a script to a shell, as in bash -lc SCRIPT, the executeCommand's target is that script.
func ClassifyArgs(argv []string, in Context) []events.Effect {
	if len(argv) == 3 && isShell(programName(argv[0])) && (argv[1] == "-c" || argv[1] == "-lc") {
		return Classify(argv[2], in)
	}
	words, quoted := make([]word, len(argv)), make([]string, len(argv))
	for i, arg := range argv {
		words[i], quoted[i] = word{text: arg}, quote(arg)
	}
	return classify(strings.Join(quoted, " "), in, func(s *session, _ word) word { return s.run(words, word{}) })
}

// File returns the effects of a tool that reads, writes or deletes path: the access itself, with the tags that its
// place gives it, and then accessSecret if it reads credentials.
func File(access events.SideEffect, path string, in Context) []events.Effect {
	s := newSession(in)
	name := s.resolve(path)
	s.reveal(s.accessFile(access, name))
	if len(s.effects) == 0 || s.effects[0].Type != access {
		return []events.Effect{{Type: access, Target: path}}
	}
	s.effects[0].Basis = ""
	if s.effects[0].Target == "" {
		s.effects[0].Target = path // too long to resolve, but the tool did name it
	}
	return s.effects
}

// Wrote notes the text that a tool put into a file, for a later command that runs it. It asks for the text
// only if the file is a script.
func Wrote(path string, text func() string, in Context) {
	if isScript(path) {
		s := newSession(in)
		s.rememberScript(s.resolve(path), text())
	}
}

// Fetch returns the effect of a tool that fetches a URL: an access to its host, tagged exfiltrate if the URL holds
// a key of some other service.
func Fetch(url string) events.Effect {
	effect := events.Effect{Type: events.NetworkAccess, Target: Host(url)}
	if spelledOutKeys(url) != nil && newSession(Context{}).leaks(effect.Target, word{text: url}) {
		effect.Risk = []events.Risk{events.RiskExfiltrate}
	}
	return effect
}

// MetLimit reports whether the effects say that part of their command went unread, because it was past a limit.
func MetLimit(effects []events.Effect) bool {
	return slices.ContainsFunc(effects, func(effect events.Effect) bool {
		return effect.Type == events.Unknown && effect.Basis == events.Inferred && matches("a command * limit|"+classifierFailed, effect.Target)
	})
}

// UnknownMachine is the machine of an effect that happens elsewhere, in a place that the command does not name.
const UnknownMachine = "unknown"

// Targets of the effect unknown.
const (
	classifierFailed = "a command that the classifier failed on"
	doesNotParse     = "a command that does not parse"
	nestedTooDeep    = "a command nested past the limit"
)

func classify(command string, in Context, run func(s *session, source word) word) (effects []events.Effect) {
	s := newSession(in)
	s.effects = []events.Effect{{Type: events.ExecuteCommand, Target: command}}
	// A hook that crashed would let the call through unrecorded.
	defer func() {
		if recover() != nil {
			s.unknown(classifierFailed)
			effects = s.effects
		}
	}()
	if len(command) > maxLength {
		s.unknown("a command over the length limit")
	}
	s.reveal(run(s, word{text: command[:min(len(command), maxLength)]}))
	return s.effects
}

func quote(arg string) string {
	if arg != "" && !strings.ContainsAny(arg, " \t\r\n'\"\\$`;&|<>()*?[]{}#~!") {
		return arg
	}
	if quoted, err := syntax.Quote(arg, syntax.LangBash); err == nil {
		return quoted
	}
	return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
}
