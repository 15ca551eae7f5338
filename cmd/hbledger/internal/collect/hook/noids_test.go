package hook_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/copilotcli"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/hook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// copilot plays Copilot CLI, whose hooks have no call IDs, and whose session file has.
type copilot struct{ *agent }

func asCopilot(a *agent) copilot {
	home, _ := os.UserHomeDir()
	a.transcript = filepath.Join(home, ".copilot", "session-state", a.id, "events.jsonl")
	lt.Must(a.t, os.MkdirAll(filepath.Dir(a.transcript), 0o700))
	a.t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(a.transcript)) }) // the home folder outlasts the test
	a.options.Runtime = "copilot-cli"
	c := copilot{a}
	c.note("session.start", fields{"sessionId": a.id, "context": fields{"cwd": "/home/ada/app"}})
	return c
}

func (c copilot) note(kind string, data fields) {
	time.Sleep(time.Millisecond) // so that a coarse clock keeps the order
	c.write(fields{"type": kind, "id": rand.Text(), "data": data})
	time.Sleep(time.Millisecond)
}

func (c copilot) hook(payload fields) string {
	c.t.Helper()
	payload["timestamp"], payload["cwd"] = 1, "/home/ada/app"
	if payload["sessionId"] == nil {
		payload["sessionId"] = c.id
	}
	answer, _, err := c.try(encode(payload))
	lt.Must(c.t, err)
	return answer
}

func command(text string) fields {
	return fields{"toolName": "bash", "toolArgs": fields{"command": text}}
}

// begin notes a call, and fires the hook before it unless that is skipped.
func (c copilot) begin(id, text string, hooked bool) {
	if c.note("tool.execution_start", fields{"toolCallId": id, "toolName": "bash", "arguments": fields{"command": text}}); hooked {
		c.hook(command(text))
	}
}

func (c copilot) end(id, text, exitCode string) {
	output, payload := strings.Repeat("x", 20<<10)+"\n<exited with exit code "+exitCode+">", command(text)
	payload["toolResult"] = fields{"resultType": "success", "textResultForLlm": output}
	c.hook(payload)
	c.note("tool.execution_complete", fields{"toolCallId": id, "success": true, "result": fields{"content": output}})
}

func (c copilot) refuse(id string) {
	c.note("tool.execution_complete", fields{"toolCallId": id, "success": false, "error": fields{"code": "denied"}})
}

func (c copilot) endTurn() { c.hook(fields{"stopReason": "end_turn"}) }

func (c copilot) ingest() {
	c.document() // the service takes in the spool
	in, err := input.Open(c.t.Context(), []string{c.transcript}, nil)
	lt.Must(c.t, err)
	in.Finished = true
	job := ingest.Job{Input: in, Sent: func(string) {}, Rejected: func(r ingest.Rejection) { c.t.Errorf("rejected: %+v", r) }}
	lt.Must(c.t, job.SendMissing(c.t.Context(), c.running.Operator, ""))
}

// wantEachWay checks the commands at the end of the turn, and again once the session file is ingested.
func (c copilot) wantEachWay(want ...string) {
	c.t.Helper()
	c.endTurn()
	c.wantEffects("executeCommand", want...)
	c.ingest()
	c.wantEffects("executeCommand", want...)
}

func TestCallsWithoutIDsAreRecordedOnce(t *testing.T) {
	t.Parallel()
	stories := map[string]func(copilot){
		"refused, then run": func(c copilot) {
			c.begin("1", "make", true)
			c.refuse("1")
			c.begin("2", "make", true)
			c.end("2", "make", "0")
			c.wantEachWay("make succeeded", "make blocked")
		},
		"run, then refused": func(c copilot) {
			c.begin("1", "make", true)
			c.end("1", "make", "2")
			c.begin("2", "make", true)
			c.refuse("2")
			c.wantEachWay("make failed", "make blocked")
		},
		"twins": func(c copilot) {
			c.begin("1", "make", true)
			c.begin("2", "make", true)
			c.end("2", "make", "0")
			c.end("1", "make", "0")
			c.wantEachWay("make succeeded", "make succeeded")
		},
		"no hook fires in a later turn": func(c copilot) {
			c.begin("1", "make", true)
			c.end("1", "make", "0")
			c.endTurn()
			c.begin("2", "make", false)
			c.note("tool.execution_complete", fields{"toolCallId": "2", "success": true, "shellExecution": fields{"exitCode": 0}})
			c.wantEachWay("make succeeded", "make succeeded")
		},
		"the model reuses an ID": func(c copilot) {
			for range 3 {
				c.begin("1", "make", true)
				c.end("1", "make", "0")
			}
			c.wantEachWay("make succeeded", "make succeeded", "make succeeded")
		},
		"another hook rewrites it": func(c copilot) {
			c.begin("1", "make", true)
			c.end("1", "nice make", "0")
			c.wantEachWay("nice make succeeded")
		},
		"an ingest comes before the turn ends": func(c copilot) {
			c.begin("1", "make", true)
			c.refuse("1")
			c.begin("2", "make", true)
			c.end("2", "make", "0")
			c.ingest()
			c.wantEachWay("make succeeded", "make blocked")
		},
		"the agent is killed": func(c copilot) {
			c.begin("1", "make", true)
			c.ingest()
			lt.Must(c.t, os.Remove(c.transcript))
			c.endTurn()
			c.wantEffects("executeCommand", "make unknown")
		},
		"the user approves": func(c copilot) {
			c.begin("1", "git push", true)
			c.note("permission.requested", fields{"requestId": "r", "permissionRequest": fields{"kind": "shell", "toolCallId": "1"}})
			c.note("permission.completed", fields{"requestId": "r", "result": fields{"kind": "approved"}, "decisionSource": "human_response"})
			c.end("1", "git push", "0")
			c.wantEachWay("git push succeeded")
			if status := c.document().Status; len(status.Checkpoints) != 1 || status.Checkpoints[0].Phase != "Approved" || len(status.Findings) > 0 {
				c.t.Errorf("the run has %+v and %+v", status.Checkpoints, status.Findings)
			}
		},
		"a subagent's subagent": func(c copilot) {
			c.write(fields{"type": "subagent.started", "agentId": "outer", "data": fields{}})
			for _, more := range []fields{{}, {"error": "no"}} {
				more["sessionId"], more["agentId"], more["parentAgentId"], more["toolName"], more["toolArgs"] = "inner", "inner", "outer", "bash", fields{"command": "make"}
				c.hook(more)
			}
			c.wantEffects("executeCommand", "make failed")
		},
	}
	adapted := map[string]func(*agent){}
	for name, story := range stories {
		adapted[name] = func(a *agent) { story(asCopilot(a)) }
	}
	play(t, start(t), adapted)
}

func TestCopilotRunsClaudeCodesHooksToo(t *testing.T) {
	t.Parallel()
	// both has each hook of a call fire, Copilot CLI's own first, and returns the other's answer.
	both := func(a *agent, borrowedEnforces bool, text string) (copilot, string) {
		c, project := asCopilot(a), a.t.TempDir()
		change, err := settings.Plan(filepath.Join(project, copilotcli.Agent.Hooks.ProjectFile), copilotcli.Agent.Hooks.Format,
			[]settings.Hook{{Event: "preToolUse", Command: "hbledger hook --runtime copilot-cli", Timeout: time.Minute}})
		lt.Must(a.t, err)
		lt.Must(a.t, change.Apply())
		borrowed := func(event string, more fields) string {
			a.options, a.common = hook.Options{Runtime: "claude-code", Enforce: borrowedEnforces}, fields{"session_id": a.id, "cwd": project, "timestamp": "2027-01-01T00:00:00Z"}
			defer func() { a.options = hook.Options{Runtime: "copilot-cli"} }()
			return a.fire(event, fields{"tool_name": "Bash", "tool_input": fields{"command": text}}, more)
		}
		c.begin("1", text, true)
		if answer := borrowed("PreToolUse", nil); answer != "" {
			c.refuse("1")
			return c, answer
		}
		c.end("1", text, "0")
		return c, borrowed("PostToolUse", fields{"tool_result": fields{"text_result_for_llm": "<exited with exit code 0>"}})
	}
	play(t, start(t), map[string]func(*agent){
		"both record": func(a *agent) {
			c, _ := both(a, false, "make")
			c.wantEachWay("make succeeded")
		},
		"the borrowed one allows": func(a *agent) {
			c, _ := both(a, true, "make")
			c.wantEachWay("make succeeded")
		},
		"the borrowed one refuses": func(a *agent) {
			c, answer := both(a, true, forcePush)
			if c.wantEachWay(forcePush + " blocked"); !strings.Contains(answer, `"permissionDecision":"deny"`) {
				a.t.Errorf("the answer is %q", answer)
			}
		},
	})
}

func TestARecordingHookThatFailsRefusesNothing(t *testing.T) {
	t.Parallel()
	play(t, start(t), map[string]func(*agent){"cut short": func(a *agent) {
		c := asCopilot(a)
		if _, refuses, err := c.try(`{"sessionId":"` + a.id + `","toolName":"bash","toolArgs":{"comm`); refuses || err != nil {
			a.t.Errorf("it refuses: %t; it fails: %v", refuses, err)
		}
		c.wantFinding("RecordLost", true)
	}})
}

func TestOpenCodeReusesAnID(t *testing.T) {
	t.Parallel()
	play(t, start(t), map[string]func(*agent){"for the same command": func(a *agent) {
		a.options.Runtime, a.common = "opencode", fields{"session_id": a.id, "cwd": "/home/ada/app"}
		call := fields{"tool_use_id": "call_0", "tool_name": "bash", "tool_input": fields{"command": "touch a", "workdir": "sub"}}
		for exit := range 2 {
			a.fire("before", call)
			a.fire("after", call, fields{"state": fields{"status": "completed", "metadata": fields{"exit": exit}}})
		}
		a.wantEffects("writeFile", "/home/ada/app/sub/a succeeded", "/home/ada/app/sub/a failed")
	}})
}
