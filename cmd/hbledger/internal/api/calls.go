package api

import (
	"net/http"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/identity"
	"github.com/huoban-ledger/hbledger/events"
)

var callRoutes = []route{
	{pattern: "GET /v1/calls", roles: []events.Role{events.Runtime, events.Admin}, handle: getCalls},
}

// getCalls tells an adapter what a run has from its source. An admin asks for the runtime that it may send as.
func getCalls(c *call) error {
	subject, source := c.query.Get("subject"), c.query.Get("source")
	if subject == "" || source == "" {
		return refuse(http.StatusBadRequest, "give the subject and the source of the run's events")
	}
	runtime := c.sender
	if runtime.Role == events.Admin {
		runtime = identity.Local
	}
	recorded, err := c.service.Recorded(c.ctx, runtime.Run(subject), source)
	if err != nil {
		return err
	}
	return c.answer(recorded)
}
