//go:build unix

package install

import (
	"slices"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

func TestACommandIsReadBackAsItWasWritten(t *testing.T) {
	words := []string{`/Program Files/Ada's $x ‘q’/hb`, "hook", "--runtime", "codex", "--data", `C:\a "b" & ` + "`c`"}
	for _, shell := range []Shell{POSIX, PowerShell} {
		command, err := shell.command(words, true)
		if got := wordsOf(command); err != nil || !settings.IsOurs(command) || !slices.Equal(got, append(words, "--enforce")) {
			t.Errorf("%s gives %q and %v", command, got, err)
		}
	}
}
