// Package agents is the table of the coding agents that hbledger knows. To add one, write a package that fills in an
// [adapter.Agent], and give it a row in [All].
package agents

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/claudecode"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/codex"
)

// All lists the agents in the order in which they are shown.
var All = []*adapter.Agent{
	claudecode.Agent,
	codex.Agent,
}

// Names lists the agents' names.
func Names() (names []string) {
	for _, agent := range All {
		names = append(names, agent.Name)
	}
	return names
}

// Installed lists the agents on this machine.
func Installed() (installed []*adapter.Agent) {
	for _, agent := range All {
		if agent.Installed() {
			installed = append(installed, agent)
		}
	}
	return installed
}

// Named returns the agent that has this name or program.
func Named(name string) (*adapter.Agent, error) {
	for _, agent := range All {
		if name == agent.Name || name == agent.Program {
			return agent, nil
		}
	}
	return nil, fmt.Errorf("there are no hooks for %q; choose %s", name, strings.Join(Names(), " or "))
}

// OfTranscript returns the agent in whose transcripts this line may stand, or nil.
func OfTranscript(line []byte) *adapter.Agent {
	for _, agent := range All {
		if agent.Transcripts.Recognizes(line) {
			return agent
		}
	}
	return nil
}

// ForHook returns the agent that gave a hook this input. Name is that of the agent whose settings have the hook, or empty.
// Others imitate Claude Code's input and even run its hooks, so only what none of them claims is Claude Code's.
func ForHook(name string, payload gjson.Result) (agent *adapter.Agent, err error) {
	agent, others := claudecode.Agent, slices.Concat(All, claudecode.Guests)
	if name != "" {
		if agent, err = Named(name); err != nil || agent != claudecode.Agent {
			return agent, err
		}
		others = claudecode.Guests
	}
	for _, other := range others {
		if other.Hooks.Recognizes != nil && other.Hooks.Recognizes(payload) {
			return other, nil
		}
	}
	return agent, nil
}
