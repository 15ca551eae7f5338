// Package agents plays the real Claude Code and Codex on a scripted model, and compares the ledger with what happened
// on the disk. `.ci/run 35-agents` runs it.
//
// It needs root, to shut the agents in: they run as a plain user with an empty environment, and with their own
// mounts, processes and network, which is loopback only. $HBLEDGER is the built binary, and $AGENTS a folder in which
// npm has installed the agents.
package agents

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const (
	// rig holds the programs, inside the namespaces.
	rig = "/home/rig"
	// self is this test binary, which is also the MCP server and somebody else's hook.
	self = rig + "/bin/helper"
	uid  = 4242
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[1] == "mcp":
		err = serveMCP(os.Stdin, os.Stdout)
	case len(os.Args) == 2 && os.Args[1] == "refuse":
		err = refuse(os.Stdin, os.Stdout)
	case os.Getenv("SHUT_IN") == "":
		err = runShutIn()
	default:
		if err = furnish(); err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runShutIn runs the tests as the first process of new namespaces, so that all that they start ends with them.
func runShutIn() error {
	if os.Getenv("HBLEDGER") == "" || os.Getenv("AGENTS") == "" || os.Getuid() != 0 {
		return errors.New("run `.ci/run 35-agents`, or as root set HBLEDGER and AGENTS")
	}
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env = []string{"SHUT_IN=1", "PATH=" + os.Getenv("PATH"), "HBLEDGER=" + os.Getenv("HBLEDGER"), "AGENTS=" + os.Getenv("AGENTS")}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	return cmd.Run()
}

// furnish hides the machine's home folders and temporary files, and puts the programs in their place.
func furnish() error {
	// Each agent's package for this system holds a native program.
	claude, _ := filepath.Glob(os.Getenv("AGENTS") + "/node_modules/@anthropic-ai/claude-code-linux-*/claude")
	codex, _ := filepath.Glob(os.Getenv("AGENTS") + "/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
	helper, err := os.Executable()
	if err != nil || len(claude) == 0 || len(codex) == 0 {
		return errors.Join(err, errors.New("$AGENTS does not have both agents"))
	}
	const stage = "/run/home" // it becomes /home last, since the programs may lie there
	mount := func(source, target, kind string, flags uintptr, options string) {
		if err == nil {
			if err = syscall.Mount(source, target, kind, flags, options); err != nil {
				err = fmt.Errorf("mounting %s: %w", target, err)
			}
		}
	}
	mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	mount("proc", "/proc", "proc", 0, "")
	mount("none", "/run", "tmpfs", 0, "mode=755")
	if err != nil {
		return err
	}
	err = errors.Join(
		os.MkdirAll(stage+"/rig/bin", 0o755), os.Mkdir(stage+"/rig/codex", 0o755), os.Symlink("../codex/bin/codex", stage+"/rig/bin/codex"),
		os.WriteFile("/run/passwd", fmt.Appendf(nil, "root:x:0:0::/root:/bin/bash\ndev:x:%d:%[1]d::/home/dev:/bin/bash\n", uid), 0o644),
		exec.Command("ip", "link", "set", "lo", "up").Run(),
	)
	for name, source := range map[string]string{"hbledger": os.Getenv("HBLEDGER"), "helper": helper, "claude": claude[0]} {
		err = errors.Join(err, os.WriteFile(stage+"/rig/bin/"+name, nil, 0o755))
		mount(source, stage+"/rig/bin/"+name, "", syscall.MS_BIND, "")
	}
	mount(filepath.Dir(filepath.Dir(codex[0])), stage+"/rig/codex", "", syscall.MS_BIND, "")
	mount("/run/passwd", "/etc/passwd", "", syscall.MS_BIND, "")
	mount(stage, "/home", "", syscall.MS_BIND|syscall.MS_REC, "")
	mount("none", "/root", "tmpfs", 0, "mode=700")
	mount("none", "/tmp", "tmpfs", 0, "mode=1777")
	return err
}
