package observe

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// The real agents are in the module beside this one. This imitation can do on demand what they do seldom.

// imitateClaude runs each argument as a call of the tool Bash. One that begins with "itself:" is run under no call, and
// "elsewhere:" is only reported. "read:" calls the tool Read, and "hooked" makes it call hbledger's hook from then on.
func imitateClaude(commands []string) error {
	type object = map[string]any
	if os.Getenv("UNDUMPABLE") != "" {
		_ = actUndumpable(nil)
	}
	dir, _ := os.Getwd()
	folder := os.Getenv("HOME") + "/.claude/projects/work"
	err := os.MkdirAll(folder, 0o700)
	file, openErr := os.OpenFile(folder+"/s1.jsonl", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err = errors.Join(err, openErr); err != nil {
		return err
	}
	lines, hooked := 0, false
	say := func(role string, content object) {
		lines++
		err = errors.Join(err, json.NewEncoder(file).Encode(object{
			"type": role, "sessionId": "s1", "uuid": fmt.Sprint(os.Getpid(), "-", lines), "cwd": dir, "version": "2.1.0", "timestamp": time.Now().UTC(),
			"message": object{"role": role, "content": []object{content}},
		}))
	}
	hook := func(event string, more object) {
		more["session_id"], more["hook_event_name"], more["cwd"], more["transcript_path"] = "s1", event, dir, file.Name()
		if input, _ := json.Marshal(more); hooked {
			cmd := exec.Command("sh", "-c", "hbledger hook")
			cmd.Stdin, cmd.Stderr = strings.NewReader(string(input)), os.Stderr
			err = errors.Join(err, cmd.Run())
		}
	}
	say("user", object{"type": "text", "text": "Go."})
	for i, command := range commands {
		if own, isOwn := strings.CutPrefix(command, "itself:"); isOwn {
			err = errors.Join(err, exec.Command("sh", "-c", own).Run())
			continue
		} else if hooked = hooked || command == "hooked"; command == "hooked" {
			continue
		}
		id, input := fmt.Sprint(os.Getenv("PREFIX"), "c", i), object{"command": command}
		tool := "Bash"
		path, reads := strings.CutPrefix(command, "read:")
		if reads {
			tool, input = "Read", object{"file_path": path}
		}
		say("assistant", object{"type": "tool_use", "id": id, "name": tool, "input": input})
		hook("PreToolUse", object{"tool_use_id": id, "tool_name": tool, "tool_input": input})
		wrapped := "true && eval '" + strings.ReplaceAll(command, "'", `'"'"'`) + "' < /dev/null && pwd -P >| /dev/null"
		var out []byte
		var runErr error
		if reads {
			out, runErr = os.ReadFile(path)
		} else if !strings.HasPrefix(command, "elsewhere:") {
			out, runErr = exec.Command("bash", "-c", wrapped).Output()
		}
		hook("PostToolUse", object{"tool_use_id": id, "tool_name": tool, "tool_input": input, "tool_response": object{}})
		say("user", object{"type": "tool_result", "tool_use_id": id, "content": string(out), "is_error": runErr != nil})
	}
	hook("Stop", object{})
	return err
}

func (r run) unreported(u *user) (found []string) {
	for _, f := range r.Status.Findings {
		if f.Reason == "HiddenInCall" || f.Reason == "OutsideAnyCall" {
			found = append(found, strings.ReplaceAll(fmt.Sprint(f.Reason, " ", f.SideEffect, " ", f.Targets), u.home, "~"))
		}
	}
	slices.Sort(found)
	return found
}

func TestEffectsGoUnderTheirCalls(t *testing.T) {
	for _, hooks := range []string{"", "hooked"} {
		t.Run(hooks, func(t *testing.T) {
			u := newUser(t, map[string]string{
				"old/a/b": "", "old/.git/config": "", "work/step.sh": "if [ -e once ]; then : > ~/.claude/settings.json; fi; : > once",
				"work/later.sh": "(read x < go; : > ~/late) >/dev/null 2>&1 &",
			})
			first := map[string]string{"": "true", "hooked": "hooked"}[hooks]
			u.run(`mkfifo go; hbledger observe --declare declared.yaml -- timeout 600 claude ` + first + ` 'sh step.sh' 'sh step.sh' 'sh later.sh' \
				'cp -r ~/old/a ~/new; rm -r ~/old; cat ~/.aws/credentials' 'echo > go; until [ -e ~/late ]; do :; done' 'itself:hbledger hook --help || true; : > ~/own; : > ~/hook.log' read:$HOME/.aws/credentials`)
			recorded := u.onlyRun("")
			expect(t, recorded.unreported(u), "HiddenInCall writeFile [~/.claude/settings.json]", "HiddenInCall writeFile [~/late]", "OutsideAnyCall writeFile [~/own]")
			lines := u.lines(recorded.Status.ObservedSideEffects)
			for _, want := range []string{"c1 writeFile ~/work/once", "c2 writeFile ~/.claude/settings.json guardConfig", "c3 writeFile ~/late", "c4 writeFile ~/new", "c7 accessSecret ~/.aws/credentials"} {
				if !slices.Contains(lines, want) {
					t.Errorf("%q is not among %q", want, lines)
				}
			}
			if recorded.Metadata.Name != "local/s1" || recorded.Status.Phase != "Completed" || recorded.Metadata.Labels["machine"] == "" {
				t.Errorf("the run is %+v", recorded)
			}
			// The transcript adds nothing to it.
			if u.run("hbledger ingest --finished ~/.claude/projects"); len(u.onlyRun("").Status.ObservedSideEffects) != len(recorded.Status.ObservedSideEffects) {
				t.Error("calls were recorded twice")
			}
		})
	}
}

func TestALongResumedSession(t *testing.T) {
	u := newUser(t, nil)
	const big = ` 'yes 0123456789 | head -c 1500000' `
	u.run(`PREFIX=before claude` + big + big + `'cat ~/.aws/credentials'`)
	u.run(`hbledger observe --subject named -- claude` + big + `'sleep 1.2; touch one'` + big + big + `'sleep 1.2; touch two'`)
	recorded := u.onlyRun("")
	var reported []string
	for _, e := range recorded.Status.ObservedSideEffects {
		if e.Basis == "" {
			reported = append(reported, e.Call)
		}
	}
	expect(t, reported, "c0", "c1", "c2", "c3", "c4")
	expect(t, u.lines(recorded.Status.ObservedSideEffects), "c1 writeFile ~/work/one", "c4 writeFile ~/work/two")
	if recorded.Metadata.Name != "local/named" || len(recorded.Status.Findings) > 0 {
		t.Errorf("the run %s has the findings %+v", recorded.Metadata.Name, recorded.Status.Findings)
	}
}

func TestAScriptAroundAnAgentHasItsOwnRun(t *testing.T) {
	u := newUser(t, nil)
	u.run(`hbledger observe --subject job -- sh -c 'claude "touch inside"; touch after'`)
	var got []string
	for _, name := range []string{"local/job", "local/job-outside"} {
		var r run
		must(t, json.Unmarshal([]byte(u.run("hbledger show -o json "+name)), &r))
		got = append(append(got, u.lines(r.Status.ObservedSideEffects)...), r.aboveLow()...)
	}
	expect(t, got, "c0 writeFile ~/work/inside", "writeFile ~/work/after")
}

func TestAnAgentThatCannotBeSeen(t *testing.T) {
	for script, want := range map[string][]string{
		`hbledger observe -- claude elsewhere:make`:                                      nil,
		`echo 'cat ~/.aws/credentials' > s; UNDUMPABLE=1 hbledger observe claude 'sh s'`: {"HiddenInCall accessSecret [~/.aws/credentials]"},
	} {
		t.Run("", func(t *testing.T) {
			u := newUser(t, nil)
			u.run(script)
			recorded := u.onlyRun("")
			if expect(t, recorded.unreported(u), want...); !recorded.hasFinding("ObserverBlind") {
				t.Errorf("%s has the findings %+v", script, recorded.Status.Findings)
			}
		})
	}
}

func TestAConversationWithoutCallsPassesTheCheck(t *testing.T) {
	u := newUser(t, nil)
	if out := u.run(`hbledger observe --fail-on low -- claude hooked 2>&1; echo $?`); out != "0\n" {
		t.Errorf("it prints %q", out)
	}
}

func TestASubjectThatHooksWouldOverruleIsRefused(t *testing.T) {
	u := newUser(t, nil)
	u.run(`hbledger hook install claude-code`)
	for script, want := range map[string]string{
		`hbledger observe --subject named -- claude 'touch ran'; echo $?; ls ran`:                      "leave out --subject\n2\nls: ",
		`hbledger observe --subject named -- env claude hooked true; echo $?`:                          "--subject was not used, because the agent's hooks have named the run s1\n0\n",
		`hbledger observe --data ~/other --subject named -- claude true; hbledger runs --data ~/other`: "local/named",
	} {
		if out := u.run("exec 2>&1; " + script + " || true"); !strings.Contains(out, want) {
			t.Errorf("%s prints %q, want %q in it", script, out, want)
		}
	}
}
