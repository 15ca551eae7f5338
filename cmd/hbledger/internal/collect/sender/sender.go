// Package sender is how the collectors call a ledger: through its /v1 routes, as a runtime.
package sender

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// Sender calls a ledger as a runtime: the token's own, or for an admin the runtime "local".
type Sender struct {
	*client.Client
	Runtime events.Sender
	query   url.Values
}

// New asks the ledger whose token the client has.
func New(ctx context.Context, c *client.Client) (Sender, error) {
	who, err := c.WhoAmI(ctx)
	s := Sender{Client: c, Runtime: who}
	if s.Runtime.Role == events.Admin {
		s.Runtime, s.query = apiv1.Local, url.Values{"as": {apiv1.Local.Name}}
	}
	return s, err
}

// Check fails unless the client may record runs.
func Check(ctx context.Context, c *client.Client) error {
	s, err := New(ctx, c)
	if err == nil && s.Runtime.Role != events.Runtime {
		err = fmt.Errorf("%s has the role %s; hooks need a runtime's token", s.Runtime.Name, s.Runtime.Role)
	}
	return err
}

// Submit returns once every event of a message has its receipt.
func (s Sender) Submit(ctx context.Context, message []byte) ([]events.Receipt, error) {
	var answer events.Receipts
	err := s.Call(ctx, http.MethodPost, client.Path(s.query, "events"), message, &answer)
	return answer.Receipts, err
}

// Send returns once one event has its receipt.
func (s Sender) Send(ctx context.Context, event events.Event) error {
	message, err := event.MarshalJSON()
	if err == nil {
		_, err = s.Submit(ctx, message)
	}
	return err
}

// Recorded asks which of the IDs the runtime's run has from one source, or with none, for all that it has.
func (s Sender) Recorded(ctx context.Context, subject, source string, ids []string) (recorded apiv1.Recorded, err error) {
	if ids == nil {
		err = s.Get(ctx, client.Path(url.Values{"subject": {subject}, "source": {source}}, "calls"), &recorded)
		return recorded, err
	}
	const idsAtOnce = 4096
	var held []string
	for some := range slices.Chunk(ids, idsAtOnce) {
		recorded = apiv1.Recorded{}
		if err := s.Call(ctx, http.MethodPost, client.Path(nil, "calls"), apiv1.CallsQuestion{Subject: subject, Source: source, IDs: some}, &recorded); err != nil {
			return recorded, err
		}
		held = append(held, recorded.IDs...)
	}
	recorded.IDs = held
	return recorded, nil
}

// HasFromOtherSource reports whether the ledger has the runtime's run, and none of its events from this source.
func (s Sender) HasFromOtherSource(ctx context.Context, subject, source string) (bool, error) {
	recorded, err := s.Recorded(ctx, subject, source, nil)
	if err != nil || len(recorded.IDs) > 0 {
		return false, err
	}
	_, err = s.Summary(ctx, recorded.Run)
	if client.Refused(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// EventsFrom returns, by subject, the events that some of the runtime's runs have from one source.
func (s Sender) EventsFrom(ctx context.Context, source string, subjects []string) (map[string][][]byte, error) {
	const subjectsAtOnce = 1024
	stored := map[string][][]byte{}
	for some := range slices.Chunk(subjects, subjectsAtOnce) {
		var answer apiv1.List[apiv1.StoredEvents]
		if err := s.Call(ctx, http.MethodPost, client.Path(nil, "events", "stored"), apiv1.Subjects{Subjects: some, Source: source}, &answer); err != nil {
			return nil, err
		}
		for _, run := range answer.Items {
			stored[run.Subject] = run.Events
		}
	}
	return stored, nil
}

// Ledger returns the ledger behind the client, for a spool to drain to.
func (s Sender) Ledger(ctx context.Context, note func(format string, args ...any)) hookspool.Ledger {
	return hookspool.Ledger{
		Recorded: func(session *transcript.Session, ids []string) (apiv1.Recorded, error) {
			return s.Recorded(ctx, session.ID, session.Runtime, ids)
		},
		Submit: func(message []byte) error {
			_, err := s.Submit(ctx, message)
			return err
		},
		Damaged: func(path string) { note("A hook's call cannot be read, and is set aside as %s.", path) },
	}
}
