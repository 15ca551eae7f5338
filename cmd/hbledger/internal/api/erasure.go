package api

import (
	"context"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/events"
)

// Strays have routes of their own, so that no empty name can mean them by mistake.
var erasureRoutes = []route{
	{"GET /v1/runs/{run}/erasure", operators, getErasure},
	{"POST /v1/runs/{run}/erasure", operators, postErasure},
	{"GET /v1/strays/erasure", operators, getErasure},
	{"POST /v1/strays/erasure", operators, postErasure},

	{"GET /v1/holds", auditors, getHolds},
	{"POST /v1/holds", operators, postHold},
	{"POST /v1/holds/release", operators, postRelease},
}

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
	erasure, err := c.service.PlanErasure(c.ctx, c.r.PathValue("run"))
	if err != nil {
		return err
	}
	return c.answer(erasure)
}

func postErasure(c *call) error {
	var request NewErasure
	if err := c.decode(&request); err != nil {
		return err
	}
	erasure, err := c.service.Erase(c.ctx, c.sender, c.r.PathValue("run"), request.Reason)
	if err != nil {
		return err
	}
	return c.answer(erasure)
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
	hold, err := change(c.ctx, c.sender, request.Run, request.Reason)
	if err != nil {
		return err
	}
	return c.answer(hold)
}
