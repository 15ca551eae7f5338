package codex

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

// Agent describes Codex. Its hooks cannot ask the user: it takes "ask" for "proceed".
var Agent = &adapter.Agent{
	Name: Runtime, Title: "Codex", Program: "codex", Folder: ".codex", FolderVariable: "CODEX_HOME",
	Transcripts: adapter.Transcripts{Folders: []string{"sessions"}, Recognizes: Recognizes, Read: Read},
	Hooks: adapter.Hooks{
		UserFile: "hooks.json", ProjectFile: "hooks.json", Format: settings.Groups{Timeout: 30},
		BeforeCall: "PreToolUse",
		AfterCall:  []string{"PostToolUse"},
		AfterTurn:  []string{"Stop", "SubagentStop"},
		NextStep:   "Codex skips a new or changed hook until you trust it: type /hooks in Codex.",
		Recognizes: recognizesHook, Read: readHook, Answer: adapter.PermissionDecision,
	},
}
