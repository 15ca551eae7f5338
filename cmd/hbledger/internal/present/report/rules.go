package report

import (
	"fmt"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/projections"
)

// Applied says what `apply` changed, or would.
func Applied(p *Printer, applied apiv1.RulesApplied) {
	for _, object := range applied.Added {
		p.Line("added    %s %q", object.Kind, object.Name)
	}
	for _, object := range applied.Changed {
		p.Line("changed  %s %q", object.Kind, object.Name)
		for _, line := range object.Before {
			p.Line("  - %s", line)
		}
		for _, line := range object.After {
			p.Line("  + %s", line)
		}
		if object.Before == nil && object.After == nil {
			p.Line("  Its rules are the same, in another order, so findings will name them by other numbers.")
		}
	}
	for _, object := range applied.Removed {
		p.Line("removed  %s %q", object.Kind, object.Name)
	}
	if applied.EarlierLogic != 0 {
		p.Line("changed  the logic version, from %d to %d", applied.EarlierLogic, applied.Logic)
	}
	tally := list(counted(len(applied.Added), "added"), counted(len(applied.Changed), "changed"),
		counted(len(applied.Removed), "removed"), counted(applied.Unchanged, "unchanged"))
	if objects := Count(len(applied.Objects), "object"); applied.DryRun {
		p.Line("Would apply %s: %s. This was a dry run, and nothing was recorded.", objects, tally)
	} else {
		p.Line("Applied %s at position %d, for runs that begin from now on: %s.", objects, applied.Position, tally)
	}
}

// Explanation answers a question about one effect, or about all of a command's. facts says what the answer assumes.
func Explanation(p *Printer, answer apiv1.Explanation, command, facts string, inRun bool) {
	indent, needsApproval := 2, false
	if command != "" {
		p.Titled(string(answer.Policy), command)
		p.Wrapped(2, "%s", facts)
		p.Blank()
		indent = 4
	}
	for _, explained := range answer.Effects {
		e, verdict := explained.Effect, explained.Verdict
		about := strings.TrimSpace(string(e.Type)+" "+e.Target) + notes(e, list(tagged("branch", e.Branch), tagged("on", e.Machine)))
		if command == "" {
			p.Titled(string(verdict.Policy), about)
		} else {
			p.Line("  %s  %s", verdict.Policy, Clip(about, 2*p.Width))
		}
		p.Wrapped(indent, "%s", judged(verdict, inRun))
		for _, rule := range explained.Rules {
			p.wrap(strings.Repeat(" ", indent)+"- ", indent+2, ruleMatch(rule, verdict))
		}
		for i := 0; inRun && i < len(verdict.Breaches); i++ {
			breach := verdict.Breaches[i]
			p.Marked(breach.Severity, "%s/%s: %s", breach.Type, breach.Reason, breach.Message)
		}
		needsApproval = needsApproval || verdict.Independent && verdict.NeedsApproval
	}
	if needsApproval && answer.Policy != projections.Deny || answer.Independence.Approver != "" {
		p.Blank()
		p.Wrapped(0, "%s", independence(answer.Sender, answer.Independence))
	}
}

func ruleMatch(m projections.RuleMatch, v projections.Verdict) string {
	how := "matches"
	switch {
	case m.Match == projections.MatchNo:
		how = "does not match"
	case m.Match == projections.MatchMaybe && m.Effect == projections.Deny && v.Policy != projections.Deny:
		how = "may match, so the effect needs approval"
	case m.Match == projections.MatchMaybe:
		how = "may match, which counts as a match"
	case m.Effect != v.Policy:
		how = "matches, but " + string(v.Policy) + " beats it"
	}
	return fmt.Sprintf("%s (%s) %s: %s", m.Rule, m.Effect, how, m.Because)
}

// independence says who can be the second person for a runtime.
func independence(runtime string, i projections.Independence) string {
	text := "The rules have no Owner, so any approver counts as independent, even the person who runs " + runtime + "."
	others := "An approver of another Owner is independent: " + someOf(i.OtherOwners) + "."
	switch {
	case i.Owners != nil && i.OtherOwners == nil:
		text = fmt.Sprintf("%s belongs to the Owner %s. There is no other Owner, so nobody's approval is independent.", runtime, someOf(i.Owners))
	case i.Owners != nil:
		text = fmt.Sprintf("%s belongs to the Owner %s. %s", runtime, someOf(i.Owners), others)
	case i.OtherOwners != nil:
		text = fmt.Sprintf("%s belongs to no Owner, so an approver of any Owner is independent: %s.", runtime, someOf(i.OtherOwners))
	}
	switch {
	case i.Approver == "":
		return text
	case i.Independent:
		return text + " An approval by " + i.Approver + " is independent."
	case i.Approver == runtime:
		return text + " The runtime's own approval is not."
	case i.ApproverOwners == nil:
		return text + " An approval by " + i.Approver + ", who has no Owner, is not independent."
	}
	return text + " An approval by " + i.Approver + ", who has the same Owner, is not independent."
}

func someOf(names []string) string {
	const shown = 8
	return list(list(names[:min(len(names), shown)]...), counted(max(len(names)-shown, 0), "more"))
}
