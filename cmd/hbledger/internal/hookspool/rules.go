package hookspool

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// RulesCopy lets hooks judge calls without opening a ledger that no service holds. That would take far longer than a hook
// may, would have them queue for the directory's lock, and fails on a full disk. Whoever has the ledger open keeps the
// copy current.
type RulesCopy struct {
	// Version is set by the spool.
	Version uint64 `json:"version"`
	// Rules are the newest, and Hash is their record's.
	Rules record.Rules `json:"rules"`
	Hash  record.Hash  `json:"hash"`
	// Older has the sessions whose runs began under other rules, and Aborted those whose runs may do nothing more.
	Older   Sessions `json:"older"`
	Aborted Sessions `json:"aborted"`
}

// Sessions is a set of session IDs, as their digests in one text: a hook reads that quickly however many there are.
type Sessions string

// NewSessions returns the set of these.
func NewSessions(ids []string) Sessions {
	var set strings.Builder
	for _, id := range ids {
		set.WriteString(digest(id) + " ")
	}
	return Sessions(set.String())
}

// Has reports whether the session is in the set.
func (s Sessions) Has(id string) bool { return strings.Contains(string(s), digest(id)) }

const (
	rulesFile      = "rules"
	staleRulesFile = "rules-stale"
)

// Rules returns the copy, or nil if there is none that this release can read.
func (s Spool) Rules() *RulesCopy { return s.readRules(rulesFile) }

// StaleRules returns the copy that [Spool.MarkRulesStale] has set aside, or nil.
func (s Spool) StaleRules() *RulesCopy { return s.readRules(staleRulesFile) }

func (s Spool) readRules(name string) *RulesCopy {
	var kept RulesCopy
	if content, err := os.ReadFile(s.path(name)); err != nil || datadir.Unmarshal(content, &kept) != nil {
		return nil
	}
	return &kept
}

// SaveRules replaces the copy if it differs.
func (s Spool) SaveRules(current RulesCopy) error {
	current.Version = datadir.FileVersion
	content, err := json.Marshal(current)
	if kept, _ := os.ReadFile(s.path(rulesFile)); err == nil && !bytes.Equal(kept, content) {
		err = datadir.WriteFile(s.path(rulesFile), content)
	}
	if err != nil {
		return errors.Join(err, s.MarkRulesStale(current.Hash))
	}
	return remove(s.path(staleRulesFile))
}

// MarkRulesStale says that the copy may lack an abort, so that hooks ask the ledger. If it has the newest rules, it is kept for
// when the ledger cannot be opened. This needs no room on the disk.
func (s Spool) MarkRulesStale(newest record.Hash) error {
	if err := os.Rename(s.path(rulesFile), s.path(staleRulesFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(remove(s.path(rulesFile)), remove(s.path(staleRulesFile)))
	} else if kept := s.StaleRules(); kept == nil || kept.Hash != newest {
		return remove(s.path(staleRulesFile))
	}
	return nil
}
