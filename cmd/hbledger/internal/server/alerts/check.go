package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

var errRenewed = fmt.Errorf("%w: the stream of alerts was damaged, and is being filled anew; ask again", apiv1.ErrUnavailable)

// checks is what a [Publisher] knows of the stream's health. JetStream drops what it cannot read and tells no reader, so
// a loss is found by counting, and damage that the server has not met yet by reading its files. Either way the stream is
// made anew, and filled from the ledger.
type checks struct {
	// mu is held for a check, and while alerts are deleted.
	mu sync.Mutex
	// saved is what the cursor's file should hold, and written what it does.
	saved   savedCursor
	written []byte
	unsaved bool
	// held are the sequences up to heldUpTo that the files had at their last check. filesRead says that there was one.
	held      []uint64
	heldUpTo  uint64
	filesRead atomic.Bool
}

type savedCursor struct {
	Version int `json:"version"`
	// Stream is the stream's ID. One that is made anew is filled anew.
	Stream  int64  `json:"stream"`
	Records uint64 `json:"records"`
	// First, Last and Held are as in [broker.AlertsState]. Erasing says that alerts may have been deleted since.
	First   uint64 `json:"first,omitzero"`
	Last    uint64 `json:"last,omitzero"`
	Held    uint64 `json:"held,omitzero"`
	Erasing bool   `json:"erasing,omitzero"`
	Shared  bool   `json:"shared,omitzero"`
	// Faults are those that the stream has not taken yet.
	Faults []apiv1.Alert `json:"faults,omitempty"`
}

// readCursor returns the zero cursor in any doubt, which costs a replay and repeats nothing.
func readCursor(path string) (saved savedCursor, content []byte) {
	content, err := datadir.ReadJSON(path)
	if err != nil || datadir.Unmarshal(content, &saved) != nil {
		return savedCursor{}, nil
	}
	return saved, content
}

// LastSequence returns the last sequence that the stream was seen to have, by the publisher with this cursor file.
func LastSequence(cursorFile string) uint64 {
	saved, _ := readCursor(cursorFile)
	return saved.Last
}

func (p *Publisher) loadCursor() {
	saved, content := readCursor(p.CursorFile)
	if saved.Stream == p.Stream.ID() && saved.Records <= p.Ledger.Size() {
		p.cursor.Store(saved.Records)
	}
	p.checks.saved, p.checks.written, p.faults = saved, content, saved.Faults
	p.streamID.Store(p.Stream.ID())
	p.writer.streamID = p.Stream.ID()
}

func (p *Publisher) saveCursor() error {
	c := &p.checks
	p.mu.Lock()
	c.saved.Version, c.saved.Faults = datadir.FileVersion, p.faults
	p.mu.Unlock()
	content, err := json.Marshal(c.saved)
	if err == nil && !slices.Equal(content, c.written) {
		if err = datadir.WriteJSON(p.CursorFile, content); err == nil {
			c.written = content
		}
	}
	return err
}

// checkAndSave counts the stream's alerts and saves the cursor, unless a longer check or an erasure is under way.
func (p *Publisher) checkAndSave(ctx context.Context) {
	if !p.checks.mu.TryLock() {
		return
	}
	defer p.checks.mu.Unlock()
	_ = p.count(ctx) // a stream that does not answer holds up the alerts too, which is logged
	err := p.saveCursor()
	if err != nil && !p.checks.unsaved {
		p.Logger.Warn("the cursor of the alerts was not saved", "error", err)
	}
	p.checks.unsaved = err != nil
}

// count compares the stream with what it held before, and renews it if alerts are missing that nobody has deleted.
func (p *Publisher) count(ctx context.Context) error {
	streamID, cursor := p.streamID.Load(), p.Cursor() // first, so that the stream holds all that they say
	before := &p.checks.saved
	now, err := p.Stream.State(ctx)
	switch {
	case errors.Is(err, broker.ErrNoStream):
		return p.renew(ctx, errors.New("the stream of alerts is gone"))
	case err != nil:
		return err
	case now.ID != before.Stream:
		if before.Last > 0 && before.Shared == p.Stream.Shared() { // and not a move to or from a cluster
			p.raiseRenewed(errors.New("the stream of alerts was lost"))
		}
	case now.Last < before.Last && !p.Stream.Shared():
		return p.renew(ctx, fmt.Errorf("%w: it has lost its newest", broker.ErrAlertsDamaged))
	case before.Last > 0 && !before.Erasing && !p.Stream.Shared() && hasLost(before, now): // on a cluster other replicas erase
		return p.renew(ctx, fmt.Errorf("%w: it has lost some", broker.ErrAlertsDamaged))
	}
	if streamID != now.ID || streamID != p.streamID.Load() {
		cursor = 0
		p.Wake()
	}
	*before = savedCursor{Stream: now.ID, Records: cursor, First: now.First, Last: now.Last, Held: now.Held, Shared: p.Stream.Shared()}
	return nil
}

// hasLost reports whether more alerts are gone than before, other than the oldest of a full stream.
func hasLost(before *savedCursor, now broker.AlertsState) bool {
	holes := func(first, last, held uint64) uint64 { return last + 1 - max(first, 1) - held }
	return now.Last-now.Held > before.Last-before.Held &&
		(!now.Full || holes(now.First, now.Last, now.Held) > holes(before.First, before.Last, before.Held))
}

func (p *Publisher) renew(ctx context.Context, cause error) error {
	c := &p.checks
	now, _ := p.Stream.State(ctx) // zero if it is gone
	// From here on, a kill leads to a replay.
	c.saved.Records, c.saved.Last = 0, max(c.saved.Last, now.Last)
	if err := p.saveCursor(); err != nil {
		return err
	}
	if err := p.Stream.Renew(ctx, c.saved.Last); err != nil {
		return fmt.Errorf("%w, and was not made anew: %w", cause, err)
	} else if p.Stream.ID() == c.saved.Stream { // a server of a cluster had not caught up, and the stream is there
		return nil
	}
	c.saved, c.held, c.heldUpTo = savedCursor{Stream: p.Stream.ID(), Last: c.saved.Last, Shared: p.Stream.Shared(), Erasing: true}, nil, 0
	p.raiseRenewed(cause)
	return nil
}

func (p *Publisher) raiseRenewed(cause error) {
	p.RaiseFault("damagedAlerts", fmt.Sprintf("%v. The findings' alerts are made again from the ledger, with the same ids and new cursors; earlier faults are only in the log. Check the disk, and that each NATS consumer is still there", cause))
}

// CheckFiles reads the embedded broker's files of alerts, and renews a stream that is damaged. With once, it does nothing
// if they have been read before.
func (p *Publisher) CheckFiles(ctx context.Context, once bool) error {
	if once && p.checks.filesRead.Load() {
		return nil
	}
	p.checks.mu.Lock()
	defer p.checks.mu.Unlock()
	if once && p.checks.filesRead.Load() {
		return nil
	}
	return p.checkFiles(ctx)
}

func (p *Publisher) checkFiles(ctx context.Context) error {
	if p.Stream.Shared() {
		return nil
	} else if err := p.count(ctx); err != nil {
		return err
	}
	held, last, err := p.Stream.CheckFiles(ctx)
	if errors.Is(err, broker.ErrAlertsDamaged) {
		err = p.renew(ctx, err)
	} else if err == nil {
		p.checks.held, p.checks.heldUpTo = held, last
	}
	if err == nil {
		p.checks.filesRead.Store(true)
	}
	return err
}

// CheckGap is [Feed.CheckGap]. It reads the files only if the last check of them does not account for the gap.
func (p *Publisher) CheckGap(ctx context.Context, from, to uint64) error {
	if p.Stream.Shared() {
		return nil
	}
	c := &p.checks
	c.mu.Lock()
	defer c.mu.Unlock()
	accounted := func(from uint64) bool {
		at, _ := slices.BinarySearch(c.held, from)
		return from > to || to <= c.heldUpTo && (at == len(c.held) || c.held[at] > to)
	}
	if accounted(from) {
		return nil
	} else if err := p.count(ctx); err != nil || accounted(max(from, c.saved.First)) {
		return err
	}
	return p.checkFiles(ctx)
}
