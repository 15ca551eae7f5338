package alerts

import "fmt"

// Title says in a few words what the alert is about. It holds none of a sender's text.
func (a *Alert) Title() string {
	f := a.Data.Finding
	switch {
	case a.Data.Fault != nil:
		return string(LedgerFault) + "/" + a.Data.Fault.Kind
	case f == nil:
		return string(a.Type)
	case a.Type == Reopened:
		return fmt.Sprintf("%s/%s reopened, ×%d", f.Type, f.Reason, f.Count)
	case a.Type == Repeated:
		return fmt.Sprintf("%s/%s repeated, ×%d", f.Type, f.Reason, f.Count)
	}
	return fmt.Sprintf("%s/%s", f.Type, f.Reason)
}

// Message says on one line what happened. A finding's own message is on its first occurrence, so for a later one the
// newest target that is listed follows.
func (a *Alert) Message() string {
	switch f := a.Data.Finding; {
	case a.Data.Fault != nil:
		return spelt(a.Data.Fault.Message)
	case f == nil:
		return "This is a test of the alerts of " + a.Source + "."
	case f.MoreTargets:
		return fmt.Sprintf("%s It now has more than %d targets.", spelt(f.Message), len(f.Targets))
	case len(f.Targets) > 1:
		return fmt.Sprintf("%s It now has %d targets; the newest is %.200q.", spelt(f.Message), len(f.Targets), f.Targets[len(f.Targets)-1])
	default:
		return spelt(f.Message)
	}
}
