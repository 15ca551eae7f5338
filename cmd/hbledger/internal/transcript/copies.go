package transcript

import (
	"cmp"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// Lineage tells a session from its copies. An agent that forks, resumes or backgrounds a session may copy its history
// into a new transcript, under a new session ID.
type Lineage struct {
	// ContinuedIn lists the sessions that this one says are its copies, and Background says that it may be one itself.
	ContinuedIn []string
	Background  bool
	// Neighbour says that the session was read only to find the originals of others, and is not to be recorded.
	Neighbour bool
	// Copied counts the calls that are left out because they are the parent's.
	Copied int
}

// DropCopies leaves a call that several sessions hold with one of them: the one whose run has it already, or else the
// original. Recorded lists what a session's run has, and may be nil if there is no ledger to ask.
func DropCopies(sessions []*Session, recorded func(*Session) (apiv1.Recorded, error)) error {
	if len(sessions) < 2 {
		return nil
	}
	holders := map[fingerprint][]*Session{}
	for _, s := range sessions {
		for _, call := range s.Calls {
			holders[s.fingerprint(call)] = append(holders[s.fingerprint(call)], s)
		}
	}
	runs := map[*Session]*contents{}
	for _, s := range sessions {
		if recorded != nil && slices.ContainsFunc(s.Calls, func(call *Call) bool { return len(holders[s.fingerprint(call)]) > 1 }) {
			run, err := recorded(s)
			if err != nil {
				return err
			}
			runs[s] = readContents(run.IDs, nil)
		}
	}
	owners := map[fingerprint]*Session{}
	for _, s := range sessions {
		var original *Session
		certain := s.Parent != ""
		own := slices.DeleteFunc(slices.Clone(s.Calls), func(call *Call) bool {
			mark := s.fingerprint(call)
			if len(holders[mark]) == 1 {
				return false
			} else if owners[mark] == nil {
				owners[mark] = owner(call, holders[mark], runs)
			}
			if owners[mark] != s {
				original, certain = owners[mark], certain || call.LineID != ""
			}
			return owners[mark] != s
		})
		// Without line IDs or a parent, a session that has nothing of its own may only happen to look like another.
		if original != nil && (len(own) > 0 || certain) {
			s.Lineage.Copied += len(s.Calls) - len(own)
			s.Calls, s.Parent = own, cmp.Or(s.Parent, original.ID)
		}
	}
	return nil
}

// fingerprint is what a copy of a call has in common with it. An equal ID is not enough to hide a call.
type fingerprint struct {
	identity
	runtime, line string
	time          int64
}

func (s *Session) fingerprint(c *Call) fingerprint {
	switch {
	case c.LineID == "" && IsRandom(c.ID): // Codex gives the calls that it copies a new time
		return fingerprint{c.identity(), s.Runtime, "", 0}
	case c.LineID == "" && c.Time.IsZero(): // nothing shows that another session's call is this one
		return fingerprint{c.identity(), s.Runtime, s.ID, 0}
	}
	return fingerprint{c.identity(), s.Runtime, c.LineID, c.Time.UnixNano()}
}

func owner(call *Call, holders []*Session, runs map[*Session]*contents) *Session {
	for _, s := range holders {
		if run := runs[s]; run != nil && (run.hasCall(call.identity()) || run.release1.ids[call.ID]) {
			return s
		}
	}
	return slices.MinFunc(holders, func(a, b *Session) int {
		return cmp.Or(
			trueLast(a.copies(b), b.copies(a)), trueLast(a.Lineage.Background, b.Lineage.Background),
			a.Start.Compare(b.Start), a.End.Compare(b.End), cmp.Compare(a.Lineage.Copied+len(a.Calls), b.Lineage.Copied+len(b.Calls)),
			trueLast(a.Lineage.Neighbour, b.Lineage.Neighbour), cmp.Compare(a.ID, b.ID))
	})
}

func (s *Session) copies(other *Session) bool {
	return s.Parent == other.ID || slices.Contains(other.Lineage.ContinuedIn, s.ID)
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
