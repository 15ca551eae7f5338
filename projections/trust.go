package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// Trust.
//
// The level is derived from source, review, signature and version; the effective level is the lower of that and the
// claimed one. An effect needs approval if it is attributed to an untrusted object, or if only untrusted members of
// the union declare it. No level excuses an effect from policy.

// Level is how far an object is trusted.
type Level string

// The levels.
const (
	Untrusted Level = "untrusted"
	Reviewed  Level = "reviewed"
	Trusted   Level = "trusted"
)

func (l Level) rank() int { return slices.Index([]Level{Reviewed, Trusted}, l) + 1 }

// Trust is the standing of one Skill or Adapter in a run.
type Trust struct {
	// Kind is Skill or Adapter.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// DefinedBy is operator or runtime.
	DefinedBy string `json:"definedBy"`
	// Level is the effective level, and Basis says in a few words what it rests on.
	Level   Level  `json:"level"`
	Claimed string `json:"claimed,omitempty"`
	Basis   string `json:"basis"`
	// Source is the source type that the level was derived from.
	Source   string `json:"source,omitempty"`
	Version  string `json:"version,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Signature is unsigned, verified or invalid. SignedBy names the Key under which it verified.
	Signature string `json:"signature"`
	SignedBy  string `json:"signedBy,omitempty"`
}

const (
	localSource    = "local"
	importedSource = "skillMd"
)

// remoteness orders source types: local, then an imported skillMd, then any other.
func remoteness(source string) int {
	if i := slices.Index([]string{localSource, importedSource}, source); i >= 0 {
		return i
	}
	return 2
}

// deriveTrust sets an object's standing. adapter is the one that a Skill's adapterRef names, if it is known, and trust
// is nil if there is none. lowerOnly says that trust is the runtime's word on the operator's object.
func (o *object) deriveTrust(adapter *object, trust *huoban.TrustSpec, lowerOnly bool, keys []*rulesKey) {
	s := &o.standing
	*s = Trust{Kind: string(o.Kind), Name: clipName(o.Name), DefinedBy: "runtime", Source: clipName(o.source), Signature: "unsigned"}
	if o.byOperator {
		s.DefinedBy = "operator"
	}
	switch {
	case adapter != nil:
		s.Source, s.Level, s.Basis = adapter.standing.Source, adapter.standing.Level, "the level of "+adapter.label+": "+adapter.standing.Basis
	case o.adapterRef != "":
		s.Source, s.Level, s.Basis = "", Untrusted, "its Adapter "+quote(o.adapterRef)+" is not known"
	case o.source == localSource:
		s.Level, s.Basis = Reviewed, "it is local"
	default:
		s.Level, s.Basis = Untrusted, "it is not local and has no Trust"
	}
	if adapter != nil && (trust == nil || lowerOnly) {
		o.needsSandbox, o.needsNoNetwork = adapter.needsSandbox, adapter.needsNoNetwork
	}
	if trust == nil {
		return
	}

	o.needsSandbox = o.needsSandbox || trust.Sandbox.Required
	o.needsNoNetwork = o.needsNoNetwork || trust.Sandbox.Network == "deny"
	s.Claimed, s.Version, s.Reviewer = trust.Level, clipName(trust.Version), clipName(cmp.Or(trust.Review.ReviewedBy, trust.Review.Reviewer))
	if trust.Source.Type != "" && remoteness(trust.Source.Type) > remoteness(s.Source) {
		s.Source = clipName(trust.Source.Type)
	}
	if s.SignedBy, o.signatureFault = verifyObject(o.json, trust, keys); s.SignedBy != "" {
		s.Signature = "verified"
	} else if o.signatureFault != "" {
		s.Signature = "invalid"
	}

	level, basis := s.derived()
	if claimed := Level(s.Claimed); s.Claimed != "" && claimed.rank() < level.rank() {
		level, basis = []Level{Untrusted, Reviewed}[claimed.rank()], "its Trust says so"
	}
	switch {
	case !lowerOnly || level.rank() <= s.Level.rank():
		s.Level, s.Basis = level, basis
	default:
		s.Basis = "a runtime's Trust cannot raise the level of the operator's object"
	}
}

// derived returns the level that a Trust's evidence supports, and what it lacks for the next.
func (s *Trust) derived() (Level, string) {
	const signature = "a signature that verifies under a key in the rules"
	reviewed, signed := s.Reviewer != "", s.SignedBy != ""
	switch far := remoteness(s.Source); {
	case reviewed && signed && s.Version != "":
		return Trusted, "it is reviewed, signed and has a version"
	case far == 1 && !reviewed:
		return Untrusted, "an imported skillMd needs a named reviewer"
	case far == 2 && !reviewed && !signed:
		return Untrusted, "a remote source needs a named reviewer and " + signature
	case far == 2 && !reviewed:
		return Untrusted, "a remote source needs a named reviewer"
	case far == 2 && !signed:
		return Untrusted, "a remote source needs " + signature
	}
	return Reviewed, "trusted needs a named reviewer, a version and " + signature
}

func (r *Run) judgeTrust(c *effectCase) {
	switch {
	case c.object != nil && c.object.standing.Level == Untrusted:
		c.untrusted = c.object
	case c.object == nil && c.declared && r.setup.untrusted != nil && !r.setup.trustedUnion.covers(c):
		for _, member := range r.setup.untrusted {
			if member.declared.covers(c) {
				c.untrusted = member
				return
			}
		}
	}
}

// use checks the Trust of an object, and of its Adapter, unless the run has done so before.
func (r *Run) use(o *object, step *Step) {
	for ; o != nil; o = o.adapter {
		if _, used := r.used[o.objectKey]; used || o.inStart {
			continue
		}
		put(&r.used, o.objectKey, struct{}{})
		r.state.Used = append(r.state.Used, o.objectKey)
		r.checkClaims(o, step)
	}
}

func (r *Run) checkClaims(o *object, step *Step) {
	s := &o.standing
	raise := func(why *reason, message string) {
		if f := r.raiseOnRun(step, why, "", string(o.Kind)+"/"+s.Name, message); f.Rule == "" {
			f.Rule = "the Trust of " + o.label
		}
	}
	if Level(s.Claimed).rank() > s.Level.rank() {
		raise(levelNotSupported, fmt.Sprintf("The Trust of %s claims the level %s, but it counts as %s: %s.", o.label, s.Claimed, s.Level, s.Basis))
	}
	if o.signatureFault != "" {
		raise(signatureInvalid, fmt.Sprintf("The Trust of %s carries a signature that %s.", o.label, o.signatureFault))
	}
}
