package hook

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// transcriptLag is how long a turn's end waits for the result of a call, because agents write their transcripts late.
const transcriptLag = 400 * time.Millisecond

// endTurn records the calls that still wait for their outcomes, and those that only the transcript has.
func (h *handler) endTurn(ctx context.Context) error {
	// A subagent in the background outlasts the turn.
	attempts := slices.DeleteFunc(h.Spool.Attempts(h.Session), func(attempt *hookspool.Entry) bool {
		return h.Event == adapter.TurnEnd && attempt.Session.Calls[0].Agent != h.Subagent
	})
	entry := h.newEntry()
	session := entry.Session
	session.Open = h.Subagent != ""
	for _, attempt := range attempts {
		session.Calls = append(session.Calls, attempt.Session.Calls[0])
	}
	slices.SortStableFunc(session.Calls, func(a, b *transcript.Call) int { return a.Time.Compare(b.Time) })

	read, cursors, readErr := h.readNewParts()
	for end := time.Now().Add(transcriptLag); len(cursors) > 0 && lacksResults(read, session.Calls) && time.Now().Before(end) && ctx.Err() == nil; {
		time.Sleep(transcriptLag / 10)
		read, cursors, readErr = h.readNewParts()
	}
	session.Complete(read)
	if readErr != nil {
		session.Lose(fmt.Sprint("transcript-", h.now.UnixNano()), "A hook could not read the transcript: "+adapter.Path(readErr.Error())+".", h.now)
	}
	for _, call := range session.Calls {
		call.Outcome = cmp.Or(call.Outcome, events.OutcomeUnknown)
	}
	if session.Open && len(session.Calls)+len(session.Conditions) == 0 {
		return nil
	}
	if err := h.put(entry); err != nil {
		return err
	}
	for _, attempt := range attempts {
		readErr = errors.Join(readErr, h.Spool.DropAttempt(h.Session, attempt.Attempt.Slot))
	}
	if h.state.Cursors == nil {
		h.state.Cursors = map[string]hookspool.Cursor{}
		_ = h.Spool.ForgetIdle() // once for each session is often enough, and it may fail
	}
	maps.Copy(h.state.Cursors, cursors)
	if h.Remote { // no service looks after this spool, and other sessions may have left attempts in it
		readErr = errors.Join(readErr, h.Spool.ReleaseAbandoned())
	}
	return readErr
}

func lacksResults(read *transcript.Session, waiting []*transcript.Call) bool {
	return slices.ContainsFunc(waiting, func(attempt *transcript.Call) bool {
		return !slices.ContainsFunc(read.Calls, func(call *transcript.Call) bool {
			return call.Key == attempt.Key && (call.ID == attempt.ID || call.Unlisted || attempt.Unlisted && !call.HasMadeUpID())
		})
	})
}

// readNewParts returns the ended calls and the losses that the session's transcripts have gained, and the cursors past them.
func (h *handler) readNewParts() (gained *transcript.Session, cursors map[string]hookspool.Cursor, err error) {
	paths := []string{h.Transcript}
	if parts := h.agent.Transcripts.Parts; parts != nil && h.Event == adapter.SessionEnd && h.Transcript != "" {
		paths, err = parts(paths)
		paths = append(paths, h.Transcript)
	}
	gained, cursors = new(transcript.Session), map[string]hookspool.Cursor{}
	log := h.Spool.CallLog(h.Session.ID)
	for _, path := range paths {
		read, cursor, readErr := h.readNewPart(path)
		if errors.Is(readErr, fs.ErrNotExist) { // the agent may be told to keep none
			continue
		} else if readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		if !adapter.IsLinesFile(path) { // a document is written anew, and read whole
			cursor = hookspool.Cursor{}
		}
		cursors[filepath.Base(path)] = cursor
		for _, call := range read.Calls {
			if !call.Time.Before(h.state.Resumed) {
				takeHookIdentity(call, log.FirstKey(call.ID))
				gained.Calls = append(gained.Calls, call)
			}
		}
		modeFromTranscript := h.agent.Hooks.RunsWithoutPrompts != nil // which the hooks are not told
		gained.ApprovalsDisabled = gained.ApprovalsDisabled || modeFromTranscript && read.ApprovalsDisabled
		for _, condition := range read.Conditions {
			if (condition.IsLoss() || modeFromTranscript) && !condition.Time.Before(h.state.Resumed) {
				gained.Conditions = append(gained.Conditions, condition)
			}
		}
	}
	if slices.SortStableFunc(gained.Calls, func(a, b *transcript.Call) int { return a.Time.Compare(b.Time) }); len(gained.Calls) > 0 {
		transcript.TakeMadeUpIDs(gained.Calls, h.Spool.MadeUpIDs(h.Session.ID, gained.Calls[0].Time))
	}
	gained.Calls = slices.DeleteFunc(gained.Calls, func(call *transcript.Call) bool { return call.Outcome == "" })
	return gained, cursors, err
}

// takeHookIdentity gives a transcript's call the identity that it has had in hooks, given the first key that they saw with its ID.
func takeHookIdentity(call *transcript.Call, firstKey string) {
	switch {
	case firstKey == "" || firstKey == call.Key || call.Reused:
	case transcript.IsRandom(call.ID):
		call.Key = firstKey
	default:
		call.Reused = true
	}
}

func (h *handler) openTranscript(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || h.agent.Transcripts.Read == nil {
		return nil, fs.ErrNotExist
	}
	return os.Open(path)
}

// readNewPart reads a transcript from its cursor, after its first line, which says whose it is. A part in which calls
// have no results yet is read once more next time.
func (h *handler) readNewPart(path string) (*transcript.Session, hookspool.Cursor, error) {
	cursor := h.state.Cursors[filepath.Base(path)]
	file, err := h.openTranscript(path)
	if err != nil {
		return nil, cursor, err
	}
	defer file.Close()
	if cursor.End.Bytes > 0 && !endsLine(file, cursor.End.Bytes) { // the agent has rewritten the file
		cursor = hookspool.Cursor{}
	}
	var first []byte
	if cursor.Start.Lines > 0 {
		if first, err = bufio.NewReader(io.NewSectionReader(file, 0, min(cursor.Start.Bytes, adapter.MaxLineBytes))).ReadBytes('\n'); err != nil {
			first = []byte("\n")
		}
	}
	counter := lineCounter{read: cursor.Start.Bytes, end: cursor.Start}
	if _, err := file.Seek(cursor.Start.Bytes, io.SeekStart); err != nil {
		return nil, cursor, err
	}
	described := transcript.File{Name: path, SkippedLines: max(cursor.Start.Lines-1, 0), Growing: true}
	sessions, err := h.agent.Transcripts.Read(io.MultiReader(bytes.NewReader(first), io.TeeReader(file, &counter)), described)
	read := cmp.Or(h.ownSession(sessions), new(transcript.Session))
	next := hookspool.Cursor{Start: counter.end, End: counter.end}
	if slices.ContainsFunc(read.Calls, func(call *transcript.Call) bool { return call.Outcome == "" && call.Origin.Line > cursor.End.Lines }) {
		next.Start = cursor.End
	}
	return read, next, err
}

func endsLine(file io.ReaderAt, offset int64) bool {
	last := make([]byte, 1)
	_, err := file.ReadAt(last, offset-1)
	return err == nil && last[0] == '\n'
}

// lineCounter finds the end of the last whole line that was written to it.
type lineCounter struct {
	read int64
	end  hookspool.Place
}

func (c *lineCounter) Write(text []byte) (int, error) {
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		c.end = hookspool.Place{Bytes: c.read + int64(last) + 1, Lines: c.end.Lines + bytes.Count(text, []byte("\n"))}
	}
	c.read += int64(len(text))
	return len(text), nil
}
