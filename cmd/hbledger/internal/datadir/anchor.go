package datadir

import (
	"errors"
	"io/fs"
	"os"
)

// Anchor returns the signed head that the ledger must extend, or nil if there is none yet. It lies outside the
// ledger's folder, so that an older copy of that folder is told from a purged stream.
func (d Dir) Anchor() ([]byte, error) {
	head, err := os.ReadFile(d.Path(anchorFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return head, err
}

// SetAnchor replaces the anchor.
func (d Dir) SetAnchor(head []byte) error { return WriteFile(d.Path(anchorFile), head) }

// Restored reports whether the ledger comes from a copy, and is not yet known to be the newest of its history.
func (d Dir) Restored() bool { return d.has(restoredFile) }

// MarkRestored makes [Dir.Restored] true.
func (d Dir) MarkRestored() error { return WriteFile(d.Path(restoredFile), nil) }

// ClearRestored makes [Dir.Restored] false.
func (d Dir) ClearRestored() error {
	return errors.Join(os.RemoveAll(d.Path(restoredFile)), syncDir(string(d)))
}
