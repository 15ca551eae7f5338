package projections

import "cmp"

// newestLogic numbers the rules of the fold. It rises whenever the same records could give another audit statement.
// No version is ever changed or dropped, since signatures name it: a rule that changes asks for Run.logic, and keeps
// its old reading. docs/evidence-format.md says how a version is added.
const newestLogic = 1

// NewestLogic returns the logic version by which a [Run] is judged. This release can rerun every version from 1 to that.
func NewestLogic() uint64 { return newestLogic }

// newRun returns a run that is judged under one logic version, and beside it under each earlier one. That keeps the
// fold to one pass, although a signature names its version only after the records that it is about.
func newRun(logic uint64, origin string, rules *Rules) *Run {
	rules = cmp.Or(rules, noRules)
	r := &Run{state: state{Origin: origin}, logic: logic, rules: rules, setup: rules.unstarted}
	if logic > 1 {
		r.earlier = newRun(logic-1, origin, rules)
	}
	return r
}

// under returns the run as a logic version judges it, or nil.
func (r *Run) under(logic uint64) *Run {
	for r != nil && r.logic != logic {
		r = r.earlier
	}
	return r
}

// StatementsUnder returns the run's statements as a logic version makes them, if this release has that version.
func (r *Run) StatementsUnder(logic uint64) (Statements, bool) {
	if r = r.under(logic); r == nil {
		return Statements{}, false
	}
	return r.Statements(), true
}
