package claudecode

import (
	"strings"
	"unicode"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
)

// ownFolders are where Claude Code has the agent keep its plans and its memory.
func ownFolders() []string {
	return []string{"~/.claude/plans/**", "~/.claude/projects/*/memory/**", "~/.claude/agent-memory/**"}
}

// workspace returns the folder that Claude Code was started in, given a working directory and the transcript's
// name. The working directory follows the agent's cd, but the transcript lies in a folder named after the start.
// An agent thus cannot widen its workspace by leaving it.
func workspace(cwd, transcriptName string) string {
	folders := "/" + strings.ReplaceAll(transcriptName, `\`, "/")
	for dir := cwd; dir != ""; dir = dir[:max(strings.LastIndexAny(dir, `/\`), 0)] {
		if strings.Contains(folders, "/"+slug(dir)+"/") {
			return adapter.Path(dir)
		}
	}
	return adapter.Path(cwd)
}

func slug(dir string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '-'
	}, dir)
}

// homeIn finds the home folder of a session that works outside it, by the agent's use of its own folders.
func homeIn(effects []events.Effect) string {
	for _, effect := range effects {
		if !effect.Type.OnFile() {
			continue
		}
		for _, folder := range []string{"/.claude/plans/", "/.claude/projects/"} {
			if home := adapter.HomeAbove(effect.Target, folder); home != "" && home == adapter.Home(effect.Target) {
				return home
			}
		}
	}
	return ""
}
