// Package transparency tests the binary in $HBLEDGER against transparency-dev's own client and witness.
package transparency

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/note"
)

const origin = "ledger.test/agents"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ledger is a data directory.
type ledger struct {
	t   *testing.T
	dir string
	seq int
}

func newLedger(t *testing.T) *ledger {
	if os.Getenv("HBLEDGER") == "" {
		t.Fatal("set HBLEDGER to the binary, as .ci/run does")
	}
	l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "data")}
	l.run("init", "--origin", origin)
	return l
}

// copy returns a second ledger with the same history and key, as a dishonest operator could make one.
func (l *ledger) copy() *ledger {
	other := &ledger{l.t, filepath.Join(l.t.TempDir(), "data"), l.seq}
	must(l.t, exec.Command("cp", "-a", l.dir, other.dir).Run())
	return other
}

func (l *ledger) command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Getenv("HBLEDGER"), append(args, "--data", l.dir)...)
	cmd.Env = append(os.Environ(), "HOME="+filepath.Dir(l.dir))
	return cmd
}

// exits runs a command that must end with this status, and returns what it printed.
func (l *ledger) exits(status int, args ...string) (stdout, stderr string) {
	l.t.Helper()
	var out, errs bytes.Buffer
	cmd := l.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		l.t.Fatalf("hbledger %v: want status %d, got %v\n%s%s", args, status, err, &out, &errs)
	}
	return out.String(), errs.String()
}

func (l *ledger) run(args ...string) string {
	l.t.Helper()
	stdout, _ := l.exits(0, args...)
	return stdout
}

func (l *ledger) file(content string) string {
	path := filepath.Join(l.t.TempDir(), "file")
	must(l.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// grow appends n reads of target to the run "run".
func (l *ledger) grow(n int, target string) {
	var lines strings.Builder
	for range n {
		l.seq++
		fmt.Fprintf(&lines, `{"specversion":"1.0","id":"%d","source":"s","type":"huoban.effect.observed","subject":"run","seq":%[1]d,"data":{"type":"readFile","target":%q}}`+"\n", l.seq, target)
	}
	l.run("ingest", l.file(lines.String()))
}

func (l *ledger) verifier() note.Verifier {
	verifier, err := note.NewVerifier(strings.TrimSpace(l.run("key", "show", "--note")))
	must(l.t, err)
	return verifier
}

// serve starts the service, and returns its URL and a function that kills it.
func (l *ledger) serve(flags ...string) (url string, kill func()) {
	cmd := l.command(append([]string{"serve", "--http", "127.0.0.1:0", "--listen", "127.0.0.1:0", "-o", "json"}, flags...)...)
	var log bytes.Buffer
	cmd.Stderr = &log
	stdout, err := cmd.StdoutPipe()
	must(l.t, errors.Join(err, cmd.Start()))
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	l.t.Cleanup(kill)
	var ready struct{ HTTP string }
	if err := json.NewDecoder(stdout).Decode(&ready); err != nil {
		kill()
		l.t.Fatalf("the service did not start: %v\n%s", err, &log)
	}
	return ready.HTTP, kill
}

func (l *ledger) token(role string) string {
	var issued struct{ Token string }
	must(l.t, json.Unmarshal([]byte(l.run("identity", "add", role+"1", "--role", role, "-o", "json")), &issued))
	return issued.Token
}
