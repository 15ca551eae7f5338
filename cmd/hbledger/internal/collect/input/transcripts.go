package input

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

const (
	// quietAfter is how long after its last change a transcript counts as finished. A call can wait long for a person.
	quietAfter = time.Hour
	// maxReaders bounds memory: each holds a line, which may be megabytes long.
	maxReaders = 4
	// maxDamageNotes is for each file. The rest are counted.
	maxDamageNotes = 5
)

type transcriptFile struct {
	*file
	agent *adapter.Agent
	// origin is the file's name in the ledger, where it must mean the same from any working directory.
	origin string

	sessions []*transcript.Session
	notes    []string
}

func (in *Input) addTranscript(f *file, agent *adapter.Agent) (err error) {
	t := &transcriptFile{file: f, agent: agent, origin: f.name}
	if f.once == nil {
		if t.origin, err = filepath.Abs(f.name); err != nil || in.seen[t.origin] {
			return err
		}
		in.seen[t.origin] = true
	}
	in.transcripts = append(in.transcripts, t)
	return nil
}

// addParts adds the files that belong to the sessions of the transcripts, though the user did not name them.
func (in *Input) addParts() error {
	for _, agent := range agents.All {
		if agent.Transcripts.Parts == nil {
			continue
		}
		var named []string
		for _, t := range in.transcripts {
			if t.agent == agent && t.once == nil {
				named = append(named, t.name)
			}
		}
		parts, err := agent.Transcripts.Parts(named)
		if err != nil {
			return err
		}
		for _, path := range parts {
			if err := in.addTranscript(&file{name: path}, agent); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transcriptFile) growing() bool {
	info, err := os.Stat(t.name)
	return t.once == nil && err == nil && time.Since(info.ModTime()) < quietAfter
}

func (t *transcriptFile) readSessions(finished bool) error {
	damaged := 0
	described := transcript.File{Name: t.origin, Growing: !finished && t.growing(), Warn: func(line int, cause string) {
		if damaged++; damaged <= maxDamageNotes {
			t.notes = append(t.notes, fmt.Sprintf("%s: line %d: %s; the record of its run is incomplete", t.name, line, cause))
		}
	}}
	err := t.read(func(text *bufio.Reader) (err error) {
		t.sessions, err = t.agent.Transcripts.Read(text, described)
		return err
	})
	if damaged > maxDamageNotes {
		t.notes = append(t.notes, fmt.Sprintf("%s: %d lines are damaged in all", t.name, damaged))
	}
	return err
}

// sessions reads all transcripts, because any of them may hold a part of another's session.
func (in *Input) sessions() ([]*transcript.Session, error) {
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	for i, t := range in.transcripts {
		readers.Go(func() error { return t.readSessions(in.Finished) })
		if in.Progress != nil {
			in.Progress("Reading transcript %d of %d: %s", i+1, len(in.transcripts), t.name)
		}
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	var parts []*transcript.Session
	for _, t := range in.transcripts {
		for _, note := range t.notes {
			in.note("%s", note)
		}
		parts, t.sessions = append(parts, t.sessions...), nil
	}
	if len(parts) == 0 && len(in.transcripts) > 0 && len(in.eventFiles)+len(in.documents) == 0 {
		return nil, fmt.Errorf("%s: %w", in.transcripts[0].name, ErrNoConversation)
	}
	sessions := transcript.Merge(parts)
	return sessions, transcript.DropCopies(sessions, nil)
}

func (in *Input) transcriptItems(yield func(Item, error) bool) {
	sessions, err := in.sessions()
	waiting, declaredBefore := 0, 0
	for i, session := range sessions {
		var recorded apiv1.Recorded
		if in.Recorded != nil {
			if recorded, err = in.Recorded(session); err != nil {
				break
			}
		}
		if sessions[i] = nil; recorded.Erased {
			in.note("The run %s is erased, so nothing is added to it.", recorded.Run)
			continue
		}
		if len(recorded.IDs) > 0 && in.Declaration != nil {
			declaredBefore++
		}
		for _, call := range session.Calls {
			if call.Outcome == "" {
				waiting++
			}
		}
		for event := range session.Events(in.Declaration, recorded) {
			raw, err := event.MarshalJSON()
			if !yield(Item{Bytes: raw, File: "the session " + session.ID}, err) || err != nil {
				return
			}
		}
	}
	if declaredBefore > 0 {
		in.note("A run keeps the declaration that it began with, so --declare is not applied to the %d that the ledger had already.", declaredBefore)
	}
	if waiting > 0 {
		in.note("Calls without a result yet: %d. They wait for the next ingest; if the agent has ended, --finished records them now.", waiting)
	}
	if err != nil {
		yield(Item{}, err)
	}
}
