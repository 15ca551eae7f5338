// Package toolcall is what the agents' adapters and the Go SDK share about one call of a tool: how its effects are
// resolved on this machine, and the form in which they may be recorded.
package toolcall

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
)

// These limits keep every event under events.MaxEventBytes, even if JSON escapes each byte as six.
const (
	maxTargetBytes = 32 << 10
	maxNameBytes   = 200
	maxInputBytes  = 8 << 10 // of what an approver is shown beside a command
)

// cutMark ends a target that was too long. Its brackets keep a "*" in a declaration from matching what is lost.
const cutMark = " <cut>"

// IsPartial reports whether a target that [Safe] has returned lacks more than its secrets, such as a here-document's body.
func IsPartial(target string) bool {
	return strings.HasSuffix(target, cutMark) || strings.Contains(target, "[OMITTED]")
}

// Safe returns the effects of one call as they may be recorded: masked, bounded, and each once.
func Safe(effects []events.Effect) []events.Effect {
	type identity struct {
		kind                            events.SideEffect
		target, machine, branch, commit string
	}
	masked := slices.Clone(effects)
	redact.Call(masked)
	safe, index := masked[:0], make(map[identity]int, len(masked))
	for _, effect := range masked {
		if len(effect.Target) > maxTargetBytes {
			effect.Target = effect.Target[:maxTargetBytes] + cutMark
		}
		effect.Target, effect.Machine, effect.Branch, effect.Commit = Text(effect.Target), Name(effect.Machine), Name(effect.Branch), Name(effect.Commit)
		key := identity{effect.Type, effect.Target, effect.Machine, effect.Branch, effect.Commit}
		if i, seen := index[key]; seen {
			safe[i].Risk = joinRisks(safe[i].Risk, effect.Risk)
		} else {
			index[key], safe = len(safe), append(safe, effect)
		}
	}
	return safe
}

// joinRisks returns the tags of two effects that are recorded as one, which is routine only if both are.
func joinRisks(a, b []events.Risk) (joined []events.Risk) {
	for _, risk := range slices.Concat(a, b) {
		if !slices.Contains(joined, risk) && (risk != events.RiskRoutine || slices.Contains(a, risk) && slices.Contains(b, risk)) {
			joined = append(joined, risk)
		}
	}
	return joined
}

// Name returns an identifier as it may be recorded.
func Name(name string) string { return Text(name[:min(len(name), maxNameBytes)]) }

// Text returns text as the ledger will give it back, in memory of its own.
func Text(text string) string { return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) }
