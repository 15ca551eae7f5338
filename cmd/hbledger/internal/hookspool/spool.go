// Package hookspool keeps what hooks report until the ledger has it.
//
// Each hook writes a file of its own and takes no lock, so none waits for another or for the service. Whoever turns
// sessions into events, from here or from transcripts, holds the spool's lock from asking what a run has until the
// receipts: two accounts of one call differ in their bytes, and the second would be rejected as conflicting.
package hookspool

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Spool is a folder of entries for one ledger.
type Spool string

// For returns the spool of the directory's own ledger, or with a server's URL, of that server's.
func For(dir datadir.Dir, server string) Spool {
	if server == "" {
		return Spool(dir.Spool())
	}
	sum := sha256.Sum256([]byte(strings.TrimRight(server, "/")))
	return Spool(filepath.Join(dir.Spool(), fmt.Sprintf("server-%x", sum[:8])))
}

// Entry is what one hook reported. It is redacted already.
type Entry struct {
	// Version is set by [Spool.Put].
	Version uint64              `json:"version"`
	Session *transcript.Session `json:"session"`
	// Declaration counts if the entry begins its run. With none, the default applies.
	Declaration *events.RunStarted `json:"declaration,omitzero"`
}

const entrySuffix = ".json"

// Put stores an entry.
func (s Spool) Put(entry Entry) error {
	entry.Version = datadir.FileVersion
	if err := writeJSON(s.path(fmt.Sprintf("%019d-%s%s", time.Now().UnixNano(), rand.Text()[:10], entrySuffix)), entry); err != nil {
		return fmt.Errorf("spooling the call: %w", err)
	}
	return nil
}

// writeJSON shows a file only once it is whole. It does not sync: on a disk that the agent's build keeps busy, that
// takes longer than a hook may, and what a power cut loses is still in the transcript.
func writeJSON(path string, value any) error {
	content, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial := path + "." + rand.Text()[:10]
	if err = os.WriteFile(partial, content, 0o600); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // it may never have been made
	}
	return err
}

// Exists reports whether the spool's folder does.
func (s Spool) Exists() bool {
	_, err := os.Stat(string(s))
	return err == nil
}

// Len counts the entries.
func (s Spool) Len() int {
	names, _ := s.names()
	return len(names)
}

// Newest names the latest entry, and is empty if there is none.
func (s Spool) Newest() string {
	if names, _ := s.names(); len(names) > 0 {
		return names[len(names)-1]
	}
	return ""
}

// Has reports whether the entry of this name still waits.
func (s Spool) Has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func (s Spool) path(name string) string { return filepath.Join(string(s), name) }

// names lists the entries, the oldest first.
func (s Spool) names() (names []string, err error) {
	files, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if strings.HasSuffix(file.Name(), entrySuffix) {
			names = append(names, file.Name())
		}
	}
	return names, err
}

// read returns an entry, or nil if the file is damaged. It is then set aside, so that it holds no other up.
// One of a later release is an error, and waits with those behind it for that release.
func (s Spool) read(name string) (*Entry, error) {
	content, err := os.ReadFile(s.path(name))
	if err != nil {
		return nil, err
	}
	var entry Entry
	err = datadir.Unmarshal(content, &entry)
	if _, later := errors.AsType[*record.VersionError](err); later {
		return nil, fmt.Errorf("%s: %w", s.path(name), err)
	} else if err != nil || !entry.whole() {
		return nil, os.Rename(s.path(name), s.path(name+".damaged"))
	}
	return &entry, nil
}

func (e *Entry) whole() bool {
	if e.Session == nil || e.Session.ID == "" || e.Session.Runtime == "" {
		return false
	}
	for _, call := range e.Session.Calls {
		if call == nil {
			return false
		}
	}
	return true
}
