package datadir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Service says how local commands reach the service that holds the directory.
type Service struct {
	URL string `json:"url"`
	// Token is an admin's, and lasts as long as the process. Whoever can read it can read the keys beside it.
	Token string `json:"token"`
}

// Lock is the right to open the directory's stores. The operating system drops it when the process ends.
type Lock struct {
	dir  Dir
	file *flock.Flock
}

// Enter waits until it has the directory's lock, or finds a service there that answers. It calls waiting each time
// that it has to try again.
func (d Dir) Enter(ctx context.Context, answers func(Service) bool, waiting func()) (*Lock, *Service, error) {
	if err := d.checkLayout(); err != nil {
		return nil, nil, err
	}
	for {
		lock, err := d.TryLock()
		if err != nil {
			return nil, nil, fmt.Errorf("locking the data directory: %w", err)
		}
		if lock != nil {
			if err := errors.Join(lock.Withdraw(), d.removeLeftovers()); err != nil {
				return nil, nil, errors.Join(err, lock.file.Unlock())
			}
			return lock, nil, nil
		}
		if service, ok := d.Service(); ok && answers(service) {
			return nil, &service, nil
		}
		waiting()
		select {
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// TryLock takes the directory's lock, or returns nil if it is taken.
func (d Dir) TryLock() (*Lock, error) {
	file := flock.New(d.Path(lockFile), flock.SetPermissions(0o600))
	if locked, err := file.TryLock(); !locked {
		return nil, err
	}
	return &Lock{d, file}, nil
}

// removeLeftovers removes what a killed command had half written: a restore's copy of a backup, and [WriteWith]'s files.
func (d Dir) removeLeftovers() error {
	err := os.RemoveAll(d.Path(stagedDir))
	for _, pattern := range []string{".*.[0-9]*", keysDir + "/.*.[0-9]*"} {
		names, _ := fs.Glob(os.DirFS(string(d)), pattern) // the pattern is valid
		for _, name := range names {
			if written := strings.Replace(strings.TrimSuffix(name, path.Ext(name)), ".", "", 1); IsBackedUp(written) {
				err = errors.Join(err, os.Remove(d.Path(name)))
			}
		}
	}
	return err
}

// Service returns what a service has announced. It may have been killed since.
func (d Dir) Service() (service Service, ok bool) {
	content, err := os.ReadFile(d.Path(serviceFile))
	return service, err == nil && json.Unmarshal(content, &service) == nil
}

// Announce lets other commands go through the lock's holder.
func (l *Lock) Announce(service Service) error {
	content, err := json.Marshal(service)
	if err != nil {
		return err
	}
	return WriteFile(l.dir.Path(serviceFile), content)
}

// Withdraw takes the announcement back, so that other commands wait for the lock.
func (l *Lock) Withdraw() error {
	if err := os.Remove(l.dir.Path(serviceFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Release gives the lock up.
func (l *Lock) Release() error { return errors.Join(l.Withdraw(), l.file.Unlock()) }
