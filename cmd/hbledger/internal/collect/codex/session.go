package codex

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// maxWritable keeps the declaration, and so run.started, small.
const maxWritable = 32

// ownFolders are where Codex has the agent keep its memory and its plans.
func ownFolders() []string { return []string{"~/.codex/memories/**", "~/.codex/plans/**"} }

// readMeta reads a session's header. Only the first is the file's own: a fork repeats its parent's.
func (r *reader) readMeta(meta gjson.Result) {
	s := r.session
	if s.ID != "" {
		return
	}
	s.ID = adapter.Name(meta.Get("id").Str)
	forkedFrom := meta.Get("forked_from_id").Str
	r.forked = forkedFrom != ""
	s.Parent = adapter.Name(cmp.Or(forkedFrom, meta.Get("parent_thread_id").Str, meta.Get("source.subagent.thread_spawn.parent_thread_id").Str))
	r.moveTo(meta.Get("cwd").Str)
	adapter.Label(s, "version", meta.Get("cli_version").Str)
	adapter.Label(s, "branch", meta.Get("git.branch").Str)
}

func (r *reader) moveTo(cwd string) {
	if cwd == "" {
		return
	}
	r.cwd = adapter.Path(cwd)
	if r.session.Workspace == "" {
		r.session.Workspace, r.session.Home = r.cwd, adapter.Home(r.cwd)
	}
	// The user chooses a turn's folder, not the agent, so it is as good as the workspace.
	if r.cwd != r.session.Workspace {
		r.allow(r.cwd)
	}
}

func (r *reader) allow(folder string) {
	s := r.session
	if glob := adapter.Below(folder); folder != "" && folder != s.Workspace && len(s.Writable) < maxWritable && !slices.Contains(s.Writable, glob) {
		s.Writable = append(s.Writable, glob)
	}
}

// readTurn reads a turn's settings. The sandbox becomes only a label: it can change with each turn, and the user can
// lift it for one call without a trace, so that a run that declared it would be blamed for escapes that were allowed.
func (r *reader) readTurn(turn gjson.Result) {
	if r.beginTurn(turn.Get("turn_id").Str); r.replaying {
		return
	}
	r.moveTo(turn.Get("cwd").Str)
	sandbox := turn.Get("sandbox_policy")
	r.setPolicy(turn.Get("approval_policy").Str, cmp.Or(sandbox.Get("type").Str, sandbox.Get("mode").Str))
	for _, root := range slices.Concat(sandbox.Get("writable_roots").Array(), turn.Get("workspace_roots").Array()) {
		r.allow(root.Str)
		r.session.Home = cmp.Or(r.session.Home, adapter.HomeAbove(root.Str, "/.codex/"))
	}
}

func (r *reader) setPolicy(approvals, sandbox string) {
	r.session.ApprovalsDisabled = r.session.ApprovalsDisabled || approvals == "never"
	adapter.Label(r.session, "sandbox", sandbox)
}

// readEnvironment reads the settings of a legacy file, which are tags in a message.
func (r *reader) readEnvironment(content gjson.Result) {
	for _, block := range content.ForEach {
		text := strings.TrimSpace(block.Get("text").Str)
		if !strings.HasPrefix(text, "<environment_context>") {
			continue
		}
		tag := func(name string) string {
			_, rest, _ := strings.Cut(text, "<"+name+">")
			value, _, _ := strings.Cut(rest, "<")
			return value
		}
		r.moveTo(tag("cwd"))
		r.setPolicy(tag("approval_policy"), tag("sandbox_mode"))
	}
}

// beginTurn tells a fork's own turns from those that it replays. The replay has new timestamps, but the IDs of turns
// and sessions are UUIDs of version 7, which begin with the time at which they were made.
func (r *reader) beginTurn(id string) {
	turn, session := uuidTime(id), uuidTime(r.session.ID)
	r.replaying = r.forked && turn != "" && session != "" && turn < session
}

const uuidLength = 36

func uuidTime(id string) string {
	if len(id) != uuidLength || id[14] != '7' {
		return ""
	}
	return strings.ToLower(id[:13])
}

// dropHistory forgets the calls so far, at the mark that ends the replay in a subagent's file. Damaged lines stay.
func (r *reader) dropHistory() {
	r.session.Calls = slices.DeleteFunc(r.session.Calls, func(c *transcript.Call) bool { return r.calls[c.ID] != nil })
	r.script, r.replaying = nil, false
}
