package hookspool

import (
	"crypto/sha256"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Terms are what a run is judged by. They never change once it has begun, so a hook may keep a copy.
type Terms struct {
	// Version is set by [Spool.KeepTerms].
	Version uint64 `json:"version,omitzero"`
	// Run is the run's full name.
	Run     string              `json:"run"`
	Rules   []jsonv1.RawMessage `json:"rules"`
	Logic   uint64              `json:"logic,omitzero"`
	Started *events.RunStarted  `json:"started"`
}

const (
	termsFolder = "terms"
	// termsLife ends the copies of runs that are over. It also has an enforcing hook drain the spool now and then.
	termsLife = time.Minute
)

func (s Spool) termsPath(session string) string {
	return s.path(fmt.Sprintf("%s/%x", termsFolder, sha256.Sum256([]byte(session))))
}

// KeepTerms keeps the terms of a session's run for a while.
func (s Spool) KeepTerms(session string, terms Terms) error {
	terms.Version = datadir.FileVersion
	return writeJSON(s.termsPath(session), terms)
}

// Terms returns the terms that are kept for a session.
func (s Spool) Terms(session string) (Terms, bool) { return readTerms(s.termsPath(session)) }

func readTerms(path string) (terms Terms, ok bool) {
	if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()).Abs() > termsLife {
		return terms, false
	}
	content, err := os.ReadFile(path)
	return terms, err == nil && datadir.Unmarshal(content, &terms) == nil && terms.Started != nil
}

// DropTerms removes the terms that are old, and those of the runs that holds denies.
func (s Spool) DropTerms(holds func(run string) bool) (err error) {
	files, _ := os.ReadDir(s.path(termsFolder)) // there is no folder until a hook enforces
	for _, file := range files {
		path := s.path(termsFolder + "/" + file.Name())
		if terms, ok := readTerms(path); !ok || !holds(terms.Run) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// RunUnder returns a run that has only begun, under these terms.
func RunUnder(terms Terms) (*projections.Run, error) {
	rules, err := projections.CompileStored(record.Rules{Objects: terms.Rules, Logic: terms.Logic})
	if err != nil {
		return nil, err
	}
	run, sender := projections.NewRun("", rules), events.Sender{Name: "hook", Role: events.Runtime}
	run.Apply(&record.Record{
		Leaf: record.Leaf{Kind: record.KindEvent}, Body: record.Body{Sender: sender}, Run: terms.Run,
		Event: events.Event{Type: events.TypeRunStarted, Data: terms.Started},
	})
	return run, nil
}
