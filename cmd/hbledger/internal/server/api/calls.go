package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// getCalls tells an adapter what a run has from its source. An admin asks for the runtime that it may send as.
func getCalls(c *call) error {
	subject, source := c.query.Get("subject"), c.query.Get("source")
	if subject == "" || source == "" {
		return apiv1.Invalid("give the subject and the source of the run's events")
	}
	runtime := c.sender
	if runtime.Role == events.Admin {
		runtime = apiv1.Local
	}
	return c.reply(c.service.Hooks.Recorded(c.ctx, runtime.Run(subject), source))
}
