// Package clients_test runs programs that use the clients for Python and TypeScript, in empty homes. The CI step 32-clients
// installs the clients, and names in PYTHON an interpreter that has one, and in PROGRAMS a folder that has the other and the programs.
package clients_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// user has an empty home, and hbledger on the PATH.
type user struct {
	t    *testing.T
	home string
}

func newUser(t *testing.T) user {
	if os.Getenv("PROGRAMS") == "" {
		t.Skip("PROGRAMS is not set")
	}
	return user{t, t.TempDir()}
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), program, args...)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "PATH=" + filepath.Dir(os.Getenv("HBLEDGER")) + ":" + os.Getenv("PATH")}
	return cmd
}

// program returns the command for one of the programs, in the language python or typescript.
func (u user) program(language, name string, args ...string) *exec.Cmd {
	path := filepath.Join(os.Getenv("PROGRAMS"), name)
	if language == "python" {
		return u.command(os.Getenv("PYTHON"), append([]string{path + ".py"}, args...)...)
	}
	return u.command("node", append([]string{path + ".js"}, args...)...)
}

func (u user) hbledger(result any, args ...string) {
	u.t.Helper()
	cmd := u.command(os.Getenv("HBLEDGER"), append(args, "-o", "json")...)
	cmd.Stderr = u.t.Output()
	output, err := cmd.Output()
	must(u.t, err)
	must(u.t, json.Unmarshal(output, result))
}

type status struct {
	Phase               string
	ObservedSideEffects []struct{ Type, Target, Call, Outcome string }
	Findings            []struct{ Reason, SideEffect, Message string }
}

func TestTheREADMEsExampleGetsAFinding(t *testing.T) {
	u := newUser(t)
	program := u.program("python", "readme")
	program.Stderr = t.Output()
	must(t, program.Run())
	var findings struct{ Items []struct{ SideEffect string } }
	u.hbledger(&findings, "findings", "--severity", "high")
	if len(findings.Items) == 0 || findings.Items[0].SideEffect != "accessSecret" {
		t.Errorf("the findings are %+v", findings.Items)
	}
}

// The programs are those of docs/for-runtime-authors.md, and the approver types what they print.
func TestTheExamplesGetAFindingAndAnApproval(t *testing.T) {
	for _, language := range []string{"python", "typescript"} {
		t.Run(language, func(t *testing.T) {
			u := newUser(t)
			var output strings.Builder
			agent := u.program(language, "agent")
			agent.Stdout = &output
			notes, err := agent.StderrPipe()
			must(t, err)
			must(t, agent.Start())
			var decide []string
			for lines := bufio.NewScanner(notes); decide == nil && lines.Scan(); {
				if _, rest, found := strings.Cut(lines.Text(), "hbledger decide "); found {
					decide = append([]string{"decide"}, strings.Fields(rest)...)
				}
				t.Log(lines.Text())
			}
			if decide == nil {
				t.Fatal("it did not wait")
			}
			u.hbledger(new(any), decide...)
			must(t, agent.Wait())
			var run struct{ Status status }
			u.hbledger(&run, "show", decide[1])
			var found []string
			for _, finding := range run.Status.Findings {
				found = append(found, finding.SideEffect)
			}
			if output.String() != "Approved: push here\n" || run.Status.Phase != "Completed" || !slices.Equal(slices.Compact(found), []string{"accessSecret"}) {
				t.Errorf("it printed %q, and the run is %+v", &output, run.Status)
			}
		})
	}
}
