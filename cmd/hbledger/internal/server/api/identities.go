package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/events"
)

// Issued is a new identity. Its token is shown this once.
type Issued struct {
	events.Sender
	Token string `json:"token"`
	// Notice says what is left to do, if anything is.
	Notice string `json:"notice,omitempty"`
}

// Revoked is an identity whose token has ended.
type Revoked struct {
	identity.Identity
	Notice string `json:"notice,omitempty"`
}

func (c *call) identityNotice() string {
	if c.service.Clustered() {
		return "This holds for HTTP now, and for NATS once the servers have reloaded a new `hbledger cluster config`, twice."
	}
	return ""
}

func getWhoami(c *call) error { return c.answer(c.sender) }

func getIdentities(c *call) error {
	return c.answer(List[identity.Identity]{Items: c.service.Identities.List()})
}

func postIdentity(c *call) error {
	var sender events.Sender
	if err := c.decode(&sender); err != nil {
		return err
	}
	token, err := c.service.AddSender(c.ctx, sender)
	if err != nil {
		return err
	}
	return c.answer(Issued{sender, token, c.identityNotice()})
}

func deleteIdentity(c *call) error {
	revoked, err := c.service.Revoke(c.r.PathValue("name"))
	if err != nil {
		return err
	}
	return c.answer(Revoked{revoked, c.identityNotice()})
}
