package shell

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
)

// The files in testdata/windows list commands, model-labelled. One under a heading is as in testdata/acts, and one with
// => is as in the files of testdata.
var windowsProject = Context{Dir: `C:\Users\dev\app`, Home: `C:\Users\dev`, Branch: "fix-login"}

var windowsShells = map[string]func(string, Context) []events.Effect{"powershell": ClassifyPowerShell, "cmd": ClassifyCmd, "bash": Classify}

func windowsCommands(t testing.TB, shell string) (lines []string) {
	data, err := os.ReadFile("testdata/windows/" + shell + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(strings.ReplaceAll(string(data), "\r", ""), "\n"), func(line string) bool { return line == "" })
}

// toldOnWindows is told for the project on Windows.
func toldOnWindows(e events.Effect) bool {
	if e.Machine == "" {
		e.Target = strings.NewReplacer(`C:\Users\dev\app`, "/home/dev/app", `C:\Users\dev\AppData\Local\Temp`, "/tmp", `\`, "/").Replace(e.Target)
	}
	return told(e)
}

func TestWindowsShells(t *testing.T) {
	for shell, classify := range windowsShells {
		want := ""
		for _, line := range windowsCommands(t, shell) {
			if matches("[*]", line) && consistsOf(line, "[]") {
				want = strings.Trim(line, "[]")
				continue
			}
			calls, label, exact := strings.Cut(strings.ReplaceAll(line, "⏎", "\n"), " =>")
			in := windowsProject
			in.History = new(History)
			var effects []events.Effect
			for command := range strings.SplitSeq(calls, " ⏭ ") {
				effects = classify(command, in)
				checkInvariants(t, command, effects)
			}
			if exact {
				if problem := mismatch(effects, strings.ReplaceAll(label, "§", in.Dir)); problem != "" {
					t.Errorf("%s: %s: %s", shell, calls, problem)
				}
				continue
			}
			isTold := slices.ContainsFunc(effects, func(e events.Effect) bool {
				return toldOnWindows(e) && (listed("told quiet", want) || slices.Contains(e.Risk, events.Risk(want))) || want == "quiet" && e.Type == events.Unknown
			})
			if isTold == (want == "quiet") {
				t.Errorf("%s: %s: want %s, got %s", shell, calls, want, describe(effects))
			}
		}
	}
}

func TestWindowsScriptsThatMultiplyMeetALimit(t *testing.T) {
	for _, script := range []string{
		`$a='xxxxxxxx';` + strings.Repeat(`$a="$a$a";`, 40), `$a=1,2;` + strings.Repeat(`$a+=$a;`, 40), `$b={&$b;&$b};&$b`, `$s='iex $s;iex $s';iex $s`,
		`$a='{0}{0}{0}{0}';` + strings.Repeat(`$a=$a -f $a;`, 20), strings.Repeat(`1,2,3,4|%{`, 20) + strings.Repeat(`}`, 20),
		`cmd /c "set a=xxxxxxxx` + strings.Repeat(`&set a=%a%%a%`, 40) + `"`, `cmd /c "` + strings.Repeat(`for %a in (1 2 3 4) do `, 20) + `cls"`,
	} {
		effects := classify(script, windowsProject, func(s *session) word {
			s.work = maxWork - 1<<20 // which keeps the test short
			return s.join(newPowerShell(s).script(word{text: script}, nil, nil), "")
		})
		if !MetLimit(effects) || slices.ContainsFunc(effects, func(e events.Effect) bool { return e.Target == classifierFailed }) {
			t.Errorf("%.60s: %s", script, describe(effects))
		}
	}
}

func FuzzWindowsShells(f *testing.F) {
	for shell := range windowsShells {
		for i, line := range windowsCommands(f, shell) {
			if i%8 == 0 {
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, command string) {
		for _, in := range []Context{windowsProject, {}} {
			checkInvariants(t, command, ClassifyPowerShell(command, in))
			checkInvariants(t, command, ClassifyCmd(command, in))
		}
	})
}
