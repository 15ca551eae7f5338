package effects

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// suspicion holds effects that a command's text suggests, and that count once its processes do something of the kind. The
// classifier takes every branch of a script, and cannot know whether there is anything to delete.
type suspicion struct {
	onChange, onConnection []*Effect
	outer                  *suspicion
}

// DropInferred drops the effects with this tag from those that wait for a process's exit status.
func (p *Process) DropInferred(tag events.Risk) {
	p.inferred = slices.DeleteFunc(p.inferred, func(e *Effect) bool { return slices.Contains(e.Risk, tag) })
}

// infer sorts out what the classifier has found in a command. Files and hosts are left to the system calls, unless the
// command gives them a risky tag. Of inline code only what no single program shows is kept, such as a download that is run.
// Git commands in a scratch folder, as in tests, count only if they reach beyond it.
func (g *Group) infer(p *Process, found []events.Effect, inline, inScratch bool) {
	if len(found) == 1 && !isRisky(found[0].Risk) {
		return
	}
	suspected, command := suspicion{outer: p.suspects}, CommandKey(found[0].Target)
	for i, effect := range found {
		e := &Effect{Effect: effect, command: command}
		leaves := slices.Contains(e.Risk, events.RiskExfiltrate) || slices.Contains(e.Risk, events.RiskRemoteCode)
		ofGit := e.Type == events.ModifyGitIndex || e.Type == events.ModifyGitHistory || e.Type == events.PublishRemote && p.isGit()
		switch {
		case leaves && (inline || e.Type == events.NetworkAccess):
			suspected.onConnection = append(suspected.onConnection, e)
		case e.Type == events.AccessSecret && path.IsAbs(e.Target) && e.Machine == "":
			if !slices.Contains(e.Risk, events.RiskRoutine) && !inline {
				p.shown = append(p.shown, e.Target)
			}
		case inline, e.Type == events.Unknown, !isRisky(e.Risk) && (i == 0 || e.Type == events.NetworkAccess || g.Kind == Profile):
		case e.Type.OnFile() && e.Machine == "":
			if isRisky(without(e.Risk, events.RiskGuardConfig)) || isRisky(e.Risk) && p.isGit() {
				suspected.onChange = append(suspected.onChange, e)
			}
		case ofGit && inScratch:
			suspected.onChange, suspected.onConnection = append(suspected.onChange, e), append(suspected.onConnection, e)
		case g.isEveryday(p, e):
			e.Risk = asRoutine(e.Risk)
			fallthrough
		case len(p.inferred) < MaxListed:
			if !slices.ContainsFunc(p.inferred, func(known *Effect) bool {
				return known.Type == e.Type && known.Target == e.Target && known.Branch == e.Branch
			}) {
				p.inferred = append(p.inferred, e)
			}
		}
	}
	if suspected.onChange != nil || suspected.onConnection != nil {
		p.suspects = &suspected
	}
}

// isEveryday is for an inferred effect that the command alone makes look worse than it is: the environment and a
// credential helper's answer go to another program, and the user has set up the agent's services.
func (g *Group) isEveryday(p *Process, e *Effect) bool {
	return g.Kind == Service && e.Type == events.InstallDependency ||
		e.Type == events.AccessSecret && (listed("env printenv", p.Name) || strings.Contains(p.Name, "-credential"))
}

// confirm records what a process and its ancestors were suspected of.
func (g *Group) confirm(p *Process, list func(*suspicion) []*Effect) {
	for s := p.suspects; s != nil; s = s.outer {
		for _, e := range list(s) {
			if e.Time.IsZero() {
				g.addOther(p, e)
			}
		}
	}
}

// Exited records the effects of a process's arguments. The outcome is empty if the process succeeded.
func (g *Group) Exited(p *Process, outcome events.Outcome) {
	for _, e := range p.inferred {
		e.Outcome = cmp.Or(e.Outcome, outcome)
		g.addOther(p, e)
	}
	p.inferred = nil
}
