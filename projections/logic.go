package projections

// newestLogic numbers the rules of the fold. It rises whenever the same records could give another audit statement.
// No version is ever changed or dropped, since signatures name it: a rule that changes asks for Run.logic, and keeps
// its old reading. docs/evidence-format.md says how a version is added.
const newestLogic = 1

// NewestLogic returns the logic version by which a [Run] is judged. This release can rerun every version from 1 to that.
func NewestLogic() uint64 { return newestLogic }
