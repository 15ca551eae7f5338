package alerts

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
)

const cursorVersion = 1

type savedCursor struct {
	Version int `json:"version"`
	// Stream is when the stream was created. One that is made anew is filled anew.
	Stream  int64  `json:"stream"`
	Records uint64 `json:"records"`
}

// loadCursor returns 0 in any doubt, which costs a replay and repeats nothing.
func (p *Publisher) loadCursor() uint64 {
	var saved savedCursor
	content, err := os.ReadFile(p.CursorFile)
	if err != nil || json.Unmarshal(content, &saved) != nil || saved.Version != cursorVersion || saved.Stream != p.Stream.Created || saved.Records > p.Ledger.Size() {
		return 0
	}
	return saved.Records
}

// keepCursor saves the cursor each second in which it has moved, and at the end.
func (p *Publisher) keepCursor(ctx context.Context, saved uint64) {
	for ending := false; !ending; {
		select {
		case <-time.After(time.Second):
			p.Wake()
		case <-ctx.Done():
			ending = true
		}
		cursor := p.Cursor()
		if cursor == saved {
			continue
		}
		content, err := json.Marshal(savedCursor{cursorVersion, p.Stream.Created, cursor})
		if err == nil {
			err = datadir.WriteFile(p.CursorFile, content)
		}
		if saved = cursor; err != nil {
			p.Logger.Warn("the cursor of the alerts was not saved", "error", err)
		}
	}
}
