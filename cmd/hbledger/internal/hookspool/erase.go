package hookspool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
)

// Erase removes all that the spool has of these sessions, damaged and half-written files too. It waits for the spool
// until ctx ends.
func (s Spool) Erase(ctx context.Context, sessions []string) (err error) {
	if len(sessions) == 0 || !s.Exists() {
		return nil
	}
	lock := s.Lock(drainLock)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	for _, folder := range []string{attemptsFolder, ""} { // in the order in which an attempt moves
		files, _ := os.ReadDir(s.path(folder))
		for _, file := range files {
			if name := filepath.Join(folder, file.Name()); file.Type().IsRegular() && strings.Contains(name, entrySuffix) {
				if _, session := s.ownerOfFile(name); slices.Contains(sessions, session) {
					err = errors.Join(err, remove(s.path(name)))
				}
			}
		}
	}
	const release1Terms = "terms" // which holds the starts of runs, and is no longer read
	return errors.Join(err, s.forget(sessions...), remove(s.IndexFile()), os.RemoveAll(s.path(release1Terms)))
}

// EraseForServers removes a run, given by its full name, from the directory's spools for servers. A server has many
// addresses, so it goes by the sender alone, and includes the spools whose sender is not known yet.
func EraseForServers(ctx context.Context, dir datadir.Dir, run string) (err error) {
	runtime, session, _ := strings.Cut(run, "/")
	for _, s := range ForServers(dir) {
		if sender := s.sender(); sender == runtime || sender == "" || sender == refusedToken {
			err = errors.Join(err, s.Erase(ctx, []string{session}))
		}
	}
	return err
}
