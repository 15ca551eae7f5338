package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// runtime is the one whose runs an adapter asks about. An admin asks for the one that it may send as.
func (c *call) runtime() events.Sender {
	if c.sender.Role == events.Admin {
		return apiv1.Local
	}
	return c.sender
}

// getCalls tells an adapter all that a run has from its source.
func getCalls(c *call) error {
	return answerCalls(c, apiv1.CallsQuestion{Subject: c.query.Get("subject"), Source: c.query.Get("source")})
}

func postCalls(c *call) error {
	var question apiv1.CallsQuestion
	if err := c.decode(&question); err != nil {
		return err
	}
	return answerCalls(c, question)
}

func answerCalls(c *call, question apiv1.CallsQuestion) error {
	if question.Subject == "" || question.Source == "" {
		return apiv1.Invalid("give the subject and the source of the run's events")
	}
	read := func() error { return c.reply(c.service.Hooks.Recorded(c.ctx, c.runtime(), question)) }
	if question.IDs != nil { // which costs the same however long the run is, and must not keep a hook waiting
		return read()
	}
	return c.readRecords(read)
}

func getTerms(c *call) error {
	subject := c.query.Get("subject")
	if subject == "" {
		return apiv1.Invalid("give the run's subject")
	}
	terms, err := c.service.Hooks.Terms(c.ctx, c.runtime().Run(subject))
	if digest := c.query.Get("callDigest"); err == nil && digest != "" {
		terms.Approval, err = c.service.Hooks.Approval(terms.Run, digest, c.query.Get("call"))
	}
	return c.reply(terms, err)
}
