// Package observe records what a command's processes do, and for a coding agent, under which of its tool calls.
//
// Its layers each have one job:
//
//	job           runs the command so that its caller sees no difference
//	tracer        stops processes at system calls, with paths and peers to name what those touch
//	attribution   says whose a process is, and pairs it with a reported call
//	effects       makes few and true effects of what a group of processes did
//	this package  finds the agent's reports, and puts both into the hooks' spool
//
// The observer only ever writes to the spool, so a ledger that is slow or away holds nothing up. An agent's effects go into
// the run of its session, and all others into a run of the command's own.
package observe

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/install"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/attribution"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Runtime is the source of a run that is no agent's.
const Runtime = "observe"

// Settings are what the front tells the observer.
type Settings struct {
	// Subject names the command's own run. If Named, the user chose it, and an agent without hooks gets it for its run.
	Subject string `json:"subject"`
	Named   bool   `json:"named"`
	// Declaration is nil for the default.
	Declaration *events.RunStarted `json:"declaration,omitzero"`
	// Rules say which reads are recorded. RulesUnknown says that the ledger could not be asked for them.
	Rules        record.Rules `json:"rules"`
	RulesUnknown bool         `json:"rulesUnknown"`
	// Sender is the name of the runtime that the runs will be of.
	Sender string `json:"sender"`
	// Command is the command line, masked.
	Command string `json:"command"`
	// DataDir is this machine's data directory, which holds the spool.
	DataDir string `json:"dataDir"`
}

// Check refuses a subject that no event could have, or that the run would not get because the program is an agent whose
// hooks report to the same ledger. That is given as hooks name it: by a data directory's absolute path, or a server's URL.
func (s Settings) Check(program, ledger string) error {
	if toolcall.Name(s.Subject) != s.Subject {
		return errors.New("--subject is too long, or is not UTF-8")
	} else if !s.Named {
		return nil
	}
	statuses, _ := install.Check(install.Target{Agents: []string{effects.PlainName(program)}}) // none if it is no agent
	for _, hooks := range statuses {
		if hooks.Problems == nil && cmp.Or(hooks.Server, hooks.Data) == ledger {
			return fmt.Errorf("--subject cannot name this run, because the hooks in %s name it after the session of %s; leave out --subject", hooks.Files[0], hooks.Agent.Title)
		}
	}
	return nil
}

// observer is the [tracer.Handler]. The tracer's goroutine fills its forest, and another sends what that yields.
type observer struct {
	Settings
	spool hookspool.Spool
	rules *projections.Rules
	// self is the path of this program.
	self string
	// own has the facts of the command's own run.
	own *transcript.Session
	// commandEnded gets whether the command succeeded.
	commandEnded chan bool

	// mu guards the rest. While it is held the traced processes wait, so nothing is written under it.
	mu      sync.Mutex
	forest  attribution.Forest
	command int
	reports map[*attribution.Agent]*reports
}

func newObserver(settings Settings, spool hookspool.Spool) (*observer, error) {
	rules, err := projections.CompileStored(settings.Rules)
	if err != nil {
		return nil, fmt.Errorf("reading the ledger's rules: %w", err)
	}
	o := &observer{
		Settings: settings, spool: hookspool.Spool(effects.RealPath(string(spool))), rules: rules, own: commandSession(settings.Subject),
		commandEnded: make(chan bool, 1), reports: map[*attribution.Agent]*reports{},
	}
	o.forest = attribution.Forest{Known: agents.All, NewMachine: o.newMachine}
	o.self, err = os.Executable()
	return o, err
}

// NewSubject returns a name for the run of a command.
func NewSubject(command string) string {
	name := []byte(filepath.Base(command))
	for i, c := range name {
		if isPlain := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9'; !isPlain {
			name[i] = '-'
		}
	}
	return fmt.Sprintf("%.20s-%s-%.4s", name, time.Now().UTC().Format("20060102-150405"), rand.Text())
}

func (o *observer) newMachine(workspace, home string) *effects.Machine {
	m := &effects.Machine{
		Home: filepath.Clean(cmp.Or(home, o.own.Home, "/nonexistent")), Evidence: o.DataDir, Self: o.self, Getenv: os.Getenv, Now: time.Now,
		RulesNameReads: len(o.Rules.Objects) > 0 || o.Declaration != nil && len(o.Declaration.Objects) > 0,
	}
	o.setWorkspace(m, cmp.Or(workspace, o.own.Workspace))
	return m.Prepare()
}

// setWorkspace has a machine judge effects as the ledger will in a run with this workspace.
func (o *observer) setWorkspace(m *effects.Machine, workspace string) {
	facts := transcript.Session{Workspace: workspace, Home: m.Home, Writable: o.own.Writable}
	run := projections.NewStartedRun(o.Sender+"/"+o.Subject, o.rules, facts.Started(o.Declaration))
	m.Workspace, m.Check = workspace, func(e events.Effect) projections.Verdict { return run.Check(e, time.Time{}) }
}

func (o *observer) Forked(pid, parent int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.command = cmp.Or(o.command, pid)
	o.forest.Forked(pid, parent)
}

func (o *observer) Started(pid int, program tracer.Program) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.forest.Started(pid, program)
}

func (o *observer) WantsRead(pid int, path string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.forest.Process(pid).Tree.WantsRead(path)
}

func (o *observer) Accessed(pid int, access tracer.Access) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.forest.Process(pid)
	switch agent := p.Tree.Agent; {
	case p.Tree.IsHook && access.Operation == tracer.Rename:
		if entry := o.spool.EntryAt(access.Path); entry != nil {
			o.readHookEntry(agent, entry)
		}
		return
	case p.Tree.IsHook:
		return
	case agent != nil && p.Tree == agent.Own && (access.Operation == tracer.Write || access.Operation == tracer.Rename):
		o.reportsOf(agent).noteWrite(access.Path)
	}
	p.Tree.Accessed(p.Process, access)
}

func (o *observer) Connected(pid int, peer tracer.Peer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p := o.forest.Process(pid); !p.Tree.IsHook {
		p.Tree.Connected(p.Process, peer)
	}
}

func (o *observer) Blinded(pid int, what string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.forest.Process(pid)
	if agent := p.Tree.Agent; agent != nil && p.Tree == agent.Own {
		o.reportsOf(agent).writesUnseen = true
	}
	p.Tree.Blinded(p.Process, what)
}

func (o *observer) Exited(pid int, succeeded bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.forest.Exited(pid, succeeded); pid == o.command {
		o.command = -1
		o.commandEnded <- succeeded
	}
}
