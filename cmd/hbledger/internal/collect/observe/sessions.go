package observe

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// An agent without hooks reports through the session files that it was seen to write, or through its own export.

const (
	// maxSessionFiles is how many of an agent's are followed at once. The oldest makes room.
	maxSessionFiles = 256
	// exportInterval is long because an export takes seconds.
	exportInterval = 10 * time.Minute
)

// noteWrite follows a file that the agent has opened for writing, if it may be a session's.
func (r *reports) noteWrite(path string) {
	if r.files[path] != nil || !strings.HasSuffix(path, ".jsonl") && !strings.HasSuffix(path, ".json") || !r.isAmongSessions(path) {
		return
	}
	if len(r.files) == maxSessionFiles {
		delete(r.files, slices.MinFunc(slices.Collect(maps.Values(r.files)), func(a, b *sessionFile) int { return a.found.Compare(b.found) }).path)
	}
	file := &sessionFile{path: path, found: time.Now()}
	if info, err := os.Stat(path); err == nil {
		file.readBytes = info.Size()
	}
	r.files[path] = file
}

func (r *reports) isAmongSessions(path string) bool {
	return slices.ContainsFunc(r.agent.Transcripts.Folders, func(pattern string) bool {
		return effects.MatchesAny(r.agent.Machine.Globs([]string{"@/" + pattern, "@/" + pattern + "/**"}, r.agent.Folder), r.agent.Machine.Spell(path))
	})
}

// changedFiles lists the files among the agent's sessions that have changed since it started, for an agent whose writes
// cannot be seen.
func (r *reports) changedFiles() (paths []string) {
	for _, pattern := range r.agent.Transcripts.Folders {
		for _, root := range adapter.Glob(r.agent.Folder, pattern) {
			_ = filepath.Walk(effects.RealPath(root), func(path string, info os.FileInfo, err error) error {
				if err == nil && info.Mode().IsRegular() && !info.ModTime().Before(r.since()) {
					paths = append(paths, path)
				}
				return nil
			})
		}
	}
	return paths
}

// since is when the agent started, by a clock as coarse as a file's.
func (r *reports) since() time.Time { return r.agent.Start.Add(-20 * time.Millisecond) }

// readSessions takes what the agents without hooks have reported since the last time.
func (s *sender) readSessions(ctx context.Context, now bool) {
	var due []*reports
	s.mu.Lock()
	backlog := s.forest.Waiting() > MaxWaiting/2
	for _, agent := range s.forest.Agents {
		r, last := s.reportsOf(agent), agent.Own.Ended()
		if r.nextReading.IsZero() && agent.Transcripts.Store != nil {
			r.nextReading = agent.Start.Add(exportInterval)
		}
		if agent.JustRead = false; agent.Hooked {
			agent.Finished = last
		} else if !agent.Finished && (last || now || backlog && time.Since(agent.ReadAt) > time.Minute || time.Now().After(r.nextReading)) {
			due = append(due, r)
		}
	}
	s.mu.Unlock()
	for _, r := range due {
		s.readSessionsOf(ctx, r)
	}
}

func (s *sender) readSessionsOf(ctx context.Context, r *reports) {
	start, agent := time.Now(), r.agent
	s.mu.Lock()
	last, foundByTime := agent.Own.Ended(), r.writesUnseen || agent.Transcripts.Store != nil
	if r.writesUnseen {
		s.mu.Unlock()
		found := r.changedFiles()
		s.mu.Lock()
		for _, path := range found {
			r.noteWrite(path)
		}
	}
	files, workspace := slices.Collect(maps.Values(r.files)), agent.Machine.Workspace
	s.mu.Unlock()

	const pauseFactor = 20
	parts, err := r.export(ctx, last)
	for _, file := range files {
		sessions, readErr := file.read(&agent.Transcripts, last)
		parts, err = append(parts, sessions...), errors.Join(err, readErr)
	}
	if r.nextReading = start.Add(pauseFactor * time.Since(start)); agent.Transcripts.Store != nil {
		r.nextReading = start.Add(exportInterval)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range transcript.Merge(parts) {
		// A session that was not seen being written may be that of an agent in another project.
		if !agent.Hooked && (!foundByTime || effects.RealPath(session.Workspace) == workspace) {
			s.readFileSession(r, session)
		}
	}
	if err != nil && !r.failed {
		lost := &s.ownRun
		if r.failed = true; r.main != nil {
			lost = r.main
		}
		message := "The observer could not read the sessions of " + agent.Title + ": " + adapter.Path(err.Error()) + "."
		lost.conditions, lost.changed = append(lost.conditions, s.condition(events.ConditionRecordLost, message, start)), true
	}
	agent.ReadAt, agent.JustRead, agent.Finished = start, true, last
}

// export has the agent export the sessions that have changed since it started, if it keeps them in a database.
func (r *reports) export(ctx context.Context, last bool) (sessions []*transcript.Session, err error) {
	store := r.agent.Transcripts.Store
	if store == nil || store.Folder() == "" {
		return nil, nil
	}
	stored, err := store.Sessions(ctx)
	for _, session := range stored {
		if session.Changed.Before(r.since()) {
			continue
		}
		text, openErr := session.Open()
		if openErr != nil {
			err = errors.Join(err, openErr)
			continue
		}
		read, readErr := r.agent.Transcripts.Read(text, transcript.File{Name: r.agent.Program + " export " + session.ID, Growing: !last})
		sessions, err = append(sessions, read...), errors.Join(err, readErr, text.Close())
	}
	return sessions, err
}
