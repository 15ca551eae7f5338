package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
)

const maxEndpoints = 64

// Options say where a [Dispatcher] finds its endpoints and their alerts.
type Options struct {
	Store Store
	Feed  alerts.Feed
	// Leads reports whether this service is the one that delivers.
	Leads func() bool
	// Attempted is called after each attempt to deliver.
	Attempted func(name string, delivered bool)
	// Fault logs and alerts a fault.
	Fault  func(kind, message string)
	Logger *slog.Logger
}

// Dispatcher keeps the endpoints and, while it runs, a worker for each.
type Dispatcher struct {
	Options
	client *http.Client
	wake   chan struct{}

	mu      sync.Mutex         // held while the store is used
	workers map[string]*worker // by revision
}

type document struct {
	Version   uint64     `json:"version"`
	Endpoints []endpoint `json:"endpoints"`
}

// New returns a dispatcher that delivers nothing until [Dispatcher.Run].
func New(options Options) *Dispatcher {
	return &Dispatcher{Options: options, client: newClient(), wake: make(chan struct{}, 1), workers: map[string]*worker{}}
}

// Run delivers until ctx ends. Cursors are saved each second and at the end, so a kill repeats a second's deliveries.
func (d *Dispatcher) Run(ctx context.Context) {
	defer d.client.CloseIdleConnections()
	for failing := false; ctx.Err() == nil; {
		err := d.reconcile(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			d.Logger.Error("the webhooks cannot be read or saved", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(time.Second):
		case <-d.wake:
		case <-ctx.Done():
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.workers {
		w.stop()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if _, err := d.update(ctx, nil); err != nil {
		d.Logger.Warn("the webhooks' cursors were not saved", "error", err)
	}
}

// reconcile saves the workers' progress, and starts and stops workers to match the store.
func (d *Dispatcher) reconcile(ctx context.Context) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var wanted []endpoint
	if d.Leads() {
		// If they were read and only the saving failed, as on a full disk, delivery goes on.
		if wanted, err = d.update(ctx, nil); wanted == nil && err != nil {
			return err
		}
	} else {
		_, _, err = d.Store.Load(ctx) // which keeps this replica's copy up to date
	}
	d.stopAllBut(wanted)
	for _, e := range wanted {
		if d.workers[e.Revision] == nil {
			d.workers[e.Revision] = d.startWorker(ctx, e)
		}
	}
	return err
}

func (d *Dispatcher) stopAllBut(wanted []endpoint) {
	for revision, w := range d.workers {
		if !slices.ContainsFunc(wanted, func(e endpoint) bool { return e.Revision == revision }) {
			w.stop()
			delete(d.workers, revision)
		}
	}
}

// load reads the endpoints, and brings in the workers' progress.
func (d *Dispatcher) load(ctx context.Context) (stored document, content []byte, version uint64, err error) {
	content, version, err = d.Store.Load(ctx)
	stored = document{Version: datadir.FileVersion}
	if err == nil && content != nil {
		err = datadir.Unmarshal(content, &stored)
	}
	if err != nil {
		return stored, nil, 0, fmt.Errorf("reading the webhooks: %w", err)
	}
	for i := range stored.Endpoints {
		e := &stored.Endpoints[i]
		e.ContentType = cmp.Or(e.ContentType, apiv1.JSONType) // v1.0.0 stored none, and sent this one
		d.refresh(e)
	}
	return stored, content, version, nil
}

// update loads the endpoints, makes the change if there is one, and saves them if they differ from the store's.
func (d *Dispatcher) update(ctx context.Context, change func([]endpoint) ([]endpoint, error)) ([]endpoint, error) {
	for {
		stored, before, version, err := d.load(ctx)
		if err != nil {
			return nil, err
		}
		if change != nil {
			if stored.Endpoints, err = change(stored.Endpoints); err != nil {
				return nil, err
			}
		}
		after, err := json.MarshalIndent(stored, "", "  ")
		if err == nil && !bytes.Equal(before, after) && (before != nil || change != nil) {
			err = d.Store.Save(ctx, after, version)
		}
		if !errors.Is(err, broker.ErrConcurrentWrite) {
			return stored.Endpoints, err
		}
	}
}

func (d *Dispatcher) refresh(e *endpoint) {
	if w := d.workers[e.Revision]; w != nil {
		*e = w.snapshot()
	}
	e.follow(d.Feed.Stream.ID())
}

// change makes an admin's change to the endpoint of this name, which edit is given as nil if there is none. The
// endpoint that edit returns is kept, and with nil it is removed.
func (d *Dispatcher) change(ctx context.Context, name string, edit func(*endpoint) (*endpoint, error)) (changed endpoint, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	endpoints, err := d.update(ctx, func(endpoints []endpoint) ([]endpoint, error) {
		var old *endpoint
		at := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.Name == name })
		if at >= 0 {
			old, changed = &endpoints[at], endpoints[at]
		}
		next, err := edit(old)
		switch {
		case err != nil:
			return nil, err
		case next == nil:
			return slices.Delete(endpoints, at, at+1), nil
		case old == nil && len(endpoints) == maxEndpoints:
			return nil, fmt.Errorf("%w: there may be %d at most", errInvalid, maxEndpoints)
		}
		next.Revision = rand.Text()
		if changed = *next; old == nil {
			endpoints = append(endpoints, *next)
		}
		return endpoints, nil
	})
	if err != nil {
		return endpoint{}, err
	}
	d.stopAllBut(endpoints)
	task.Wake(d.wake)
	return changed, nil
}
