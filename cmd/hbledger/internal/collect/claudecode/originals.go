package claudecode

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// originals lists the other transcripts that have the line of one of these calls. Older versions copy a session's
// history without a mark when they resume it or send it to the background, but the copy lies beside the original,
// and its lines keep their UUIDs.
func originals(first []*transcript.Call, isKnown func(path string) bool) (paths []string) {
	byFolder := map[string][]*transcript.Call{}
	for _, call := range first {
		if call.LineID != "" && call.Agent == "" {
			byFolder[filepath.Dir(call.Origin.File)] = append(byFolder[filepath.Dir(call.Origin.File)], call)
		}
	}
	for folder, calls := range byFolder {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if path := filepath.Join(folder, entry.Name()); adapter.IsLinesFile(path) && !isSubagentFile(path) && !isKnown(path) && hasAny(path, calls) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// hasAny reads a file only as far as the times of the calls, and not at all if it was last written before them.
func hasAny(path string, calls []*transcript.Call) (found bool) {
	const slack = 24 * time.Hour // for clocks that are wrong
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	calls = slices.DeleteFunc(slices.Clone(calls), func(call *transcript.Call) bool { return call.Time.After(info.ModTime().Add(slack)) })
	if len(calls) == 0 {
		return false
	}
	wanted, latest := map[string]bool{}, slices.MaxFunc(calls, func(a, b *transcript.Call) int { return a.Time.Compare(b.Time) }).Time
	for _, call := range calls {
		wanted[call.LineID] = true
	}
	adapter.ReadFile(path, func(text io.Reader) {
		lines := bufio.NewScanner(text)
		for lines.Buffer(nil, adapter.MaxLineBytes); !found && lines.Scan(); {
			uuid := lastValue(lines.Bytes(), "uuid")
			if found = wanted[uuid]; uuid == "" || latest.IsZero() {
				continue
			}
			if at, err := events.ParseTime(lastValue(lines.Bytes(), "timestamp")); err == nil && at.After(latest.Add(slack)) {
				return
			}
		}
	})
	return found
}

// lastValue returns the text of the last field of this name in a line, which is quicker to find than by parsing.
func lastValue(line []byte, name string) string {
	key := []byte(`"` + name + `":`)
	at := bytes.LastIndex(line, key)
	if at < 0 {
		return ""
	}
	value, _, _ := bytes.Cut(bytes.TrimLeft(line[at+len(key):], ` "`), []byte(`"`))
	return string(value)
}
