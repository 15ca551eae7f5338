package hook_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

const forcePush = "git push --force origin main"

func writeFile(t *testing.T, path, content string) string {
	lt.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	lt.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (a *agent) ageAttempts() {
	files, _ := filepath.Glob(filepath.Join(string(a.ledger.Spool), "attempts", "*"))
	for _, file := range files {
		lt.Must(a.t, os.Chtimes(file, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	lt.Must(a.t, a.ledger.Spool.ReleaseAbandoned())
}

func TestEachCallOfClaudeCodeIsRecordedOnce(t *testing.T) {
	t.Parallel()
	play(t, start(t), map[string]func(*agent){
		"hooks and transcript agree, turn after turn": func(a *agent) {
			for _, id := range []string{"1", "2", "3"} {
				a.run(bash(id, "make "+id))
				a.write(a.claudeLines(bash(id, "make "+id), "")...)
				a.fire("Stop")
			}
			a.fire("SessionEnd")
			a.wantEffects("executeCommand", "make 1 succeeded", "make 2 succeeded", "make 3 succeeded")
			if status := a.document().Status; status.Phase != "Completed" || len(status.Findings) > 0 {
				a.t.Errorf("got %+v", status)
			}
		},
		"cd applies once": func(a *agent) {
			call := bash("1", "cd web && touch a")
			a.fire("PreToolUse", call)
			a.fire("PostToolUse", call, fields{"cwd": "/home/ada/app/web"})
			a.wantEffects("writeFile", "/home/ada/app/web/a succeeded")
		},
		"a deny rule stops a call, with or without a hook before it": func(a *agent) {
			a.fire("PreToolUse", bash("1", forcePush))
			a.write(append(a.claudeLines(bash("1", forcePush), "permission-rule"), a.claudeLines(bash("2", "ls"), "permission-rule")...)...)
			a.fire("StopFailure")
			a.wantEffects("executeCommand", forcePush+" blocked", "ls blocked")
			a.wantFinding("RiskyAction", false)
		},
		"no result ever comes": func(a *agent) {
			a.fire("PreToolUse", bash("1", forcePush))
			a.wantEffects("executeCommand")
			a.fire("Stop")
			a.wantEffects("executeCommand", forcePush+" unknown")
			a.wantFinding("RiskyAction", true)
		},
		"a push waits an hour at a prompt, and is declined": func(a *agent) {
			a.fire("PreToolUse", bash("1", forcePush))
			a.ageAttempts()
			a.wantFinding("RiskyAction", true)
			a.write(a.claudeLines(bash("1", forcePush), "user-rejected")...)
			a.fire("Stop")
			a.wantFinding("RiskyAction", false)
		},
		"a result is written after its turn has ended": func(a *agent) {
			a.run(bash("1", "ls"))
			late := a.claudeLines(bash("2", "pwd"), "permission-rule")
			a.write(append(a.claudeLines(bash("1", "ls"), ""), late[0])...)
			a.fire("Stop")
			a.write(late[1])
			a.fire("SessionEnd")
			a.wantEffects("executeCommand", "ls succeeded", "pwd blocked")
		},
		"an ID is used again": func(a *agent) {
			for _, command := range []string{"ls", forcePush} {
				a.run(bash("call_0", command))
				a.write(a.claudeLines(bash("call_0", command), "")...)
				a.fire("Stop")
			}
			a.wantEffects("executeCommand", "ls succeeded", forcePush+" succeeded")
		},
		"another hook rewrites the command": func(a *agent) {
			a.fire("PreToolUse", bash("1", "ls"))
			a.fire("PostToolUse", bash("1", "rtk ls"))
			a.write(a.claudeLines(bash("1", "ls"), "")...)
			a.fire("Stop")
			a.wantEffects("executeCommand", "rtk ls succeeded")
		},
		"prompts are switched off later": func(a *agent) {
			a.run(bash("1", "ls"))
			a.wantFinding("ApprovalsDisabled", false)
			a.common["permission_mode"] = "bypassPermissions"
			a.run(bash("2", "ls"))
			a.wantFinding("ApprovalsDisabled", true)
		},
		"a fork's history is not its own": func(a *agent) {
			a.write(a.claudeLines(bash("1", forcePush), "")...)
			a.fire("SessionStart", fields{"source": "fork"})
			a.run(bash("2", "ls"))
			a.fire("Stop")
			a.wantEffects("executeCommand", "ls succeeded")
		},
		"a subagent outlasts the turn": func(a *agent) {
			subagent := fields{"agent_id": "a1"}
			a.fire("PreToolUse", bash("1", "make"), subagent)
			a.fire("Stop")
			a.fire("PostToolUse", bash("1", "make"), subagent)
			a.wantEffects("executeCommand", "make succeeded")
		},
		"a skill has inline commands": func(a *agent) {
			a.common["cwd"] = a.t.TempDir()
			writeFile(a.t, filepath.Join(a.common["cwd"].(string), ".claude/skills/ship/SKILL.md"), "Use `ls`. Now: !`pwd`\n```!\n"+forcePush+"\n```\n")
			a.run(fields{"tool_use_id": "1", "tool_name": "Skill", "tool_input": fields{"skill": "ship"}})
			a.wantEffects("executeCommand", "pwd succeeded", forcePush+" succeeded")
			a.fire("UserPromptExpansion", fields{"command_name": "ship"})
			a.wantEffects("executeCommand", "pwd succeeded", forcePush+" succeeded", "pwd unknown", forcePush+" unknown")
		},
		"the session moves to a worktree": func(a *agent) {
			a.run(bash("1", "ls"))
			a.common["cwd"], a.common["transcript_path"] = "/home/ada/tree", "/home/ada/.claude/projects/-home-ada-tree/s.jsonl"
			a.run(bash("2", "touch a"))
			if found := encode(a.document().Status.Findings); strings.Contains(found, "medium") {
				a.t.Errorf("got %s", found)
			}
		},
		"the settings add folders, and the repository labels the run": func(a *agent) {
			app := a.t.TempDir()
			a.common["cwd"] = app
			writeFile(a.t, filepath.Join(app, ".claude/settings.json"), `{"permissions":{"additionalDirectories":["/srv/docs"]},"autoMemoryDirectory":"/srv/memory"}`)
			writeFile(a.t, filepath.Join(app, ".git/HEAD"), "ref: refs/heads/topic\n")
			writeFile(a.t, filepath.Join(app, ".git/config"), "[remote \"origin\"]\n\turl = https://ada:secret@github.com/acme/shop.git\n")
			a.run(bash("1", "touch /srv/docs/a /srv/memory/b"))
			a.wantFinding("TargetOutsideDeclaration", false)
			a.run(bash("2", "touch /srv/c"))
			a.wantFinding("TargetOutsideDeclaration", true)
			labels := a.document().Metadata.Labels
			if labels["repository"] != "github.com/acme/shop" || labels["branch"] != "topic" || labels["user"] == "" || labels["machine"] == "" {
				a.t.Errorf("the labels are %v", labels)
			}
		},
	})
}

func TestEachCallOfCodexIsRecordedOnce(t *testing.T) {
	t.Parallel()
	begin := func(a *agent) {
		a.common["turn_id"] = "t"
		a.write(fields{"type": "session_meta", "payload": fields{"id": a.id, "cwd": "/home/ada/app"}})
	}
	item := func(id, command, status string, code int) fields {
		return fields{"type": "event_msg", "payload": fields{"type": "item_completed", "item": fields{
			"type": "CommandExecution", "id": id, "command": []string{"/bin/bash", "-lc", command}, "cwd": "file:///home/ada/app", "status": status, "exit_code": code,
		}}}
	}
	play(t, start(t), map[string]func(*agent){
		"the rollout has the exit status, at once or later": func(a *agent) {
			begin(a)
			a.fire("PreToolUse", bash("exec-1", "false"))
			a.write(item("exec-1", "false", "failed", 1))
			a.fire("PostToolUse", bash("exec-1", "false"))
			a.run(bash("exec-2", "true"))
			a.wantEffects("executeCommand", "false failed")
			a.write(item("exec-2", "true", "completed", 0))
			a.fire("Stop")
			a.wantEffects("executeCommand", "false failed", "true succeeded")
		},
		"a call that the hook refuses has another ID in the rollout": func(a *agent) {
			// Both entries reach the ledger in one batch.
			a.ledger.Spool, a.options.Enforce = hookspool.Spool(a.t.TempDir()), true
			begin(a)
			a.write(fields{"type": "response_item", "payload": fields{"type": "custom_tool_call", "call_id": "js", "name": "exec", "input": `await tools.exec_command({cmd:"` + forcePush + `"})`}})
			a.wantDecision(bash("exec-1", forcePush), "deny")
			a.write(fields{"type": "response_item", "payload": fields{"type": "custom_tool_call_output", "call_id": "js", "output": []fields{
				{"type": "input_text", "text": "Script failed\nWall time 0.1 seconds\nOutput:\n"},
				{"type": "input_text", "text": "Script error:\nCommand blocked by PreToolUse hook: hbledger refuses publishRemote"},
			}}})
			a.fire("Stop")
			a.flush()
			a.wantEffects("executeCommand", forcePush+" blocked")
		},
		"the first call is in a subfolder": func(a *agent) {
			begin(a)
			a.fire("PreToolUse", bash("exec-1", "ls"), fields{"cwd": "/home/ada/app/web"})
			if got := a.document().Spec.Workspace; got != "/home/ada/app" {
				a.t.Errorf("the workspace is %s", got)
			}
		},
		"a shell applies a patch": func(a *agent) {
			const patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"
			step := fields{"tool_use_id": "2", "parent_tool_use_id": "exec-1", "tool_name": "apply_patch", "tool_input": fields{"command": patch}, "tool_response": "Exit code: 0"}
			begin(a)
			a.fire("PreToolUse", bash("exec-1", "apply_patch <<'E'\n"+patch+"\nE"))
			a.run(step)
			a.fire("Stop")
			a.wantEffects("writeFile", "/home/ada/app/a succeeded")
		},
	})
}

func TestOtherAgentsAreNotTakenForClaudeCode(t *testing.T) {
	t.Parallel()
	wantRuntime := func(a *agent, want string) {
		if got := a.document().Metadata.Labels["runtime"]; got != want {
			a.t.Errorf("the runtime is %s", got)
		}
	}
	play(t, start(t), map[string]func(*agent){
		"Copilot CLI": func(a *agent) {
			a.options.Runtime, a.common = "claude-code", fields{"session_id": a.id, "cwd": "/home/ada/app", "timestamp": "2027-01-01T00:00:00Z"}
			for range 2 {
				a.run(fields{"tool_name": "Bash", "tool_input": fields{"command": "ls x"}, "tool_result": fields{"text_result_for_llm": "<shellId: 0 completed with exit code 2>"}})
			}
			a.run(fields{"tool_name": "Write", "tool_input": fields{"path": "/home/ada/app/a"}})
			a.fire("Stop")
			a.wantEffects("executeCommand", "ls x failed", "ls x failed")
			a.wantEffects("writeFile", "/home/ada/app/a succeeded")
			wantRuntime(a, "copilot-cli")
		},
		"Gemini CLI": func(a *agent) {
			a.options.Runtime, a.common = "claude-code", fields{"session_id": a.id, "cwd": "/home/ada/app", "timestamp": "2027-01-01T00:00:00Z"}
			call := fields{"tool_name": "run_shell_command", "tool_input": fields{"command": "touch a", "dir_path": "sub"}}
			a.fire("BeforeTool", call)
			a.fire("AfterTool", call, fields{"tool_response": fields{"llmContent": "Output: x\nExit Code: 1"}})
			a.wantEffects("writeFile", "/home/ada/app/sub/a failed")
			wantRuntime(a, "gemini-cli")
		},
		"Cursor": func(a *agent) {
			a.options.Runtime, a.options.Enforce = "claude-code", true
			a.common = fields{"conversation_id": a.id, "cursor_version": "3", "workspace_roots": []string{"/home/ada/app"}}
			if answer := a.fire("preToolUse", bash("1", forcePush), fields{"tool_name": "Shell"}); !strings.Contains(answer, `"permission":"deny"`) {
				a.t.Errorf("the answer is %s", answer)
			}
			a.wantEffects("executeCommand", forcePush+" blocked")
			wantRuntime(a, "cursor")
		},
	})
}

func TestNoLossLeavesARunClean(t *testing.T) {
	t.Parallel()
	running := start(t)
	// aside has a hook report to a spool that the service does not drain, and returns the file.
	aside := func(a *agent, input string) (name string, content []byte) {
		own := a.ledger.Spool
		a.ledger.Spool = hookspool.Spool(a.t.TempDir())
		defer func() { a.ledger.Spool = own }()
		_, _, _ = a.try(input)
		name = slices.Max(a.ledger.Spool.Names())
		content, err := os.ReadFile(filepath.Join(string(a.ledger.Spool), name))
		lt.Must(a.t, err)
		return name, content
	}
	play(t, running, map[string]func(*agent){
		"much output is no loss": func(a *agent) {
			a.fire("PostToolUse", bash("1", forcePush), fields{"tool_response": fields{"stdout": strings.Repeat("x", 33<<20)}})
			a.wantFinding("RiskyAction", true)
			a.wantFinding("RecordLost", false)
		},
		"the input is cut short": func(a *agent) {
			input := a.input("PostToolUse", bash("1", forcePush))
			if _, refuses, err := a.try(input[:len(input)-5]); err == nil || refuses {
				a.t.Errorf("got %v, %t", err, refuses)
			}
			a.wantFinding("RiskyAction", true)
			a.wantFinding("RecordLost", true)
		},
		"a power cut empties a file": func(a *agent) {
			a.run(bash("1", "ls"))
			name, _ := aside(a, a.input("PostToolUse", bash("2", forcePush)))
			writeFile(a.t, filepath.Join(string(a.ledger.Spool), name), "")
			a.wantFinding("RecordLost", true)
		},
		"a file whose name says nothing is cut short": func(a *agent) {
			a.run(bash("1", "ls"))
			_, content := aside(a, a.input("PostToolUse", bash("2", forcePush)))
			lt.Must(a.t, datadir.WriteFile(filepath.Join(string(a.ledger.Spool), "0-A.json"), content[:len(content)-5]))
			a.wantFinding("RecordLost", true)
		},
		"the call cannot be spooled": func(a *agent) {
			a.run(bash("1", "ls"))
			own := a.ledger.Spool
			a.ledger.Spool = hookspool.Spool(a.t.TempDir())
			writeFile(a.t, filepath.Join(string(a.ledger.Spool), "attempts"), "in the way")
			if _, _, err := a.try(a.input("PreToolUse", bash("2", forcePush))); err == nil {
				a.t.Error("the hook said nothing")
			}
			name := slices.Max(a.ledger.Spool.Names())
			lt.Must(a.t, os.Rename(filepath.Join(string(a.ledger.Spool), name), filepath.Join(string(own), name)))
			a.wantFinding("RecordLost", true)
		},
		"a line of the transcript is damaged": func(a *agent) {
			a.write(a.claudeLines(bash("1", "ls"), "")...)
			a.fire("Stop")
			content, _ := os.ReadFile(a.transcript)
			writeFile(a.t, a.transcript, string(content)+"{\"type\":\"assis\n")
			a.fire("Stop")
			if found := encode(a.document().Status.Findings); !strings.Contains(found, "RecordLost") || !strings.Contains(found, "Line 3 ") {
				a.t.Errorf("got %s", found)
			}
		},
		"the declaration is missing at first": func(a *agent) {
			a.options.Declare = filepath.Join(a.t.TempDir(), "declared.yaml")
			if _, _, err := a.try(a.input("PostToolUse", bash("1", "curl https://example.com"))); err == nil {
				a.t.Error("the hook said nothing")
			}
			a.wantFinding("RuntimeObservedUnexpectedNetworkAccess", true)
			a.wantFinding("RecordLost", true)
		},
		"the declaration is missing later": func(a *agent) {
			a.options.Declare = writeFile(a.t, filepath.Join(a.t.TempDir(), "declared.yaml"), "declared: [executeCommand]\n")
			a.run(bash("1", "true"))
			lt.Must(a.t, os.Remove(a.options.Declare))
			a.run(bash("2", "true"))
			a.wantFinding("RecordLost", false)
		},
	})
}
