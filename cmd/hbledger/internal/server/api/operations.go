package api

import (
	"io"
	"net/http"
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// getBackup gives signing keys only to whoever holds the data directory, and so could read them there.
func getBackup(c *call) error {
	var failed error
	withKeys := c.sender == apiv1.Operator
	if parameter(c, &failed, "keys", &withKeys, strconv.ParseBool); failed != nil {
		return failed
	}
	if withKeys && c.sender != apiv1.Operator {
		return refuse(http.StatusForbidden, "signing keys are not sent to a token's holder; run `hbledger backup` on the data directory")
	}
	return c.stream("application/zip", func(w io.Writer) error { return c.service.Acts.Backup(c.ctx, w, withKeys) })
}

func postEpoch(c *call) error {
	var request apiv1.EpochRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.reply(c.service.Consumer.PublishEpoch(c.ctx, request.Heads))
}

func postRebuild(c *call) error {
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	if err := c.service.Projector.Rebuild(c.ctx); err != nil {
		return err
	}
	return c.answer(apiv1.Rebuilt{Records: c.service.Projections.Cursor()})
}
