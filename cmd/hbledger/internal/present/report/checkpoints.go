package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Waiting writes the approver's queue: what is asked, by whom and why, and its exact scope. flags go into the command
// that it gives for deciding each.
func Waiting(p *Printer, checkpoints []apiv1.Checkpoint, flags []string) {
	for _, c := range checkpoints {
		p.Titled(c.Run+" "+c.Name, list("asked "+Time(c.Time), tagged("expires", Time(c.ExpiresAt))))
		fact := func(name, value string) {
			if value != "" {
				p.wrap("  "+name+": ", len(name)+4, value)
			}
		}
		fact("Reason", Reason(c))
		verbatim(p, "Command", c.Details.Command)
		fact("Tool", c.Details.Tool)
		verbatim(p, "Input", c.Details.Input)
		fact("Repository", c.Details.Repository)
		fact("Branch", c.Details.Branch)
		fact("Directory", c.Details.Directory)
		fact("Rule", c.Details.Rule)
		fact("Asked by", list(c.Asker, tagged("in", c.RunTitle)))
		fact("Covers", list(scope(c.Checkpoint), uses(c.MaxUses)))
		fact("Artifacts", list(c.ArtifactRefs...))
		fact("Takes only", list(c.RequiredActions...))
		for _, sentence := range append(Obstacles(c), Standing(c)) {
			if sentence != "" {
				p.Wrapped(2, "%s", sentence)
			}
		}
		if command := decideCommand(c, flags); command != "" {
			p.Line("  %s", command)
		}
		p.Blank()
	}
	if len(checkpoints) == 0 {
		p.Line("No checkpoint waits.")
	} else {
		p.Line("ACTION is %s, %s, %s, %s or %s.", events.Approve, events.RequestChanges, events.Reject, events.Skip, events.Abort)
	}
}

// verbatim writes a text whole, and with its spaces.
func verbatim(p *Printer, name, text string) {
	for i, line := range strings.Split(text, "\n") {
		if i > 0 {
			p.Line("  %s| %s", strings.Repeat(" ", len(name)), line)
		} else if text != "" {
			p.Line("  %s: %s", name, line)
		}
	}
}

// Reason is a request's reason, without the rule if that is shown by itself.
func Reason(c apiv1.Checkpoint) string { return strings.TrimSuffix(c.Reason, " ("+c.Details.Rule+")") }

func uses(most uint64) string {
	switch most {
	case 0:
		return ""
	case 1:
		return "once"
	}
	return "for " + Count(most, "call")
}

// decideCommand returns the command that decides a checkpoint as it stands, if one can.
func decideCommand(c apiv1.Checkpoint, flags []string) string {
	if c.State != apiv1.StateWaiting || len(c.Actions()) == 0 {
		return ""
	}
	words := slices.Concat([]string{"hbledger", "decide"}, flags, []string{"--up-to", fmt.Sprint(c.UpTo)})
	if strings.HasPrefix(c.Run, "-") || strings.HasPrefix(c.Name, "-") { // a sender's text must not become a flag
		words = append(words, "--")
	}
	words = append(words, c.Run, c.Name, "ACTION")
	for i, word := range words {
		var err error
		if words[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			return ""
		}
	}
	return strings.Join(words, " ")
}

// CheckpointsOf returns a run's checkpoints, each with its state at a time.
func CheckpointsOf(run *projections.Document, at time.Time) []apiv1.Checkpoint {
	checkpoints := make([]apiv1.Checkpoint, len(run.Status.Checkpoints))
	for i, c := range run.Status.Checkpoints {
		state := apiv1.StateOf(&c, run.CanStillUse(c), at)
		checkpoints[i] = apiv1.Checkpoint{Run: run.Metadata.Name, RunPhase: run.Status.Phase, Checkpoint: c, State: state}
	}
	return checkpoints
}

// CheckpointOutcome says in a word or two where a checkpoint stands. An approval that is not enough is never called one.
func CheckpointOutcome(c apiv1.Checkpoint) string {
	switch {
	case c.State == apiv1.StateExpired:
		return "Expired"
	case c.State == apiv1.StateRunEnded:
		return "Run ended"
	case c.NeedsApprover:
		return "Needs a second person"
	}
	return c.Phase
}

// Standing says who has decided a checkpoint and whether that is enough, or why nobody can. It is empty if the checkpoint
// simply waits.
func Standing(c apiv1.Checkpoint) string {
	var sentences []string
	if d := c.Decision; d != nil {
		sentences = append(sentences, decision(d))
	}
	switch {
	case c.State == apiv1.StateExpired:
		sentences = append(sentences, "It expired on "+Time(c.ExpiresAt)+", and can no longer be decided. The run must ask again.")
	case c.State == apiv1.StateRunEnded:
		sentences = append(sentences, "The run has ended ("+strings.ToLower(c.RunPhase)+"), so nothing waits for a decision.")
	case c.NeedsApprover:
		sentences = append(sentences, "So it still waits for a second person.")
	case c.Uses > 0:
		sentences = append(sentences, "It has been used by "+Count(c.Uses, "call")+".")
	}
	return strings.Join(sentences, " ")
}

func decision(d *projections.Decision) string {
	text := "The " + string(d.Sender.Role) + " " + d.Sender.Name
	if d.By != "" && d.By != d.Sender.Name {
		text += ", for " + d.By + ","
	}
	text += fmt.Sprintf(" %s on %s", describe.Decided(d.Action), Time(d.Time))
	if d.Comment != "" {
		text += `, with the comment "` + d.Comment + `"`
	}
	switch {
	case d.Action != events.Approve:
	case d.Sender.Role == events.Runtime:
		return text + ". That is the run's own word, and not independent."
	case d.NotIndependent:
		return text + ". That is not independent: " + d.Sender.Name + " has the same Owner as the runtime, or no Owner."
	}
	return text + "."
}

// Obstacles says, for a checkpoint that waits, why an action is not offered or an approval would not be enough.
func Obstacles(c apiv1.Checkpoint) (sentences []string) {
	add := func(text string) { sentences = append(sentences, strings.ToUpper(text[:1])+text[1:]+".") }
	switch {
	case c.State != apiv1.StateWaiting:
		return nil
	case len(c.Actions()) == 0:
		add(describe.NoActions(c.UnknownActions))
		return sentences
	case c.UnknownActions != nil:
		add(describe.UnknownActions(c.UnknownActions))
	}
	switch {
	case c.IgnoredLimits != nil:
		add(describe.IgnoredLimits(c.IgnoredLimits))
	case c.CallerNotIndependent && (c.Decider == events.DeciderIndependent || c.NeedsApprover):
		add("your approval would not be enough: it needs a second person, and you have the same Owner as the runtime, or no Owner")
	case c.Decider == events.DeciderUser:
		add("the agent is asking its own user about this, and does not wait for an approver")
	}
	return sentences
}

// Decided tells a person what their decision did. before is the checkpoint as it was until then.
func Decided(p *Printer, before apiv1.Checkpoint, after projections.Checkpoint) {
	own := after.Decision
	if after.NeedsApprover {
		p.Wrapped(0, "The approval of %s is recorded at position %d, but is not independent, so the checkpoint %s of %s still waits for a second person.",
			own.Sender.Name, own.Position, after.Name, before.Run)
	} else {
		p.Line("The checkpoint %s of %s is %s, by %s at position %d.", after.Name, before.Run, after.Phase, own.Sender.Name, own.Position)
	}
	if earlier := before.Decision; earlier != nil && earlier.Position != own.Position && !before.NeedsApprover {
		p.Wrapped(0, "This replaces an earlier decision. %s", Standing(before))
	}
	if before.State == apiv1.StateRunEnded {
		p.Line("The run has ended, so nothing waited for this.")
	}
}
