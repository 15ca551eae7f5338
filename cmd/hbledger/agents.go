package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/identity"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/transcript"
)

// spool returns the hooks' spool for the ledger that the flags name.
func (a *app) spool() (hookspool.Spool, error) {
	dir, err := a.dir()
	return hookspool.For(dir, a.serverURL()), err
}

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
		r.runtime, r.query = identity.Local, url.Values{"as": {identity.Local.Name}}
	}
	return r, err
}

func (r runtimeClient) submit(ctx context.Context, message []byte) ([]events.Receipt, error) {
	var answer events.Receipts
	err := r.Call(ctx, http.MethodPost, client.Path(r.query, "events"), message, &answer)
	return answer.Receipts, err
}

// drainTo returns the ledger behind a client, for a spool to drain to.
func (a *app) drainTo(ctx context.Context, r runtimeClient) hookspool.Ledger {
	return hookspool.Ledger{
		Recorded: func(s *transcript.Session) (recorded hookspool.Recorded, err error) {
			err = r.Get(ctx, client.Path(url.Values{"subject": {s.ID}, "source": {s.Runtime}}, "calls"), &recorded)
			return recorded, err
		},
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

// serverURL is empty if the command is for a data directory.
func (a *app) serverURL() string {
	if a.data == "" && a.server == "" {
		return os.Getenv("HBLEDGER_SERVER")
	}
	return a.server
}
