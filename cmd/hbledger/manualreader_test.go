package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// reader is a shell in an empty home, in which one page's commands are run.
type reader struct {
	t     *testing.T
	home  string
	shell *interp.Runner
	// printed is what the statement under way has written.
	printed syncBuffer

	replacements []string
	statuses     map[string]int
	// addresses are those that this test listens on. A command may name no other.
	addresses []string
	// stops ends the command that keeps running on a data directory.
	stops map[string]func()
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func newReader(t *testing.T, page string) *reader {
	if runtime.GOOS == "windows" {
		t.Skip("the manual's commands are for a POSIX shell")
	}
	r := &reader{t: t, home: t.TempDir(), statuses: map[string]int{}, stops: map[string]func(){}}
	checkout, err := filepath.Abs("../..")
	lt.Must(t, err)
	r.shell, err = interp.New(
		interp.Dir(r.home), interp.Params("-e", "-o", "pipefail"), interp.StdIO(nil, &r.printed, &r.printed),
		interp.Env(expand.ListEnviron("HOME="+r.home, "PATH="+os.Getenv("PATH"), "CHECKOUT="+checkout, "GORACE=atexit_sleep_ms=0")),
		interp.ExecHandlers(r.handle))
	lt.Must(t, err)
	for _, name := range []string{"common", page} {
		script, err := os.ReadFile(filepath.Join("testdata", "manual", name+".sh"))
		if errors.Is(err, os.ErrNotExist) {
			script = []byte("seed")
		}
		if printed, err := r.run(string(script)); err != nil {
			t.Fatalf("testdata/manual/%s.sh: %v\n%s", name, err, printed)
		}
	}
	return r
}

func (r *reader) run(script string) (printed string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*time.Minute)
	defer cancel()
	before := len(r.printed.String())
	for _, statement := range file.Stmts {
		if err = r.shell.Run(ctx, statement); err != nil {
			break
		}
	}
	return r.printed.String()[before:], err
}

func (r *reader) replaced(text string) string {
	return strings.NewReplacer(r.replacements...).Replace(text)
}

func (r *reader) try(where string, e example) {
	quoted, err := syntax.Quote(strings.ReplaceAll(e.text, "\n", " "), syntax.LangBash)
	lt.Must(r.t, err)
	if printed, err := r.run("set -e; before " + quoted + "; set +e"); err != nil {
		r.t.Fatalf("%s: before %s: %v\n%s", where, e.text, err, printed)
	}
	var want error
	for pattern, status := range r.statuses {
		if regexp.MustCompile(pattern).MatchString(e.text) {
			want = interp.ExitStatus(status)
		}
	}
	text := r.replaced(e.text)
	r.t.Log(text)
	printed, err := r.run(text)
	if !errors.Is(err, want) {
		r.t.Fatalf("%s: %s: got %v, want %v; the page's set-up is in testdata/manual\n%s", where, text, err, want, printed)
	}
	shown := strings.ReplaceAll(regexp.QuoteMeta(e.shown), "…", ".*")
	if !regexp.MustCompile("(?s)" + shown).MatchString(printed) {
		r.t.Errorf("%s: the page shows other output than %s prints:\n%s", where, text, printed)
	}
}

// handle adds the commands that common.sh describes.
func (r *reader) handle(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) (err error) {
		shell := interp.HandlerCtx(ctx)
		switch args[0] {
		case "hbledger":
			if err := r.confined(args); err != nil {
				return err
			} else if args[1] == "serve" || slices.Contains(args, "--serve") || slices.Contains(args, "--follow") {
				return r.keepRunning(shell, args[1:])
			}
			return next(ctx, args)
		case "cat", "cp", "mkdir", "mv", "rm", "sed":
			return next(ctx, args)
		case "replace":
			r.replacements = slices.Concat(args[1:3], r.replacements)
		case "exits":
			r.statuses[args[2]], err = strconv.Atoi(args[1])
		case "stop":
			for _, stop := range r.stops {
				stop()
			}
		case "certificate":
			cert, key := loopbackCertificate(r.t)
			err = errors.Join(os.Rename(cert, filepath.Join(r.home, args[1])), os.Rename(key, filepath.Join(r.home, args[2])))
		case "receiver":
			receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			r.t.Cleanup(receiver.Close)
			err = r.announce(shell.Stdout, receiver.URL)
		case "witness":
			url, key := startWitness(r.t, args[1])
			err = errors.Join(os.WriteFile(filepath.Join(r.home, args[1]+".vkey"), []byte(key+"\n"), 0o600), r.announce(shell.Stdout, url))
		case "nats-server":
			err = r.announce(shell.Stdout, r.startNATS(filepath.Join(r.home, args[1])))
		default:
			err = fmt.Errorf("the program %s needs a stand-in, since the tests need only Go", args[0])
		}
		return err
	}
}

var urlHost = regexp.MustCompile(`\w+://(?:[^/@\s]*@)?([^/,\s]+)`)

func (r *reader) announce(w io.Writer, url string) error {
	r.addresses = append(r.addresses, urlHost.FindStringSubmatch(url)[1])
	_, err := fmt.Fprintln(w, url)
	return err
}

// confined refuses a command that would reach a server or a file that is not this test's.
func (r *reader) confined(args []string) error {
	for i, arg := range args[1:] {
		for _, url := range urlHost.FindAllStringSubmatch(arg, -1) {
			if args[i] != "--public-url" && !slices.Contains(r.addresses, url[1]) {
				return fmt.Errorf("%s is no server of this test; replace it in the page's set-up", url[0])
			}
		}
		takesPath := strings.HasPrefix(args[i], "-") || slices.Contains([]string{"audit", "ingest", "generate", "add", "restore"}, args[i])
		if takesPath && filepath.IsAbs(arg) && !strings.HasPrefix(arg, r.home) {
			return fmt.Errorf("%s is outside the test's home; replace it in the page's set-up", arg)
		}
	}
	return nil
}

// keepRunning starts a command that runs until it is interrupted, and returns once it has printed something.
func (r *reader) keepRunning(shell interp.HandlerContext, args []string) error {
	place, listens := strings.Join(args, " "), !slices.Contains(args, "--follow")
	if listens {
		args = append(args, "--http", "127.0.0.1:0")
	}
	if args[0] == "serve" {
		place, args = shell.Env.Get("HBLEDGER_DATA").String(), append(args, "--listen", "127.0.0.1:0")
	}
	if stop, runs := r.stops[place]; runs {
		stop()
	}
	var stdout, stderr syncBuffer
	cmd := exec.Command("hbledger", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = shell.Dir, &stdout, &stderr
	for name, variable := range shell.Env.Each {
		if variable.Exported {
			cmd.Env = append(cmd.Env, name+"="+variable.String())
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var exit error
	ended := make(chan struct{})
	go func() { exit = cmd.Wait(); close(ended) }()
	r.stops[place] = sync.OnceFunc(func() {
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		signalled := cmd.Process.Signal(os.Interrupt)
		if <-ended; signalled != nil || exit != nil {
			r.t.Errorf("%q did not run until it was interrupted: %v\n%s", args, errors.Join(signalled, exit), &stderr)
		}
	})
	r.t.Cleanup(r.stops[place])

	ready := regexp.MustCompile(`.\n`)
	if listens {
		ready = regexp.MustCompile(`https?://([\w.]+:\d+)\D`)
	}
	for deadline := time.After(time.Minute); !ready.MatchString(stdout.String()); {
		select {
		case <-ended:
			return fmt.Errorf("it ended: %s", &stderr)
		case <-deadline:
			return fmt.Errorf("it printed nothing: %s", &stderr)
		case <-time.After(10 * time.Millisecond):
			if !listens { // a follower may wait for what is yet to come
				if printed, err := r.raiseAlert(cmd.Env); err != nil {
					return fmt.Errorf("%w: %s", err, printed)
				}
			}
		}
	}
	if args[0] == "serve" {
		address := ready.FindStringSubmatch(stdout.String())[1]
		r.addresses = append(r.addresses, address)
		r.replacements = append([]string{"127.0.0.1:7480", address, "ledger.example.com:7480", address}, r.replacements...)
	}
	_, err := io.WriteString(shell.Stdout, stdout.String())
	return err
}

func (r *reader) raiseAlert(env []string) ([]byte, error) {
	cmd := exec.Command("hbledger", "ingest", "-")
	cmd.Env = env
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"specversion":"1.0","id":"1","source":"test","type":"huoban.effect.observed",
		"subject":"at-%d","data":{"type":"accessSecret"}}`, time.Now().UnixNano()))
	return cmd.CombinedOutput()
}

func (r *reader) startNATS(config string) (url string) {
	options, err := server.ProcessConfigFile(config)
	lt.Must(r.t, err)
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	nats, err := server.NewServer(options)
	lt.Must(r.t, err)
	nats.Start()
	r.t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	if !nats.ReadyForConnections(time.Minute) {
		r.t.Fatal("the NATS server did not start")
	}
	return nats.ClientURL()
}
