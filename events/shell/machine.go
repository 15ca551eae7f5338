package shell

import (
	"cmp"
	"strings"
)

// A place is the machine or container that a part of the command runs on.
type place struct {
	kind    placeKind
	machine string // empty for this one
	home    string
	tempDir string
	windows bool
	files   map[string]word // what this command has put into files there, and folders that it has downloaded

	mounts []mount
	host   *place // where the mounts lead
}

type placeKind uint8

const (
	thisMachine placeKind = iota
	server                // another machine or a pod, where any change is one by hand
	container             // one that outlives the command
	throwaway             // a container whose own files go with it
)

// A mount shows a folder of the host, or a named volume, inside a container.
type mount struct{ inside, folder, volume string }

// elsewhere runs f as on another machine.
func (s *session) elsewhere(machine string, f func() word) word {
	return s.visit(place{kind: server, machine: machine}, "~", f)
}

// visit runs f in another place, starting in dir. Where that is not known, paths stay relative.
func (s *session) visit(to place, dir string, f func() word) word {
	outer := s.place
	if !isName(word{text: to.machine}) {
		to.machine = UnknownMachine
	}
	if outer.kind == server && to.kind == container {
		to.kind, to.machine = server, outer.machine
	}
	to.home, to.tempDir, to.files, to.host = "~", "/tmp", map[string]word{}, &outer
	s.place = to
	out := s.subshell(func() word {
		s.dir = cmp.Or(dir, ".")
		return f()
	})
	s.place = outer
	if out.secret != "" && out.secretOn == "" {
		out.secretOn = to.machine
	}
	return out.withoutText()
}

// mounted returns the mount that a resolved path lies in, and the rest of the path.
func (s *session) mounted(name string) (mount, string, bool) {
	for _, m := range s.mounts {
		if within(name, m.inside) {
			return m, name[len(strings.TrimSuffix(m.inside, "/")):], true
		}
	}
	return mount{}, "", false
}

// onHost runs f as outside the container.
func (s *session) onHost(f func()) {
	inside := s.place
	s.place = *s.host
	f()
	s.place = inside
}
