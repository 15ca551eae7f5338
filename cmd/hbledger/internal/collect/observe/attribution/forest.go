// Package attribution says whose each traced process is: the command's, an agent's own, or that of one of the agent's calls.
//
// Each program that an agent starts, and that is no part of the agent, is the root of a [Tree]. A tree is a tool call's if its
// root is the shell in which that agent wraps a command. It is paired with the call that the agent reported by the call's
// ID where the agent passes that on, and otherwise by the command's text. Nothing in this package is safe for concurrent use.
package attribution

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// Forest holds the trees of one observed command.
type Forest struct {
	// Known lists the agents to look out for.
	Known []*adapter.Agent
	// NewMachine returns what the groups of one run share. An empty folder stands for the observer's own.
	NewMachine func(workspace, home string) *effects.Machine

	// Trees has those that have processes or effects left. The first is the command's own, outside any agent.
	Trees  []*Tree
	Agents []*Agent

	processes map[int]*Process
}

// Tree is a process and those of its descendants that have the same owner.
type Tree struct {
	*effects.Group
	// Agent is nil for the command's own tree.
	Agent *Agent
	// IsHook says that it is one of hbledger's hooks, and so has no effects.
	IsHook bool
	// CallID is the one that the agent gave its processes, if any.
	CallID string

	machine *effects.Machine
	// isCall says that it has the form of a tool call, and command is the key of that call's command.
	isCall          bool
	command         string
	call            *Call
	start, end      time.Time
	running, starts int
	// startsHook says that its root is a shell whose script begins with one of hbledger's hooks.
	startsHook bool
}

// Ended reports whether all its processes have.
func (t *Tree) Ended() bool { return t.running == 0 }

// IsOver reports whether its effects need wait no longer. A helper's may be those of a tool whose report is yet to come.
func (t *Tree) IsOver() bool { return t.Ended() && (t.Kind != effects.Helper || t.Agent.Finished) }

// WantsRead is as for a [tracer.Handler].
func (t *Tree) WantsRead(real string) bool { return !t.IsHook && t.machine.WantsRead(real) }

// Process is one that is running.
type Process struct {
	*effects.Process
	Tree *Tree
}

// Process returns a process by its ID. One that is not known counts as the command's own.
func (f *Forest) Process(pid int) *Process {
	if f.processes[pid] == nil {
		f.Forked(pid, 0)
	}
	return f.processes[pid]
}

// Running returns the processes that have not ended.
func (f *Forest) Running() map[int]*Process { return f.processes }

// Forked adds a process to its parent's tree.
func (f *Forest) Forked(pid, parent int) {
	if f.processes == nil {
		f.processes = map[int]*Process{}
		f.newTree(nil, f.NewMachine("", ""), effects.Work)
	}
	p, tree := &Process{Process: new(effects.Process)}, f.Trees[0]
	if from := f.processes[parent]; from != nil {
		p.Process, tree = from.Fork(), from.Tree
	}
	f.processes[pid] = p
	p.join(tree)
}

// Exited records what waited for a process's exit status.
func (f *Forest) Exited(pid int, succeeded bool) {
	p := f.Process(pid)
	if succeeded {
		p.Tree.Exited(p.Process, "")
	} else {
		p.Tree.Exited(p.Process, events.Failed)
	}
	p.join(nil)
	delete(f.processes, pid)
}

func (p *Process) join(tree *Tree) {
	if old := p.Tree; old != nil {
		old.running, old.end = old.running-1, old.machine.Now()
	}
	if p.Tree = tree; tree != nil {
		tree.running++
	}
}

func (f *Forest) newTree(agent *Agent, machine *effects.Machine, kind effects.Kind) *Tree {
	tree := &Tree{Group: machine.NewGroup(kind), Agent: agent, machine: machine, start: machine.Now()}
	f.Trees = append(f.Trees, tree)
	return tree
}

// Waiting counts the effects that have not been taken.
func (f *Forest) Waiting() (count int) {
	for _, tree := range f.Trees {
		count += tree.Len()
	}
	return count
}

// Prune forgets the trees that are done with, and the agents that have no others.
func (f *Forest) Prune() {
	remaining := map[*Agent]bool{}
	f.Trees = slices.DeleteFunc(f.Trees, func(t *Tree) bool {
		done := t.Agent != nil && t.Ended() && (t.Len() == 0 || t.IsHook)
		remaining[t.Agent] = remaining[t.Agent] || !done
		return done
	})
	f.Agents = slices.DeleteFunc(f.Agents, func(a *Agent) bool { return !remaining[a] && a.Finished })
}

// Started decides whose a process is now that it runs a program, and records that.
func (f *Forest) Started(pid int, program tracer.Program) {
	p, command := f.Process(pid), effects.Command(program)
	f.move(p, effects.PlainName(command[0]), program)
	tree, agent := p.Tree, p.Tree.Agent
	if tree.starts++; agent == nil {
		tree.Started(p.Process, program)
		return
	}
	script, isScript := effects.Script(program.Args)
	recorded, identified := true, p.Fork()
	tree.machine.Identify(identified, program)
	switch {
	case tree == agent.Own:
		agent.noteOwn(program, len(command) < len(program.Args))
		recorded = false
	case tree.IsHook:
		return
	case (tree.starts == 1 || tree.starts == 2 && tree.startsHook) && tree.machine.IsHbledger(identified) && isHookCommand(program.Args):
		// Only this process goes unrecorded, and not what its shell does next.
		p.join(f.newTree(agent, tree.machine, effects.Service))
		p.Tree.IsHook = true
		return
	case tree.isCall && tree.command == "" && isScript:
		text, _ := agent.Processes.Command(program.Args, script)
		program.Args, recorded = []string{program.Args[0], "-c", text}, text != ""
		tree.command = effects.CommandKey(toolcall.Safe([]events.Effect{{Type: events.ExecuteCommand, Target: text}})[0].Target)
	case tree.Kind == effects.Helper && agent.isHelper(command), effects.MatchesAny(agent.callPrograms, command[0]):
		recorded = false
	}
	if recorded && (tree.starts > 1 || !tree.startsHook) {
		tree.Started(p.Process, program)
	} else {
		tree.machine.Identify(p.Process, program)
	}
}

// move gives a process another tree if its program is an agent, or is started by an agent and is no part of it.
func (f *Forest) move(p *Process, name string, program tracer.Program) {
	var to *Tree
	switch agent, known := p.Tree.Agent, slices.IndexFunc(f.Known, func(a *adapter.Agent) bool { return a.Program == name }); {
	case agent == nil && known >= 0:
		to = f.newAgent(f.Known[known], program).Own
		// The agent's run shows whether its prompts are off, so a program around it, such as timeout, need not.
		for _, other := range f.processes {
			if other.Tree == p.Tree {
				other.DropInferred(events.RiskUnguarded)
			}
		}
	case agent != nil && p.Tree == agent.Own && !agent.isOwn(name, program):
		to = f.treeOf(agent, program)
	default:
		return
	}
	p.Process = new(effects.Process)
	p.join(to)
}

// isHookCommand is true of `PROGRAM hook` with nothing but flags after it.
func isHookCommand(words []string) bool {
	return len(words) > 1 && words[1] == "hook" && (len(words) == 2 || strings.HasPrefix(words[2], "--")) &&
		!slices.Contains(words, "install") && !slices.Contains(words, "uninstall")
}

// treeOf begins the tree of a program that an agent has started.
func (f *Forest) treeOf(agent *Agent, program tracer.Program) *Tree {
	const maxHookBytes = 4 << 10
	tree, command := f.newTree(agent, agent.Machine, effects.Service), effects.Command(program)
	script, isScript := effects.Script(program.Args)
	if variable := agent.Processes.CallVariable; variable != "" {
		tree.CallID = toolcall.Name(program.Getenv(variable))
		tree.isCall = tree.CallID != "" && (isScript || !agent.isHelper(command))
	} else if marker := agent.Processes.CallMarker; isScript && (marker == "" || program.Getenv(marker) != "") {
		_, tree.isCall = agent.Processes.Command(program.Args, script)
	}
	if isScript {
		first, _, _ := strings.Cut(script[:min(len(script), maxHookBytes)], " || ")
		words, _ := shell.Fields(first, func(string) string { return "" }) // there are none if it is more than one command
		tree.startsHook, command = isHookCommand(words), append(strings.Fields(first), "")
	}
	switch {
	case tree.isCall:
		tree.Kind, tree.Housekeeping = effects.Work, agent.callFiles
	case effects.IsLoginShell(program.Args), slices.ContainsFunc(agent.Processes.ProfileScripts, func(mark string) bool { return strings.Contains(script, mark) }):
		tree.Kind, tree.Housekeeping = effects.Profile, agent.Own.Housekeeping
	case agent.isHelper(command):
		tree.Kind, tree.Housekeeping = effects.Helper, agent.Own.Housekeeping
	default: // plugins keep their data in the agent's folders
		tree.Familiar = agent.Own.Housekeeping
	}
	return tree
}

func (f *Forest) newAgent(known *adapter.Agent, program tracer.Program) *Agent {
	machine := f.NewMachine(program.Dir, program.Getenv("HOME"))
	agent := &Agent{Agent: known, Machine: machine, Start: machine.Now()}
	agent.Folder = effects.RealPath(path.Join(machine.Home, known.Folder))
	if moved := program.Getenv(known.FolderVariable); moved != "" {
		agent.Folder = effects.RealPath(adapter.Within(program.Dir, path.Join(moved, known.BelowVariable)))
	}
	machine.MovedFolders = map[string]string{known.Folder: agent.Folder}
	globs := func(patterns []string) []string { return machine.Globs(patterns, agent.Folder) }
	agent.callFiles, agent.callPrograms = globs(known.Processes.CallFiles), globs(known.Processes.CallPrograms)
	agent.Own = f.newTree(agent, machine, effects.Agent)
	agent.Own.Housekeeping, agent.Own.Hosts = globs(known.Processes.Files), slices.Clone(known.Processes.Hosts)
	for variable, files := range known.Processes.FilesIfSet {
		if program.Getenv(variable) != "" {
			agent.Own.Housekeeping = append(agent.Own.Housekeeping, globs(files)...)
		}
	}
	for _, variable := range slices.Concat(known.Processes.HostVariables, proxyVariables) {
		if address, err := url.Parse(program.Getenv(variable)); err == nil && address.Host != "" {
			agent.Own.Hosts = append(agent.Own.Hosts, strings.ToLower(address.Hostname()))
		}
	}
	f.Agents = append(f.Agents, agent)
	return agent
}

var proxyVariables = []string{"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"}
