package hookspool

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// What `hbledger observe` and the hooks that run under it learn of each other.

// EntryAt returns the entry or the attempt that a hook has put at a path, or nil if the path is no such file of this spool.
// The spool must be named by its real path.
func (s Spool) EntryAt(path string) *Entry {
	if folder := filepath.Dir(path); folder != s.path() && folder != s.path(attemptsFolder) || !strings.HasSuffix(path, entrySuffix) {
		return nil
	}
	entry, _ := readEntry(path) // it may have gone to the ledger already
	return entry
}

// An observer's state is like a session's, and is named for its tracing thread, which any process can look up as its tracer.
func observerName(thread int) string { return "observer/" + strconv.Itoa(thread) }

// SetObserverDeclaration gives a declaration to the hooks that a thread traces. With nil it takes that back.
func (s Spool) SetObserverDeclaration(thread int, declaration *events.RunStarted) error {
	if declaration != nil {
		return s.SaveState(observerName(thread), State{Declaration: declaration})
	}
	return remove(s.path(sessionsFolder, digest(observerName(thread))))
}

// ObserverDeclaration returns the declaration for the hooks that a thread traces, or nil.
func (s Spool) ObserverDeclaration(thread int) *events.RunStarted {
	return s.State(observerName(thread)).Declaration
}
