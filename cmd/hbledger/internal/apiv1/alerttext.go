package apiv1

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
)

// Title names the alert's kind by its codes. It holds none of a sender's text.
func (a *Alert) Title() string {
	f := a.Data.Finding
	switch {
	case a.Data.Fault != nil:
		return string(LedgerFault) + "/" + a.Data.Fault.Kind
	case a.Data.Checkpoint != nil:
		return string(CheckpointWaiting)
	case f == nil:
		return string(a.Type)
	case a.Type == AlertReopened:
		return fmt.Sprintf("%s/%s reopened, ×%d", f.Type, f.Reason, f.Count)
	case a.Type == AlertExtended:
		return fmt.Sprintf("%s/%s on a new target, ×%d", f.Type, f.Reason, f.Count)
	case a.Type == AlertWithdrawn:
		return fmt.Sprintf("%s/%s withdrawn", f.Type, f.Reason)
	case a.Type == AlertRepeated:
		return fmt.Sprintf("%s/%s repeated, ×%d", f.Type, f.Reason, f.Count)
	}
	return fmt.Sprintf("%s/%s", f.Type, f.Reason)
}

// Message says on one line what happened. A finding's own message is on its first occurrence, so for a later one the
// newest target that is listed follows.
func (a *Alert) Message() string {
	switch f := a.Data.Finding; {
	case a.Data.Fault != nil:
		return OneLine(a.Data.Fault.Message)
	case a.Data.Checkpoint != nil:
		return OneLine(a.Data.Checkpoint.request())
	case f == nil:
		return "This is a test of the alerts of " + a.Source + "."
	case len(f.LaterTargets) > 0:
		return fmt.Sprintf("%s It now has more than %d targets; the newest is %.200q.", OneLine(f.Message), len(f.Targets), f.LaterTargets[len(f.LaterTargets)-1])
	case f.MoreTargets:
		return fmt.Sprintf("%s It now has more than %d targets.", OneLine(f.Message), len(f.Targets))
	case len(f.Targets) > 1:
		return fmt.Sprintf("%s It now has %d targets; the newest is %.200q.", OneLine(f.Message), len(f.Targets), f.Targets[len(f.Targets)-1])
	default:
		return OneLine(f.Message)
	}
}

// request says who asks whom for what.
func (c *Checkpoint) request() string {
	text := c.Asker + " asks for approval"
	if c.Decider == events.DeciderIndependent {
		text += " by an independent approver"
	}
	if c.Details.Rule != "" {
		text += " (" + c.Details.Rule + ")"
	}
	if text += ", at checkpoint " + c.Name; !c.ExpiresAt.IsZero() {
		text += ", until " + c.ExpiresAt.Format("2006-01-02 15:04 MST")
	}
	return text + "."
}

// Place names the repository and the branch that a checkpoint is about, or else the run.
func (c *Checkpoint) Place() string {
	place := cmp.Or(c.Details.Repository, c.Details.Directory)
	if place != "" && c.Details.Branch != "" {
		place += " (" + c.Details.Branch + ")"
	}
	return cmp.Or(place, c.RunTitle)
}

// OneLine returns text on one line, with control and formatting characters spelt out as in Go.
func OneLine(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Headline says in plain words what happened. It holds a sender's text.
func (a *Alert) Headline() string {
	if c := a.Data.Checkpoint; c != nil {
		return "Waits for approval: " + cmp.Or(c.Details.Summary, c.Reason)
	} else if a.Data.Finding == nil {
		return a.Title()
	}
	return cmp.Or(a.Data.Occurrence.Summary, describe.Finding(a.Data.Finding)) // v1.0.0 described none
}
