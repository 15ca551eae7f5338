package codex

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

const patchStart = "*** Begin Patch"

// changes yields what a patch does to each file, in order.
type changes = iter.Seq2[events.SideEffect, string]

func appliesPatch(_ string, input gjson.Result, in shell.Context) (string, []events.Effect) {
	paths := patchPaths(patchText(input))
	in.Dir = workdir(input, in.Dir)
	effects := changeEffects(paths, in)
	noteAddedFiles(patchText(input), in)
	return patchSubject(paths), effects
}

// noteAddedFiles tells the classifier what a patch puts into new files.
func noteAddedFiles(patch string, in shell.Context) {
	for section := range strings.SplitSeq(patch, "\n*** ") {
		header, lines, _ := strings.Cut(section, "\n")
		if path, added := strings.CutPrefix(header, "Add File: "); added {
			shell.Wrote(strings.TrimSpace(path), func() string { return strings.ReplaceAll(strings.TrimPrefix(lines, "+"), "\n+", "\n") }, in)
		}
	}
}

func patchText(input gjson.Result) string {
	return cmp.Or(input.Str, adapter.Field(input, "input", "command", "patch"))
}

// patchPaths reads only the headers of a patch. A line of content starts with "+", "-" or a space, so it cannot
// pass for one, except as context in an update. Elsewhere Codex takes an indented header too.
func patchPaths(patch string) changes {
	return func(yield func(events.SideEffect, string) bool) {
		updating, more := "", true
		for line := range strings.Lines(patch) {
			if line = strings.TrimRight(line, " \t\r\n"); updating == "" {
				line = strings.TrimSpace(line)
			}
			switch header, path, _ := strings.Cut(line, ": "); header {
			case "*** Add File":
				more, updating = yield(events.WriteFile, path), ""
			case "*** Update File":
				more, updating = yield(events.WriteFile, path), path
			case "*** Delete File":
				more, updating = yield(events.DeleteFile, path), ""
			case "*** Move to":
				more = yield(events.DeleteFile, updating) && yield(events.WriteFile, path)
			}
			if !more {
				return
			}
		}
	}
}

// reportedPaths reads the changes that Codex reports of a patch, by absolute path.
func reportedPaths(reported gjson.Result) changes {
	return func(yield func(events.SideEffect, string) bool) {
		for path, change := range reported.ForEach {
			access, moved := events.WriteFile, change.Get("move_path").Str
			if change.Get("type").Str == "delete" || moved != "" {
				access = events.DeleteFile
			}
			if !yield(access, localPath(path.Str)) || moved != "" && !yield(events.WriteFile, localPath(moved)) {
				return
			}
		}
	}
}

// patchSubject is the same for a patch's text, whose paths may be relative, and for Codex's report of it.
func patchSubject(paths changes) string {
	var names []string
	for _, path := range paths {
		names = append(names, path[strings.LastIndexAny(path, `/\`)+1:])
	}
	slices.Sort(names)
	return "patch " + strings.Join(slices.Compact(names), " ")
}

func changeEffects(paths changes, in shell.Context) (effects []events.Effect) {
	for access, path := range paths {
		effects = append(effects, adapter.File(access, path, in)...)
	}
	if effects == nil {
		return adapter.Unknown("apply_patch")
	}
	return effects
}

// patch returns the patch that the command hands to apply_patch, which Codex applies itself, or else "".
func (c command) patch() string {
	if len(c.argv) == 2 && (c.argv[0] == "apply_patch" || c.argv[0] == "applypatch") {
		return c.argv[1]
	}
	_, patch, _ := c.aroundPatch()
	return patch
}

func (c command) aroundPatch() (before, patch, after string) {
	before, patch, found := strings.Cut(c.text, patchStart)
	if !found || !strings.Contains(before, "apply_patch") && !strings.Contains(before, "applypatch") {
		return c.text, "", ""
	}
	if end := strings.LastIndex(patch, "\n*** End Patch"); end >= 0 {
		return before, patch[:end], patch[end:]
	}
	return before, patch, ""
}

func (c command) patchEffects(in shell.Context) []events.Effect {
	if c.argv != nil {
		return changeEffects(patchPaths(c.patch()), in)
	}
	before, patch, after := c.aroundPatch()
	effects := shell.Classify(c.text, in)
	// The patch may be an argument and no here-document, so that masking would not know it for file content.
	effects[0].Target = before + patchStart + after
	if words := strings.Fields(before); len(words) > 2 && words[0] == "cd" && words[2] == "&&" {
		in.Dir = adapter.Within(in.Dir, strings.Trim(words[1], `'"`))
	}
	return append(effects, changeEffects(patchPaths(patch), in)...)
}
