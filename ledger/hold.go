package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

func holdKey(run string) []byte {
	runKey := record.LedgerChain()
	if run != "" {
		runKey = record.RunKey(run)
	}
	return key(prefixHold, runKey[:])
}

// holdAgainst returns the position of a hold that stops the erasure of a run, or with no name of strays.
func holdAgainst(db pebble.Reader, run string) (position uint64, held bool, err error) {
	if position, held, err = getPosition(db, holdKey("")); held || err != nil || run == "" {
		return position, held, err
	}
	return getPosition(db, holdKey(run))
}

// checkHolds says why an act does not fit the holds in force. It is the ledger that decides, and not whoever plans
// the act, so a hold and an erasure that cross end the same way on every replica.
func (s *sequencer) checkHolds(act *record.Act) (invalid, err error) {
	if act.Erasure != nil {
		position, held, err := holdAgainst(s.batch, act.Run)
		if held {
			invalid = fmt.Errorf("the legal hold at position %d stops the erasure", position)
		}
		return invalid, err
	}
	hold := cmp.Or(act.Hold, act.Release)
	if hold == nil {
		return nil, nil
	}
	position, held, err := getPosition(s.batch, holdKey(hold.Run))
	switch {
	case err != nil:
		return nil, err
	case act.Release != nil && !held:
		return errors.New("there is no such hold"), nil
	case act.Hold != nil && held:
		return fmt.Errorf("the hold at position %d is in force already", position), nil
	case act.Release != nil || hold.Run == "":
		return nil, nil
	}
	c, err := s.chain(record.RunKey(hold.Run))
	if err != nil {
		return nil, err
	}
	return c.checkRun(), nil
}

// HoldAgainst returns the position of a hold that stops the erasure of the run with this full name, or with no name
// of strays.
func (l *Ledger) HoldAgainst(run string) (position uint64, held bool, err error) {
	position, held, err = holdAgainst(l.db, run)
	return position, held && position < l.Size(), err
}

// Holds returns the positions of the holds in force, in order.
func (l *Ledger) Holds() (positions []uint64, err error) {
	readErr := l.eachEntry(prefixHold, func(_, value []byte) bool {
		var position uint64
		if !readNumbers(value, &position) {
			err = fmt.Errorf("%w: the list of holds is unreadable", ErrDamaged)
		} else if position < l.Size() {
			positions = append(positions, position)
		}
		return err == nil
	})
	slices.Sort(positions)
	return positions, cmp.Or(err, readErr)
}
