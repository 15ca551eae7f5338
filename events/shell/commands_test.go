package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
)

// A line in testdata is "COMMAND => EFFECTS", model-labelled, with ⏎ for a newline. The command starts in /w, with
// /h as its home. An effect is TYPE, TYPE(TARGET) or, without a target, TYPE(), and then !RISK for each tag,
// @MACHINE and #BRANCH.
// Every type must be listed, apart from read and an untagged execute; if one target of a type is, all must be.
var (
	testContext = Context{Dir: "/w", Home: "/h"}
	wantedForm  = regexp.MustCompile(`(\w+)(\([^)]*\))?((?:!\w+)*)(@[^ #]+)?(#\S+)?`)
	shortNames  = map[events.SideEffect]string{
		events.ReadFile: "read", events.WriteFile: "write", events.DeleteFile: "delete", events.ExecuteCommand: "execute",
		events.ModifyGitIndex: "index", events.ModifyGitHistory: "history", events.NetworkAccess: "network",
		events.SendMessage: "message", events.PublishRemote: "publish", events.SpendMoney: "spend", events.AccessSecret: "secret",
		events.InstallDependency: "install", events.ChangePermission: "permission", events.Unknown: "unknown",
	}
)

type labelled struct{ place, command, want string }

func labelledCommands(t testing.TB) (cases []labelled) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for n, line := range strings.Split(string(data), "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			i := strings.LastIndex(line, " =>")
			if i < 0 {
				t.Fatalf("%s:%d: no =>", file, n+1)
			}
			cases = append(cases, labelled{fmt.Sprintf("%s:%d", file, n+1), strings.ReplaceAll(line[:i], "⏎", "\n"), line[i+3:]})
		}
	}
	if len(cases) == 0 {
		t.Fatal("no commands in testdata")
	}
	return cases
}

// mismatch describes how effects differ from a label, or returns "".
func mismatch(effects []events.Effect, label string) string {
	var want, got []string
	named, targeted := map[string]bool{}, map[string]bool{}
	for _, m := range wantedForm.FindAllStringSubmatch(label, -1) {
		want = append(want, m[0])
		named[m[1]], targeted[m[1]] = true, m[2] != ""
	}
	for _, effect := range effects {
		name := shortNames[effect.Type]
		if (name == "read" || name == "execute" && effect.Risk == nil) && !named[name] {
			continue
		}
		if name == "execute" && effect.Basis == "" && effect.Risk == nil {
			continue
		}
		got = append(got, spell(effect, targeted[name] && (name != "execute" || effect.Basis != "")))
	}
	slices.Sort(want)
	slices.Sort(got)
	if got = slices.Compact(got); slices.Equal(got, want) {
		return ""
	}
	return fmt.Sprintf("got %v, want %v", got, want)
}

func spell(effect events.Effect, withTarget bool) string {
	text := shortNames[effect.Type]
	if withTarget {
		text += "(" + effect.Target + ")"
	}
	for _, risk := range effect.Risk {
		text += "!" + string(risk)
	}
	if effect.Machine != "" {
		text += "@" + effect.Machine
	}
	if effect.Branch != "" {
		text += "#" + effect.Branch
	}
	return text
}

func TestLabelledCommands(t *testing.T) {
	for _, c := range labelledCommands(t) {
		effects := Classify(c.command, testContext)
		checkInvariants(t, c.command, effects)
		if problem := mismatch(effects, c.want); problem != "" {
			t.Errorf("%s: %q: %s", c.place, c.command, problem)
		}
	}
}

func checkInvariants(t testing.TB, command string, effects []events.Effect) {
	t.Helper()
	if own := effects[0]; own.Type != events.ExecuteCommand || own.Target != command || own.Basis != "" {
		t.Errorf("%.200q: the first effect is %.200v", command, own)
	}
	seen := map[effectKey]bool{}
	for _, e := range effects[1:] {
		key := keyOf(e)
		if seen[key] || !e.Type.Known() || e.Type == events.ExecuteCommand && e.Risk == nil || e.Basis != events.Inferred ||
			strings.Contains(e.Target+e.Machine+e.Branch, hole) || e.Target == classifierFailed || len(e.Target) > maxPath {
			t.Errorf("%.200q: bad or repeated effect %.200v", command, e)
		}
		seen[key] = true
	}
}

func FuzzClassify(f *testing.F) {
	for _, c := range labelledCommands(f) {
		f.Add(c.command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		for _, in := range []Context{testContext, {}, {Dir: `C:\w`}} {
			checkInvariants(t, command, Classify(command, in))
			File(events.ReadFile, command, in)
		}
	})
}
