package input

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// indexVersion is raised when a release finds more in the same transcript, so that all are read once more.
const indexVersion = 1

// Index remembers the transcripts that were ingested in full, so that one which has not changed need not be read again.
// It is only a hint: a file is passed over if the ledger, when asked, has the last event of each of its sessions.
// A nil Index remembers nothing.
type Index struct {
	path string
	ask  func(session *transcript.Session, ids []string) (apiv1.Recorded, error)
	// files is by a digest of the file's path.
	files map[string]*indexedFile
	// pending lists the places that wait for the last event of a session that is being read, by runtime and ID.
	pending map[[2]string][]*indexedSession
	// unchanged counts the events of each run that has a file which was passed over.
	unchanged map[[2]string]int
}

type indexedFile struct {
	Stamp    string            `json:"stamp"`
	Sessions []*indexedSession `json:"sessions"`
}

type indexedSession struct {
	Runtime string `json:"runtime"`
	ID      string `json:"id"`
	Last    string `json:"last"`
}

// ReadIndex returns the index that was saved at path, or an empty one if that cannot be read. Ask says which of the
// IDs a session's run has.
func ReadIndex(path string, ask func(session *transcript.Session, ids []string) (apiv1.Recorded, error)) *Index {
	index := &Index{path: path, ask: ask, pending: map[[2]string][]*indexedSession{}, unchanged: map[[2]string]int{}}
	if saved, _ := os.ReadFile(path); json.Unmarshal(saved, &index.files) != nil || index.files == nil {
		index.files = map[string]*indexedFile{}
	}
	return index
}

// maxIndexed bounds the index, which would otherwise keep the files that agents have long since removed.
const maxIndexed = 100_000

// Save is for when the ledger has all the events. It does not sync, since a damaged index is an empty one.
func (x *Index) Save() error {
	if x == nil || len(x.pending) == 0 {
		return nil
	}
	for path := range x.files {
		if len(x.files) > maxIndexed {
			delete(x.files, path)
		}
	}
	saved, err := json.Marshal(x.files, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = os.MkdirAll(filepath.Dir(x.path), 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(x.path, saved, 0o600)
}

// passedOver counts the runs whose transcripts were all passed over, and their events.
func (x *Index) passedOver() (runs, events int) {
	if x == nil {
		return 0, 0
	}
	for session, count := range x.unchanged {
		if x.pending[session] == nil {
			runs, events = runs+1, events+count
		}
	}
	return runs, events
}

// stampOf must be taken before the file is read, so that what is written meanwhile makes it another file.
func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(indexVersion, " ", info.Size(), " ", info.ModTime().UnixNano())
}

func pathDigest(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:16])
}

// has reports whether the ledger has all that the file holds.
func (x *Index) has(t *transcriptFile) (bool, error) {
	if x == nil || t.stamp == "" {
		return false, nil
	}
	known := x.files[pathDigest(t.origin)]
	if known == nil || known.Stamp != t.stamp || slices.Contains(known.Sessions, nil) {
		return false, nil
	}
	for _, s := range known.Sessions {
		if s.Last == "" {
			return false, nil
		}
		recorded, err := x.ask(&transcript.Session{Runtime: s.Runtime, ID: s.ID}, []string{s.Last})
		if err != nil || !slices.Contains(recorded.IDs, s.Last) {
			return false, err
		}
		x.unchanged[[2]string{s.Runtime, s.ID}] = max(recorded.Count, len(recorded.IDs))
	}
	return len(known.Sessions) > 0, nil
}

// expect notes a file that has been read. It counts once each of its sessions is complete.
func (x *Index) expect(t *transcriptFile) {
	if x == nil {
		return
	}
	indexed := &indexedFile{Stamp: t.stamp}
	for _, s := range t.sessions {
		key, place := [2]string{s.Runtime, s.ID}, &indexedSession{Runtime: s.Runtime, ID: s.ID}
		indexed.Sessions, x.pending[key] = append(indexed.Sessions, place), append(x.pending[key], place)
	}
	if t.stamp != "" {
		x.files[pathDigest(t.origin)] = indexed
	}
}

// complete notes the last event of a session of which nothing waits.
func (x *Index) complete(s *transcript.Session, last string) {
	if x == nil {
		return
	}
	for _, place := range x.pending[[2]string{s.Runtime, s.ID}] {
		place.Last = last
	}
}
