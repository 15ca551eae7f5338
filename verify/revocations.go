package verify

import (
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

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
