package opencode

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// bannerLength returns the length of the line that `opencode export` prints first, if the text has it.
func bannerLength(start []byte) int {
	if bytes.HasPrefix(start, []byte("Exporting session: ")) {
		return max(bytes.IndexAny(start, "{\n"), 0)
	}
	return 0
}

// isExport reports whether a file that has this start is an export.
func isExport(start []byte) bool {
	start = bytes.TrimSpace(start[bannerLength(start):])
	return bytes.HasPrefix(start, []byte("{")) && strings.HasPrefix(gjson.GetBytes(start, "info.id").Str, "ses")
}

// ownFolders are where OpenCode has the agent keep its plans.
var ownFolders = []string{"~/.local/share/opencode/plans/**", "~/.opencode/plan/**"}

// Read returns the session of an export, or of each if several were joined.
func Read(r io.Reader, file transcript.File) (sessions []*transcript.Session, err error) {
	text := bufio.NewReader(textfile.NewReader(r))
	start, _ := text.Peek(256)               // an error comes again with the reading
	_, _ = text.Discard(bannerLength(start)) // which is buffered
	var readers []*reader
	err = adapter.ReadDocuments(text, file, func() adapter.DocumentReader {
		readers = append(readers, &reader{Uses: adapter.NewUses(Runtime, file, slices.Clone(ownFolders), tools)})
		return readers[len(readers)-1]
	})
	for _, r := range readers {
		sessions = append(sessions, r.Sessions(r.hasConversation, adapter.Stem(file.Name))...)
	}
	return sessions, err
}

type reader struct {
	*adapter.Uses
	hasConversation bool
	// forked is when the session was forked, if it was. Earlier messages are copies.
	forked time.Time
	// userRan says that the next message stands for a command that the user typed.
	userRan bool
}

func (r *reader) Member(name string, info gjson.Result, line int) {
	if name != "info" {
		r.Strays(info, line)
		return
	}
	r.ID, r.Parent = adapter.Name(info.Get("id").Str), adapter.Name(cmp.Or(info.Get("parentID").Str, info.Get("fork.sessionID").Str))
	r.Label("version", info.Get("version").Str)
	r.enter(adapter.Field(info, "directory", "location.directory"))
	r.SetTime(adapter.Time(info.Get("time.created"), r.Now))
	if info.Get("fork").IsObject() || strings.Contains(info.Get("title").Str, "(fork #") {
		r.forked = r.Now
	}
}

func (r *reader) enter(dir string) {
	if dir != "" && r.Workspace == "" {
		r.SetWorkspace(dir)
	}
	r.Context.Dir = cmp.Or(adapter.Path(dir), r.Context.Dir)
}

func (r *reader) Message(message gjson.Result, lineOf func(gjson.Result) int) {
	info, parts := message.Get("info"), message.Get("parts")
	if !info.Exists() { // version 2
		info, parts = message, message.Get("content")
	}
	role, created := adapter.Field(info, "role", "type"), adapter.Time(info.Get("time.created"), r.Now)
	userRan, isCopy := r.userRan, created.Before(r.forked)
	if r.userRan = false; !isCopy {
		r.SetTime(created)
	}
	r.enter(adapter.Field(info, "path.cwd", "location.directory"))
	switch {
	case role == "user":
		r.hasConversation = true
		r.userRan = parts.Get("0.synthetic").Bool() && parts.Get("0.text").Str == "The following tool was executed by the user"
	case role == "shell", userRan && parts.Get("#").Int() == 1 && parts.Get("0.tool").Str == "bash":
	case role == "assistant" && parts.IsArray():
		r.hasConversation = true
		for _, part := range parts.ForEach {
			switch kind := part.Get("type").Str; {
			case kind == "text", kind == "reasoning":
			case kind != "tool" || adapter.Field(part, "tool", "name") == "":
				r.Strays(part, lineOf(part))
			case isCopy:
				r.Lineage.Copied++
			default:
				r.readCall(info.Get("id").Str, part, lineOf(part))
			}
		}
	default:
		r.Strays(message, lineOf(message))
	}
}

func (r *reader) readCall(message string, part gjson.Result, line int) {
	tool, state := adapter.Field(part, "tool", "name"), part.Get("state")
	neverGiven := state.Get("error").Str == aborted && tools[tool] != nil && len(state.Get("input").Map()) == 0
	if status := state.Get("status").Str; status == "pending" || status == "streaming" || neverGiven {
		return // the model had not finished asking for it
	}
	result := resultOf(tool, state)
	r.SetTime(adapter.Time(state.Get("time.start"), adapter.Time(part.Get("time.created"), r.Now)))
	call := r.AddUse(adapter.Use{
		ID: adapter.Field(part, "callID", "id"), Tool: tool, Input: state.Get("input"),
		Record: message + " " + part.Get("id").Str, Line: line, Refused: result.Outcome == events.Blocked,
	})
	if tool == scriptTool && call != nil {
		call.Effects = toolcall.Safe(append(call.Effects, scriptEffects(state, r.Context)...))
	}
	r.EndCall(call, result, adapter.Time(state.Get("time.end"), adapter.Time(part.Get("time.completed"), r.Now)))
}
