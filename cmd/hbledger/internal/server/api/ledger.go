package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
)

func getHead(c *call) error {
	if err := c.service.Sealer.WaitSealed(c.ctx); err != nil {
		return err
	}
	head, err := c.service.Ledger.Head()
	if err != nil {
		return err
	}
	return c.answerBytes(plainText, head)
}

func postVerify(c *call) error {
	var request apiv1.VerifyRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	return c.reply(query.Verify(c.ctx, c.service.Ledger, request, nil))
}
