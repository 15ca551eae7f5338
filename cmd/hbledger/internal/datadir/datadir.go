// Package datadir knows the data directory: what lies where, who may use it, and how it is first made.
package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Dir is the path of a data directory.
type Dir string

// The entries of a data directory.
const (
	lockFile       = "lock"
	layoutFile     = "layout"
	creatingFile   = "creating" // present until genesis is committed
	serviceFile    = "service.json"
	secretFile     = "secret"
	identitiesFile = "identities.json"
	lastSeenFile   = "last-seen.json"
	witnessesFile  = "witnesses.json"
	webhooksFile   = "webhooks.json"
	anchorFile     = "anchor"   // the head that the stream was last trimmed behind, or that a restored store must reach
	restoredFile   = "restored" // present until a restored store is fed again
	inventoryFile  = "inventory"
	erasuresFile   = "erasures"
	alertsFile     = "alerts.json"
	keysDir        = "keys"
	ledgerDir      = "ledger"
	streamDir      = "stream"
	projectionsDir = "projections"
	stagedDir      = "restoring"
	earlierDir     = "earlier"
	spoolDir       = "spool"
)

// Ledger is the folder of the records and the newest head.
func (d Dir) Ledger() string { return d.Path(ledgerDir) }

// Stream is the folder of the embedded broker.
func (d Dir) Stream() string { return d.Path(streamDir) }

// Projections is the folder of what is derived from the ledger.
func (d Dir) Projections() string { return d.Path(projectionsDir) }

// Identities is the file of senders and their hashed tokens.
func (d Dir) Identities() string { return d.Path(identitiesFile) }

// HasIdentities reports whether that file is there, as it is once a sender has been added.
func (d Dir) HasIdentities() bool { return d.has(identitiesFile) }

// LastSeen is the file that says when each sender was last seen.
func (d Dir) LastSeen() string { return d.Path(lastSeenFile) }

// Witnesses is the file of witnesses and their newest cosignatures.
func (d Dir) Witnesses() string { return d.Path(witnessesFile) }

// Webhooks is the file of a lone ledger's webhooks.
func (d Dir) Webhooks() string { return d.Path(webhooksFile) }

// AlertCursor is the file that says how far the alerts have come.
func (d Dir) AlertCursor() string { return d.Path(alertsFile) }

// Spool is the folder where hooks leave calls for the service. It may exist before the ledger does.
func (d Dir) Spool() string { return d.Path(spoolDir) }

// EmitSpools is the folder of the spools in which `emit` keeps events for this ledger.
func (d Dir) EmitSpools() string { return d.Path(spoolDir, "emit") }

// Path joins names to the directory.
func (d Dir) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Default returns hbledger's folder in the user's state directory.
func Default() (Dir, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return Dir(filepath.Join(state, "hbledger")), nil
	}
	if local := os.Getenv("LOCALAPPDATA"); runtime.GOOS == "windows" && local != "" {
		return Dir(filepath.Join(local, "hbledger")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no default data directory: %w; give one with --data", err)
	}
	if runtime.GOOS == "darwin" {
		return Dir(filepath.Join(home, "Library", "Application Support", "hbledger")), nil
	}
	return Dir(filepath.Join(home, ".local", "state", "hbledger")), nil
}

func (d Dir) has(name string) bool {
	_, err := os.Lstat(d.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Begun reports whether the directory holds a ledger, or one is being made there.
func (d Dir) Begun() bool { return d.has(creatingFile) || d.has(secretFile) || d.has(ledgerDir) }

// HasLedger reports whether the directory holds a ledger. The answer is certain only under the lock.
func (d Dir) HasLedger() bool { return d.Begun() && !d.has(creatingFile) }

// Revision changes whenever the ledger grows, or a service starts or stops. It needs no lock.
func (d Dir) Revision() string {
	head, _ := os.ReadFile(d.Path(ledgerDir, "head"))
	return fmt.Sprint(d.has(serviceFile), string(head))
}

// ErrNoLedger is the kind of [Dir.NoLedger].
var ErrNoLedger = errors.New("there is no ledger")

// NoLedger is the error for a directory that a reading command finds no ledger in.
func (d Dir) NoLedger() error {
	return fmt.Errorf("%w in %s; check --data, or start one with `hbledger ingest FILE` or `hbledger serve`", ErrNoLedger, d)
}

// Secret returns the secret that the ledger's salts are made from.
func (d Dir) Secret() ([]byte, error) {
	secret, err := os.ReadFile(d.Path(secretFile))
	if err != nil {
		return nil, fmt.Errorf("reading the ledger's secret: %w", err)
	}
	return secret, nil
}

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

// RemoveAnchor removes an anchor that is damaged.
func (d Dir) RemoveAnchor() error { return d.remove(anchorFile) }

// Restored reports whether the ledger comes from a copy, and is not yet known to be the newest of its history.
func (d Dir) Restored() bool { return d.has(restoredFile) || d.checkPresent(restoredFile) != nil }

// MarkRestored makes [Dir.Restored] true.
func (d Dir) MarkRestored() error {
	return cmp.Or(WriteFile(d.Path(restoredFile), nil), d.UpdateInventory())
}

// ClearRestored makes [Dir.Restored] false.
func (d Dir) ClearRestored() error { return d.remove(restoredFile) }
