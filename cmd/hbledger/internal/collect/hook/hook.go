// Package hook is what runs when an agent calls one of hbledger's hooks. It records the call through the spool, and if it
// enforces, judges a call before that runs.
package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// sendBudget is how long a hook may spend on a server before it leaves the rest to a process of its own.
const sendBudget = 12 * time.Millisecond

// Options are a hook's flags.
type Options struct {
	// Runtime names the agent. If it is empty, the input tells.
	Runtime string
	// Declare is a declaration's file, or empty for the default.
	Declare string
	Enforce bool
}

// Ledger is a hook's way to its ledger.
type Ledger struct {
	Spool hookspool.Spool
	// Remote says that the ledger is a server's, and Idle that it is in a data directory that no service holds.
	Remote, Idle bool
	// Connect calls use with a client. It fails if there is no ledger.
	Connect func(ctx context.Context, use func(*client.Client) error) error
	// Terms returns a session's terms, if Connect has opened the ledger in this process.
	Terms func(session string) (hookspool.Terms, bool)
	// Create makes the data directory's ledger if there is none, so that commands that only read find the call.
	Create func(context.Context) error
	// FlushInBackground starts a process that drains the spool to the server.
	FlushInBackground func() error
	Note              func(format string, args ...any)
}

// Run handles one event of an agent's, and writes any answer to out. It also says whether its failure must refuse a call.
func Run(ctx context.Context, options Options, ledger Ledger, in io.Reader, out io.Writer) (refuses bool, err error) {
	payload, err := adapter.ReadPayload(in)
	agent := agents.OfHook(payload)
	if err == nil && options.Runtime != "" {
		agent, err = agents.Named(options.Runtime)
	}
	if err != nil {
		return options.Enforce, err
	}
	hook, err := agent.Hooks.Read(payload, time.Now().UTC())
	if err != nil || hook == nil {
		return options.Enforce, err
	}
	refuses = options.Enforce && hook.Proposed != nil
	if !refuses && (hook.Proposed != nil || hook.Session.Open && len(hook.Session.Calls) == 0) {
		return false, nil // nothing has happened
	}
	for _, call := range hook.Session.Calls {
		call.ID = cmp.Or(call.ID, transcript.MadeUpPrefix+rand.Text())
	}
	entry := hookspool.Entry{Session: hook.Session}
	var declareErr error
	if entry.Declaration, declareErr = input.ReadDeclaration(options.Declare); refuses {
		if declareErr != nil {
			return true, declareErr
		}
		return true, attempt{ledger, agent, entry, hook.Proposed}.enforce(ctx, out)
	}
	// The call is recorded even so: a run under the default declaration is better than none.
	return false, errors.Join(declareErr, ledger.record(ctx, entry))
}

// record puts an entry in the spool, from where the directory's service or its next command takes it.
func (l Ledger) record(ctx context.Context, entry hookspool.Entry) error {
	if err := l.Spool.Put(entry); err != nil {
		return err
	} else if l.Remote {
		return l.Connect(ctx, func(c *client.Client) error { return l.sendSoon(ctx, c) })
	}
	return l.Create(ctx)
}

// sendSoon drains the spool to a server, without holding the agent up. If the server is down, a later hook does.
func (l Ledger) sendSoon(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, sendBudget)
	defer cancel()
	s, err := sender.New(ctx, c)
	if err == nil {
		err = l.Spool.Drain(s.Ledger(ctx, l.Note))
	}
	switch refusal := new(client.Error); {
	case errors.As(err, &refusal) && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests:
		return fmt.Errorf("the call waits in %s: %w", l.Spool, err)
	case err == nil || ctx.Err() == nil:
		return nil
	}
	return l.FlushInBackground()
}
