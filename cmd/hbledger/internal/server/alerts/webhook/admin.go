package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
)

// Start says where deliveries begin.
type Start struct {
	// After is the cursor of an alert, or 0 for the oldest that is kept.
	After *uint64 `json:"after,omitzero,string"`
}

// startAt moves the cursor, if the admin gave one.
func (d *Dispatcher) startAt(ctx context.Context, e *endpoint, start Start, end uint64) (err error) {
	if start.After == nil {
		return nil
	}
	if *start.After > end {
		return fmt.Errorf("%w: the newest alert has the cursor %d", ErrInvalid, end)
	}
	e.Cursor, e.Skip = *start.After, alerts.Mark{}
	e.Mark, err = d.Feed.MarkAt(ctx, e.Cursor)
	return err
}

func unknown(name string) error {
	return fmt.Errorf("%w: %.64q; see `hbledger webhook list`", ErrUnknown, name)
}

// Add adds an endpoint, and returns it with its secret. Unless start says otherwise, it gets the alerts yet to come.
func (d *Dispatcher) Add(ctx context.Context, settings Settings, start Start) (Status, error) {
	if err := settings.check(); err != nil {
		return Status{}, err
	}
	end, err := d.Feed.End(ctx)
	if err != nil {
		return Status{}, err
	}
	start.After = cmp.Or(start.After, &end)
	added, err := d.change(ctx, settings.Name, func(old *endpoint) (*endpoint, error) {
		if old != nil {
			return nil, fmt.Errorf("%w: to replace it, run `hbledger webhook remove %s` first", ErrExists, old.Name)
		}
		e := &endpoint{Settings: settings, Created: time.Now().UTC(), Secret: newSecret(), Stream: d.Feed.Stream.Created, Progress: Progress{State: Active}}
		return e, d.startAt(ctx, e, start, end)
	})
	status := added.status(end)
	status.Secret = added.Secret
	return status, err
}

// Resume has an endpoint tried again at once, from its cursor or from another.
func (d *Dispatcher) Resume(ctx context.Context, name string, start Start) (Status, error) {
	return d.alter(ctx, name, func(e *endpoint, end uint64) (*endpoint, error) {
		e.activate()
		return e, d.startAt(ctx, e, start, end)
	})
}

// Remove removes an endpoint.
func (d *Dispatcher) Remove(ctx context.Context, name string) (Status, error) {
	return d.alter(ctx, name, func(*endpoint, uint64) (*endpoint, error) { return nil, nil })
}

func (d *Dispatcher) alter(ctx context.Context, name string, edit func(e *endpoint, end uint64) (*endpoint, error)) (Status, error) {
	end, err := d.Feed.End(ctx)
	if err != nil {
		return Status{}, err
	}
	changed, err := d.change(ctx, name, func(e *endpoint) (*endpoint, error) {
		if e == nil {
			return nil, unknown(name)
		}
		return edit(e, end)
	})
	return changed.status(end), err
}

// endpoints returns them as they stand, and saves nothing.
func (d *Dispatcher) endpoints(ctx context.Context) ([]endpoint, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	stored, _, _, err := d.load(ctx)
	return stored.Endpoints, err
}

// List returns the endpoints, oldest first.
func (d *Dispatcher) List(ctx context.Context) ([]Status, error) {
	endpoints, err := d.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	end, err := d.Feed.End(ctx)
	list := make([]Status, len(endpoints))
	for i, e := range endpoints {
		list[i] = e.status(end)
	}
	return list, err
}

// Tested is what came of a test.
type Tested struct {
	Delivered bool   `json:"delivered"`
	Error     string `json:"error,omitempty"`
}

// Test posts an alert that is about nothing, whatever the endpoint's filter and state, and changes neither.
func (d *Dispatcher) Test(ctx context.Context, name, origin string) (Tested, error) {
	endpoints, err := d.endpoints(ctx)
	if err != nil {
		return Tested{}, err
	}
	at := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.Name == name })
	if at < 0 {
		return Tested{}, unknown(name)
	}
	if err := post(ctx, d.client, &endpoints[at], alerts.NewTest("test-"+rand.Text(), origin)); err != nil {
		return Tested{Error: err.Error()}, nil //nolint:nilerr // the failure is the result
	}
	return Tested{Delivered: true}, nil
}
