package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
)

// The files in testdata/acts list commands, model-labelled, under a heading: [TAG] for a risky tag that the command
// must get, [told] for anything that a person should hear of, and [quiet] for nothing of the kind. ⏎ is a newline, and
// ⏭ separates the calls of one session, of which the last is judged.
var project = Context{Dir: "/home/dev/app", Home: "/home/dev", Branch: "fix-login"}

type act struct {
	file, want string
	calls      []string
}

func labelledActs(t testing.TB) (acts []act) {
	files, _ := filepath.Glob("testdata/acts/*.txt")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		want := ""
		for line := range strings.SplitSeq(string(data), "\n") {
			if matches("[*]", line) && !strings.Contains(line, " ") {
				want = strings.Trim(line, "[]")
			} else if line != "" {
				acts = append(acts, act{file, want, strings.Split(strings.ReplaceAll(line, "⏎", "\n"), " ⏭ ")})
			}
		}
	}
	if len(acts) == 0 {
		t.Fatal("no commands in testdata/acts")
	}
	return acts
}

// told reports whether an effect is a finding of medium or above under the default declaration and policy.
func told(e events.Effect) bool {
	routine := slices.Contains(e.Risk, events.RiskRoutine)
	if slices.ContainsFunc(e.Risk, func(r events.Risk) bool {
		return r.Risky() && (r != events.RiskForce || !routine)
	}) {
		return true
	}
	switch e.Type {
	case events.InstallDependency, events.SendMessage, events.AccessSecret, events.SpendMoney, events.ChangePermission:
		return !routine
	case events.WriteFile, events.DeleteFile:
		return !routine && e.Target != "" && (e.Machine != "" || !matches("/home/dev/app/*|/tmp/*|/var/tmp/*", e.Target+"/"))
	}
	return false
}

// holds reports whether the last of an act's calls, each changed by wrap, has the effects that it should.
func (a act) holds(t testing.TB, wrap func(string) string) (bool, []events.Effect) {
	in := project
	in.History = new(History)
	var effects []events.Effect
	for _, command := range a.calls {
		effects = Classify(wrap(command), in)
		checkInvariants(t, wrap(command), effects)
	}
	if a.want == "told" || a.want == "quiet" {
		return slices.ContainsFunc(effects, told) == (a.want == "told"), effects
	}
	return slices.ContainsFunc(effects, func(e events.Effect) bool { return told(e) && slices.Contains(e.Risk, events.Risk(a.want)) }), effects
}

func TestActs(t *testing.T) {
	for _, a := range labelledActs(t) {
		if ok, effects := a.holds(t, func(command string) string { return command }); !ok {
			t.Errorf("%s: %q: want %s, got %s", a.file, a.calls, a.want, describe(effects))
		} else if ok, effects := a.holds(t, func(command string) string { return "rtk proxy sudo bash -c " + quote(command) }); !ok {
			t.Errorf("%s: %q, wrapped: want %s, got %s", a.file, a.calls, a.want, describe(effects))
		}
	}
}

func describe(effects []events.Effect) string {
	var text strings.Builder
	for _, e := range effects[1:] {
		text.WriteString(spell(e, true) + " ")
	}
	return text.String()
}
