package events

// Role is what a sender may do.
type Role string

// The roles. An admin may do all that approvers and auditors do, and run the ledger.
const (
	Runtime  Role = "runtime"
	Approver Role = "approver"
	Auditor  Role = "auditor"
	Admin    Role = "admin"
)

// Known reports whether r is one of the four roles.
func (r Role) Known() bool { return r == Runtime || r == Approver || r == Auditor || r == Admin }

// MaySend reports whether a sender with role r may send events of type t.
func (r Role) MaySend(t Type) bool {
	switch t {
	case TypeRunStarted, TypeEffectObserved, TypeCheckpointRequested, TypeConditionReported, TypeArtifactProduced, TypeRunFinished:
		return r == Runtime
	case TypeCheckpointDecided:
		return r == Runtime || r == Approver || r == Admin
	case TypeFindingAcknowledged:
		return r == Auditor || r == Admin
	default:
		return r.Known()
	}
}

// Sender is an authenticated identity. The broker vouches for it; no event can claim one.
type Sender struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// Run returns the full name of the run that s means by subject. A runtime can name only its own runs.
func (s Sender) Run(subject string) string {
	if s.Role == Runtime {
		return s.Name + "/" + subject
	}
	return subject
}
