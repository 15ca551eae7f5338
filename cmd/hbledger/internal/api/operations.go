package api

import (
	"io"
	"net/http"
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/identity"
)

var operationRoutes = []route{
	{"GET /v1/status", auditors, getStatus},
	{"GET /v1/backup", operators, getBackup},
	{"POST /v1/epoch", operators, postEpoch},
}

func getStatus(c *call) error { return c.answer(c.service.Status(c.ctx)) }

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
	epoch, err := c.service.PublishEpoch(c.ctx, request.Heads)
	if err != nil {
		return err
	}
	return c.answer(epoch)
}
