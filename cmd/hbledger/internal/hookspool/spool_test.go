package hookspool

import (
	"os"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestAReaderWaitsForEveryEntryThatItFoundAndNoLaterOne(t *testing.T) {
	s := Spool(t.TempDir())
	put := func(session string) {
		ledgertest.Must(t, s.Put(Entry{Session: &transcript.Session{Runtime: "codex", ID: session}}))
	}
	put("older")
	put("newer")
	found := s.Names()
	put("later")
	ledgertest.Must(t, os.Remove(s.path(found[1])))
	if !s.HasAny(found) {
		t.Error("the older entry is not waited for")
	}
	ledgertest.Must(t, os.Remove(s.path(found[0])))
	if s.HasAny(found) {
		t.Error("the later entry is waited for")
	}
}
