package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

func getWhoami(c *call) error { return c.answer(c.sender) }

func getIdentities(c *call) error {
	return c.answer(apiv1.List[apiv1.Identity]{Items: c.service.Identities.List()})
}

func postIdentity(c *call) error {
	var sender events.Sender
	if err := c.decode(&sender); err != nil {
		return err
	}
	token, err := c.service.Acts.AddSender(c.ctx, c.sender, sender)
	if err != nil {
		return err
	}
	issued := apiv1.Issued{Sender: sender, Token: token}
	if c.service.Member != nil {
		issued.Notice = "This holds for HTTP now, and for NATS once the servers have reloaded a new `hbledger cluster config`, twice. Until then they know any earlier token of this name."
	}
	return c.answer(issued)
}

func deleteIdentity(c *call) error {
	return c.reply(c.service.Acts.Revoke(c.ctx, c.sender, c.r.PathValue("name")))
}

func postSignInLink(c *call) error {
	if c.api.SignInLink == nil {
		return apiv1.Conflict("the console is part of the service, and none is running; start `hbledger serve`")
	}
	return c.answer(c.api.SignInLink(c.sender, bearerToken(c.r)))
}
