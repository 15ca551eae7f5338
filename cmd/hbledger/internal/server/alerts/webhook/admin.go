package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
)

// startAt moves the cursor, if the admin gave one. That also gives up on the alerts that were set aside.
func (d *Dispatcher) startAt(ctx context.Context, e *endpoint, start apiv1.WebhookStart, end uint64) (err error) {
	if start.After == nil {
		return nil
	}
	if *start.After > end {
		return fmt.Errorf("%w: the newest alert has the cursor %d", errInvalid, end)
	}
	e.Cursor, e.Skip, e.SetAside = *start.After, apiv1.AlertMark{}, nil
	e.Mark, err = d.Feed.MarkAt(ctx, e.Cursor)
	return err
}

func unknown(name string) error {
	return fmt.Errorf("%w: %.64q; see `hbledger webhook list`", errUnknown, name)
}

// Add adds an endpoint, and returns it with its secret. Unless start says otherwise, it gets the alerts yet to come.
func (d *Dispatcher) Add(ctx context.Context, settings apiv1.WebhookSettings, start apiv1.WebhookStart) (apiv1.WebhookStatus, error) {
	if err := checkSettings(&settings); err != nil {
		return apiv1.WebhookStatus{}, err
	}
	end, err := d.Feed.End(ctx)
	if err != nil {
		return apiv1.WebhookStatus{}, err
	}
	start.After = cmp.Or(start.After, &end)
	added, err := d.change(ctx, settings.Name, func(old *endpoint) (*endpoint, error) {
		if old != nil {
			return nil, fmt.Errorf("%w: to replace it, run `hbledger webhook remove %s` first", errExists, old.Name)
		}
		e := &endpoint{WebhookSettings: settings, Created: time.Now().UTC(), Secret: newSecret(), Stream: d.Feed.Stream.ID(), WebhookProgress: apiv1.WebhookProgress{State: apiv1.WebhookActive}}
		return e, d.startAt(ctx, e, start, end)
	})
	status := added.status(end)
	status.Secret = added.Secret
	return status, err
}

// Resume has an endpoint tried again at once, from its cursor or from another.
func (d *Dispatcher) Resume(ctx context.Context, name string, start apiv1.WebhookStart) (apiv1.WebhookStatus, error) {
	return d.changeExisting(ctx, name, func(e *endpoint, end uint64) (*endpoint, error) {
		e.activate()
		return e, d.startAt(ctx, e, start, end)
	})
}

// Remove removes an endpoint.
func (d *Dispatcher) Remove(ctx context.Context, name string) (apiv1.WebhookStatus, error) {
	return d.changeExisting(ctx, name, func(*endpoint, uint64) (*endpoint, error) { return nil, nil })
}

func (d *Dispatcher) changeExisting(ctx context.Context, name string, edit func(e *endpoint, end uint64) (*endpoint, error)) (apiv1.WebhookStatus, error) {
	end, err := d.Feed.End(ctx)
	if err != nil {
		return apiv1.WebhookStatus{}, err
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
func (d *Dispatcher) List(ctx context.Context) ([]apiv1.WebhookStatus, error) {
	endpoints, err := d.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	end, err := d.Feed.End(ctx)
	list := make([]apiv1.WebhookStatus, len(endpoints))
	for i, e := range endpoints {
		list[i] = e.status(end)
	}
	return list, err
}

// Problems says which endpoints are not getting their alerts. Some may be nil.
func (d *Dispatcher) Problems(ctx context.Context) (problems []error) {
	endpoints, err := d.endpoints(ctx)
	if !errors.Is(err, datadir.ErrDamaged) { // which the data directory reports
		problems = append(problems, err)
	}
	for _, e := range endpoints {
		problems = append(problems, e.problem())
	}
	return problems
}

// Test posts an alert that is about nothing, whatever the endpoint's filter and state, and changes neither.
func (d *Dispatcher) Test(ctx context.Context, name, origin string) (apiv1.WebhookTested, error) {
	endpoints, err := d.endpoints(ctx)
	if err != nil {
		return apiv1.WebhookTested{}, err
	}
	at := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.Name == name })
	if at < 0 {
		return apiv1.WebhookTested{}, unknown(name)
	}
	if err := post(ctx, d.client, &endpoints[at], alerts.NewTest("test-"+rand.Text(), origin)); err != nil {
		return apiv1.WebhookTested{Error: err.Error()}, nil //nolint:nilerr // the failure is the result
	}
	return apiv1.WebhookTested{Delivered: true}, nil
}
