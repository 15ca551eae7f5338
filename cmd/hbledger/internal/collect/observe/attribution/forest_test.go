//go:build unix

package attribution

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/projections"
)

const agentPID = 1

type rig struct {
	Forest
	now     time.Time
	lastPID int
}

func newRig(agent string) *rig {
	r := &rig{now: time.Now()}
	r.Known, r.NewMachine = agents.All, func(string, string) *effects.Machine {
		return (&effects.Machine{
			Workspace: "/no-such/shop", Home: "/no-such", Self: "/opt/hb", Getenv: func(string) string { return "" }, Now: func() time.Time { return r.now },
			Check: func(events.Effect) projections.Verdict {
				return projections.Verdict{Declared: true, Policy: projections.Allow}
			},
		}).Prepare()
	}
	r.start(0, "", "/usr/bin/"+agent)
	return r
}

// start has a process start a child, whose environment has one variable.
func (r *rig) start(parent int, variable string, args ...string) *Process {
	r.lastPID, r.now = r.lastPID+1, r.now.Add(time.Millisecond)
	r.Forked(r.lastPID, parent)
	r.Started(r.lastPID, tracer.Program{Path: args[0], Args: args, Dir: "/no-such/shop", Env: []string{variable}})
	return r.Process(r.lastPID)
}

func (r *rig) report(id, command string, outcome events.Outcome) *transcript.Session {
	r.now = r.now.Add(time.Millisecond)
	call := adapter.NewCall(id, "shell", "", shell.Classify(command, shell.Context{}))
	call.Time, call.Outcome = r.now, outcome
	return &transcript.Session{ID: "s", Calls: []*transcript.Call{call}}
}

func (r *rig) callOf(p *Process) string {
	if r.Pair(); p.Tree.IsSettled(true) && p.Tree.CallOf(&effects.Effect{Time: r.now}) != nil {
		return p.Tree.CallOf(&effects.Effect{Time: r.now}).Name
	}
	return ""
}

func TestEachAgentsWrapping(t *testing.T) {
	const command = "./check.sh 'a b' --token hunter2hunter2 | tail"
	for _, c := range []struct {
		agent, variable string
		args            []string
	}{
		{"claude", "", []string{"-c", `source s && { 'eval' 'x'; } && eval './check.sh '"'"'a b'"'"' --token hunter2hunter2 < /dev/null | tail' && pwd -P >| /tmp/claude-1-cwd`}},
		{"codex", "CODEX_TOOL_CALL_ID=right", []string{"-lc", command}},
		{"gemini", "", []string{"-c", "shopt -u nullglob; _bgpids_file=/tmp/x\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n" + command + "\n)\n__code=$?\nexit $__code"}},
		{"gemini", "", []string{"-c", "{ " + command + "; }; __code=$?; pgrep -g 0 >/tmp/shell_pgrep_1.tmp 2>&1; exit $__code;"}},
		{"copilot", "COPILOT_AGENT_SESSION_ID=s", []string{"--norc", "--noprofile", "-c", command}},
		{"copilot", "COPILOT_AGENT_SESSION_ID=s", []string{"--norc", "--noprofile", "-c", "command '/no-such/shop/check.sh' 'a b' '--token' 'hunter2hunter2' | tail"}},
		{"opencode", "", []string{"-c", command}},
	} {
		r := newRig(c.agent)
		r.Agents[0].AddCalls(r.report("wrong", "make other", ""))
		r.Agents[0].AddCalls(r.report("right", command, ""))
		usersHook := r.start(agentPID, "", "/bin/bash", "--norc", "--noprofile", "-c", "notify done")
		r.start(agentPID, c.variable, append([]string{"/bin/bash"}, c.args...)...)
		if child := r.start(r.lastPID, "", "/usr/bin/tail"); r.callOf(usersHook) != "" || r.callOf(child) != "right" {
			t.Errorf("%s %q: the hook is under %q, and the command under %q", c.agent, c.args, r.callOf(usersHook), r.callOf(child))
		}
	}
}

func TestOneCommandSeveralTimes(t *testing.T) {
	run := func(r *rig) *Process { return r.start(agentPID, "", "/bin/bash", "-c", "make") }
	// A session file tells of the calls in any batches, and has the refusal by then.
	r := newRig("opencode")
	first, second := run(r), run(r)
	for i, outcome := range []events.Outcome{events.Blocked, events.Succeeded, ""} {
		r.Agents[0].AddCalls(r.report(fmt.Sprint("c", i), "make", outcome))
	}
	if got := r.callOf(first) + " " + r.callOf(second); got != "c1 c2" {
		t.Errorf("by a session file they are %s", got)
	}
	// A hook never hears that another hook has refused a call.
	r = newRig("opencode")
	r.Agents[0].AddHookCalls(r.report("refused", "make", ""))
	r.Agents[0].AddHookCalls(r.report("c1", "make", ""))
	first = run(r)
	r.Agents[0].AddHookCalls(r.report("c2", "make", ""))
	if second = run(r); r.callOf(first) != "c1" || r.callOf(second) != "c2" {
		t.Errorf("by hooks they are %s and %s", r.callOf(first), r.callOf(second))
	}
}

func TestOnlyHbledgersOwnHookGoesUnrecorded(t *testing.T) {
	for script, want := range map[string]bool{
		"'/opt/hb' hook --data /x || exit 2": true,
		"/opt/hb hook uninstall":             false,
		"./hbledger hook":                    false,
		"true; /opt/hb hook":                 false,
	} {
		r := newRig("opencode")
		r.start(agentPID, "", "/bin/bash", "-c", script)
		parent, words := r.lastPID, strings.Fields(strings.NewReplacer("'", "", "true; ", "", "./", "/no-such/shop/").Replace(script))
		if hook, next := r.start(parent, "", words...), r.start(parent, "", "/usr/bin/make"); hook.Tree.IsHook != want || next.Tree.IsHook {
			t.Errorf("%s: unrecorded are the program (%t) and the next one (%t)", script, hook.Tree.IsHook, next.Tree.IsHook)
		}
	}
}
