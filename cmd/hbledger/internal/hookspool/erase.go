package hookspool

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Erase removes the files of these sessions: entries that wait, those set aside as damaged, and those that a hook left
// half written. It waits for the spool until ctx ends.
func (s Spool) Erase(ctx context.Context, sessions []string) (err error) {
	if len(sessions) == 0 || !s.Exists() {
		return nil
	}
	lock := s.lock()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	files, err := os.ReadDir(string(s))
	if err != nil {
		return err
	}
	for _, file := range files {
		if !file.Type().IsRegular() || !strings.Contains(file.Name(), entrySuffix) {
			continue
		}
		content, err := os.ReadFile(s.path(file.Name()))
		if err == nil && isOf(content, sessions) {
			err = os.Remove(s.path(file.Name()))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func isOf(content []byte, sessions []string) bool {
	var entry Entry
	if json.Unmarshal(content, &entry) == nil && entry.whole() {
		return slices.Contains(sessions, entry.Session.ID)
	}
	return slices.ContainsFunc(sessions, func(id string) bool {
		quoted, err := json.Marshal(id)
		return err == nil && bytes.Contains(content, append([]byte(`"id":`), quoted...))
	})
}
