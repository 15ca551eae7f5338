// Package shell infers the side effects of a shell command from its text.
//
// It parses the command as Bash (or, failing that, Zsh), follows what the text alone decides (the directory, plain
// variables, what is piped where) and looks each program up in tables. It runs nothing, and reads neither the file
// system nor the environment, so the same command in the same [Context] always gives the same effects.
//
// Every branch counts as taken. A program that the tables lack has no effect beyond being run, writing the file that
// its --output names and reaching the URLs among its operands; a command that cannot be read has the effect unknown; a
// path that cannot be resolved leaves its effect without a target. Nothing is redacted or shortened: that is for the caller.
package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/events"
)

// Past any of these limits, what is left of the command is unknown.
const (
	maxLength  = 256 << 10 // bytes in a command: what one event can hold
	maxDepth   = 64        // nested blocks, substitutions, wrappers and scripts
	maxOptions = 256       // options in one call
	maxEffects = 256       // effects with a target; later ones keep their type and risk
	maxWork    = 8 << 20   // bytes expanded and parsed again; loops and variables can multiply a short command
	stepWork   = 32        // what a statement or a word costs beside its bytes
)

// Classify returns the effects of a command: first the executeCommand itself, then what it implies, each once.
func Classify(command string, in Context) []events.Effect {
	return classify(command, in, func(s *session) word { return s.script(word{text: command}, word{}) })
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
	return classify(strings.Join(quoted, " "), in, func(s *session) word { return s.run(words, word{}) })
}

// File returns the effects of a tool that reads, writes or deletes path: the access itself, tagged guardConfig if it
// changes agent settings, git hooks or CI workflows, and then accessSecret if it reads credentials.
func File(access events.SideEffect, path string, in Context) []events.Effect {
	s := newSession(in)
	resolved := s.resolve(path)
	own := events.Effect{Type: access, Target: displayPath(resolved)}
	if own.Target == "" {
		own.Target = path // too long to resolve, but the tool did name it
	}
	switch {
	case access == events.ReadFile && s.holdsSecret(resolved):
		return []events.Effect{own, {Type: events.AccessSecret, Target: own.Target, Basis: events.Inferred}}
	case access != events.ReadFile && isGuard(access, resolved):
		own.Risk = []events.Risk{events.RiskGuardConfig}
	}
	return []events.Effect{own}
}

// MetLimit reports whether the effects say that part of their command went unread, because it was past a limit.
func MetLimit(effects []events.Effect) bool {
	return slices.ContainsFunc(effects, func(effect events.Effect) bool {
		return effect.Type == events.Unknown && effect.Basis == events.Inferred && matches("a command * limit|"+classifierFailed, effect.Target)
	})
}

// UnknownMachine is the machine of an effect that happens elsewhere, in a place that the command does not name.
const UnknownMachine = "unknown"

const classifierFailed = "a command that the classifier failed on"

func classify(command string, in Context, run func(*session) word) (effects []events.Effect) {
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
	} else {
		s.reveal(run(s))
	}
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
