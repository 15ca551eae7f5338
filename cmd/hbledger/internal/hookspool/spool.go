// Package hookspool keeps what hooks report until the ledger has it.
//
// Each hook writes a file of its own and takes no lock, so none waits for another or for the service. Whoever turns
// sessions into events, from here or from transcripts, holds the spool's lock from asking what a run has until the
// receipts: two accounts of one call differ in their bytes, and the second would be rejected as conflicting.
//
// A spool's folder holds:
//
//	TIME-RANDOM@RUNTIME@SESSION.json   an [Entry] that waits for the ledger
//	attempts/…@RUNTIME@SESSION.json    a call that waits for its outcome
//	sessions/                          what a session's hooks remember for each other
//	ingested                           see [Spool.IndexFile]
//	rules                              a [RulesCopy], in the spool of the data directory's own ledger
//	server-DIGEST/DIGEST/              the spool for one server and one token, whose file "sender" says whose that is
//	newest-terms, silence, refusal     in that spool, see [Spool.CacheTerms] and [Spool.Refusal]
//	digest-key                         see [Spool.DigestKey]
//
// An entry's name says whose it is, because a full disk or a power cut can leave nothing else of it.
package hookspool

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Spool is a folder of entries for one ledger, from one sender.
type Spool string

// Local returns the spool of the directory's own ledger.
func Local(dir datadir.Dir) Spool { return Spool(dir.Spool()) }

// Entry is what one hook reported. It is masked already.
type Entry struct {
	// Version is set by the spool.
	Version uint64              `json:"version"`
	Session *transcript.Session `json:"session"`
	// Declaration counts if the entry begins its run. With none the default applies, unless DeclarationError says why the
	// hook could not read its own.
	Declaration      *events.RunStarted `json:"declaration,omitzero"`
	DeclarationError string             `json:"declarationError,omitempty"`
	// Attempt is set if the entry was made for a call that had no outcome yet.
	Attempt *Attempt `json:"attempt,omitzero"`
}

const entrySuffix = ".json"

// Put stores an entry durably. If it cannot, it leaves an empty one, which takes no room and is recorded as a loss.
func (s Spool) Put(entry Entry) error { return s.write(s.path(newName(entry.Session)), entry) }

func (s Spool) write(path string, entry Entry) error {
	entry.Version = datadir.FileVersion
	content, err := json.Marshal(entry, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = datadir.WriteFile(path, datadir.AddChecksum(content))
	}
	if err != nil {
		// A disk that has no room for another file can still rename one, and any that is no entry stands for a loss.
		if marker := s.path(newName(entry.Session)); os.WriteFile(marker, nil, 0o600) != nil {
			_ = os.Rename(s.callLogPath(entry.Session.ID), marker)
		}
		return fmt.Errorf("spooling the call: %w", err)
	}
	return nil
}

func newName(session *transcript.Session) string { return newStem() + nameEnding(session) }

func newStem() string { return fmt.Sprintf("%019d-%s", time.Now().UnixNano(), rand.Text()[:10]) }

// nameEnding leaves the session out if the name would be too long for a file system.
func nameEnding(session *transcript.Session) string {
	if owner := "@" + url.QueryEscape(session.Runtime) + "@" + url.QueryEscape(session.ID); len(owner) <= 180 {
		return owner + entrySuffix
	}
	return entrySuffix
}

// ownerOf undoes [nameEnding], also for a file that has been set aside or was never finished.
func ownerOf(name string) (runtime, session string) {
	if parts := strings.Split(name[:max(strings.LastIndex(name, entrySuffix), 0)], "@"); len(parts) == 3 {
		runtime, _ = url.QueryUnescape(parts[1])
		session, _ = url.QueryUnescape(parts[2])
	}
	return runtime, session
}

// digest makes a file's name of any text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// Create makes the spool's folder. From then on a data directory's ledger keeps a copy of its rules there.
func (s Spool) Create() error { return os.MkdirAll(string(s), 0o700) }

// IndexFile is where ingest remembers the transcripts that it has read. It names sessions, so erasing any removes it.
func (s Spool) IndexFile() string { return s.path("ingested") }

// Exists reports whether the spool's folder does.
func (s Spool) Exists() bool {
	_, err := os.Stat(string(s))
	return err == nil
}

// Len counts the entries that wait for the ledger.
func (s Spool) Len() int { return len(s.Names()) }

// Names lists the entries that wait for the ledger, the oldest first.
func (s Spool) Names() []string {
	names, _ := entriesIn(string(s))
	return names
}

// HasAny reports whether one of these entries still waits. They leave run by run, so a newer one can leave first.
func (s Spool) HasAny(names []string) bool {
	for _, name := range slices.Backward(names) {
		if _, err := os.Stat(s.path(name)); err == nil {
			return true
		}
	}
	return false
}

func (s Spool) path(names ...string) string {
	return filepath.Join(append([]string{string(s)}, names...)...)
}

// entriesIn lists a folder's entries, the oldest first. One that its hook never finished counts once it is old.
func entriesIn(folder string) (names []string, err error) {
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		name := file.Name()
		unfinished := strings.HasPrefix(name, ".") && strings.Contains(name, entrySuffix) && !strings.HasSuffix(name, damagedSuffix)
		if strings.HasSuffix(name, entrySuffix) || unfinished && age(filepath.Join(folder, name)) > time.Minute {
			names = append(names, name)
		}
	}
	return names, err
}

// age is the time since a file last changed, or 0 if it is gone.
func age(path string) time.Duration {
	if info, err := os.Stat(path); err == nil {
		return time.Since(info.ModTime())
	}
	return 0
}

var errDamaged = errors.New("the file is damaged")

// readEntry gives errDamaged for a file that is no whole entry, but another error for one of a later release.
func readEntry(path string) (*Entry, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content, err = datadir.RemoveChecksum(content); err != nil {
		return nil, errDamaged
	}
	var entry Entry
	err = datadir.Unmarshal(content, &entry)
	if _, later := errors.AsType[*record.VersionError](err); later {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if s := entry.Session; err != nil || s == nil || s.ID == "" || s.Runtime == "" || slices.Contains(s.Calls, nil) ||
		entry.Attempt != nil && len(s.Calls) != 1 {
		return nil, errDamaged
	}
	return &entry, nil
}

// remove takes a file that is gone already for removed.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
