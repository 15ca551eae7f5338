package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

// demoRuns are more sample runs. Each is its runtime, its subject, how long ago it began, and its events' types and data.
//
//go:embed demoruns.json
var demoRuns []byte

type demoRun struct {
	Runtime    string      `json:"runtime"`
	Subject    string      `json:"subject"`
	MinutesAgo int         `json:"minutesAgo"`
	Events     []demoEvent `json:"events"`
	// Awaits names a checkpoint, and Approved is what the run goes on to do once that is approved.
	Awaits   string      `json:"awaits"`
	Approved []demoEvent `json:"approved"`
}

// demoEvent has one key: its type, without "huoban.".
type demoEvent map[string]any

// serveDemo keeps the demo's ledger up with its console, until ctx ends.
func (a *app) serveDemo(ctx context.Context, session session, signers demoSigners, address string) error {
	s := session.service
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --http", err)
	}
	defer listener.Close()
	logger := slog.New(&warnings{status: a.status})
	ready := serving{HTTP: "http://" + listener.Addr().String()}
	pages, err := publicURLs(nil).console(s, ready.HTTP, logger)
	if err != nil {
		return err
	}
	var runs []demoRun
	if err := json.Unmarshal(demoRuns, &runs); err != nil {
		return err
	}
	failed := make(chan error, 1+len(runs))
	for _, run := range runs {
		if err := run.send(ctx, s, run.Events, 0, time.Now().Add(-time.Duration(run.MinutesAgo)*time.Minute), 7*time.Second); err != nil {
			return err
		}
		sign := func() error { return signers.sign(ctx, session, run.sender().Run(run.Subject)) }
		if run.Awaits == "" {
			if err := sign(); err != nil {
				return err
			}
			continue
		}
		go func() {
			err := run.goOn(ctx, s)
			if err == nil {
				err = sign()
			}
			if err != nil && ctx.Err() == nil {
				failed <- err
			}
		}()
	}
	defer serveHTTP(listener, pages.Handler(), logger, failed)()
	ready.Console = pages.Link(apiv1.Operator, "").URL
	if err := a.printDemoServing(ready); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-s.Stopped():
	case err = <-failed:
	}
	return err
}

func (a *app) printDemoServing(ready serving) error {
	if !a.wantsText() {
		data, err := report.Marshal(map[string]string{"http": ready.HTTP, "console": ready.Console})
		if err != nil {
			return err
		}
		return report.JSON(a.stdout, data, false)
	}
	a.out.Heading("The console has this run and a few more. One of them waits for your approval:")
	a.out.Line("  %s", ready.Console)
	a.out.Line("The link signs in once. Ctrl-C ends the demo and removes its ledger.")
	return a.out.Flush()
}

func (r demoRun) sender() events.Sender { return events.Sender{Name: r.Runtime, Role: events.Runtime} }

// send submits events that follow sent others, with times that lie a pause apart.
func (r demoRun) send(ctx context.Context, s *service.Service, list []demoEvent, sent int, at time.Time, pause time.Duration) error {
	var message bytes.Buffer
	for i, event := range list {
		for kind, data := range event {
			seq := sent + i + 1
			if err := json.MarshalWrite(&message, map[string]any{
				"specversion": "1.0", "id": fmt.Sprint(seq), "seq": seq, "source": r.Runtime, "subject": r.Subject,
				"type": "huoban." + kind, "time": at.Add(time.Duration(i) * pause), "data": data,
			}); err != nil {
				return err
			}
		}
	}
	receipts, err := s.Submit(ctx, r.sender(), message.Bytes())
	for _, receipt := range receipts {
		if receipt.Status != events.Appended {
			err = errors.Join(err, fmt.Errorf("a sample event is %s: %s", receipt.Status, receipt.Message))
		}
	}
	return err
}

// goOn waits for the decision as a runtime would, and then carries on slowly enough to watch, or gives up.
func (r demoRun) goOn(ctx context.Context, s *service.Service) (err error) {
	var decision events.Decision
	for decision.Action == "" && err == nil {
		decision, err = s.AwaitDecision(ctx, r.sender(), r.sender().Run(r.Subject), r.Awaits, 0, time.Hour)
	}
	rest := r.Approved
	if decision.Action != events.Approve {
		rest = []demoEvent{{"run.finished": map[string]string{"phase": "Aborted"}}}
	}
	for i := 0; i < len(rest) && err == nil; i++ {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(1500 * time.Millisecond):
			err = r.send(ctx, s, rest[i:i+1], len(r.Events)+i, time.Now(), 0)
		}
	}
	return err
}
