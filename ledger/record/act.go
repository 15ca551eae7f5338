package record

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/internal/logic"
)

// Act is something that the operator did: the content of a system record, as a JSON object. Exactly one of the
// fields from Genesis on is set.
type Act struct {
	// ID tells apart two acts that are otherwise the same bytes, and so would be duplicates.
	ID string `json:"id,omitempty"`
	// Run is the full name of the run that a lapse or an erasure is about.
	Run string `json:"run,omitempty"`

	Genesis  *Genesis  `json:"genesis,omitzero"`
	Rotation *Rotation `json:"rotation,omitzero"`
	Rules    *Rules    `json:"rules,omitzero"`
	Epoch    *Epoch    `json:"epoch,omitzero"`
	Lapse    *Lapse    `json:"lapse,omitzero"`
	Erasure  *Erasure  `json:"erasure,omitzero"`
	Hold     *Hold     `json:"hold,omitzero"`
	Release  *Hold     `json:"release,omitzero"`

	Revocation    *Revocation `json:"revocation,omitzero"`
	Reinstatement *Revocation `json:"reinstatement,omitzero"`
}

// Genesis is the record at position 0.
type Genesis struct {
	Origin    string `json:"origin"`
	Key       Key    `json:"key"`
	Format    uint64 `json:"format"`
	Admission uint64 `json:"admission"`
}

// Rules replaces the operator's rules for runs that begin after it.
type Rules struct {
	// Objects are Policy, Skill, Adapter, Trust, Key and Owner objects.
	Objects []stdjson.RawMessage `json:"objects"`
	// Logic is the logic version that judges those runs. 0 means 1.
	Logic uint64 `json:"logic,omitzero"`
}

// Epoch is the first message that the ledger takes from a stream that was purged, recreated or rewound. It names
// the head to build on.
type Epoch struct {
	Number uint64 `json:"number"`
	Size   uint64 `json:"size"`
	Root   Hash   `json:"root"`
	Cause  string `json:"cause"`
}

// Lapse says that a run fell silent.
type Lapse struct {
	// Records is how many the run had when it was seen to be silent. If more came before the lapse, it has no force.
	Records uint64 `json:"records"`
	// After is how long a run could be silent, such as "24h0m0s". It is empty where an audit's input has ended.
	After string `json:"after"`
}

// Erasure removes the bodies of a whole run, or with no run those of rejected records that belong to none.
type Erasure struct {
	Reason string `json:"reason"`
	// Records is how many records of the chain the erasure was prepared for.
	Records uint64 `json:"records"`
	// Exact has the ledger refuse the erasure if the chain has grown since.
	Exact bool `json:"exact,omitzero"`
	// Findings is all that remains of the run's findings.
	Findings []ErasedFinding `json:"findings,omitempty"`
}

// ErasedFinding is a finding without its content.
type ErasedFinding struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Severity string `json:"severity"`
	Count    uint64 `json:"count"`
}

// Hold is a legal hold, or its release. While one is in force, the ledger refuses erasures of what it covers. It joins
// the ledger's own chain, so it changes no run and is never erased.
type Hold struct {
	// Run is a full name. Without one, the hold covers the whole ledger.
	Run    string `json:"run,omitempty"`
	Reason string `json:"reason"`
}

// Revocation says that a sender's token is revoked, or as a reinstatement that its name has a new token since. In
// between, the ledger keeps the sender's events as rejected records of no run. Both join the ledger's own chain.
type Revocation struct {
	// Sender is the sender's name.
	Sender string `json:"sender"`
	// Issued is when the revoked token was issued, in RFC 3339. It tells the tokens of one name apart.
	Issued string `json:"issued"`
}

// Encode returns the act's JSON.
func (a *Act) Encode() ([]byte, error) { return json.Marshal(a, json.Deterministic(true)) }

// ErrUnknownAct marks an act that a later release wrote. A reader must stop at it, not skip or reject it.
var ErrUnknownAct = errors.New("the act is not known to this release of hbledger; a later one may read it")

// ParseAct reads an act and checks its form.
func ParseAct(raw []byte) (*Act, error) {
	act := new(Act)
	if err := json.Unmarshal(raw, act, json.RejectUnknownMembers(true)); errors.Is(err, json.ErrUnknownName) {
		return nil, fmt.Errorf("%w: %w", ErrUnknownAct, err)
	} else if err != nil {
		return nil, fmt.Errorf("reading an act: %w", err)
	}
	set := 0
	for _, isSet := range []bool{
		act.Genesis != nil, act.Rotation != nil, act.Rules != nil, act.Epoch != nil, act.Lapse != nil, act.Erasure != nil,
		act.Hold != nil, act.Release != nil, act.Revocation != nil, act.Reinstatement != nil,
	} {
		if isSet {
			set++
		}
	}
	hold := cmp.Or(act.Hold, act.Release, new(Hold))
	switch {
	case set != 1:
		return nil, fmt.Errorf("an act does exactly one thing, not %d", set)
	case act.Erasure == nil && (act.Run != "") != (act.Lapse != nil):
		return nil, errors.New("a lapse names a run, an erasure may, and no other act does")
	case act.Run != "" && !isFullName(act.Run):
		return nil, fmt.Errorf("%.80q is not a run's full name", act.Run)
	case hold.Run != "" && !isFullName(hold.Run):
		return nil, fmt.Errorf("%.80q is not a run's full name", hold.Run)
	case act.Genesis != nil && act.Genesis.Format != FormatV1:
		return nil, &VersionError{"format version", act.Genesis.Format}
	case act.Genesis != nil && act.Genesis.Admission != AdmissionV1:
		return nil, &VersionError{"admission version", act.Genesis.Admission}
	case act.Rules != nil && logic.Numbered(act.Rules.Logic) == nil:
		return nil, &VersionError{"logic version", act.Rules.Logic}
	}
	return act, nil
}

// Chain returns the run key of the chain that the act joins.
func (a *Act) Chain() Hash {
	switch {
	case a.Run != "":
		return RunKey(a.Run)
	case a.Genesis != nil, a.Rotation != nil:
		return keysChain
	case a.Rules != nil:
		return rulesChain
	case a.Erasure != nil:
		return strayChain
	}
	return ledgerChain
}
