package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestLinesAreTheSameHoweverTheyWereSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "head")
	for _, saved := range []string{
		"a\n\nb\n", "a\n\nb", "\ufeffa\r\n\r\nb\r\n", "a\r\rb\r", "\n  a \n\t\n  b\n\n", "\xff\xfea\x00\n\x00\n\x00b\x00", "\xfe\xff\x00a\x00\n\x00\n\x00b",
	} {
		lt.Must(t, os.WriteFile(path, []byte(saved), 0o600))
		if got, err := textfile.Lines(path, 1<<10); string(got) != "a\n\nb\n" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
}

func TestALargeFileIsRefusedAndNotCut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large")
	lt.Must(t, os.WriteFile(path, make([]byte, 1<<10+1), 0o600))
	if got, err := textfile.Lines(path, 1<<10); got != nil || err == nil || !strings.Contains(err.Error(), path+" is too large") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestAnEncodingThatIsNotReadIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "head")
	for _, saved := range []string{"a\x00b\x00", "\x00a\x00b", "\xff\xfe\x00\x00a\x00\x00\x00", "\x00\x00\xfe\xff\x00\x00\x00a"} {
		lt.Must(t, os.WriteFile(path, []byte(saved), 0o600))
		if _, err := textfile.Lines(path, 1<<10); err == nil || !strings.Contains(err.Error(), "save it as UTF-8") {
			t.Errorf("%q gives %v", saved, err)
		}
	}
}
