package transcript

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// Merge joins the parts of each session, such as a transcript and its subagents' files, and orders the sessions by
// their ends. A call counts once, however many parts hold it. History that a resumed or forked session has copied
// stays with the session that ended first. Merge reuses its arguments.
func Merge(parts []*Session) []*Session {
	type name struct{ runtime, id string }
	byName := map[name][]*Session{}
	for _, part := range parts {
		key := name{part.Runtime, part.ID}
		byName[key] = append(byName[key], part)
	}
	sessions := make([]*Session, 0, len(byName))
	for _, parts := range byName {
		sessions = append(sessions, join(parts))
	}
	slices.SortFunc(sessions, func(a, b *Session) int {
		return cmp.Or(a.End.Compare(b.End), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Runtime, b.Runtime))
	})
	if len(sessions) > 1 {
		dropCopies(sessions)
	}
	return sessions
}

// join takes a session's facts from its earliest part, because a subagent may start in another folder.
func join(parts []*Session) *Session {
	if len(parts) == 1 {
		return parts[0]
	}
	slices.SortStableFunc(parts, func(a, b *Session) int { return zeroLast(a.Start).Compare(zeroLast(b.Start)) })
	whole := &Session{Runtime: parts[0].Runtime, ID: parts[0].ID, Start: parts[0].Start, Labels: events.Labels{}}
	index := map[string]int{}
	for _, part := range parts {
		whole.Parent = cmp.Or(whole.Parent, part.Parent)
		whole.Workspace = cmp.Or(whole.Workspace, part.Workspace)
		whole.Home = cmp.Or(whole.Home, part.Home)
		whole.ApprovalsDisabled = whole.ApprovalsDisabled || part.ApprovalsDisabled
		if !part.End.Before(whole.End) {
			whole.End, whole.Open = part.End, part.Open
		}
		for _, glob := range part.Writable {
			if !slices.Contains(whole.Writable, glob) {
				whole.Writable = append(whole.Writable, glob)
			}
		}
		for _, call := range part.Calls {
			if i, seen := index[call.ID]; !seen {
				index[call.ID] = len(whole.Calls)
				whole.Calls = append(whole.Calls, call)
			} else if certainty(call.Outcome) > certainty(whole.Calls[i].Outcome) {
				whole.Calls[i] = call
			}
		}
	}
	for _, part := range slices.Backward(parts) {
		maps.Copy(whole.Labels, part.Labels)
	}
	slices.SortStableFunc(whole.Calls, func(a, b *Call) int { return a.Time.Compare(b.Time) })
	return whole
}

func zeroLast(t time.Time) time.Time {
	if t.IsZero() {
		return time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
	}
	return t
}

// certainty ranks two accounts of one call. That it ran beats that it was refused.
func certainty(outcome events.Outcome) int {
	return slices.Index([]events.Outcome{"", events.OutcomeUnknown, events.Blocked, events.Failed, events.Succeeded}, outcome)
}

// dropCopies removes the calls that an earlier session holds too. An equal ID is not enough to hide a call: its
// effects must be the same, and so must its time, unless the session names the earlier one as its parent.
func dropCopies(sessions []*Session) {
	type original struct {
		session *Session
		call    *Call
	}
	originals := map[string]original{}
	for _, session := range sessions {
		own := slices.DeleteFunc(slices.Clone(session.Calls), func(call *Call) bool {
			first, seen := originals[call.ID]
			if !seen {
				originals[call.ID] = original{session, call}
				return false
			}
			return (session.Parent == first.session.ID || call.Time.Equal(first.call.Time)) &&
				call.Outcome == first.call.Outcome && slices.EqualFunc(call.Effects, first.call.Effects, sameAct)
		})
		// With nothing of its own and no parent, a session cannot be told from the original, and both are kept.
		if len(own) > 0 || session.Parent != "" {
			session.Calls = own
		}
	}
}

func sameAct(a, b events.Effect) bool { return a.Type == b.Type && a.Target == b.Target }
