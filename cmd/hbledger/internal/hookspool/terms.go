package hookspool

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
)

// A server's spool caches what the server last said that calls are judged by, for the time when it is away. The files are
// not synced: one that is lost or damaged only has calls refused.
const (
	// newestTermsFile has the terms of a run that is yet to begin. It was last changed when the server last answered.
	newestTermsFile = "newest-terms"
	// silenceFile is empty, and was last changed when the server last let a hook wait in vain.
	silenceFile = "silence"
)

type cachedTerms struct {
	Version uint64      `json:"version"`
	Terms   apiv1.Terms `json:"terms"`
}

func (s Spool) termsPath(session string) string {
	return s.path(sessionsFolder, digest(session)+".terms")
}

// CacheTerms keeps a server's answer about a session. If it cannot, it drops the cache, which would be out of date.
func (s Spool) CacheTerms(session string, terms apiv1.Terms) {
	runtime, _, _ := strings.Cut(terms.Run, "/")
	newest := apiv1.Terms{Run: runtime + "/", Rules: terms.Rules}
	if terms.Newer != nil {
		newest.Rules = *terms.Newer
	}
	var err error
	if terms.Newer, terms.Approval = nil, (apiv1.CallApproval{}); terms.Started != nil {
		err = writeTerms(s.termsPath(session), terms)
	}
	if errors.Join(err, writeTerms(s.path(newestTermsFile), newest)) != nil {
		s.dropTerms()
	}
}

func writeTerms(path string, terms apiv1.Terms) error {
	content, err := json.Marshal(cachedTerms{datadir.FileVersion, terms}, json.Deterministic(true))
	if err != nil {
		return err
	} else if kept, _ := os.ReadFile(path); bytes.Equal(kept, content) {
		return os.Chtimes(path, time.Time{}, time.Now())
	}
	return replaceFile(path, content)
}

func (s Spool) dropTerms() {
	_ = remove(s.path(newestTermsFile)) // nothing more can be done, and the cache's time runs out
}

// CachedTerms returns a session's terms by what the server last said, of this session or of any.
func (s Spool) CachedTerms(session string) (terms apiv1.Terms, found bool) {
	newest, err := readTerms(s.path(newestTermsFile))
	if err != nil {
		return terms, false
	}
	if terms, err = readTerms(s.termsPath(session)); errors.Is(err, fs.ErrNotExist) {
		return apiv1.Terms{Run: newest.Run + session, Rules: newest.Rules}, true
	} else if !reflect.DeepEqual(terms.Rules, newest.Rules) {
		terms.Newer = &newest.Rules
	}
	return terms, err == nil
}

func readTerms(path string) (apiv1.Terms, error) {
	var cached cachedTerms
	content, err := os.ReadFile(path)
	if err == nil {
		err = datadir.Unmarshal(content, &cached)
	}
	return cached.Terms, err
}

// ServerTimes returns when the server last gave terms, and when it was last silent. Either is zero if that is not known.
func (s Spool) ServerTimes() (answered, silent time.Time) {
	changed := func(name string) time.Time {
		if info, err := os.Stat(s.path(name)); err == nil {
			return info.ModTime()
		}
		return time.Time{}
	}
	return changed(newestTermsFile), changed(silenceFile)
}

// NoteSilence notes that the server has not answered in time.
func (s Spool) NoteSilence() {
	_ = replaceFile(s.path(silenceFile), nil) // without it the next hook only waits longer
}
