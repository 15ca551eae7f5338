package datadir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

const (
	setAsidePrefix = "set-aside-"
	setAsideLayout = "20060102T150405Z"
)

// HasStore reports whether the directory has a ledger's folder, whatever state that is in.
func (d Dir) HasStore() bool { return d.has(ledgerDir) && !d.has(creatingFile) }

// Stage returns a free path on the directory's disk, for a restore to be made and checked at.
func (d Dir) Stage() (Dir, error) {
	return Dir(d.Path(stagedDir)), os.RemoveAll(d.Path(stagedDir))
}

// Earlier is where a ledger that took a new origin keeps the one before it.
func (d Dir) Earlier() Dir { return Dir(d.Path(earlierDir)) }

// Copies names the folders in which a restore has left another copy of a ledger.
func (d Dir) Copies() (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && (name == earlierDir || strings.HasPrefix(name, setAsidePrefix)) {
			names = append(names, name)
		}
	}
	return names, err
}

// AllCopies returns the [Dir.Copies], and the copies in those.
func (d Dir) AllCopies() (all []Dir, _ error) {
	names, err := d.Copies()
	for _, name := range names {
		dir := Dir(d.Path(name))
		inner, innerErr := dir.AllCopies()
		all, err = append(append(all, dir), inner...), errors.Join(err, innerErr)
	}
	return all, err
}

// SetAsideAt returns when the directory was set aside, to the second, or an error if it is no such copy.
func (d Dir) SetAsideAt() (time.Time, error) {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(string(d)), setAsidePrefix), "-")
	return time.Parse(setAsideLayout, stamp)
}

// KeepAsEarlier moves the ledger in staged to [Dir.Earlier], and gives the directory its senders.
func (d Dir) KeepAsEarlier(staged Dir) error {
	identities, err := os.ReadFile(staged.Identities())
	if err == nil {
		err = WriteFile(d.Identities(), identities)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.Rename(string(staged), string(d.Earlier())), fsync.Dir(string(d)))
}

// TakeOver moves a restored ledger in from staged. One that is there is evidence, and is moved to the folder that it
// returns, as are the damaged files that it names. The ledger comes last, so after a crash there is none, or one that is
// marked as restored.
func (d Dir) TakeOver(staged Dir) (aside string, damaged []string, err error) {
	files, err := staged.Files(true)
	if err != nil {
		return "", nil, err
	}
	var displaced []string
	if d.has(ledgerDir) {
		displaced = append(displaced, ledgerDir)
	}
	secret, err := staged.Secret()
	if err != nil {
		return "", nil, err
	}
	if own, err := d.Secret(); d.has(secretFile) && (err != nil || !bytes.Equal(own, secret)) {
		displaced = append(displaced, secretFile)
	}
	for _, file := range files {
		if errors.Is(d.checkFile(file.Name), ErrDamaged) && d.has(file.Name) {
			displaced, damaged = append(displaced, file.Name), append(damaged, file.Name)
		}
	}
	if anchor, err := staged.Anchor(); err != nil {
		return "", nil, err
	} else if anchor != nil { // before the head that it may have come from is moved away
		if err := d.SetAnchor(anchor); err != nil {
			return "", nil, err
		}
	} else if err := os.RemoveAll(d.Path(anchorFile)); err != nil { // which the ledger extends, or is unreadable
		return "", nil, err
	}
	if displaced != nil {
		if aside, err = os.MkdirTemp(string(d), setAsidePrefix+time.Now().UTC().Format(setAsideLayout)+"-"); err != nil {
			return "", nil, err
		}
	}
	for _, name := range displaced {
		if err := os.Rename(d.Path(name), filepath.Join(aside, path.Base(name))); err != nil {
			return aside, damaged, err
		}
	}
	if err := errors.Join(os.MkdirAll(d.Path(keysDir), 0o700), os.RemoveAll(d.Projections()), os.RemoveAll(d.Path(creatingFile))); err != nil {
		return aside, damaged, err
	}
	for _, file := range files {
		if !d.has(file.Name) {
			if err := os.Rename(staged.Path(file.Name), d.Path(file.Name)); err != nil {
				return aside, damaged, err
			}
		}
	}
	if err := errors.Join(fsync.Dir(d.Path(keysDir)), d.writeLayout(), d.MarkRestored()); err != nil {
		return aside, damaged, err
	}
	return aside, damaged, errors.Join(os.Rename(staged.Ledger(), d.Ledger()), fsync.Dir(string(d)))
}
