package geminicli

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// recognizesLine reports whether line, which may be cut short, is a line of a session file.
func recognizesLine(line []byte) bool {
	fields := gjson.GetManyBytes(line, "projectHash", "sessionId", "type", "id", `\$set`, `\$rewindTo`)
	return fields[0].Exists() && fields[1].Exists() || fields[2].Str == "gemini" && fields[3].Exists() || fields[4].IsObject() || fields[5].Exists()
}

// isDocument reports whether a file that has this start is a session in one JSON document.
func isDocument(start []byte) bool {
	fields := gjson.GetManyBytes(start, "messages", "projectHash", "lastUpdated")
	return fields[0].IsArray() && (fields[1].Exists() || fields[2].Exists())
}

// startBytes is how much of a file is looked at for its form and its workspace.
const startBytes = 256 << 10

// Read returns the session in one file, or none if the file holds no conversation. A subagent's file gives a part of its
// parent's session, for [transcript.Merge] to join.
func Read(r io.Reader, file transcript.File) (sessions []*transcript.Session, err error) {
	text := bufio.NewReaderSize(textfile.NewReader(r), startBytes)
	start, _ := text.Peek(startBytes) // an error comes again with the reading
	all := &readers{file: file, workspace: findWorkspace(file.Name, start)}
	if isDocument(bytes.TrimSpace(start)) {
		err = adapter.ReadDocuments(text, file, func() adapter.DocumentReader { return all.next() })
	} else {
		err = adapter.ReadLines(text, file, recognizesLine, all)
	}
	for _, r := range all.list {
		r.useParent()
		sessions = append(sessions, r.Sessions(r.hasConversation, adapter.Stem(file.Name))...)
	}
	return sessions, err
}

// readers has a reader for each session of a file. There are several if files were joined.
type readers struct {
	file      transcript.File
	workspace string
	list      []*reader
}

func (all *readers) next() *reader {
	r := &reader{Uses: adapter.NewUses(Runtime, all.file, ownFolders(all.file.Name), tools), name: all.file.Name}
	if all.list = append(all.list, r); len(all.list) == 1 && all.workspace != "" {
		r.enter(all.workspace)
	}
	return r
}

func (all *readers) current() *reader {
	if all.list == nil {
		return all.next()
	}
	return all.list[len(all.list)-1]
}

func (all *readers) Damaged(line int, cause string) { all.current().Damaged(line, cause) }

func (all *readers) Line(record gjson.Result, line int) {
	r, here := all.current(), func(gjson.Result) int { return line }
	fields := record.Get(`\$set`)
	switch id := record.Get("sessionId").Str; {
	case id != "" && record.Get("projectHash").Exists():
		if fields = record; r.ID != "" && r.ID != adapter.Name(id) {
			r = all.next()
		}
	case record.Get(`\$patch`).Exists(): // it shortens or reorders what the model is told
		return
	case !fields.IsObject():
		r.Message(record, here)
		return
	}
	for name, value := range fields.ForEach {
		if name.Str != "messages" || !value.IsArray() {
			r.Member(name.Str, value, line)
			continue
		}
		for _, message := range value.ForEach {
			r.Message(message, here)
		}
	}
}

// reader reads one session.
type reader struct {
	*adapter.Uses
	name                        string
	hasConversation, isSubagent bool
}

func (r *reader) enter(workspace string) {
	r.SetHome(homeOf(r.name, workspace))
	r.SetWorkspace(workspace)
	r.Context.Dir = r.Workspace
}

func (r *reader) Member(name string, value gjson.Result, line int) {
	switch name {
	case "sessionId":
		r.ID = cmp.Or(r.ID, adapter.Name(value.Str))
	case "startTime":
		r.SetTime(adapter.Time(value, r.Now))
	case "kind":
		if r.isSubagent = value.Str == "subagent"; r.isSubagent {
			r.Part = r.ID
		}
	case "directories":
		for _, folder := range value.Array() {
			r.allow(folder.Str)
		}
	default:
		r.Strays(value, line)
	}
}

// allow takes one of the session's folders. The first is the workspace, unless that is known.
func (r *reader) allow(folder string) {
	if r.Workspace == "" && folder != "" {
		r.enter(folder)
	}
	r.Allow(folder)
}

func (r *reader) Message(message gjson.Result, lineOf func(gjson.Result) int) {
	r.SetTime(adapter.Time(message.Get("timestamp"), r.Now))
	kind, calls := message.Get("type").Str, message.Get("toolCalls")
	switch {
	case kind == "user":
		text := adapter.Text(message.Get("content"))
		if r.hasConversation = r.hasConversation || !strings.HasPrefix(text, contextStart); !r.hasConversation {
			for _, folder := range contextFolders(text) {
				r.allow(folder)
			}
		}
	case kind == "gemini" && calls.IsArray():
		for _, call := range calls.ForEach {
			r.readCall(message.Get("id").Str, call, lineOf(call))
		}
	default:
		r.Strays(message, lineOf(message))
	}
	r.hasConversation = r.hasConversation || kind == "gemini"
}

func (r *reader) readCall(message string, stored gjson.Result, line int) {
	if !stored.Get("name").Exists() {
		r.Damaged(line, adapter.StrayCause)
		return
	}
	result := storedResult(stored)
	call := r.AddUse(adapter.Use{
		ID: stored.Get("id").Str, Tool: stored.Get("name").Str, Input: stored.Get("args"),
		Record: message, Line: line, Refused: result.Outcome == events.Blocked,
	})
	if call != nil {
		call.LineID = adapter.Name(message)
	}
	r.EndCall(call, result, adapter.Time(stored.Get("timestamp"), r.Now))
}

// useParent puts a subagent's calls into the session after which its file's folder is named.
func (r *reader) useParent() {
	folders := strings.Split(strings.ReplaceAll(r.name, `\`, "/"), "/")
	chats := slices.Index(folders[max(len(folders)-3, 0):], "chats")
	if !r.isSubagent || chats != 0 || len(folders) < 3 {
		return
	}
	for _, call := range r.Calls {
		call.Agent = r.ID
	}
	r.ID = folders[len(folders)-2]
}
