package apiv1

import (
	"path"
	"time"
)

// BackupManifest says what a backup holds.
type BackupManifest struct {
	Version uint64    `json:"version"`
	Taken   time.Time `json:"taken"`
	Origin  string    `json:"origin"`
	Records uint64    `json:"records"`
	// Head is signed, and covers Records.
	Head  string       `json:"head"`
	Files []BackupFile `json:"files"`
}

// BackupFile is one that a backup holds beside the ledger's store.
type BackupFile struct {
	// Name is its path in the data directory, with slashes.
	Name string `json:"name"`
	// Secret says what it gives away, if anything.
	Secret string `json:"secret,omitempty"`
}

// IsPrivateKey tells a key from a reference to one, and from the other files.
func (f BackupFile) IsPrivateKey() bool {
	return path.Dir(f.Name) == "keys" && f.Secret != ""
}

// Restored says where a restore leaves a ledger.
type Restored struct {
	Origin  string `json:"origin"`
	Records uint64 `json:"records"`
	// Awaited is the size of the newest head known outside, if the ledger has yet to reach it.
	Awaited uint64 `json:"awaited,omitzero"`
	// SetAside is the folder that the ledger which was there has been moved to.
	SetAside string `json:"setAside,omitempty"`
	// Replaced are the files that were damaged, and that the backup's have taken the place of.
	Replaced []string `json:"replaced,omitempty"`
	// ErasedAgain are the runs that were erased after the backup, and have no content here either. [Strays] may be among them.
	ErasedAgain []string `json:"erasedAgain,omitempty"`
	// ErasuresUnread says that the directory could not tell of all later erasures, as it is new or damaged.
	ErasuresUnread bool `json:"erasuresUnread,omitzero"`
	// RevocationsUnread says that the senders are as old as the copy, so that tokens revoked since may be valid again.
	RevocationsUnread bool `json:"revocationsUnread,omitzero"`
	// NewOrigin is the name of the ledger that goes on in its place. The restored one is then in SetAside.
	NewOrigin string `json:"newOrigin,omitempty"`
}
