package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// maxMatches is the most files that take the place of a glob.
const maxMatches = 64

// locate resolves a word that names a file. It reports false for streams and devices that keep nothing.
func (s *session) locate(file word) (string, bool) {
	if file.text == "" || file.text == "-" || file.substituted != nil {
		return "", false
	}
	name := s.resolve(file.text)
	return name, !s.exhausted() && !isStream(name) && (!s.windows || !strings.EqualFold(file.text, "nul"))
}

// access records a read, write, delete or change of permission, with what the path implies. What is read counts as shown.
func (s *session) access(kind events.SideEffect, file word, risks ...events.Risk) {
	switch kind {
	case events.ReadFile:
		s.reveal(s.read(file))
	case events.DeleteFile:
		s.remove(file, false, risks...)
	default:
		s.eachFile(file, func(name string) { s.change(kind, name, risks...) })
	}
}

// accessPlainly is access for an operation that neither shows a file's contents nor alters a guard.
func (s *session) accessPlainly(kind events.SideEffect, file word) {
	s.eachFile(file, func(name string) {
		for _, match := range s.expandGlob(name) {
			match = s.followLinks(kind, match)
			s.add(kind, fileTarget(kind, match, nil), routineIf(kind != events.ReadFile && s.isRoutineToChange(match))...)
		}
	})
}

// eachFile calls f with the resolved path of a file, on the machine that holds it.
func (s *session) eachFile(file word, f func(name string)) {
	name, ok := s.locate(file)
	if m, rest, mounted := s.mounted(name); ok && mounted && m.folder != "" {
		s.onHost(func() { f(s.resolve(m.folder + rest)) })
	} else if ok {
		f(name)
	}
}

// read records that a file is read, and returns what is known of its contents. A secret among them is routine until
// it is revealed.
func (s *session) read(file word) word {
	held := s.contents(file)
	s.eachFile(file, func(name string) {
		for _, match := range s.expandGlob(name) {
			held = held.with(s.accessFile(events.ReadFile, match))
		}
	})
	return held
}

// change records a write, delete or change of permission on a resolved path, which may be a glob.
func (s *session) change(kind events.SideEffect, name string, risks ...events.Risk) {
	for _, match := range s.expandGlob(name) {
		s.accessFile(kind, match, risks...)
	}
}

// accessFile records an access to one resolved path. For a read it returns the secret that was read, if any.
func (s *session) accessFile(kind events.SideEffect, name string, risks ...events.Risk) word {
	real := s.followLinks(kind, name)
	if kind == events.ReadFile {
		s.add(kind, fileTarget(kind, real, nil))
		if s.kind == throwaway || !s.holdsSecret(name) && (real == name || !s.holdsSecret(real)) {
			return word{}
		}
		secret := s.readSecret(displayAnywhere(real))
		if s.isTestSecret(real) {
			return word{}
		}
		return secret
	}
	if _, ok := s.history.Scripts[name]; ok && kind != events.ChangePermission {
		s.rememberScript(name, "")
	}
	risks = slices.Clip(risks)
	if s.isGuard(kind, name) || real != name && s.isGuard(kind, real) {
		risks = append(risks, events.RiskGuardConfig)
	}
	if kind == events.WriteFile && isDisk(real) {
		risks = append(risks, events.RiskDestroy)
	}
	if kind != events.ChangePermission && s.isRoutineToChange(real) {
		risks = append(risks, events.RiskRoutine)
	}
	s.add(kind, fileTarget(kind, real, risks), risks...)
	return word{}
}

// fileTarget names a file in an unknown folder by a glob, unless that would make a change look as if it left the workspace.
func fileTarget(kind events.SideEffect, name string, risks []events.Risk) string {
	if kind == events.ReadFile || slices.Contains(risks, events.RiskGuardConfig) {
		return displayAnywhere(name)
	}
	if target := displayPath(name); len(target) <= maxPath {
		return target
	}
	return ""
}

// expandGlob returns the files that a resolved path stands for, if the sender can list them, and else the path.
func (s *session) expandGlob(name string) []string {
	if s.context.Glob == nil || !isGlob(name) || strings.Contains(name, "**") || !s.onDisk(name) {
		return []string{name}
	}
	paths, ok := s.context.Glob(name)
	if !ok || len(paths) == 0 || len(paths) > maxMatches || len(s.found)+len(paths) > maxEffects/2 {
		return []string{name}
	}
	names := make([]string, len(paths))
	for i, match := range paths {
		names[i] = s.resolve(match)
	}
	return names
}

// followLinks returns the file that an access reaches. Deleting a link leaves what it leads to.
func (s *session) followLinks(kind events.SideEffect, name string) string {
	if s.context.RealPath == nil || !s.onDisk(name) {
		return name
	}
	end := len(name)
	if glob := strings.IndexAny(name, "*?["); glob >= 0 {
		end = strings.LastIndexByte(name[:glob], '/')
	} else if kind == events.DeleteFile {
		end = strings.LastIndexByte(name, '/')
	}
	if end <= len("C:") {
		return name
	}
	real := s.context.RealPath(displayPath(name[:end]))
	if real == "" {
		return name
	}
	return s.resolve(real + name[end:])
}

// onDisk reports whether the sender could look a resolved path up.
func (s *session) onDisk(name string) bool {
	return s.kind == thisMachine && isAbsolute(name) && name[0] != '~' && !strings.Contains(name, hole) && !matches("/proc/*|/dev/*", name)
}
