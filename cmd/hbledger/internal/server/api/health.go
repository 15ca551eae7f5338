package api

import (
	"net/http"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

func getHealth(c *call) error { return c.answerBytes(plainText, []byte("ok\n")) }

// getReady needs no token, so it keeps the cause to itself.
func getReady(c *call) error {
	if c.service.Guard.Halted() != nil {
		return refuse(http.StatusServiceUnavailable, "ingest has stopped; the service's log says why")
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
