package projections

import (
	"fmt"

	"github.com/huoban-ledger/hbledger/events"
)

// Sandbox.
//
// Each key that is true forbids some effects, and {allow: [globs]} forbids the same except for matching targets.
// environment forbids nothing that can be observed. An approving checkpoint that gives sideEffects or call excuses an
// escape.

// sandboxKeys says which key of the sandbox forbids a type, and what its escape is called.
var sandboxKeys = map[events.SideEffect]struct {
	key    string
	escape *reason
}{
	events.WriteFile:        {"filesystem", filesystemEscape},
	events.DeleteFile:       {"filesystem", filesystemEscape},
	events.NetworkAccess:    {"network", networkEscape},
	events.AccessSecret:     {"secrets", secretEscape},
	events.ModifyGitIndex:   {"gitWrite", gitWriteEscape},
	events.ModifyGitHistory: {"gitWrite", gitWriteEscape},
	events.ExecuteCommand:   {"commands", commandEscape},
}

// sandbox is nil for a run that enforces no key.
type sandbox struct {
	forbids       [typeCount]*restriction
	deniesNetwork bool
}

type restriction struct {
	key    string
	escape *reason
	allow  []*glob
}

func newSandbox(declared events.Sandbox) *sandbox {
	enforced := false
	for _, confinement := range declared {
		enforced = enforced || confinement.Enforced
	}
	if !enforced {
		return nil
	}
	s := &sandbox{deniesNetwork: declared["network"].Enforced && len(declared["network"].Allow) == 0}
	for of, w := range sandboxKeys {
		if declared[w.key].Enforced {
			s.forbids[typeIndex(of)] = &restriction{w.key, w.escape, newGlobs(declared[w.key].Allow)}
		}
	}
	return s
}

func (c *checkpoint) excusesEscape() bool { return c.specificity() >= bySideEffects }

func (r *Run) judgeSandbox(c *effectCase) {
	s := r.setup.sandbox
	if o := c.object; o != nil && (o.needsSandbox && s == nil || o.needsNoNetwork && (s == nil || !s.deniesNetwork)) {
		c.breach(sandboxMissing)
	}
	if s == nil || s.forbids[c.index] == nil {
		return
	}
	w := s.forbids[c.index]
	switch {
	case w.escape == filesystemEscape && (c.Target == "" || c.cleanTarget().inWorkspace()):
	case matchAny(w.allow, c.cleanTarget(), permitting) == fullMatch:
	case c.approval == Approved && c.checkpoint.excusesEscape():
	case c.Basis != events.Inferred && (c.Outcome == "" || c.Outcome == events.Succeeded):
		c.breach(w.escape)
	default:
		c.breach(escapeSuspected)
	}
}

func (r *Run) explainSandbox(c *effectCase, why *reason) (rule, message string) {
	if why == sandboxMissing {
		needed := "a sandbox"
		if c.object.needsNoNetwork {
			needed = "a sandbox with no network"
		}
		return "the Trust of " + c.object.label, fmt.Sprintf("The Trust of %s requires %s, but saw %s in a run that does not provide one.", c.object.label, needed, c.seen())
	}
	w := r.setup.sandbox.forbids[c.index]
	forbidden := string(c.judged)
	if w.escape == filesystemEscape {
		forbidden += " outside the workspace"
	}
	if len(w.allow) > 0 {
		var globs []string
		for _, g := range w.allow {
			globs = append(globs, quote(g.written))
		}
		forbidden += " except on " + firstFew(globs, "")
	}
	rule = "sandbox." + w.key
	switch {
	case why != escapeSuspected:
		return rule, fmt.Sprintf("The run's %s forbids %s, but saw %s succeed.", rule, forbidden, c.seen())
	case c.Basis == events.Inferred:
		return rule, fmt.Sprintf("The run's %s forbids %s, but %s was inferred, so the sandbox may not have held.", rule, forbidden, c.seen())
	}
	return rule, fmt.Sprintf("The run's %s forbids %s, but saw %s with the outcome %s, so the sandbox may not have held.", rule, forbidden, c.seen(), quote(c.Outcome))
}
