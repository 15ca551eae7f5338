package claudecode

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
)

// subagentFiles lists the files of the subagents of the sessions at paths: those in a folder named after the session,
// and those that some versions put beside it.
func subagentFiles(paths []string) (files []string, err error) {
	beside := map[string]map[string][]string{} // by folder and session
	for _, path := range paths {
		if isSubagentFile(path) {
			continue
		}
		folder, session := filepath.Dir(path), adapter.Stem(path)
		below, err := adapter.FilesBelow(filepath.Join(folder, session, "subagents"), adapter.IsLinesFile)
		if err != nil {
			return nil, err
		}
		if beside[folder] == nil {
			beside[folder] = subagentsIn(folder)
		}
		files = append(append(files, below...), beside[folder][session]...)
	}
	return files, nil
}

func isSubagentFile(path string) bool {
	return strings.HasPrefix(filepath.Base(path), "agent-") && adapter.IsLinesFile(path)
}

// subagentsIn lists a folder's subagent files by session. The user did not name these, so errors are not theirs.
func subagentsIn(folder string) map[string][]string {
	bySession := map[string][]string{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !isSubagentFile(path) {
			continue
		}
		session := gjson.GetBytes(adapter.ReadStart(path, 512<<10), "sessionId").Str
		bySession[session] = append(bySession[session], path)
	}
	return bySession
}
