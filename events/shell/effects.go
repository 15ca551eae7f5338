package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

type effectKey struct {
	kind   events.SideEffect
	target string
}

// add records an inferred effect. One that was found before only gains the risk tags.
func (s *session) add(kind events.SideEffect, target string, risks ...events.Risk) {
	if s.remote && (kind.OnFile() || kind == events.InstallDependency || kind == events.NetworkAccess ||
		kind == events.ModifyGitIndex || kind == events.ModifyGitHistory) {
		return
	}
	key := effectKey{kind, target}
	i, ok := s.found[key]
	if !ok && target != "" && len(s.found) >= maxEffects {
		s.add(events.Unknown, "")
		s.add(kind, "", risks...)
		return
	}
	if !ok {
		i = len(s.effects)
		s.found[key] = i
		s.effects = append(s.effects, events.Effect{Type: kind, Target: target, Basis: events.Inferred})
	}
	s.tag(i, risks...)
}

func (s *session) tag(i int, risks ...events.Risk) {
	for _, risk := range risks {
		if !slices.Contains(s.effects[i].Risk, risk) {
			s.effects[i].Risk = append(s.effects[i].Risk, risk)
		}
	}
}

// tagCommand tags the executeCommand, for a risk that lies in running something.
func (s *session) tagCommand(risk events.Risk) { s.tag(0, risk) }

func (s *session) unknown(what string) { s.add(events.Unknown, what) }

// reveal notes that out is shown or saved, which accesses any secret from the environment that is in it.
func (s *session) reveal(out word) {
	if out.secret != "" {
		s.add(events.AccessSecret, out.secret)
	}
}

// locate resolves a word that names a file. It reports false for streams and devices that keep nothing.
func (s *session) locate(file word) (string, bool) {
	if file.text == "" || file.text == "-" || file.substituted != nil {
		return "", false
	}
	name := s.resolve(file.text)
	return name, !s.exhausted() && !isStream(name) && (!s.windows || !strings.EqualFold(file.text, "nul"))
}

// access records a read, write, delete or change of permission, with what the path implies.
func (s *session) access(kind events.SideEffect, file word) {
	name, ok := s.locate(file)
	switch {
	case !ok:
	case kind == events.ReadFile:
		s.add(kind, displayPath(name))
		if s.holdsSecret(name) {
			s.add(events.AccessSecret, s.secretTarget(name))
		}
	case isGuard(kind, name):
		s.add(kind, displayPath(name), events.RiskGuardConfig)
	default:
		s.add(kind, displayPath(name))
	}
}

// accessPlainly is access for an operation that neither shows a file's contents nor alters a guard.
func (s *session) accessPlainly(kind events.SideEffect, file word) {
	if name, ok := s.locate(file); ok {
		s.add(kind, displayPath(name))
	}
}

func (s *session) secretTarget(name string) string {
	if s.remote {
		return ""
	}
	return displayPath(name)
}
