package hook

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/process"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// loadState reads what the session's earlier hooks remembered. A run keeps the declaration that it began with, so the
// file is read only until that has succeeded once.
func (h *handler) loadState() {
	h.state = h.Spool.State(h.Session.ID)
	h.loaded = h.encodedState()
	h.state.Enforced = h.state.Enforced || h.Enforce
	if h.state.Declaration == nil {
		h.state.Declaration, h.declarationErr = input.ReadDeclaration(h.Declare)
	}
	if h.state.Declaration == nil && h.Declare == "" && h.state.Session == nil {
		h.state.Declaration = h.Spool.ObserverDeclaration(process.Tracer())
	}
}

func (h *handler) encodedState() string {
	encoded, _ := json.Marshal(h.state, json.Deterministic(true)) // if it cannot be encoded, it cannot be saved
	return string(encoded)
}

// saveState ignores errors: the next hook then finds all out again.
func (h *handler) saveState() {
	if h.encodedState() != h.loaded {
		_ = h.Spool.SaveState(h.Session.ID, h.state)
	}
	if h.newCall != nil {
		_ = h.Spool.LogCall(h.Session.ID, h.newCall)
		h.newCall = nil
	}
}

// resumed keeps the history that a transcript begins with from being taken for this session's new calls.
func (h *handler) resumed() {
	if h.state.Session == nil {
		h.state.Resumed = h.now
	}
}

// newEntry returns an entry of the session that has these calls, and leaves its run open.
func (h *handler) newEntry(calls ...*transcript.Call) hookspool.Entry {
	session := *h.facts()
	session.Writable, session.Labels = slices.Clone(session.Writable), maps.Clone(session.Labels)
	session.ApprovalsDisabled, session.Start, session.End = h.Session.ApprovalsDisabled || h.state.WithoutPrompts, h.now, h.now
	session.Open, session.Calls = true, calls
	entry := hookspool.Entry{Session: &session, Declaration: h.state.Declaration}
	if h.declarationErr != nil {
		entry.DeclarationError = adapter.Path(h.declarationErr.Error())
	}
	return entry
}

// facts returns what the session's run starts with. They are found out once, since later working directories, for one,
// follow the agent's calls.
func (h *handler) facts() *transcript.Session {
	if h.state.Session != nil {
		return h.state.Session
	}
	facts := *h.Session
	facts.Labels = events.Labels{}
	read := h.readTranscriptStart()
	if read != nil {
		facts.Workspace, facts.Parent = cmp.Or(read.Workspace, facts.Workspace), cmp.Or(facts.Parent, read.Parent)
		facts.Home = cmp.Or(facts.Home, read.Home)
		maps.Copy(facts.Labels, read.Labels)
		facts.Writable = append(facts.Writable, read.Writable...)
	}
	// Paths that are of this machine say so. Otherwise the agent runs elsewhere, and its paths say where its home is.
	if home, err := os.UserHomeDir(); err == nil && (facts.Home == "" || isIn(facts.Workspace, home) || isIn(h.Transcript, home)) {
		facts.Home = adapter.Path(home)
	}
	if granted := h.agent.Hooks.GrantedFolders; granted != nil {
		config, _ := h.agent.UserFolder()
		h.state.Folders = granted(config, facts.Workspace, facts.Home, process.Ancestor(h.agent.Program).Arguments())
	}
	if isOff := h.agent.Hooks.RunsWithoutPrompts; isOff != nil {
		h.state.WithoutPrompts = read != nil && read.ApprovalsDisabled || isOff(process.Ancestor(h.agent.Program).Arguments())
	}
	for _, folder := range append(h.state.Folders, os.Getenv("TMPDIR")) {
		if filepath.IsAbs(folder) {
			facts.Writable = append(facts.Writable, adapter.Below(folder))
		}
	}
	slices.Sort(facts.Writable)
	facts.Writable = slices.Compact(facts.Writable)
	maps.Copy(facts.Labels, toolcall.Labels(facts.Workspace, facts.Home))
	h.state.Session = &facts
	return &facts
}

func isIn(path, folder string) bool {
	below, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(below)
}

// readTranscriptStart returns nil if the agent has not written it yet.
func (h *handler) readTranscriptStart() *transcript.Session {
	const startBytes = 256 << 10
	file, err := h.openTranscript(h.Transcript)
	if err != nil {
		return nil
	}
	defer file.Close()
	sessions, _ := h.agent.Transcripts.Read(io.LimitReader(file, startBytes), transcript.File{Name: h.Transcript, Growing: true})
	return h.ownSession(sessions)
}

// ownSession returns the hook's session among those of a transcript, or nil.
func (h *handler) ownSession(sessions []*transcript.Session) *transcript.Session {
	if i := slices.IndexFunc(sessions, func(s *transcript.Session) bool { return s.ID == h.Session.ID }); i >= 0 {
		return sessions[i]
	}
	return nil
}
