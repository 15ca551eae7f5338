// Package agents is the table of the coding agents that hbledger knows. To add one, write a package that fills in an
// [adapter.Agent], and give it a row in [All].
package agents

import (
	"fmt"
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

// OfHook returns the agent that gave a hook this input. Others imitate Claude Code's, so that is the default.
func OfHook(payload gjson.Result) *adapter.Agent {
	for _, agent := range All {
		if agent.Hooks.Recognizes != nil && agent.Hooks.Recognizes(payload) {
			return agent
		}
	}
	return claudecode.Agent
}
