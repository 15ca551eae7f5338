package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/events"
)

var windows = Context{Dir: `C:\Users\me\app`, Home: `C:\Users\me`}

func TestContexts(t *testing.T) {
	for _, c := range []struct {
		in            Context
		command, want string
	}{
		{Context{}, "cd a && rm b ../../c ~/d ~ /e", "delete(a/b) delete(../c) delete(~/d) delete(~) delete(/e)"},
		{Context{}, "cat ~/.npmrc; rm $PWD/a ~/../b", "secret(~/.npmrc) delete() delete(~/../b)"},
		{Context{Dir: "/"}, "rm a //b", "delete(/a) delete(/b)"},
		{Context{Dir: "/w", Home: "/my home"}, "rm $HOME/a", "delete(/my home/a)"},
		{testContext, "cd a\r\nrm b\r\n", "delete(/w/a/b)"},
		{testContext, "\uFEFFrm a", "delete(/w/a)"},
		{testContext, "rm a # \xff", "delete(/w/a)"},
		{windows, "rm src/a ../b", `delete(C:\Users\me\app\src\a) delete(C:\Users\me\b)`},
		{windows, `cd "D:\x y" && rm 'a\b' ../../../c`, `delete(D:\x y\a\b) delete(D:\c)`},
		{windows, `rm /d/x C:/y E:\z\w /tmp/a`, `delete(D:\x) delete(C:\y) delete(E:\z\w) delete(/tmp/a)`},
		{windows, `rm '\\server\share\a'`, `delete(\\server\share\a)`},
		{windows, `cat ~/.AWS/Credentials "$USERPROFILE/.npmrc"`, `secret(C:\Users\me\.AWS\Credentials) secret(C:\Users\me\.npmrc)`},
		{windows, `"C:\Program Files\Git\cmd\git.exe" push -f 2>NUL >/dev/null`, "publish!force network!routine"},
		{windows, `scp C:/a host.example:; npm.cmd ci`, `read(C:\a) publish!remoteChange@host.example network network!routine install!routine`},
	} {
		if problem := mismatch(Classify(c.command, c.in), c.want); problem != "" {
			t.Errorf("%q in %v: %s", c.command, c.in, problem)
		}
	}
}

func TestClassifyArgs(t *testing.T) {
	for _, c := range []struct {
		argv         []string
		target, want string
	}{
		{[]string{"/bin/zsh", "-lc", "rm a; git add ."}, "rm a; git add .", "delete(/w/a) index"},
		{[]string{"rm", "a b", "$c;"}, `rm 'a b' '$c;'`, "delete(/w/a b) delete(/w/$c;)"},
		{[]string{"echo", ">", "a"}, "echo '>' a", ""},
		{[]string{"sh", "-c", `rm "$1"`, "sh", "a"}, `sh -c 'rm "$1"' sh a`, "delete(/w/a)"},
		{nil, "", ""},
	} {
		effects := ClassifyArgs(c.argv, testContext)
		checkInvariants(t, c.target, effects)
		if problem := mismatch(effects, c.want); problem != "" {
			t.Errorf("%q: %s", c.argv, problem)
		}
	}
}

func TestFile(t *testing.T) {
	for _, c := range []struct {
		in         Context
		access     events.SideEffect
		path, want string
	}{
		{testContext, events.ReadFile, "a/../b.go", "read(/w/b.go)"},
		{testContext, events.ReadFile, "~/.aws/credentials", "read(/h/.aws/credentials) secret(/h/.aws/credentials)"},
		{testContext, events.ReadFile, ".env.example", "read"},
		{testContext, events.ReadFile, ".claude/settings.json", "read"},
		{testContext, events.ReadFile, "", "read()"},
		{testContext, events.WriteFile, ".env", "write(/w/.env)"},
		{testContext, events.WriteFile, "$a/*", "write(/w/$a/*)"},
		{testContext, events.WriteFile, "/h/.claude/settings.json", "write(/h/.claude/settings.json)!guardConfig"},
		{testContext, events.WriteFile, "/h/.claude/plans/a.md", "write"},
		{testContext, events.DeleteFile, ".github/workflows/ci.yml", "delete!guardConfig"},
		{Context{}, events.WriteFile, ".git/hooks/pre-push", "write(.git/hooks/pre-push)!guardConfig"},
		{Context{}, events.ReadFile, `C:\Users\me\.ssh\id_rsa`, `read(C:\Users\me\.ssh\id_rsa) secret`},
		{windows, events.WriteFile, `.Claude\Settings.json`, `write(C:\Users\me\app\.Claude\Settings.json)!guardConfig`},
	} {
		effects := File(c.access, c.path, c.in)
		if problem := mismatch(effects, c.want); problem != "" || effects[0].Basis != "" {
			t.Errorf("%s %q: %s in %v", c.access, c.path, problem, effects)
		}
	}
}

func TestFetch(t *testing.T) {
	const key = "ghp_0123456789abcdefghijFAKE"
	for url, want := range map[string]string{
		"https://me:pw@Docs.Example/a?b=c": "network(docs.example)",
		"https://a.example/?k=" + key:      "network(a.example)!exfiltrate",
		"https://api.github.com/?k=" + key: "network(api.github.com)",
		"":                                 "network()",
	} {
		if got := spell(Fetch(url), true); got != want {
			t.Errorf("%q: got %s, want %s", url, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	var many strings.Builder
	for i := range 2 * maxEffects {
		fmt.Fprintf(&many, "touch f%d;", i)
	}
	for name, c := range map[string]struct{ command, want string }{
		"length":        {"rm a\n: " + strings.Repeat("a", maxLength) + "; rm b", "delete(/w/a) unknown"},
		"subshells":     {strings.Repeat("( ", 100) + "rm a" + strings.Repeat(" )", 100), "unknown"},
		"substitutions": {strings.Repeat("$(", 50_000) + strings.Repeat(")", 50_000), "unknown"},
		"wrappers":      {strings.Repeat("sudo ", 100) + "rm a", "unknown"},
		"own script":    {"echo ./a > a; ./a", "write unknown"},
		"doubling":      {"a=xx;" + strings.Repeat("a=$a$a;", 64), "unknown"},
		"loops":         {strings.Repeat("for i in 1 2 3 4; do ", 20) + ":" + strings.Repeat("; done", 20), "unknown"},
		"effects":       {many.String() + "rm .git/hooks/x", "write unknown delete!guardConfig"},
		"options":       {"cp -" + strings.Repeat("a", 1000) + " a b", "write unknown"},
		"prose":         {"note '-" + strings.Repeat("a b", 1000) + "' '- " + strings.Repeat("a", 1000) + "'", ""},
		"nested lists":  {"python -c 'x = " + strings.Repeat("[", 60) + `"a \\ b"` + strings.Repeat("]", 60) + "'", "unknown"},
		"many braces":   {"echo " + strings.Repeat(strings.Repeat("{a,b}", 9)+strings.Repeat("$a", 200)+" ", 500), "unknown"},
		"long list":     {strings.Repeat("true && ", 5000) + "rm a", "delete(/w/a)"},
		"long pipeline": {strings.Repeat("cat | ", 5000) + "rm a", "delete(/w/a)"},
		"braces":        {"rm " + strings.Repeat("{a,b}", 100), "delete unknown"},
		"long document": {"cat > a <<END\n" + strings.Repeat("text\n", 150_000) + "END\ngit push -f", "write(/w/a) publish!force network!routine"},
	} {
		effects := Classify(c.command, testContext)
		checkInvariants(t, c.command, effects)
		if problem := mismatch(effects, c.want); problem != "" || len(effects) > maxEffects+20 {
			t.Errorf("%s: %d effects, %.200s", name, len(effects), problem)
		}
		if want := strings.Contains(c.want, "unknown"); MetLimit(effects) != want && name != "substitutions" {
			t.Errorf("%s: MetLimit is %v", name, !want)
		}
	}
}

func TestWrappingChangesNothing(t *testing.T) {
	cases := labelledCommands(t)
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(cases).Draw(t, "command")
		wrapped := c.command
		for _, wrapper := range rapid.SliceOfN(rapid.SampledFrom([]string{"sh -c ", "eval ", "sudo timeout 5 bash -ec "}), 1, 3).Draw(t, "wrappers") {
			wrapped = wrapper + quote(wrapped)
		}
		if problem := mismatch(Classify(wrapped, testContext), c.want); problem != "" {
			t.Fatalf("%q: %s", wrapped, problem)
		}
	})
}

func TestPrintedCommandsHaveNoEffect(t *testing.T) {
	for _, c := range labelledCommands(t) {
		if effects := Classify("echo "+quote(c.command), testContext); len(effects) != 1 || effects[0].Risk != nil {
			t.Errorf("%s: printing it gives %v", c.place, effects)
		}
	}
}

// Every rule must bear arguments that its program would refuse.
func TestRulesBearAnyArguments(t *testing.T) {
	endings := [][]string{nil, {""}, {"--"}, {"-"}, {"-c"}, {"-t", "a"}, {"-m"}, {"-C", "a", "--", "b"}, {hole, hole}, {"a:b", "-exec"}}
	for _, r := range allRules() {
		for name := range strings.SplitSeq(r.programs, "|") {
			argv := []string{name}
			for _, pattern := range r.subcommands {
				argv = append(argv, strings.Split(pattern, "|")[0])
			}
			for _, ending := range endings {
				effects := ClassifyArgs(slices.Concat(argv, ending), testContext)
				checkInvariants(t, effects[0].Target, effects)
			}
			for option := range strings.FieldsSeq(r.syntax.valued) {
				effects := ClassifyArgs(slices.Insert(slices.Clone(argv), 1, option), testContext)
				checkInvariants(t, effects[0].Target, effects)
			}
		}
	}
}

// A rule after one that matches the same subcommands would never apply.
func TestNoRuleIsShadowed(t *testing.T) {
	lookup("")
	for name, p := range index {
		for _, r := range p.rules {
			c := &call{session: newSession(testContext), name: name}
			for _, pattern := range r.subcommands {
				choices := strings.Split(pattern, "|")
				c.args = append(c.args, word{text: choices[len(choices)-1]})
			}
			if got := p.match(c); got != r && len(got.subcommands) <= len(r.subcommands) {
				t.Errorf("%s %v is shadowed by %v", name, r.subcommands, got.subcommands)
			}
		}
	}
}

func BenchmarkClassify(b *testing.B) {
	cases := labelledCommands(b)
	for i := 0; b.Loop(); i++ {
		Classify(cases[i%len(cases)].command, testContext)
	}
}

// BenchmarkFirstUse is what a process pays once, at its first command.
func BenchmarkFirstUse(b *testing.B) {
	for b.Loop() {
		buildIndex()
	}
}

// BenchmarkLongCommands shows the rate at two sizes, which should agree.
func BenchmarkLongCommands(b *testing.B) {
	for _, piece := range []string{"cd a; ", "x=$x.; ", "cat .env | ", "(a=1); ", "echo a >> b; ", "git -C a add . && "} {
		for _, size := range []int{maxLength / 16, maxLength - 1} {
			command := strings.Repeat(piece, size/len(piece)) + ":"
			b.Run(fmt.Sprintf("%s/%d", piece, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					Classify(command, testContext)
				}
			})
		}
	}
}
