package verify

import (
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// holds are the positions of the legal holds in force, by the run's full name. The one without a name covers all.
type holds map[string]uint64

func (h holds) next(position uint64, act *record.Act) error {
	switch {
	case act.Hold != nil:
		h[act.Hold.Run] = position
	case act.Release != nil:
		delete(h, act.Release.Run)
	case act.Erasure != nil:
		for _, run := range []string{"", act.Run} {
			if placed, held := h[run]; held {
				return fault(position, Inadmissible, "the erasure was made under the legal hold at position %d", placed)
			}
		}
	}
	return nil
}

// revocations are the positions of the revocations in force, by the sender's name.
type revocations map[string]uint64

// next follows the acts and, where admission is checked, compares the other records with them.
func (v revocations) next(position uint64, r *checked) error {
	placed, revoked := v[r.sender]
	switch {
	case r.act != nil && r.act.Revocation != nil:
		v[r.act.Revocation.Sender] = position
	case r.act != nil && r.act.Reinstatement != nil:
		delete(v, r.act.Reinstatement.Sender)
	case r.sender == "" || r.code == record.CodeInvalidAct:
	case revoked && r.code != events.CodeRevoked:
		return fault(position, Inadmissible, "its sender was revoked at position %d", placed)
	case !revoked && r.code == events.CodeRevoked:
		return fault(position, Inadmissible, "the record is kept as %s, but its sender was not revoked", outcome(true, r.code))
	}
	return nil
}
