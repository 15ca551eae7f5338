package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// addFolder takes the files of known formats below root. A folder holds other files too, so one that is not recognised
// is passed over, with a note if its name says that it could be a transcript.
func (in *Input) addFolder(root string) error {
	found, objectsBefore := false, len(in.objects)
	err := eachFile(root, func(path string) error {
		isLines := strings.Contains(strings.ToLower(filepath.Base(path)), ".jsonl")
		if !isLines && !slices.Contains([]string{".json", ".ndjson", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
			return nil
		}
		f := &file{name: path}
		return f.read(func(text *bufio.Reader) error {
			start, err := peek(text)
			if err != nil {
				return err
			}
			switch format, why := detect(start); {
			case why != nil && isLines && !errors.Is(why, errEmpty):
				in.skipped = append(in.skipped, fmt.Errorf("%s: %w", path, why))
			case why != nil, format == objectsFormat && !bytes.Contains(start, []byte("huoban.dev/")):
			case format == eventsFormat && !bytes.Contains(start, []byte(`"huoban.`)):
			default:
				found = found || format != objectsFormat
				return in.add(f, format, text)
			}
			return nil
		})
	})
	if err != nil || slices.ContainsFunc(in.objects[objectsBefore:], objectFile.hasRun) {
		return err
	}
	in.objects = in.objects[:objectsBefore] // rules and declarations, which stand beside no Run
	if !found {
		return errors.Join(append(in.skipped, fmt.Errorf("%s holds no transcript, event file or Run document", root))...)
	}
	return nil
}

// eachFile visits the regular files below root. It follows links to files, and to no folder but root.
func eachFile(root string, visit func(path string) error) error {
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root+string(filepath.Separator) && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return visit(path)
		}
		return nil
	})
}

// subagentFiles lists the files of the subagents of the Claude Code session at path: those in a folder named after
// it, and those that some versions put beside it.
func (in *Input) subagentFiles(path string) (files []string, err error) {
	folder, session := filepath.Dir(path), strings.TrimSuffix(filepath.Base(path), ".jsonl")
	if isSubagentFile(path) {
		return nil, nil
	}
	below := filepath.Join(folder, session, "subagents")
	if info, err := os.Stat(below); err == nil && info.IsDir() {
		err := eachFile(below, func(path string) error {
			if filepath.Ext(path) == ".jsonl" {
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if in.beside[folder] == nil {
		in.beside[folder] = subagentsIn(folder)
	}
	return append(files, in.beside[folder][session]...), nil
}

func isSubagentFile(path string) bool {
	return strings.HasPrefix(filepath.Base(path), "agent-") && filepath.Ext(path) == ".jsonl"
}

// subagentsIn lists a folder's subagent files by session. The user did not name these, so errors are not theirs.
func subagentsIn(folder string) map[string][]string {
	bySession := map[string][]string{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if f := (file{name: filepath.Join(folder, entry.Name())}); isSubagentFile(f.name) && entry.Type().IsRegular() {
			_ = f.read(func(text *bufio.Reader) error {
				start, err := peek(text)
				session := gjson.GetBytes(start, "sessionId").Str
				bySession[session] = append(bySession[session], f.name)
				return err
			})
		}
	}
	return bySession
}
