package api

import "net/http"

func getHealth(c *call) error { return c.answerBytes(plainText, []byte("ok\n")) }

// getReady needs no token, so it keeps the cause to itself.
func getReady(c *call) error {
	if c.service.Halted() != nil {
		return refuse(http.StatusServiceUnavailable, "ingest has stopped; the service's log says why")
	}
	return getHealth(c)
}

func getMetrics(c *call) error {
	c.service.Metrics(c.ctx).ServeHTTP(c.w, c.r)
	return nil
}

func getStatus(c *call) error { return c.answer(c.service.Status(c.ctx)) }

// Progress says how far the projections have followed the ledger.
type Progress struct {
	Records   uint64 `json:"records"`
	Projected uint64 `json:"projected"`
}

func getProgress(c *call) error {
	projected := c.service.Projections.Cursor()
	return c.answer(Progress{c.service.Ledger.Size(), projected})
}
