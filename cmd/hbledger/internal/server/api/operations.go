package api

import (
	"io"
	"net/http"
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// getBackup gives signing keys only to whoever holds the data directory, and so could read them there.
func getBackup(c *call) (err error) {
	withKeys := c.sender == apiv1.Operator
	if parameter(c, &err, "keys", &withKeys, strconv.ParseBool); err != nil {
		return err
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

func getHealth(c *call) error { return c.answerBytes(plainText, []byte("ok\n")) }

// getReady needs no token, so it keeps the cause to itself.
func getReady(c *call) error {
	if c.service.Guard.Halted() != nil {
		return refuse(http.StatusServiceUnavailable, "ingest has stopped; the service's log says why")
	} else if len(c.service.Status.Stuck()) > 0 {
		return refuse(http.StatusServiceUnavailable, "a part of the pipeline has stopped advancing; `hbledger status` says which")
	}
	return getHealth(c)
}

func getMetrics(c *call) error {
	c.service.Status.Scrape(c.ctx).ServeHTTP(c.w, c.r)
	return nil
}

func getStatus(c *call) error { return c.answer(c.service.Status.Status(c.ctx)) }

func getProgress(c *call) error {
	projected := c.service.Projections.Cursor()
	return c.answer(apiv1.Progress{Records: c.service.Ledger.Size(), Projected: projected})
}
