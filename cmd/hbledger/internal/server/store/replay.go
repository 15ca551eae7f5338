package store

import (
	"crypto/ed25519"
	"fmt"
	"iter"

	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Rules returns the rules of the record with this leaf hash. For the zero hash they are nil, which means none.
func (s *Store) Rules(hash record.Hash) (*projections.Rules, error) {
	if rules, cached := s.rules.Get(hash); cached || hash == (record.Hash{}) {
		return rules, nil
	}
	raw, err := s.ledger.RulesRecord(hash)
	if err != nil {
		return nil, err
	}
	r, err := record.Decode(raw)
	if err != nil || r.Hash != hash || record.BodyDigest(raw.Salt, raw.Body) != r.BodyDigest {
		return nil, fmt.Errorf("%w: the rules record %s is not what was hashed; run `hbledger verify`", ledger.ErrDamaged, hash)
	}
	rules, err := projections.CompileRules(r)
	if err == nil {
		s.rules.Add(hash, rules)
	}
	return rules, err
}

// NewRun returns a run with no records, to be judged by the rules record with this leaf hash.
func (s *Store) NewRun(rulesHash record.Hash) (*projections.Run, error) {
	rules, err := s.Rules(rulesHash)
	if err != nil {
		return nil, err
	}
	run := projections.NewRun(s.ledger.Origin(), rules)
	run.UseLedgerKey(s.ledgerKey)
	return run, nil
}

func (s *Store) ledgerKey(position uint64) ed25519.PublicKey { return s.keys.at(s.ledger, position) }

// Replay yields the records that a summary covers, from the ledger, for the caller to fold into a run of its own.
// It ends after an error.
func (s *Store) Replay(summary projections.Summary) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for r, err := range s.ledger.DecodeRun(record.RunKey(summary.Name)) {
			if !yield(r, err) || err != nil || r.Position >= summary.LastPosition {
				return
			}
		}
		yield(nil, fmt.Errorf("%w: records of the run are missing; run `hbledger verify`", ledger.ErrDamaged))
	}
}
