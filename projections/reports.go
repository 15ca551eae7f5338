package projections

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// Reports, and what they account for (from logic 2).
//
// A report is any effect whose basis is not observed. It accounts for an observed effect of its own call if it is not
// blocked, and has the same type and all the risky tags. For files, secrets and hosts it also needs the same target on
// the same machine, or a glob that covers it. Deleting a folder covers what is in it.
//
// A tool that runs inside the agent has no process of its own, so what it does to a file or a host is observed under no
// call. A report that names its tool, and is not inferred from a command, accounts for that too.

// report is what is remembered of one.
type report struct {
	Call, Machine string
	// Target is a clean path or a host. Of a reported command it is the start, and of other types it is empty.
	Target string
	// ApprovedBy names the checkpoint that approved the effect.
	ApprovedBy string
	// Tags has a bit for each risky tag.
	Tags        uint16
	Index, Rank uint8
	// Inside says that Target is relative to the workspace. Unsettled says that the call may yet turn out to be blocked.
	Inside, Blocked, Unsettled, ByTool bool
}

func (p *report) effectType() events.SideEffect { return vocabulary[p.Index].name }

// weight is roughly the bytes that the report takes.
func (p *report) weight() int { return 96 + len(p.Call) + len(p.Machine) + len(p.Target) }

// targetCounts reports whether a report of this type must name the target.
func targetCounts(of events.SideEffect) bool {
	return of.OnFile() || of == events.AccessSecret || of == events.NetworkAccess
}

// newReport returns what tells an effect from others, whether it is reported or observed, and its whole clean target.
func (r *Run) newReport(c *effectCase) (p report, cleaned string) {
	p = report{Call: clipName(c.Call), Machine: clipName(c.Machine), Index: uint8(c.index)}
	for _, tag := range c.riskyTags {
		p.Tags |= 1 << slices.Index(r.logic.Risky, tag)
	}
	if !targetCounts(c.judged) || c.Target == "" {
		return p, ""
	}
	var t target
	if c.judged == events.AccessSecret { // which is mostly a file, and so has several spellings
		t = r.workspace.path(c.Target)
	} else {
		t = *c.cleanTarget()
	}
	if cleaned = cmp.Or(t.inside, t.text); len(c.Target) > maxTextBytes {
		cleaned = strings.Clone(cleaned) // or it could hold on to all of the long one
	}
	p.Target, p.Inside = clip(cleaned, maxTextBytes), t.inside != ""
	return p, cleaned
}

// remember keeps a report for the observations that may follow it, and settles those that came first.
func (r *Run) remember(c *effectCase, step *Step) {
	p, _ := r.newReport(c)
	p.Rank, p.Blocked = uint8(step.Verdict.Severity.Rank()), c.Outcome == events.Blocked
	p.Unsettled, p.ByTool = c.Outcome == events.OutcomeUnknown && c.Call != "", c.Tool != "" && c.Basis != events.Inferred
	if c.approval == Approved {
		p.ApprovedBy = c.checkpoint.Name
	}
	if c.judged == events.ExecuteCommand && c.Basis != events.Inferred && c.Call != "" {
		if p.Target = cut(c.Target, maxCommandBytes); len(p.Target) < len(c.Target) {
			p.Target += "…"
		}
	}
	if r.state.HasReports = true; !r.state.HasObserved {
		r.state.Packed.add(&p)
		return
	}
	if p.Blocked {
		for i := range r.state.Reports {
			if earlier := &r.state.Reports[i]; earlier.Unsettled && earlier.Call == p.Call {
				earlier.Blocked = true
			}
		}
	}
	if len(r.state.Reports) >= maxReports { // half at a time, so that an effect costs no copy of them all
		r.setReports(slices.Clone(r.state.Reports[maxReports/2:]))
	}
	r.state.Reports, r.reportBytes = append(r.state.Reports, p), r.reportBytes+p.weight()
	r.offerReport(&r.state.Reports[len(r.state.Reports)-1], step)
}

func (r *Run) setReports(reports []report) {
	for i := range r.state.Reports {
		r.reportBytes -= r.state.Reports[i].weight()
	}
	for i := range reports {
		r.reportBytes += reports[i].weight()
	}
	r.state.Reports = reports
}

// reports returns the latest, in order.
func (r *Run) reports() []report {
	if r.state.HasObserved {
		return r.state.Reports
	}
	return r.state.Packed.unpack()
}

// noteObserved is called for each observed effect that happened.
func (r *Run) noteObserved() {
	if !r.state.HasObserved {
		r.setReports(r.reports())
		r.state.HasObserved, r.state.Packed = true, packedReports{}
	}
}

// accountsFor reports whether p accounts for an observed effect. Past the budget, no glob does.
func (r *Run) accountsFor(p *report, o *observation, b *budget) bool {
	seen := &o.Seen
	switch {
	case p.Index != seen.Index || p.Blocked || seen.Tags&^p.Tags != 0:
		return false
	case !targetCounts(p.effectType()):
		return p.Call == seen.Call
	case p.Call != seen.Call && (seen.Call != "" || !p.ByTool), p.Machine != seen.Machine, p.Inside && !seen.Inside:
		return false
	case p.Target == seen.Target && p.Inside == seen.Inside:
		return true
	case p.Target == "" || o.Path == "":
		return false
	}
	name := o.Path
	if seen.Inside && !p.Inside {
		name = (&target{kind: pathTarget, inside: name, in: &r.workspace}).whole()
	}
	return name != "" && coversPath(p.Target, name, p.effectType() == events.DeleteFile, b)
}

// coversPath reports whether a reported path covers another, as a glob or, with its contents, as a folder.
func coversPath(reported, name string, withContents bool, b *budget) bool {
	const stepsPerByte = 8 // that it costs to make a glob ready
	if !strings.ContainsAny(reported, "*?[{") {
		return withContents && (reported == "." || below(reported, name) != "")
	}
	if !b.spend(stepsPerByte * (len(reported) + len(name))) {
		return false
	}
	// The folders that both paths start with are names, even if one looks like a glob, as app/[id] does.
	parts, folders := strings.Split(reported, "/"), strings.Split(name, "/")
	for i := 0; i < min(len(parts), len(folders)) && parts[i] == folders[i]; i++ {
		parts[i] = escapeGlob.Replace(parts[i])
	}
	matches := func(glob string) bool { return new(newPattern(glob)).match(name, b) == fullMatch }
	glob := strings.Join(parts, "/")
	return matches(glob) || withContents && matches(glob+"/**")
}

// findReport returns the latest report that accounts for an observed effect, and notes whether its call has any.
func (r *Run) findReport(o *observation, b *budget) (found *report) {
	reports := r.reports()
	for i := len(reports) - 1; i >= 0; i-- {
		p := &reports[i]
		if o.noteCall(p); found == nil && r.accountsFor(p, o, b) {
			found = p
		}
	}
	return found
}
