package effects

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/machine"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// Process is what is known of one from the programs that it and its ancestors have started.
type Process struct {
	// Name is its program's, or for an interpreter its script's.
	Name       string
	executable string
	// installed says that the program lies outside the workspace and the temporary folders, so that its name is believed.
	installed bool
	// tools are the names of the installed programs among it and its ancestors.
	tools []string
	// gitDriver says that it is a git command whose children are its steps.
	gitDriver bool
	// listsProcesses says that it opens their environments, and does not show them.
	listsProcesses bool
	// shown lists the secrets that its arguments say it shows.
	shown []string
	// inferred are the effects of its arguments, which wait for its exit status.
	inferred []*Effect
	suspects *suspicion
}

// Fork returns the process's child.
func (p *Process) Fork() *Process {
	child := *p
	child.inferred = nil
	return &child
}

// IsHbledger reports whether a process runs this program, or another installed copy.
func (m *Machine) IsHbledger(p *Process) bool {
	return p.executable == m.Self || p.installed && path.Base(p.executable) == "hbledger"
}

// Identify makes a process one of this program, and records nothing.
func (m *Machine) Identify(p *Process, program tracer.Program) {
	command := Command(program)
	p.Name, p.executable, p.shown = toolcall.Name(PlainName(command[0])), m.Spell(program.Path), nil
	// A workspace that is a home folder, or the root, has installed programs in it.
	isInstalled := func(name string) bool {
		return !m.isTemporary(name) && (!within(name, m.Workspace) || within(m.Home, m.Workspace))
	}
	p.installed = isInstalled(p.executable) && (len(command) == len(program.Args) || isInstalled(command[0]) || listed("gradlew mvnw pip pytest", p.Name))
	if p.installed && !slices.Contains(p.tools, p.Name) {
		p.tools = append(slices.Clip(p.tools), p.Name)
	}
	p.listsProcesses = p.installed && listed("ps pgrep pkill top", p.Name) && !slices.ContainsFunc(command[1:], showsEnvironments.MatchString)
	subcommand, _ := gitSubcommand(command, "")
	p.gitDriver = p.isGit() && (p.gitDriver || len(subcommand) > 0 && listed(gitDrivers, subcommand[0]))
}

// showsEnvironments matches the options of `ps e` and `ps auxeww`.
var showsEnvironments = regexp.MustCompile(`^[auxwf]*e[auxwf]*$`)

func (p *Process) isGit() bool {
	return p.installed && (p.Name == "git" || strings.Contains(p.executable, "/git-core/") || path.Base(p.executable) == "git")
}

// The limits on the starts that a group lists in a period: of all programs, and of one.
const (
	MaxStarts          = 200
	MaxStartsOfProgram = 10
	maxCommandBytes    = 2 << 10
)

// Started records the start of a program, and what its arguments say that it does.
func (g *Group) Started(p *Process, program tracer.Program) {
	inGit := p.gitDriver
	g.machine.Identify(p, program)
	if len(program.Args) > 2 && program.Args[0] == "/usr/bin/env" && listed(interpreters+" "+shells, PlainName(program.Args[1])) {
		return // a script's first line, which starts the interpreter next
	}
	command := Command(program)
	_, dir := gitSubcommand(command, g.machine.Spell(program.Dir))
	isStep := inGit && p.isGit() || isBuildStep(p.executable, p.Name) && p.installed && !p.isGit()
	in := g.machine.context(g.machine.Spell(program.Dir))
	var found []events.Effect
	if script, isScript := Script(program.Args); isScript {
		in.History = nil // the script's commands change it if they are really run
		found = shell.Classify(script, in)
	} else {
		if len(command) < len(program.Args) && p.installed && strings.Contains(command[0], "bin/") {
			command = append([]string{p.Name}, command[1:]...)
		}
		if found = shell.ClassifyArgs(command, in); slices.ContainsFunc(found, dependsOnRepository) {
			in.Dir = dir
			in = machine.Describe(in)
			in.Dir = g.machine.Spell(program.Dir)
			found = shell.ClassifyArgs(command, in)
		}
	}
	if isStep {
		found = slices.DeleteFunc(found, func(e events.Effect) bool { return e.Type != events.ExecuteCommand && e.Type != events.PublishRemote })
	}
	MaskVariables(found, command, program.Env)
	// Effects are masked together with their command. A command that has no others is masked later, if it is within the limits.
	if len(found) > 1 {
		found = toolcall.Safe(found)
	}
	g.infer(p, found, hasInlineCode(program.Args), g.isScratchFolder(p, dir))
	if start := found[0]; g.Kind != Profile && g.Kind != Helper || !p.installed {
		start.Risk = nil
		g.addStart(p, start, isStep)
	}
}

func dependsOnRepository(e events.Effect) bool {
	return e.Type == events.PublishRemote || e.Type == events.InstallDependency || e.Type == events.SendMessage || isRisky(e.Risk)
}

func (g *Group) addStart(p *Process, start events.Effect, isStep bool) {
	e, limit := &Effect{Effect: start}, MaxStartsOfProgram
	if isStep {
		e.Risk, limit = asRoutine(nil), 1
	}
	of, all := g.machine.classify(e), class{kind: events.ExecuteCommand, program: "/"}
	if e.ruled {
		g.add(p, e, of, MaxStarts) // whole, or the rule might not match
		return
	}
	of.program = p.Name
	if g.renew(g.machine.Now()); g.counts[of] >= limit {
		return
	} else if g.counts[of] == 0 && g.counts[all] >= MaxListed {
		g.Blinded(anyProcess, "started more programs than are listed")
		return
	} else if g.counts[of] > 0 && g.counts[all] >= MaxStarts {
		return
	}
	// It is masked first, or the cut could hide from the masks what a secret is.
	if e.Effect = toolcall.Safe([]events.Effect{e.Effect})[0]; len(e.Target) > maxCommandBytes {
		e.Target = toolcall.Text(e.Target[:maxCommandBytes]) + " <cut>"
	}
	if g.add(p, e, of, limit) == e {
		g.counts[all]++
	}
}
