package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// temporaryPrefix starts the names of temporary ledgers, in the system's folder for temporary files.
const temporaryPrefix = "hbledger-temporary-"

// Temporary makes a directory that remove removes. If the process is killed first, [RemoveAbandoned] does.
func Temporary() (dir Dir, remove func() error, err error) {
	RemoveAbandoned()
	name, err := os.MkdirTemp("", temporaryPrefix)
	if err != nil {
		return "", nil, err
	}
	lock := flock.New(Dir(name).Path(lockFile), flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(name))
	}
	return Dir(name), func() error {
		_ = os.RemoveAll(name) // under the lock, so that nobody else does; Windows keeps the lock's own file until then
		return errors.Join(lock.Unlock(), os.RemoveAll(name))
	}, nil
}

// RemoveAbandoned removes the temporary ledgers of commands that were killed. Those of other users are out of its reach.
func RemoveAbandoned() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		// A ledger is begun only under the lock, so a directory that has just been made is safe.
		if dir := Dir(filepath.Join(os.TempDir(), entry.Name())); entry.IsDir() && strings.HasPrefix(entry.Name(), temporaryPrefix) && dir.Begun() {
			if lock, _ := dir.TryLock(); lock != nil && lock.Release() == nil {
				_ = os.RemoveAll(string(dir))
			}
		}
	}
}

// Scratch returns an empty temporary file that only its owner can read, and a function that disposes of it.
func Scratch() (file *os.File, dispose func(), err error) {
	if file, err = os.CreateTemp("", "hbledger-scratch-"); err != nil {
		return nil, nil, err
	}
	// Where an open file can be removed, not even a crash leaves it behind.
	removed := os.Remove(file.Name()) == nil
	return file, func() {
		if _ = file.Close(); !removed {
			_ = os.Remove(file.Name())
		}
	}, nil
}
