package sdk

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var transports = []string{"http", "nats"}

// binary is the real hbledger, and shared a service of it for the examples and the tests that leave it running.
var (
	binary string
	shared *service
)

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		victim()
	}
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "sdk")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary = os.Getenv("HBLEDGER"); binary == "" {
		binary = filepath.Join(dir, "hbledger.exe")
		if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../cmd/hbledger").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	if shared, err = newService(filepath.Join(dir, "data")); err != nil {
		return err
	}
	defer shared.kill()
	err = errors.Join(os.Setenv("HBLEDGER_SERVER", shared.urls["http"]), os.Setenv("HBLEDGER_TOKEN", shared.token), os.Setenv("HBLEDGER_SPOOL", filepath.Join(dir, "spool")))
	if err == nil && m.Run() != 0 {
		err = errors.New("tests failed")
	}
	return err
}

// A service is a process of `hbledger serve`, with the runtime "rt".
type service struct {
	data    string
	token   string
	urls    map[string]string // by transport
	process *exec.Cmd
}

func newService(data string) (*service, error) {
	s := &service{data: data, urls: map[string]string{"http": "//127.0.0.1:0", "nats": "//127.0.0.1:0"}}
	var identity struct{ Token string }
	if err := s.run(&identity, "identity", "add", "rt", "--role", "runtime"); err != nil {
		return nil, err
	}
	s.token = identity.Token
	return s, s.start()
}

func startService(t testing.TB) *service {
	s, err := newService(t.TempDir())
	must(t, err)
	t.Cleanup(s.kill)
	return s
}

func (s *service) command(args ...string) (*exec.Cmd, *bytes.Buffer) {
	command, log := exec.Command(binary, append(args, "--data", s.data, "-o", "json")...), new(bytes.Buffer)
	command.Env, command.Stderr = append(os.Environ(), "HBLEDGER_SERVER=", "HBLEDGER_TOKEN="), log
	return command, log
}

func (s *service) run(result any, args ...string) error {
	command, log := s.command(args...)
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("hbledger %v: %w: %s%s", args, err, output, log)
	}
	return json.Unmarshal(output, result)
}

// start serves on the addresses that the service had before.
func (s *service) start() error {
	address := func(transport string) string {
		parsed, _ := url.Parse(s.urls[transport])
		return parsed.Host
	}
	command, log := s.command("serve", "--http", address("http"), "--listen", address("nats"))
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	s.process = command
	ready, _ := bufio.NewReader(output).ReadBytes('\n')
	var urls struct{ HTTP, NATS string }
	if err := json.Unmarshal(ready, &urls); err != nil {
		s.kill()
		return fmt.Errorf("the service did not start: %s%s", ready, log)
	}
	s.urls = map[string]string{"http": urls.HTTP, "nats": urls.NATS}
	return nil
}

func (s *service) kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}

// status is what the tests read of a run.
type status struct {
	Phase               string
	Records             int
	ObservedSideEffects []struct{ Target string }
	Findings            []struct{ Reason, Message string }
}

func (s *service) show(t testing.TB, subject string) status {
	t.Helper()
	var run struct{ Status status }
	must(t, s.run(&run, "show", "rt/"+subject))
	return run.Status
}
