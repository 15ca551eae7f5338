package claudecode

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

// Agent describes Claude Code.
var Agent = &adapter.Agent{
	Name: Runtime, Title: "Claude Code", Program: "claude", Folder: ".claude", FolderVariable: "CLAUDE_CONFIG_DIR",
	Transcripts: adapter.Transcripts{Folders: []string{"projects"}, Recognizes: Recognizes, Read: Read, Parts: subagentFiles},
	Hooks: adapter.Hooks{
		UserFile: "settings.json", ProjectFile: "settings.local.json", Format: settings.Groups{Timeout: 30},
		BeforeCall: "PreToolUse",
		AfterCall:  []string{"PostToolUse", "PostToolUseFailure", "PermissionDenied"},
		AfterTurn:  []string{"Stop", "SessionEnd"},
		NextStep:   "Claude Code runs these hooks from its next session on.",
		Read:       readHook, Answer: adapter.PermissionDecision, CanAsk: true,
	},
}
