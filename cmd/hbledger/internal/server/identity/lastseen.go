package identity

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
)

// lastSeen is when each sender last sent a message or made a request. It changes with every message, so it is kept in
// memory, and saved now and then in a file of its own.
type lastSeen struct {
	// saving is held while the file is written, so that an older copy never replaces a newer.
	saving sync.Mutex

	mu      sync.Mutex // guards what follows
	times   map[string]time.Time
	unsaved bool
}

type lastSeenFile struct {
	Version uint64               `json:"version"`
	Senders map[string]time.Time `json:"senders"`
}

// Seen notes that the sender of this name was active at a time. It takes no disk.
func (r *Registry) Seen(name string, at time.Time) {
	if r.Lookup(name).Name == "" { // the operator, or a local command
		return
	}
	at = at.Truncate(time.Second).UTC()
	r.seen.mu.Lock()
	defer r.seen.mu.Unlock()
	if at.After(r.seen.times[name]) {
		r.seen.times[name], r.seen.unsaved = at, true
	}
}

func (s *lastSeen) of(name string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.times[name]
}

// LoadLastSeen reads what [Registry.SaveLastSeen] wrote, if there is such a file.
func (r *Registry) LoadLastSeen(path string) error {
	var stored lastSeenFile
	if err := datadir.LoadJSON(path, &stored); err != nil {
		return err
	}
	r.seen.mu.Lock()
	defer r.seen.mu.Unlock()
	maps.Copy(r.seen.times, stored.Senders)
	return nil
}

// MarkLastSeenUnsaved has the next save write the file, as when that could not be read.
func (r *Registry) MarkLastSeenUnsaved() {
	r.seen.mu.Lock()
	defer r.seen.mu.Unlock()
	r.seen.unsaved = true
}

// SaveLastSeen writes when each sender was last seen, unless nobody has been since it last did.
func (r *Registry) SaveLastSeen(path string) error {
	r.seen.saving.Lock()
	defer r.seen.saving.Unlock()
	times := r.seen.takeUnsaved()
	if times == nil {
		return nil
	}
	content, err := json.Marshal(lastSeenFile{datadir.FileVersion, times})
	if err == nil {
		err = datadir.WriteJSON(path, content)
	}
	if err != nil {
		r.MarkLastSeenUnsaved()
	}
	return err
}

// takeUnsaved returns a copy of the times, which then count as saved, or nil if they are saved already.
func (s *lastSeen) takeUnsaved() map[string]time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unsaved {
		return nil
	}
	s.unsaved = false
	return maps.Clone(s.times)
}
