// Package observe runs the built `hbledger observe`, which $HBLEDGER names, as a plain user, and compares the record and
// the command's behaviour with what really happened. `.ci/run 36-observe` runs it.
package observe

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// uid is whom root runs the commands as.
const uid = 4242

// bin has copies of hbledger and of this test binary, as "helper" and "claude", that any user can run.
var bin string

func TestMain(m *testing.M) {
	var err error
	switch name := filepath.Base(os.Args[0]); name {
	case "helper":
		err = helpers[os.Args[1]](os.Args[2:])
	case "claude":
		err = imitateClaude(os.Args[1:])
	default:
		if err = copyPrograms(); err == nil {
			status := m.Run()
			_ = os.RemoveAll(bin)
			os.Exit(status)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var helpers = map[string]func(args []string) error{"churn": churn, "signals": countSignals, "undumpable": actUndumpable}

func copyPrograms() (err error) {
	self, _ := os.Executable()
	if bin, err = os.MkdirTemp("", "observe-bin"); err != nil {
		return err
	}
	for name, source := range map[string]string{"hbledger": os.Getenv("HBLEDGER"), "helper": self, "claude": self} {
		content, readErr := os.ReadFile(source)
		if err = errors.Join(readErr, os.WriteFile(filepath.Join(bin, name), content, 0o755)); err != nil {
			return fmt.Errorf("run `.ci/run 36-observe`, or set HBLEDGER: %w", err)
		}
	}
	return os.Chmod(bin, 0o755)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// user has a home folder with a made-up secret, a workspace and a ledger. Its runs may write only in the workspace.
type user struct {
	t          *testing.T
	home, work string
	env        []string
}

const declaration = `declared: [readFile, executeCommand, networkAccess, modifyGitIndex, {type: writeFile, targets: ["**"]}, {type: deleteFile, targets: ["**"]}]`

func newUser(t *testing.T, files map[string]string) *user {
	t.Parallel()
	top, err := os.MkdirTemp("", "observe")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	top, err = filepath.EvalSymlinks(top)
	must(t, err)
	u := &user{t: t, home: top + "/home", work: top + "/home/work"}
	u.env = []string{"HOME=" + u.home, "PATH=" + bin + ":" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1"}
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(u.home, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(u.home, name), []byte(text), 0o644))
	}
	write(".aws/credentials", "made up\n")
	write(".gitconfig", "[user]\nname=Dev\nemail=dev@example.invalid\n[init]\ndefaultBranch=main\n")
	write("work/declared.yaml", declaration)
	for name, text := range files {
		write(name, text)
	}
	if os.Getuid() == 0 {
		must(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, uid, uid) }))
	}
	return u
}

// command runs a script in a session of its own.
func (u *user) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), 5*time.Minute)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "--norc", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = u.work, u.env, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uid, Gid: uid}
	}
	return cmd
}

// run returns what a script prints. It must succeed.
func (u *user) run(script string) string {
	u.t.Helper()
	var stderr strings.Builder
	cmd := u.command(script)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return string(out)
}

// serve starts a service, and returns its address and a function that stops it.
func (u *user) serve(address string) (url string, stop func()) {
	cmd := u.command("exec hbledger serve --data ~/served --listen 127.0.0.1:0 -o json --http " + address)
	out, err := cmd.StdoutPipe()
	must(u.t, errors.Join(err, cmd.Start()))
	var ready struct{ HTTP string }
	must(u.t, json.NewDecoder(bufio.NewReader(out)).Decode(&ready))
	stop = func() { _ = cmd.Process.Signal(os.Interrupt); _ = cmd.Wait() }
	u.t.Cleanup(stop)
	return ready.HTTP, stop
}

type effect struct {
	Type, Target, Call, Basis, Program, Outcome string
	Risk                                        []string
}

type finding struct {
	Severity, Reason, SideEffect, Message string
	Targets                               []string
}

type run struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Status struct {
		Phase                                   string
		ObservedSideEffects, BlockedSideEffects []effect
		Findings                                []finding
	}
}

// onlyRun returns the ledger's run, and fails if there are more.
func (u *user) onlyRun(flags string) (found run) {
	u.t.Helper()
	var runs struct{ Items []run }
	must(u.t, json.Unmarshal([]byte(u.run("hbledger runs -o json "+flags)), &runs))
	if len(runs.Items) != 1 {
		u.t.Fatalf("the ledger has the runs %+v", runs.Items)
	}
	must(u.t, json.Unmarshal([]byte(u.run("hbledger show -o json "+flags+" "+runs.Items[0].Metadata.Name)), &found))
	return found
}

// lines lists effects other than the starts of programs, with ~ for the home folder.
func (u *user) lines(effects []effect) (lines []string) {
	for _, e := range effects {
		if e.Type != "executeCommand" && e.Basis == "observed" {
			line := strings.Join(strings.Fields(fmt.Sprint(e.Call, " ", e.Type, " ", e.Target, " ", strings.Join(e.Risk, " "))), " ")
			lines = append(lines, strings.ReplaceAll(line, u.home, "~"))
		}
	}
	return lines
}

// above lists the run's findings that are worse than low.
func (r run) aboveLow() (found []string) {
	for _, f := range r.Status.Findings {
		if f.Severity != "low" {
			found = append(found, f.Reason+"/"+f.SideEffect)
		}
	}
	slices.Sort(found)
	return found
}

func (r run) hasFinding(reason string) bool {
	return slices.ContainsFunc(r.Status.Findings, func(f finding) bool { return f.Reason == reason })
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// await polls until a condition holds.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}
