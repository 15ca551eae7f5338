// Package hook is what runs when an agent calls one of hbledger's hooks.
//
// Before a call it spools the attempt, and if it enforces, judges the call and may wait for an approver. After the call it
// spools the outcome. At the end of a turn it completes the record from the new part of the transcript, since some calls
// fire no hook after them, and some none at all. Whatever goes wrong on the way is recorded as a loss.
package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// Options are a hook's flags.
type Options struct {
	// Runtime names the agent whose settings have the hook. If it is empty, the input tells.
	Runtime string
	// Declare is a declaration's file, or empty for the default.
	Declare string
	Enforce bool
	// Wait is how long a call waits for an approver, and Offline how long rules that a server gave stand in for it.
	Wait, Offline time.Duration
}

// Ledger is a hook's way to its ledger.
type Ledger struct {
	Spool hookspool.Spool
	// Remote says that the ledger is a server's. Otherwise HasLedger says that the data directory has one, and Idle that
	// no service holds it.
	Remote, HasLedger, Idle bool
	// Connect calls use with a client. It fails if there is no ledger.
	Connect func(ctx context.Context, use func(*client.Client) error) error
	// Create makes the data directory's ledger if there is none, so that commands that only read find the call.
	Create func(context.Context) error
	// Revision changes whenever the data directory's ledger may have, and is quick.
	Revision func() string
	// StartRetry starts a process that calls [Ledger.Retry].
	StartRetry func() error
	Note       func(format string, args ...any)
}

// handler handles one event.
type handler struct {
	Options
	Ledger
	*adapter.Hook
	agent *adapter.Agent
	now   time.Time
	// trimmed stands for the part of the call's input that was not kept.
	trimmed []byte
	// limits calls findLimits once.
	limits func() limits

	// state is saved if it ends up differing from loaded, and newCall is then added to the session's log.
	state   hookspool.State
	loaded  string
	newCall *transcript.Call
	// changedFolders are those of the call that was read last.
	changedFolders toolcall.ChangedFolders
	// declarationErr says why the declaration's file could not be read.
	declarationErr error
	// spooled says that there is a new entry to deliver, spooledCalls that it has more than a turn's end, and watched that
	// there is an attempt whose agent can be watched.
	spooled, spooledCalls, watched bool
}

// Run handles one event of an agent's, and writes any answer to out. It also says whether its failure must refuse a call.
func Run(ctx context.Context, options Options, ledger Ledger, in io.Reader, out io.Writer) (refuses bool, err error) {
	h := &handler{Options: options, Ledger: ledger}
	payload, trimmed, inputErr := readPayload(in)
	h.trimmed, h.now = trimmed, time.Now().UTC()
	if h.agent, err = agents.ForHook(options.Runtime, payload); err != nil {
		return options.Enforce, err
	}
	if h.agent.Hooks.FailureRefuses && !options.Enforce {
		defer func() {
			if err != nil {
				h.Note("hbledger: %v", err)
				err = nil
			}
		}()
	}
	if h.Hook, err = h.agent.Hooks.Read(payload); err != nil || inputErr != nil {
		err = cmp.Or(inputErr, err)
		return options.Enforce, errors.Join(err, h.recordUnreadable(ctx, payload, err))
	}
	if h.Event == adapter.Ignored {
		return false, nil
	}
	if !h.mayRefuse() {
		return false, h.run(ctx, out)
	}
	h.limits = sync.OnceValue(h.findLimits)
	return true, h.inTime(ctx, out, h.run)
}

func (h *handler) mayRefuse() bool { return h.Enforce && h.Event == adapter.BeforeCall }

func (h *handler) run(ctx context.Context, out io.Writer) error {
	if h.loadState(); h.leavesToOwnHooks() {
		return nil
	}
	err := h.handle(ctx, out)
	h.saveState()
	if deliveryErr := h.deliver(ctx); !h.mayRefuse() {
		return errors.Join(err, h.declarationErr, deliveryErr)
	} else if deliveryErr != nil { // what is spooled is safe, and an agent ignores the answer of a hook that fails
		h.Note("hbledger: %v", deliveryErr)
	}
	return err
}

func (h *handler) handle(ctx context.Context, out io.Writer) (err error) {
	// A panic's exit status is 2, which would refuse the call even if the hook only records.
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(fmt.Errorf("the hook failed: %v", cause), h.recordLoss("A hook failed on what the agent told it."))
		}
	}()
	switch h.Event {
	case adapter.Started:
		return nil
	case adapter.Resumed:
		h.resumed()
		return nil
	case adapter.BeforeCall:
		return h.beforeCall(ctx, out)
	case adapter.AfterCall:
		return h.afterCall()
	}
	return h.endTurn(ctx)
}

func (h *handler) recordLoss(message string) error {
	if h.state.Session == nil { // finding out more may be what has failed
		h.state.Session = h.Session
		defer func() { h.state.Session = nil }()
	}
	entry := h.newEntry()
	entry.Session.Lose("hook-"+rand.Text(), message, h.now)
	return h.put(entry)
}

// recordUnreadable records that an event was lost, with whatever its input still shows.
func (h *handler) recordUnreadable(ctx context.Context, payload gjson.Result, cause error) error {
	if !payload.IsObject() {
		return nil // no agent wrote this
	}
	if h.Hook == nil {
		id := cmp.Or(adapter.Name(adapter.Field(payload, "session_id", "sessionId")), hookspool.Unidentified)
		h.Hook = &adapter.Hook{Session: &transcript.Session{Runtime: h.agent.Name, ID: id}}
	}
	h.loadState()
	var err error
	if h.Event == adapter.AfterCall && gjson.Valid(h.Input.Raw) {
		err = h.afterCall()
	}
	message, _, _ := strings.Cut(cause.Error(), "\n")
	err = errors.Join(err, h.recordLoss("A hook could not read what the agent told it: "+message+"."))
	h.saveState()
	return errors.Join(err, h.deliver(ctx))
}

func (h *handler) put(entry hookspool.Entry) error {
	h.spooled = true // if only as a loss
	h.spooledCalls = h.spooledCalls || len(entry.Session.Calls)+len(entry.Session.Conditions) > 0
	return h.Spool.Put(entry)
}
