package attribution

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// Agent is one that has been started.
type Agent struct {
	*adapter.Agent
	Machine *effects.Machine
	// Folder is the real path of its own.
	Folder string
	Start  time.Time
	// Own is the tree of its own processes.
	Own *Tree
	// Hooked says that its hooks report to the observer's ledger.
	Hooked bool
	// ReadAt is when its session files were last read, and JustRead says that this was a moment ago. Finished says that no
	// report is to come.
	ReadAt             time.Time
	JustRead, Finished bool

	callFiles, callPrograms, executables []string
	// calls are the latest that it has reported, the oldest first. forgotten is the time of the last one that made room.
	calls     []*Call
	forgotten time.Time
	// ranCommand says that it has reported a command that succeeded, and commandAccountedFor that the processes of
	// one were seen, or that ObserverBlind was raised because they were not.
	ranCommand, commandAccountedFor bool
}

// Call is one that an agent has reported.
type Call struct {
	effects.Report
	// Session is the ID of its session, and Name what the ledger knows it by.
	Session, Name, Tool, Subagent string

	id, key string
	time    time.Time
	// opaque says that the report does not know what the tool does, as for an MCP server's.
	opaque, blocked, ended, paired bool
}

const (
	maxCalls = 2048
	// reportDelay is how long after a command's end its report may come.
	reportDelay = 30 * time.Second
	// serviceCallTime is how long a call to an MCP server is taken to last, unless another call follows.
	serviceCallTime = 5 * time.Minute
)

func (a *Agent) isOwn(name string, program tracer.Program) bool {
	return name == a.Program || slices.Contains(a.Processes.Own, name) || slices.Contains(a.executables, program.Path)
}

// noteOwn remembers an executable of the agent's, unless it is an interpreter, which runs other programs too.
func (a *Agent) noteOwn(program tracer.Program, interprets bool) {
	if !interprets && !slices.Contains(a.executables, program.Path) {
		a.executables = append(a.executables, program.Path)
	}
}

func (a *Agent) isHelper(command []string) bool {
	words := effects.Subcommands(command)
	return slices.ContainsFunc(a.Processes.Helpers, func(helper string) bool { return strings.HasPrefix(words+" ", helper+" ") })
}

// AddHookCalls takes the calls in a hook's entry. From the first one on, hooks alone say what the calls are named.
func (a *Agent) AddHookCalls(session *transcript.Session) {
	if !a.Hooked {
		a.Hooked, a.calls = true, nil
	}
	a.AddCalls(session)
}

// AddCalls takes the calls of a session, any number of times, and returns those that may have ended since the last time.
func (a *Agent) AddCalls(session *transcript.Session) (ended []*transcript.Call) {
	for _, reported := range session.Calls {
		// One that is too old to be remembered is returned again. The ledger takes a call once.
		call := a.find(session.ID, reported)
		if reported.Outcome != "" && (call == nil || !call.ended) {
			if ended = append(ended, reported); call != nil {
				call.ended, call.blocked = true, reported.Outcome == events.Blocked
				a.ranCommand = a.ranCommand || call.Command != "" && reported.Outcome == events.Succeeded
			}
		}
	}
	return ended
}

// RunsCommandsElsewhere reports, once, that the agent has run a command although no process has ever been paired with a call.
func (a *Agent) RunsCommandsElsewhere() bool {
	elsewhere := a.ranCommand && !a.commandAccountedFor && a.Finished
	a.commandAccountedFor = a.commandAccountedFor || elsewhere
	return elsewhere
}

// find adds the call if it is new.
func (a *Agent) find(session string, reported *transcript.Call) *Call {
	if i := slices.IndexFunc(a.calls, func(c *Call) bool { return c.id == reported.ID && c.key == reported.Key && c.Session == session }); i >= 0 {
		return a.calls[i]
	} else if len(a.calls) == maxCalls && !reported.Time.After(a.forgotten) {
		return nil
	} else if len(a.calls) == maxCalls {
		a.forgotten, a.calls = a.calls[0].time, slices.Delete(a.calls, 0, 1)
	}
	call := &Call{
		Report: effects.NewReport(reported.Effects, a.Machine.Home), Session: session, Name: reported.Name(), Tool: reported.Tool, Subagent: reported.Agent,
		id: reported.ID, key: reported.Key, time: reported.Time, opaque: len(reported.Effects) > 0 && reported.Effects[0].Type == events.Unknown,
	}
	a.calls = append(a.calls, call)
	return call
}

// Pair pairs each tree that is a tool call's with its report, if that is there. The oldest choose first.
func (f *Forest) Pair() {
	for _, t := range f.Trees {
		switch {
		case !t.isCall || t.IsHook:
		case t.CallID != "": // which a model may give to several calls, and an agent to several tries
			t.pair(func(c *Call) bool { return c.id == t.CallID && c.Command == t.command })
			t.pair(func(c *Call) bool { return c.id == t.CallID && !c.paired && t.Ended() })
		case t.command != "":
			t.pair(func(c *Call) bool { return c.Command == t.command && !c.paired && !c.blocked })
		}
	}
}

// pair chooses among the calls that fit, unless the tree has one. A hook comes just before its call runs, whereas a session
// file may list several calls at once, which then run in order.
func (t *Tree) pair(fits func(*Call) bool) {
	if t.call != nil {
		return
	}
	for _, c := range t.Agent.calls {
		if fits(c) && (t.call == nil || t.Agent.Hooked && c.time.Before(t.start)) {
			t.call = c
		}
	}
	if t.call != nil {
		t.call.paired, t.Agent.commandAccountedFor = true, true
	}
}

// IsSettled reports whether it is known which call a tree's effects belong to, or that they belong to none. With force it
// settles that now.
func (t *Tree) IsSettled(force bool) bool {
	a := t.Agent
	switch {
	case a == nil, t.call != nil:
		return true
	case force || a.Finished:
	case !t.isCall:
		// Until the first call it is not known whether there are hooks, which then begin the run.
		return len(a.calls) > 0 && (a.Hooked || a.JustRead)
	case !a.Hooked && (!t.Ended() || a.ReadAt.Sub(t.end) < reportDelay):
		return false
	}
	// The agent or another hook may have rewritten the command, as Copilot CLI does one that begins with a path.
	if t.isCall && t.CallID == "" {
		t.pair(func(c *Call) bool {
			return !c.paired && !c.blocked && c.time.Before(t.start.Add(reportDelay)) && c.Resembles(t.command)
		})
	}
	return t.call != nil || force || a.Finished || t.machine.Now().Sub(t.start) > reportDelay
}

// CallOf returns the call that an effect of the tree belongs to, or nil. A tool that runs inside the agent or a helper has no
// tree of its own, so its effects go by their targets. A service outlasts the calls that it serves, so its go by their time.
func (t *Tree) CallOf(e *effects.Effect) *Call {
	switch t.Kind {
	case effects.Agent, effects.Helper:
		concerns := func(c *Call) bool { return c.Concerns(e) }
		return cmp.Or(t.latestCall(e.Time, concerns), t.latestCall(e.Time.Add(reportDelay), concerns)) // some agents date a call by its end
	case effects.Service:
		latest := t.latestCall(e.Time, func(*Call) bool { return true })
		if latest != nil && latest.opaque && latest.time.After(t.start) && e.Time.Sub(latest.time) < serviceCallTime {
			return latest
		}
	}
	return t.call
}

func (t *Tree) latestCall(until time.Time, fits func(*Call) bool) (latest *Call) {
	for _, c := range t.Agent.calls {
		if !c.time.After(until) && !c.blocked && (latest == nil || c.time.After(latest.time)) && fits(c) {
			latest = c
		}
	}
	return latest
}
