package api

import (
	"context"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

func getErasure(c *call) error {
	return c.reply(c.service.Eraser.Plan(c.ctx, c.r.PathValue("run")))
}

func postErasure(c *call) error {
	var request apiv1.NewErasure
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.reply(c.service.Eraser.Erase(c.ctx, c.sender, c.r.PathValue("run"), request.Reason))
}

func getHolds(c *call) error {
	holds, err := c.service.Eraser.Holds(c.ctx)
	return c.reply(apiv1.List[*apiv1.Hold]{Items: holds}, err)
}

func postHold(c *call) error    { return changeHold(c, c.service.Eraser.PlaceHold) }
func postRelease(c *call) error { return changeHold(c, c.service.Eraser.ReleaseHold) }

func changeHold(c *call, change func(ctx context.Context, sender events.Sender, run, reason string) (*apiv1.Hold, error)) error {
	var request apiv1.HoldChange
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.reply(change(c.ctx, c.sender, request.Run, request.Reason))
}
