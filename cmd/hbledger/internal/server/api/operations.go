package api

import (
	"io"
	"net/http"
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
)

// getBackup gives signing keys only to whoever holds the data directory, and so could read them there.
func getBackup(c *call) error {
	var failed error
	withKeys := c.sender == identity.Operator
	if parameter(c, &failed, "keys", &withKeys, strconv.ParseBool); failed != nil {
		return failed
	}
	if withKeys && c.sender != identity.Operator {
		return refuse(http.StatusForbidden, "signing keys are not sent to a token's holder; run `hbledger backup` on the data directory")
	}
	return c.stream("application/zip", func(w io.Writer) error { return c.service.Backup(c.ctx, w, withKeys) })
}

// EpochRequest lists signed heads that the ledger must extend.
type EpochRequest struct {
	Heads []string `json:"heads,omitempty"`
}

func postEpoch(c *call) error {
	var request EpochRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.reply(c.service.PublishEpoch(c.ctx, request.Heads))
}

// Rebuilt is the answer to a rebuild.
type Rebuilt struct {
	Records uint64 `json:"records"`
}

func postRebuild(c *call) error {
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	if err := c.service.Rebuild(c.ctx); err != nil {
		return err
	}
	return c.answer(Rebuilt{c.service.Projections.Cursor()})
}
