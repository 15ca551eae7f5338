package adapter

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// These limits keep every event under events.MaxEventBytes, even if JSON escapes each byte as six.
const (
	maxTargetBytes = 32 << 10
	maxNameBytes   = 200
	maxPathBytes   = 4 << 10
)

// cutMark ends a target that was too long. Its brackets keep a "*" in a declaration from matching what is lost.
const cutMark = " <cut>"

// Safe returns effects as they may be recorded: redacted, bounded, and each once, with the outcome that is
// known of it.
func Safe(effects []events.Effect) []events.Effect {
	type act struct {
		kind   events.SideEffect
		target string
	}
	safe := make([]events.Effect, 0, len(effects))
	index := make(map[act]int, len(effects))
	for _, effect := range effects {
		if effect.Target = redact.Command(effect.Target); len(effect.Target) > maxTargetBytes {
			effect.Target = effect.Target[:maxTargetBytes] + cutMark
		}
		effect.Target = own(effect.Target)
		key := act{effect.Type, effect.Target}
		i, seen := index[key]
		if !seen {
			index[key] = len(safe)
			safe = append(safe, effect)
			continue
		}
		if effect.Outcome != "" && safe[i].Outcome != events.Succeeded {
			safe[i].Outcome, safe[i].Basis = effect.Outcome, effect.Basis
		}
		for _, risk := range effect.Risk {
			if !slices.Contains(safe[i].Risk, risk) {
				safe[i].Risk = append(slices.Clip(safe[i].Risk), risk)
			}
		}
	}
	return safe
}

// Name returns an identifier as it may be recorded.
func Name(name string) string { return own(name[:min(len(name), maxNameBytes)]) }

// Path returns a folder's name as it may be recorded.
func Path(path string) string { return own(redact.Text(path[:min(len(path), maxPathBytes)])) }

// own returns text as the ledger will give it back, in memory of its own.
func own(text string) string { return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) }

// Unknown is the effect of a tool that we do not know, or whose input cannot be read. Only the name is kept, because
// the input could be anything.
func Unknown(tool string) []events.Effect {
	return []events.Effect{{Type: events.Unknown, Target: tool}}
}

// Command is the effects of a tool that runs a shell.
func Command(tool, command string, in shell.Context) []events.Effect {
	if command == "" {
		return Unknown(tool)
	}
	return shell.Classify(command, in)
}

// File is the effects of a tool that reads, writes or deletes one file.
func File(access events.SideEffect, path string, in shell.Context) []events.Effect {
	if path == "" {
		return []events.Effect{{Type: access}}
	}
	return shell.File(access, path, in)
}

// Fetch is the effect of a tool that fetches url. The query is left out: it holds what was searched for, and tokens
// under names that no rule knows.
func Fetch(url string) []events.Effect {
	url = redact.Text(url) // first, because a password may hold either mark
	if end := strings.IndexAny(url, "?#"); end >= 0 {
		url = url[:end]
	}
	return []events.Effect{{Type: events.NetworkAccess, Target: url}}
}

// Has reports whether effects has one of the given type.
func Has(effects []events.Effect, kind events.SideEffect) bool {
	return slices.ContainsFunc(effects, func(effect events.Effect) bool { return effect.Type == kind })
}
