package shell

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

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
		strings.Repeat("(", 1000), `cmd /c "` + strings.Repeat("(", 1000) + `"`,
		`cmd /c "set a=xxxxxxxx` + strings.Repeat(`&set a=%a%%a%`, 40) + `"`, `cmd /c "` + strings.Repeat(`for %a in (1 2 3 4) do `, 20) + `cls"`,
	} {
		effects := classify(script, windowsProject, func(s *session, _ word) word {
			s.work = maxWork - 1<<20 // which keeps the test short
			return s.join(newPowerShell(s).script(word{text: script}, nil, nil), "")
		})
		if !MetLimit(effects) || slices.ContainsFunc(effects, func(e events.Effect) bool { return e.Target == classifierFailed }) {
			t.Errorf("%.60s: %s", script, describe(effects))
		}
	}
}

func TestSplicedWindowsCommandsAreNoFault(t *testing.T) {
	lines := slices.Concat(windowsCommands(t, "powershell"), windowsCommands(t, "cmd"))
	rapid.Check(t, func(t *rapid.T) {
		var words []string
		for _, line := range rapid.SliceOfN(rapid.SampledFrom(lines), 1, 3).Draw(t, "lines") {
			command, _, _ := strings.Cut(line, " =>")
			for word := range strings.FieldsSeq(command) {
				if change := rapid.IntRange(0, 9).Draw(t, "change"); change < 8 {
					words = append(words, word)
				} else if change == 8 {
					words = append(words, rapid.SampledFrom([]string{`""`, "$null", "$x", "@()", "|", ";", "{}", "@{}", "%x%"}).Draw(t, "word"))
				}
			}
		}
		command := strings.Join(words, " ")
		for _, effect := range append(ClassifyPowerShell(command, windowsProject)[1:], ClassifyCmd(command, Context{})[1:]...) {
			if effect.Target == classifierFailed || strings.Contains(effect.Target+effect.Machine, hole) {
				t.Fatalf("%s: %v", command, effect)
			}
		}
	})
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
