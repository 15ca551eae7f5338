package adapter

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// Agent is all that hbledger knows of one coding agent. The agent's package fills one in, and package agents lists it.
type Agent struct {
	// Name is the source of its events, the label "runtime" of its runs, and its name on the command line.
	Name string
	// Title is its name for people, and Program its executable's.
	Title, Program string
	// Folder is its own, below the home folder or a project. The environment variable FolderVariable can move the former.
	Folder, FolderVariable string

	Transcripts Transcripts
	Hooks       Hooks
}

// Transcripts says how to find and read an agent's record of its sessions.
type Transcripts struct {
	// Folders hold them, and are relative to [Agent.UserFolder].
	Folders []string
	// Recognizes reports whether a line, which may be cut short, is of such a file.
	Recognizes func(line []byte) bool
	// Read returns the sessions in one file.
	Read func(io.Reader, transcript.File) ([]*transcript.Session, error)
	// Parts, if set, finds the other files that belong to the sessions in these, such as those of subagents.
	Parts func(paths []string) ([]string, error)
}

// Hooks says how to install, read and answer an agent's hooks.
type Hooks struct {
	// UserFile and ProjectFile are the settings files in the agent's folder, and Format is theirs.
	UserFile, ProjectFile string
	Format                settings.Format
	// These name the events that come before a tool call, after one, and at the end of a turn.
	BeforeCall           string
	AfterCall, AfterTurn []string
	// NextStep tells the user when new hooks begin to run.
	NextStep string

	// Recognizes, if set, reports whether a hook's input is from this agent.
	Recognizes func(payload gjson.Result) bool
	// Read reads a hook's input. The result is nil for an event that says nothing about side effects.
	Read func(payload gjson.Result, now time.Time) (*transcript.Hook, error)
	// Answer returns what a hook prints, as JSON, to object to a call.
	Answer func(decision Decision, reason string) any
	// CanAsk says that the agent prompts its user on [Ask].
	CanAsk bool
}

// Decision is a hook's objection to a call that is yet to run.
type Decision string

// A hook has no decision "allow", which would skip the agent's own prompts. It stays silent.
const (
	Ask  Decision = "ask"
	Deny Decision = "deny"
)

// UserFolder returns the agent's folder for this user.
func (a *Agent) UserFolder() (string, error) {
	if folder := os.Getenv(a.FolderVariable); folder != "" {
		return folder, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, a.Folder), err
}

// Installed reports whether this machine has the agent's program or its folder.
func (a *Agent) Installed() bool {
	folder, _ := a.UserFolder()
	_, noFolder := os.Stat(folder)
	_, noProgram := exec.LookPath(a.Program)
	return noFolder == nil || noProgram == nil
}
