package hookspool

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestAnEntryThatIsStillJSONAfterAFlippedBitIsDamaged(t *testing.T) {
	s := Spool(t.TempDir())
	ledgertest.Must(t, s.Put(Entry{Session: &transcript.Session{Runtime: "codex", ID: "session"}}))
	path := s.path(s.Names()[0])
	content, err := os.ReadFile(path)
	ledgertest.Must(t, err)
	content[bytes.Index(content, []byte("codex"))] ^= 1
	ledgertest.Must(t, os.WriteFile(path, content, 0o600))
	if _, err := readEntry(path); !errors.Is(err, errDamaged) {
		t.Errorf("got %v", err)
	}
}
