package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/claudecode"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/codex"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

// agent says where a coding agent keeps its hooks and transcripts, and which events tell of its calls.
type agent struct {
	name, program string
	// folder is below the home folder or a project, and folderVariable can move the former.
	folder, folderVariable string
	// transcripts is below that folder.
	transcripts           string
	userFile, projectFile string
	afterCall, afterTurn  []string
	// next is what the user must do for new hooks to run.
	next string
}

var agents = []agent{{
	name: claudecode.Runtime, program: "claude", folder: ".claude", folderVariable: "CLAUDE_CONFIG_DIR",
	transcripts: "projects", userFile: "settings.json", projectFile: "settings.local.json",
	afterCall: []string{"PostToolUse", "PostToolUseFailure", "PermissionDenied"}, afterTurn: []string{"Stop", "SessionEnd"},
	next: "Claude Code runs these hooks from its next session on.",
}, {
	name: codex.Runtime, program: "codex", folder: ".codex", folderVariable: "CODEX_HOME",
	transcripts: "sessions", userFile: "hooks.json", projectFile: "hooks.json",
	afterCall: []string{"PostToolUse"}, afterTurn: []string{"Stop", "SubagentStop"},
	next: "Codex skips a new or changed hook until you trust it: type /hooks in Codex.",
}}

func (g agent) userFolder() (string, error) {
	if folder := os.Getenv(g.folderVariable); folder != "" {
		return folder, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, g.folder), err
}

func (g agent) absent() bool {
	folder, _ := g.userFolder()
	_, noFolder := os.Stat(folder)
	_, noProgram := exec.LookPath(g.program)
	return noFolder != nil && noProgram != nil
}

// hooks returns the hooks that run command, to which flags are added.
func (g agent) hooks(command string, enforce bool) (hooks []settings.Hook) {
	if enforce {
		// A missing or killed binary would otherwise let the call proceed.
		hooks = append(hooks, settings.Hook{Event: "PreToolUse", Matcher: "*", Command: command + " --enforce || exit 2"})
	}
	for _, event := range g.afterCall {
		hooks = append(hooks, settings.Hook{Event: event, Matcher: "*", Command: command})
	}
	for _, event := range g.afterTurn {
		hooks = append(hooks, settings.Hook{Event: event, Command: command})
	}
	return hooks
}
