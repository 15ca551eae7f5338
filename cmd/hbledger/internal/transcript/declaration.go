package transcript

import (
	"cmp"
	"maps"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// A run that is judged by the default declaration has the label DeclarationLabel with the value DefaultDeclaration.
const (
	DeclarationLabel   = "declaration"
	DefaultDeclaration = "default"
)

var temporaryFolders = []string{
	"/tmp/**", "/var/tmp/**", "/dev/shm/**",
	"/private/tmp/**", "/private/var/tmp/**", "/var/folders/**", "/private/var/folders/**",
	"~/AppData/Local/Temp/**", "C:/Windows/Temp/**",
}

// IsDeclaredByDefault reports whether the default declaration has a type, if only for some targets.
func IsDeclaredByDefault(kind events.SideEffect) bool {
	return !slices.Contains([]events.SideEffect{events.InstallDependency, events.SendMessage, events.AccessSecret, events.SpendMoney, events.ChangePermission}, kind)
}

// defaultDeclaration is what anyone who starts a coding agent expects of it.
func (s *Session) defaultDeclaration() events.Declarations {
	writable := slices.Concat([]string{"**"}, temporaryFolders, s.Writable)
	var declared events.Declarations
	for _, kind := range events.Vocabulary() {
		if kind == events.WriteFile || kind == events.DeleteFile {
			declared = append(declared, events.Declaration{Type: kind, Targets: writable})
		} else if IsDeclaredByDefault(kind) {
			declared = append(declared, events.Declaration{Type: kind})
		}
	}
	return declared
}

// Started returns the start of the session's run: what given says, the session's facts where given is silent, and
// the default declaration for a coding agent if given declares nothing. Given may be nil.
func (s *Session) Started(given *events.RunStarted) *events.RunStarted {
	var started events.RunStarted
	if given != nil {
		started = *given
	}
	labels := events.Labels{"runtime": s.Runtime}
	maps.Copy(labels, s.Labels)
	maps.Copy(labels, started.Labels)
	if started.Declared == nil && len(started.Objects) == 0 {
		started.Declared, labels[DeclarationLabel] = s.defaultDeclaration(), DefaultDeclaration
	}
	started.Labels = labels
	started.Workspace = cmp.Or(started.Workspace, s.Workspace)
	started.Home = cmp.Or(started.Home, s.Home)
	started.Parent = cmp.Or(started.Parent, events.Ref(s.Parent))
	started.Resumable = true
	started.Approvals = events.ApprovalsUnrecorded
	if s.ApprovalsDisabled {
		started.Approvals = events.ApprovalsDisabled
	}
	return &started
}
