// Package backup writes a running ledger into one file, and puts it back.
//
// A backup is a ZIP archive. Version 1, which every later release must read, has these entries:
//
//	backup.json  the [apiv1.BackupManifest]
//	store        what [ledger.Ledger.Copy] wrote
//	files/NAME   files of the data directory
package backup

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

const (
	version       = 1
	manifestEntry = "backup.json"
	storeEntry    = "store"
	filesPrefix   = "files/"
	// largestFile bounds what is read into memory: all but the store.
	largestFile = 64 << 20
)

// Write writes a backup of the ledger in dir, which may be growing.
func Write(w io.Writer, dir datadir.Dir, l *ledger.Ledger, withKeys bool) error {
	archive, manifest := zip.NewWriter(w), apiv1.BackupManifest{Version: version, Taken: time.Now().UTC().Truncate(time.Second)}
	create := func(name string) (io.Writer, error) {
		header := &zip.FileHeader{Name: name, Modified: manifest.Taken} // stored as it is: records come compressed
		header.SetMode(0o600)
		return archive.CreateHeader(header)
	}
	add := func(name string, content []byte) error {
		entry, err := create(name)
		if err == nil {
			_, err = entry.Write(content)
		}
		return err
	}
	if unrecorded, err := l.Unrecorded(); err != nil || len(unrecorded) > 0 {
		return cmp.Or(err, apiv1.Invalid("a backup would not verify until the ledger has recorded the erasures that its restore applied; see `hbledger status`"))
	}
	entry, err := create(storeEntry)
	if err != nil {
		return err
	}
	signed, err := l.Copy(entry)
	if err != nil {
		return err
	}
	head, err := record.ParseHead(signed)
	if err != nil {
		return err
	}
	manifest.Origin, manifest.Records, manifest.Head = head.Origin, head.Size, string(signed)
	// After the store, so that they hold every key and sender that it names.
	if manifest.Files, err = dir.Files(withKeys); err != nil {
		return err
	}
	if err := dir.CheckFiles(manifest.Files); err != nil {
		return err
	}
	for _, file := range manifest.Files {
		content, err := os.ReadFile(dir.Path(file.Name))
		if err == nil {
			err = add(filesPrefix+file.Name, content)
		}
		if err != nil {
			return err
		}
	}
	content, err := json.MarshalIndent(manifest, "", "  ")
	if err == nil {
		err = add(manifestEntry, append(content, '\n'))
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

// Backup is an open backup.
type Backup struct {
	apiv1.BackupManifest
	archive *zip.Reader
}

// Read reads a backup's manifest. Its other entries are checked as they are used.
func Read(r io.ReaderAt, size int64) (*Backup, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("it is not a backup, or was cut short: %w", err)
	}
	b := &Backup{archive: archive}
	content, err := b.read(manifestEntry)
	var versioned struct {
		Version uint64 `json:"version"`
	}
	if err == nil {
		err = json.Unmarshal(content, &versioned)
	}
	if err == nil && versioned.Version != version {
		return nil, &record.VersionError{What: "backup version", Version: versioned.Version}
	} else if err == nil {
		err = json.Unmarshal(content, &b.BackupManifest)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a backup, or is damaged: %w", err)
	}
	for _, file := range b.Files {
		if !datadir.IsBackedUp(file.Name) {
			return nil, fmt.Errorf("it lists the file %.80q, which this release does not keep in a data directory", file.Name)
		}
	}
	return b, nil
}

func (b *Backup) read(name string) ([]byte, error) {
	entry, err := b.archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	content, err := io.ReadAll(io.LimitReader(entry, largestFile+1))
	if err == nil && len(content) > largestFile {
		err = errors.New("it is too large")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.TrimPrefix(name, filesPrefix), err)
	}
	return content, nil
}
