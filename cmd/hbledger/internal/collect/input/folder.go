package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
)

// addFolder takes the files of known formats below root. A folder holds other files too, so one that is not recognised
// is passed over, with a note if its name says that it could be a transcript.
func (in *Input) addFolder(root string) error {
	found, objectsBefore := false, len(in.objects)
	err := adapter.EachFile(root, func(path string) error {
		isLines := strings.Contains(strings.ToLower(filepath.Base(path)), ".jsonl")
		if !isLines && !slices.Contains([]string{".json", ".ndjson", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
			return nil
		}
		if !in.isRecent(path) {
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
		return errors.Join(append(in.skipped, fmt.Errorf("%s %w", root, errNoFiles))...)
	}
	return nil
}
