package shell

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/events"
)

// A session is what is known of the shell at one point in a command, and the effects found up to there.
type session struct {
	home    string
	windows bool

	dir   string            // in the form that resolve returns
	vars  map[string][]word // a plain variable is a list of one; "@" holds the positional parameters
	undo  []binding         // earlier values of vars, so that leaving a subshell costs only what it changed
	funcs map[string]*syntax.Stmt
	files map[string]word // what this command has put into files, and folders that it has downloaded

	remote bool // inside ssh or a container, where paths are not this machine's
	depth  int
	work   int

	effects []events.Effect
	found   map[effectKey]int // index in effects
}

type binding struct {
	name  string
	value []word
}

func newSession(in Context) *session {
	s := &session{
		home: "~", dir: ".", windows: isWindowsPath(in.Dir) || isWindowsPath(in.Home),
		vars: map[string][]word{}, funcs: map[string]*syntax.Stmt{}, files: map[string]word{}, found: map[effectKey]int{},
	}
	if in.Home != "" {
		s.home = s.resolve(in.Home)
	}
	if in.Dir != "" {
		s.dir = s.resolve(in.Dir)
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
		s.unknown("a command nested past the limit")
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

// perhaps runs f, which the shell might have skipped: its effects count, and what it changed is no longer known.
func (s *session) perhaps(f func() word) word {
	dir, mark := s.dir, len(s.undo)
	out := s.nested(f)
	if s.dir != dir {
		s.dir = hole
	}
	for _, changed := range s.undo[mark:] {
		s.vars[changed.name] = []word{s.get(changed.name).blurred()}
	}
	return out.blurred()
}

// elsewhere runs f as on another machine.
func (s *session) elsewhere(f func() word) word {
	remote, files := s.remote, s.files
	s.remote, s.files = true, map[string]word{}
	out := s.subshell(func() word {
		s.dir = hole
		return f()
	})
	s.remote, s.files = remote, files
	return out.blurred()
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
