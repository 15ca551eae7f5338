package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/events"
)

// errLost says that the service has gone away, and may come back.
var errLost = errors.New("the service has gone away")

// followAlerts never holds the data directory, which would keep out the very commands that cause alerts.
func (a *app) followAlerts(ctx context.Context, query url.Values, args []string) error {
	for everConnected, connected := false, false; ; connected = false {
		err := a.enter(ctx, reads, func(s session) error {
			if err := s.selectRun(ctx, query, args); err != nil {
				return err
			}
			return a.streamAlerts(ctx, s, query, &connected)
		}, func(dir datadir.Dir, _ *datadir.Lock) error {
			return fmt.Errorf("--follow needs a service, and none runs on %s; start one with `hbledger serve`", dir)
		})
		everConnected = everConnected || connected
		refused := new(client.Error)
		switch {
		case ctx.Err() != nil:
			return nil
		case !everConnected, connected && !errors.Is(err, errLost), errors.As(err, &refused) && refused.Status < http.StatusInternalServerError:
			return err
		case connected:
			a.status.Note("The service has gone away; waiting for it.")
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// streamAlerts prints server-sent events, and keeps the place to resume at in the query.
func (a *app) streamAlerts(ctx context.Context, s session, query url.Values, connected *bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := s.Open(ctx, http.MethodGet, client.Path(query, "alerts", "stream"), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	*connected = true
	const silence = time.Minute // several of the service's heartbeats
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	lines, id := bufio.NewScanner(body), ""
	lines.Buffer(nil, events.MaxMessageBytes)
	for ; lines.Scan(); watchdog.Reset(silence) {
		switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(field) {
		case "id":
			id = string(value)
		case "data":
			var alert apiv1.Alert
			if json.Unmarshal(value, &alert) != nil { // it was cut off
				return errLost
			}
			if err := errors.Join(a.printAlert(alert), a.out.Flush()); err != nil {
				return err
			}
			query.Set("after", id)
		case "":
			query.Set("after", id)
		}
	}
	return errLost
}
