package codex

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

const patchStart = "*** Begin Patch"

// patchEffects reads only the headers of a patch. A line of content starts with "+", "-" or a space, so it cannot
// pass for one, except as context in an update. Elsewhere Codex takes an indented header too.
func patchEffects(patch string, in shell.Context) []events.Effect {
	var effects []events.Effect
	updating := ""
	for line := range strings.Lines(patch) {
		if line = strings.TrimRight(line, " \t\r\n"); updating == "" {
			line = strings.TrimSpace(line)
		}
		if !strings.HasPrefix(line, "*** ") {
			continue
		}
		header, path, _ := strings.Cut(line, ": ")
		switch header {
		case "*** Add File":
			effects, updating = append(effects, adapter.File(events.WriteFile, path, in)...), ""
		case "*** Update File":
			effects, updating = append(effects, adapter.File(events.WriteFile, path, in)...), path
		case "*** Delete File":
			effects, updating = append(effects, adapter.File(events.DeleteFile, path, in)...), ""
		case "*** Move to":
			effects = append(effects, adapter.File(events.DeleteFile, updating, in)...)
			effects = append(effects, adapter.File(events.WriteFile, path, in)...)
		}
	}
	if len(effects) == 0 {
		return adapter.Unknown("apply_patch")
	}
	return effects
}

// changeEffects reads the changes that a patch_apply_end event reports.
func changeEffects(changes gjson.Result, in shell.Context) []events.Effect {
	var effects []events.Effect
	for path, change := range changes.ForEach {
		access, moved := events.WriteFile, change.Get("move_path").Str
		if change.Get("type").Str == "delete" || moved != "" {
			access = events.DeleteFile
		}
		effects = append(effects, adapter.File(access, path.Str, in)...)
		if moved != "" {
			effects = append(effects, adapter.File(events.WriteFile, moved, in)...)
		}
	}
	return effects
}

// commandEffects classifies a shell command. Codex applies a patch that a command hands to apply_patch.
func commandEffects(tool, command string, in shell.Context) []events.Effect {
	effects := adapter.Command(tool, command, in)
	before, patch, found := strings.Cut(command, patchStart)
	if !found || !strings.Contains(before, "apply_patch") && !strings.Contains(before, "applypatch") {
		return effects
	}
	// The patch may be an argument and no here-document, so that redaction would not know it for file content.
	after := ""
	if end := strings.LastIndex(patch, "\n*** End Patch"); end >= 0 {
		patch, after = patch[:end], patch[end:]
	}
	effects[0].Target = before + patchStart + after
	if words := strings.Fields(before); len(words) > 2 && words[0] == "cd" && words[2] == "&&" {
		in.Dir = adapter.Within(in.Dir, strings.Trim(words[1], `'"`))
	}
	return append(effects, patchEffects(patch, in)...)
}
