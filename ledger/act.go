package ledger

import (
	"errors"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// takeAct appends an act as a system record, or as a rejected one if it does not fit the ledger.
func (s *sequencer) takeAct(m *Message) ([]events.Receipt, error) {
	id, err := s.identifyBytes("act", m.Sender, m.Data)
	if err != nil || id.taken {
		return []events.Receipt{{Position: id.position, Status: events.Duplicate}}, err
	}
	act, invalid := record.ParseAct(m.Data)
	var c *chain
	if invalid == nil {
		if c, err = s.chain(act.Chain()); err != nil {
			return nil, err
		}
		invalid = s.checkAct(act, c)
	}
	if invalid == nil {
		if invalid, err = s.checkHolds(act); err != nil {
			return nil, err
		}
	}
	if invalid != nil {
		var admission record.Admission
		admission.Reject(record.CodeInvalidAct, invalid.Error())
		receipt, err := s.reject(m, 0, m.Data, admission)
		return []events.Receipt{receipt}, err
	}
	if act.Epoch != nil {
		s.next.Cursor.Epoch = act.Epoch.Number
	}
	r := s.fill(new(record.Record), record.KindSystem, m, 0, m.Data)
	r.Run, r.Act = act.Run, act
	if err := errors.Join(s.claim(c, id), s.add(c, r)); err != nil {
		return nil, err
	}
	return []events.Receipt{{Position: r.Position, Status: events.Appended}}, s.applyAct(act, r, c)
}

// checkAct says why an act does not fit the ledger as it stands. c is the chain that it would join.
func (s *sequencer) checkAct(act *record.Act, c *chain) error {
	switch {
	case act.Genesis != nil && s.next.Tree.Size > 0:
		return errors.New("the ledger has its genesis already")
	case act.Rotation != nil:
		return act.Rotation.Check(s.next.KeyRecord, s.next.Key)
	case act.Epoch != nil && !s.buildsOnHead(act.Epoch):
		return errors.New("the epoch does not name the ledger's head")
	case act.Run != "" && c.checkRun() != nil:
		return c.checkRun()
	case act.Erasure != nil && act.Erasure.Exact && act.Erasure.Records != c.count:
		return errors.New("records have come since the erasure was drawn up")
	}
	return nil
}

// checkRun says why no act can be about the chain's run.
func (c *chain) checkRun() error {
	switch {
	case c.count == 0:
		return errors.New("there is no such run")
	case c.erasedAt != 0:
		return errors.New("the run is erased")
	}
	return nil
}

// applyAct does what the act in r says.
func (s *sequencer) applyAct(act *record.Act, r *record.Record, c *chain) error {
	switch {
	case act.Genesis != nil:
		s.next.Origin, s.next.Key, s.next.KeyRecord = act.Genesis.Origin, act.Genesis.Key, r.Hash
		s.next.SecretCheck = s.secret.check()
	case act.Rotation != nil:
		s.next.Key, s.next.KeyRecord = act.Rotation.Key, r.Hash
	case act.Rules != nil:
		s.next.Rules = r.Hash
		return s.batch.Set(key(prefixRules, r.Hash[:]), appendNumbers(nil, r.Position), nil)
	case act.Erasure != nil:
		return s.erase(r, c)
	case act.Hold != nil:
		return s.batch.Set(holdKey(act.Hold.Run), appendNumbers(nil, r.Position), nil)
	case act.Release != nil:
		return s.batch.Delete(holdKey(act.Release.Run), nil)
	}
	return nil
}

func checkGenesis(genesis *record.Genesis) error {
	return errors.Join(genesis.Key.Check(), record.CheckOrigin(genesis.Origin))
}

// beginsEpoch reports whether m lets ingest continue at its own sequence, wherever the cursor stands.
func (s *sequencer) beginsEpoch(m *Message) bool {
	if !m.Act {
		return false
	}
	act, err := record.ParseAct(m.Data)
	return err == nil && act.Epoch != nil && s.buildsOnHead(act.Epoch)
}

func (s *sequencer) buildsOnHead(epoch *record.Epoch) bool {
	return epoch.Number == s.next.Cursor.Epoch+1 && epoch.Size == s.next.Tree.Size && epoch.Root == s.next.Tree.Root()
}
