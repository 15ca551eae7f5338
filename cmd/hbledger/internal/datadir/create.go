package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// Prepare makes the directory, and refuses one that holds something other than a ledger.
func (d Dir) Prepare() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("making the data directory: %w", err)
	}
	entries, err := os.ReadDir(string(d))
	if err != nil || d.Begun() {
		return err
	}
	for _, entry := range entries {
		if !slices.Contains([]string{lockFile, layoutFile, spoolDir, stagedDir, erasuresFile, "lost+found", ".DS_Store"}, entry.Name()) {
			return fmt.Errorf("%s holds other files (such as %q) and no ledger; give --data an empty or new directory", d, entry.Name())
		}
	}
	return nil
}

// BeginCreate writes a new ledger's secret. The caller holds the lock, and calls FinishCreate once genesis is
// committed. Until then no receipt exists, so what an interrupted attempt left is cleared away.
func (d Dir) BeginCreate() error {
	if d.HasLedger() {
		return fmt.Errorf("%s holds a ledger already", d)
	}
	if err := errors.Join(os.WriteFile(d.Path(creatingFile), nil, 0o600), fsync.Dir(string(d))); err != nil {
		return err
	}
	for _, name := range []string{keysDir, ledgerDir, streamDir, projectionsDir} {
		if err := errors.Join(os.RemoveAll(d.Path(name)), os.Mkdir(d.Path(name), 0o700)); err != nil {
			return err
		}
	}
	if err := errors.Join(os.RemoveAll(d.Path(anchorFile)), d.ClearRestored(), d.LogErasures(nil), d.writeLayout()); err != nil {
		return err
	}
	return WriteFile(d.Path(secretFile), []byte(rand.Text()+rand.Text()))
}

// FinishCreate marks the ledger as made.
func (d Dir) FinishCreate() error {
	return errors.Join(os.Remove(d.Path(creatingFile)), fsync.Dir(string(d)))
}
