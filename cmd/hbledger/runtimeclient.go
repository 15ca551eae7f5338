package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// runtimeClient calls a ledger as a runtime: the token's own, or for an admin the runtime "local".
type runtimeClient struct {
	*client.Client
	runtime events.Sender
	query   url.Values
}

func asRuntime(ctx context.Context, c *client.Client) (runtimeClient, error) {
	r := runtimeClient{Client: c}
	err := c.Get(ctx, client.Path(nil, "whoami"), &r.runtime)
	if r.runtime.Role == events.Admin {
		r.runtime, r.query = apiv1.Local, url.Values{"as": {apiv1.Local.Name}}
	}
	return r, err
}

func (r runtimeClient) submit(ctx context.Context, message []byte) ([]events.Receipt, error) {
	var answer events.Receipts
	err := r.Call(ctx, http.MethodPost, client.Path(r.query, "events"), message, &answer)
	return answer.Receipts, err
}

func (r runtimeClient) recorded(ctx context.Context, subject, source string) (recorded apiv1.Recorded, err error) {
	err = r.Get(ctx, client.Path(url.Values{"subject": {subject}, "source": {source}}, "calls"), &recorded)
	return recorded, err
}

// hasOtherwise reports whether the ledger has the runtime's run, and none of its events from this source.
func (r runtimeClient) hasOtherwise(ctx context.Context, subject, source string) (bool, error) {
	recorded, err := r.recorded(ctx, subject, source)
	if err != nil || len(recorded.IDs) > 0 {
		return false, err
	}
	err = r.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewSummary}}, "runs", recorded.Run), new(projections.Summary))
	if refusedAs(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// drainTo returns the ledger behind a client, for a spool to drain to.
func (a *app) drainTo(ctx context.Context, r runtimeClient) hookspool.Ledger {
	return hookspool.Ledger{
		Recorded: func(s *transcript.Session) (apiv1.Recorded, error) { return r.recorded(ctx, s.ID, s.Runtime) },
		Submit: func(message []byte) error {
			_, err := r.submit(ctx, message)
			return err
		},
		Damaged: func(path string) { a.status.Note("A hook's call cannot be read, and is set aside as %s.", path) },
	}
}

// checkRuntime fails unless the session may record runs.
func checkRuntime(ctx context.Context, s session) error {
	r, err := asRuntime(ctx, s.Client)
	if err == nil && r.runtime.Role != events.Runtime {
		err = fmt.Errorf("%s has the role %s; hooks need a runtime's token", r.runtime.Name, r.runtime.Role)
	}
	return err
}
