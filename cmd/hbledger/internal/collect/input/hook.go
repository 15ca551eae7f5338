package input

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/claudecode"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/codex"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// ReadHook reads what a runtime gives a hook. If runtime is empty, it is told from the input.
// The result is nil for an event that says nothing about side effects.
func ReadHook(r io.Reader, runtime string, now time.Time) (*transcript.Hook, error) {
	if runtime == "" {
		start, err := io.ReadAll(io.LimitReader(r, detectBytes))
		if err != nil {
			return nil, fmt.Errorf("reading the hook's input: %w", err)
		}
		r, runtime = io.MultiReader(bytes.NewReader(start), r), claudecode.Runtime
		fields := gjson.GetManyBytes(start, "turn_id", "transcript_path")
		if name := fields[1].Str; fields[0].Exists() || strings.HasPrefix(name[strings.LastIndexAny(name, `/\`)+1:], "rollout-") {
			runtime = codex.Runtime
		}
	}
	switch runtime {
	case claudecode.Runtime, "claude":
		return claudecode.ReadHook(r, now)
	case codex.Runtime:
		return codex.ReadHook(r, now)
	}
	return nil, fmt.Errorf("there are no hooks for %q; choose claude-code or codex", runtime)
}
