// Package effects turns what processes did into few and true effects.
//
// A [Group] is a set of processes whose effects are recorded together, such as those of one tool call. It records each
// effect once, and leaves out what nobody would call one: a temporary file, a tool's cache, the lock file behind an atomic
// write. Past a limit it records folders in place of files. A file that a rule names keeps its own record.
//
// Files and connections are known from system calls. All else, such as a push, is known from a program's arguments.
// Everything that leaves this package is masked. Nothing in it is safe for concurrent use.
package effects

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// Effect is one that was observed. It has no call yet.
type Effect struct {
	events.Effect
	Time time.Time
	// Blind, if set, says what could not be seen. There is then no effect.
	Blind string

	// named is the path as the program wrote it, and command the command line from which the effect was inferred.
	named, command string
	// created and folder are for a write. ruled says that a rule denies the effect or asks for its approval.
	created, folder, ruled, undeclared bool
	// withdrawn says that a later operation has undone the effect, or says the same better.
	withdrawn bool
	key       key
}

// Kind says whose a group's processes are.
type Kind int

// The kinds.
const (
	// Work is a tool call, or a command that is no agent.
	Work Kind = iota
	// Agent is an agent's own processes.
	Agent
	// Helper is what an agent starts for its housekeeping, such as git status. Profile is the login shell from which it takes
	// the user's environment.
	Helper
	Profile
	// Service is anything else that an agent starts, such as an MCP server or the user's hook.
	Service
)

// Group collects the effects of some processes.
type Group struct {
	Kind Kind
	// Housekeeping holds globs of the files that these processes may use without a record, and Hosts those of the hosts.
	Housekeeping, Hosts []string
	// Familiar holds globs of the files that it is routine for them to change, unless those are settings.
	Familiar []string

	machine *Machine
	// pending wait for [Group.Take], and undone counts those of them that were withdrawn by a delete.
	pending []*Effect
	undone  int
	// seen has what was recorded since the time began, and counts says how much of each class.
	seen   map[key]*Effect
	counts map[class]int
	began  time.Time
	// latest has the last write or delete of each file.
	latest map[string]*Effect
	// scratch has the files and folders that the group made in a temporary folder. They are recorded if they outlast it.
	scratch map[string]*Effect
}

type key struct {
	kind                    events.SideEffect
	outcome                 events.Outcome
	target, machine, branch string
	class                   class
}

// class is what makes effects alike for the limits. Those of one class raise the same findings.
type class struct {
	kind       events.SideEffect
	tags, rule string
	undeclared bool
	// program is for the limit on starts of one program.
	program string
}

const (
	// MaxListed is how many effects of one class a group lists in each period. Further files are recorded by their folders.
	MaxListed = 1000
	period    = 10 * time.Minute
	// settleTime is how long an effect waits for what may withdraw it, as renaming does a temporary file's write.
	settleTime = time.Second
	// reportTime is how long those of an agent and its helpers wait, for the report of the tool that had them.
	reportTime = 5 * time.Second
)

// NewGroup returns an empty group.
func (m *Machine) NewGroup(kind Kind) *Group { return &Group{Kind: kind, machine: m} }

// renew begins a new period when it is time, so that a long-lived process is neither forgotten nor remembered for ever.
func (g *Group) renew(now time.Time) {
	if g.seen == nil || now.Sub(g.began) > period {
		g.seen, g.counts, g.latest, g.began = map[key]*Effect{}, map[class]int{}, map[string]*Effect{}, now
	}
}

// add records an effect of a process, unless the group has it already. It returns what the group then has, which is nil
// past the limit of the effect's class.
func (g *Group) add(p *Process, e *Effect, of class, limit int) *Effect {
	e.Time = g.machine.Now()
	g.renew(e.Time)
	k := key{e.Type, e.Outcome, e.Target, e.Machine, e.Branch, of}
	if known := g.seen[k]; known != nil && !known.withdrawn {
		return known
	} else if g.counts[of] >= limit {
		return nil
	}
	g.counts[of]++
	e.Basis, e.Program, e.key = events.Observed, p.executable, k
	g.seen[k], g.pending = e, append(g.pending, e)
	return e
}

// undo withdraws an effect, and makes room for another.
func (g *Group) undo(e *Effect) {
	e.withdrawn = true
	g.counts[e.key.class]--
	delete(g.seen, e.key)
	delete(g.latest, e.Target)
	if g.undone++; g.undone > MaxListed {
		g.pending, g.undone = slices.DeleteFunc(g.pending, func(e *Effect) bool { return e.withdrawn }), 0
	}
}

// addOther records an effect that is not on a file.
func (g *Group) addOther(p *Process, e *Effect) {
	if g.add(p, e, g.machine.classify(e), MaxListed) == nil {
		g.noteLimit(e.Type)
	}
}

func (g *Group) noteLimit(of events.SideEffect) {
	g.Blinded(anyProcess, "had more effects of the type "+string(of)+" than are listed")
}

// anyProcess stands for whichever one has met a limit.
var anyProcess = &Process{Name: "the command"}

// Blinded records that something could not be seen. What is the end of a sentence whose subject is the process.
func (g *Group) Blinded(p *Process, what string) {
	const maxBlind = 20
	message := "A process of " + redact.Text(cmp.Or(p.Name, anyProcess.Name)) + " " + what + "."
	g.add(p, &Effect{Effect: events.Effect{Target: message}, Blind: message}, class{}, maxBlind)
}

// Len counts the effects that wait for [Group.Take].
func (g *Group) Len() int { return len(g.pending) + len(g.scratch) }

// Take returns the effects that nothing can withdraw any more. Ended says that no process of the group is to be waited for.
func (g *Group) Take(ended bool) (taken []*Effect) {
	now := g.machine.Now()
	g.releaseScratch(func(e *Effect) bool { return ended || now.Sub(e.Time) > period })
	settled, wait := len(g.pending), settleTime
	if g.Kind == Agent || g.Kind == Helper {
		wait = reportTime
	}
	for !ended && settled > 0 && now.Sub(g.pending[settled-1].Time) < wait {
		settled--
	}
	for _, e := range g.pending {
		if e.Type == events.WriteFile && !e.withdrawn {
			g.withdrawFoldersAbove(e.Target)
		}
	}
	for _, e := range g.pending[:settled] {
		if !e.withdrawn {
			e.created, e.folder = false, false // it is too late to withdraw it
			safe := *e
			safe.Effect = toolcall.Safe([]events.Effect{e.Effect})[0]
			safe.Program = toolcall.Text(redact.Text(safe.Program))
			taken = append(taken, &safe)
		}
	}
	g.pending = slices.Clone(g.pending[settled:])
	return taken
}

func joinTags(tags []events.Risk) string {
	if len(tags) == 0 {
		return ""
	}
	return fmt.Sprint(tags)
}

func isRisky(tags []events.Risk) bool { return slices.ContainsFunc(tags, events.Risk.Risky) }

// asRoutine adds the tag routine, which counts for nothing beside a risky one.
func asRoutine(tags []events.Risk) []events.Risk {
	if isRisky(tags) || slices.Contains(tags, events.RiskRoutine) {
		return tags
	}
	return append(slices.Clip(tags), events.RiskRoutine)
}

func without(tags []events.Risk, tag events.Risk) []events.Risk {
	return slices.DeleteFunc(slices.Clone(tags), func(other events.Risk) bool { return other == tag })
}

func outcomeOf(result tracer.Result) events.Outcome {
	return [...]events.Outcome{tracer.Succeeded: "", tracer.Refused: events.Blocked, tracer.Unknown: events.OutcomeUnknown}[result]
}
