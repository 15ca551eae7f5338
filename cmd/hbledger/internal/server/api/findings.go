package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/events"
)

func getFindings(c *call, reader query.Reader) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	return answerRows(c, reader.Findings(filter), writeItem)
}

func getFinding(c *call, reader query.Reader) error {
	return c.reply(reader.Finding(c.r.PathValue("id")))
}

func postAcknowledgement(c *call) error {
	var word events.FindingAcknowledged
	if err := c.decode(&word); err != nil {
		return err
	}
	word.Finding = c.r.PathValue("id")
	return c.reply(c.service.Decisions.Acknowledge(c.ctx, c.sender, word))
}
