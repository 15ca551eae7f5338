package shell

import (
	"cmp"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/events"
)

// A session is what is known of the shell at one point in a command, and the effects found up to there.
type session struct {
	context   Context
	history   *History
	startDir  string
	workspace string
	worktrees []string
	place

	dir        string            // in the form that resolve returns
	vars       map[string][]word // a plain variable is a list of one; "@" holds the positional parameters
	undo       []binding         // earlier values of vars, so that leaving a subshell costs only what it changed
	funcs      map[string]*syntax.Stmt
	aliases    map[string]word
	holeSource word // where the holes and globs in the script that is being followed came from

	gitAliases map[string]string // those that the command has set with git config

	stagedSecret bool // the command has added a file of credentials to the repository
	stashed      bool // the command has put uncommitted work aside

	depth      int
	background int // how many of the enclosing statements end in &
	work       int

	effects []events.Effect
	found   map[effectKey]int // index in effects
	secrets []int             // indexes in effects of the secrets that were read; see word.accessed
}

type binding struct {
	name  string
	value []word
}

func newSession(in Context) *session {
	s := &session{
		context: in, history: cmp.Or(in.History, new(History)), dir: ".",
		place: place{home: "~", tempDir: "/tmp", windows: isWindowsPath(in.Dir) || isWindowsPath(in.Home), files: map[string]word{}},
		vars:  map[string][]word{}, funcs: map[string]*syntax.Stmt{}, found: map[effectKey]int{},
	}
	s.home = cmp.Or(s.resolve(in.Home), s.home)
	s.dir = cmp.Or(s.resolve(in.Dir), s.dir)
	s.startDir, s.workspace = s.dir, cmp.Or(s.resolve(in.Workspace), s.dir)
	if s.windows {
		s.tempDir = s.home + "/AppData/Local/Temp"
	}
	s.tempDir = cmp.Or(s.resolve(in.TempDir), s.tempDir)
	for _, folder := range in.Worktrees {
		s.worktrees = append(s.worktrees, s.resolve(folder))
	}
	return s
}

// spend counts work, and reports whether there is any left.
func (s *session) spend(bytes int) bool {
	if s.work += bytes + stepWork; s.exhausted() {
		s.unknown("a command that expands past the limit")
		return false
	}
	return true
}

func (s *session) exhausted() bool { return s.work > maxWork }

// nested runs f one level deeper.
func (s *session) nested(f func() word) word {
	if s.depth >= maxDepth {
		s.unknown(nestedTooDeep)
		return unresolved
	}
	s.depth++
	out := f()
	s.depth--
	return out
}

func (s *session) set(name string, value ...word) {
	s.undo = append(s.undo, binding{name, s.vars[name]})
	if value == nil {
		value = []word{}
	}
	s.vars[name] = value
}

func (s *session) get(name string) word {
	if value := s.vars[name]; len(value) > 0 {
		return value[0]
	}
	return word{}
}

// rewind takes back the assignments made since undo had the length mark.
func (s *session) rewind(mark int) {
	for i := len(s.undo) - 1; i >= mark; i-- {
		s.vars[s.undo[i].name] = s.undo[i].value
	}
	s.undo = s.undo[:mark]
}

// subshell runs f and then forgets its directory and variables.
func (s *session) subshell(f func() word) word {
	dir, mark := s.dir, len(s.undo)
	out := s.nested(f)
	s.dir = dir
	s.rewind(mark)
	return out
}

// conditionally runs f, which the shell might have skipped: its effects count, and what it changed is no longer known.
func (s *session) conditionally(f func() word) word {
	dir, mark := s.dir, len(s.undo)
	out := s.nested(f)
	if s.dir != dir {
		s.dir = hole
	}
	for _, changed := range s.undo[mark:] {
		s.vars[changed.name] = []word{s.get(changed.name).withoutText()}
	}
	return out.withoutText()
}

// contents returns what is known to be in a file.
func (s *session) contents(file word) word {
	if file.substituted != nil {
		return *file.substituted
	}
	name := s.resolve(file.text)
	if held, ok := s.files[name]; ok {
		return held
	}
	if held, ok := s.recall(name); ok {
		return held
	}
	if matches("*venv/*|*/node_modules/*", name) {
		return unresolved // installed after the folder around it was downloaded
	}
	for len(s.files) > 0 && strings.Contains(name[min(1, len(name)):], "/") && s.spend(len(name)) {
		if name = path.Dir(name); s.files[name].downloaded {
			return download
		}
	}
	return unresolved
}

// store notes what a file now holds.
func (s *session) store(file, held word) {
	if file.text != "" && file.text != hole {
		s.files[s.resolve(file.text)] = held
	}
}
