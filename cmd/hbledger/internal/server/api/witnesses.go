package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
)

func getCosignedHead(c *call) error {
	head := c.service.Witnesses.Best()
	if head == nil {
		return apiv1.NotFound("no witness has cosigned a head yet; see `hbledger witness list`")
	}
	return c.answerBytes(plainText, head)
}

func getWitnesses(c *call) error {
	return c.answer(apiv1.List[apiv1.WitnessStatus]{Items: c.service.Witnesses.List()})
}

func postWitness(c *call) error {
	var request apiv1.WitnessRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := c.service.Witnesses.Add(c.ctx, request.URL, request.Key); err != nil {
		return err
	}
	return postSubmission(c)
}

func deleteWitness(c *call) error {
	return c.reply(c.service.Witnesses.Remove(c.ctx, c.r.PathValue("name")))
}

func postSubmission(c *call) error {
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	if _, err := c.service.Witnesses.Submit(c.ctx, witness.All); err != nil {
		return err
	}
	return getWitnesses(c)
}
