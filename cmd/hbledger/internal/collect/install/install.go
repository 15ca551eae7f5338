// Package install works out which hooks each agent needs, and the changes to its settings that add or remove them.
package install

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

// Target chooses the settings files: by default, the user's.
type Target struct {
	// Agents are names. With none, it is up to the function.
	Agents []string
	// Project chooses those of the working directory, and File one file of one agent.
	Project bool
	File    string
}

// Change is an edit of one agent's settings that is yet to be made.
type Change struct {
	Agent *adapter.Agent
	*settings.Change
}

// Add plans to give the agents, or else those on this machine, hooks that run this binary with these flags. Paths among
// them must be absolute, since the agent has its own working directory.
func Add(target Target, flags []string, enforce bool) ([]Change, error) {
	present := slices.DeleteFunc(slices.Clone(agents.All), func(agent *adapter.Agent) bool { return !agent.Installed() })
	chosen, err := target.choose(present)
	if err != nil {
		return nil, err
	} else if len(chosen) == 0 {
		return nil, fmt.Errorf("found no coding agent; name one, as in `hbledger hook install %s`", agents.All[0].Name)
	}
	words, err := quote(append([]string{thisBinary()}, flags...))
	if err != nil {
		return nil, err
	} else if strings.Contains(filepath.ToSlash(words[0]), "/go-build") && !strings.HasSuffix(words[0], ".test") {
		return nil, errors.New("`go run` removes this binary, so hooks could not call it; use `go install ./cmd/hbledger` first")
	}
	return target.plan(chosen, func(agent *adapter.Agent) []settings.Hook {
		return hooksOf(agent, words[0]+" hook --runtime "+agent.Name+" "+strings.Join(words[1:], " "), enforce)
	})
}

// Remove plans to take the hooks out of the settings of the agents, or else of all.
func Remove(target Target) ([]Change, error) {
	chosen, err := target.choose(agents.All)
	if err != nil {
		return nil, err
	}
	return target.plan(chosen, func(*adapter.Agent) []settings.Hook { return nil })
}

func hooksOf(agent *adapter.Agent, command string, enforce bool) (hooks []settings.Hook) {
	if enforce {
		// A missing or killed binary would otherwise let the call proceed.
		hooks = append(hooks, settings.Hook{Event: agent.Hooks.BeforeCall, Matcher: "*", Command: command + " --enforce || exit 2"})
	}
	for _, event := range agent.Hooks.AfterCall {
		hooks = append(hooks, settings.Hook{Event: event, Matcher: "*", Command: command})
	}
	for _, event := range agent.Hooks.AfterTurn {
		hooks = append(hooks, settings.Hook{Event: event, Command: command})
	}
	return hooks
}

func (t Target) choose(otherwise []*adapter.Agent) (chosen []*adapter.Agent, err error) {
	for _, name := range t.Agents {
		agent, err := agents.Named(name)
		if err != nil {
			return nil, err
		} else if !slices.Contains(chosen, agent) {
			chosen = append(chosen, agent)
		}
	}
	if t.File != "" && len(chosen) != 1 {
		return nil, fmt.Errorf("--settings needs the name of one agent: %s", strings.Join(agents.Names(), " or "))
	} else if chosen == nil {
		return otherwise, nil
	}
	return chosen, nil
}

func (t Target) path(agent *adapter.Agent) (string, error) {
	switch {
	case t.File != "":
		return filepath.Abs(t.File)
	case t.Project:
		return filepath.Abs(filepath.Join(agent.Folder, agent.Hooks.ProjectFile))
	}
	folder, err := agent.UserFolder()
	return filepath.Join(folder, agent.Hooks.UserFile), err
}

// plan reads every file before any is changed.
func (t Target) plan(chosen []*adapter.Agent, wanted func(*adapter.Agent) []settings.Hook) (changes []Change, err error) {
	for _, agent := range chosen {
		path, err := t.path(agent)
		if err != nil {
			return nil, err
		}
		change, err := settings.Plan(path, agent.Hooks.Format, wanted(agent))
		if err != nil {
			return nil, err
		}
		changes = append(changes, Change{agent, change})
	}
	return changes, nil
}

func quote(words []string) (quoted []string, err error) {
	for _, word := range words {
		if runtime.GOOS == "windows" { // for Git Bash and cmd alike
			if word = filepath.ToSlash(word); strings.ContainsAny(word, " &()'") {
				word = `"` + word + `"`
			}
		} else if word, err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return nil, err
		}
		quoted = append(quoted, word)
	}
	return quoted, nil
}

// thisBinary prefers the name that the binary was called by, because a package manager's link outlasts an upgrade.
func thisBinary() string {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		if path, err = filepath.Abs(path); err == nil {
			return path
		}
	}
	path, _ := os.Executable()
	return cmp.Or(path, "hbledger")
}
