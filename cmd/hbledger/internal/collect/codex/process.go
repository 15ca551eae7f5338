package codex

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// process is a command that later calls may type into.
type process struct {
	// starter is the model's call that began it, unless a script did.
	starter *use
	// shell names the shell that waits for more commands, if that is what it is. dir is its folder, while that is known.
	shell, dir string
	// typed is the start of a line that has not been entered yet.
	typed string
}

func newProcess(input gjson.Result, dir string) *process {
	if name := startedShell(readCommand(input).text); name != "" {
		return &process{shell: strings.Clone(name), dir: strings.Clone(workdir(input, dir))}
	}
	return &process{}
}

// maxTyped bounds a line that is typed in pieces.
const maxTyped = 64 << 10

// typeIn returns the effects of typing into the process, which may be nil if it is not known. The text is never kept:
// it may answer a prompt for a password.
func (p *process) typeIn(text string, in shell.Context) []events.Effect {
	if p != nil && p.shell != "" {
		text, p.typed = p.typed+strings.ReplaceAll(text, "\r", "\n"), ""
		if end := strings.LastIndexByte(text, '\n') + 1; len(text)-end < maxTyped {
			text, p.typed = text[:end], text[end:]
		}
	}
	if len(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })) <= 1 {
		return nil // a poll, an interrupt, or one key such as y or q
	} else if p == nil || p.shell == "" {
		return adapter.Unknown("write_stdin")
	}
	classify := classifier(p.shell, p.dir)
	if in.Dir = p.dir; strings.Contains(text, "cd") || strings.Contains(text, "pushd") || strings.Contains(text, "popd") || strings.Contains(text, "-Location") {
		p.dir = ""
	}
	effects := classify(text, in)
	for i, effect := range effects {
		if i == 0 || effect.Type == events.Unknown && !shell.MetLimit(effects[i:i+1]) {
			effects[i].Target = ""
		}
	}
	return effects
}
