package api

import (
	"context"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

// NewErasure asks for an erasure.
type NewErasure struct {
	Reason string `json:"reason"`
}

// HoldChange asks for a legal hold, or for its release.
type HoldChange struct {
	// Run is a full name. Without one, the whole ledger is meant.
	Run    string `json:"run,omitempty"`
	Reason string `json:"reason"`
}

func getErasure(c *call) error {
	return c.reply(c.service.PlanErasure(c.ctx, c.r.PathValue("run")))
}

func postErasure(c *call) error {
	var request NewErasure
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.reply(c.service.Erase(c.ctx, c.sender, c.r.PathValue("run"), request.Reason))
}

func getHolds(c *call) error {
	holds, err := c.service.Holds(c.ctx)
	if err != nil {
		return err
	}
	return c.answer(List[*service.Hold]{Items: holds})
}

func postHold(c *call) error    { return changeHold(c, c.service.PlaceHold) }
func postRelease(c *call) error { return changeHold(c, c.service.ReleaseHold) }

func changeHold(c *call, change func(ctx context.Context, sender events.Sender, run, reason string) (*service.Hold, error)) error {
	var request HoldChange
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.reply(change(c.ctx, c.sender, request.Run, request.Reason))
}
