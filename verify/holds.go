package verify

import "github.com/huoban-ledger/hbledger/ledger/record"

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
