package demo

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
)

// moreRuns are more sample runs. Each is its runtime, its subject, how long ago it began, and its events' types and data.
//
//go:embed more.json
var moreRuns []byte

type sampleRun struct {
	Runtime    string        `json:"runtime"`
	Subject    string        `json:"subject"`
	MinutesAgo int           `json:"minutesAgo"`
	Events     []sampleEvent `json:"events"`
	// EveryHours, if set, repeats the run that often over the weeks before, on working days.
	EveryHours int `json:"everyHours"`
	// Awaits names a checkpoint, and Approved is what the run goes on to do once that is approved.
	Awaits   string        `json:"awaits"`
	Approved []sampleEvent `json:"approved"`
}

// sampleEvent has one key: its type, without "huoban.".
type sampleEvent map[string]any

// Serve adds more runs, and shows the console at an address until ctx ends. It calls ready once that can be reached.
func (d *Demo) Serve(ctx context.Context, address string, logger *slog.Logger, ready func(host.Addresses) error) error {
	network := host.Network{HTTP: address}
	var runs []sampleRun
	if err := errors.Join(network.Bind(), json.Unmarshal(moreRuns, &runs)); err != nil {
		return err
	}
	failed := make(chan error, 1+len(runs))
	_, at, stop := network.Start(d.Service, logger, failed)
	defer stop()
	if err := sendHistory(ctx, d.Service, runs); err != nil {
		return err
	}
	for _, run := range slices.DeleteFunc(runs, func(run sampleRun) bool { return run.EveryHours > 0 }) {
		name := run.sender().Run(run.Subject)
		err := run.send(ctx, d.Service, run.Events, 0, time.Now().Add(-time.Duration(run.MinutesAgo)*time.Minute), 7*time.Second)
		if err == nil && run.Awaits == "" {
			err = d.sign(ctx, name)
		} else if err == nil {
			go func() {
				if err := cmp.Or(run.resume(ctx, d.Service), d.sign(ctx, name)); err != nil && ctx.Err() == nil {
					failed <- err
				}
			}()
		}
		if err != nil {
			return err
		}
	}
	if err := ready(at); err != nil {
		return err
	}
	return host.Wait(ctx, d.Service, failed)
}

// sendHistory sends the runs that repeat, the oldest first, so that the overview has some weeks to show.
func sendHistory(ctx context.Context, s *service.Service, runs []sampleRun) error {
	now, messages := time.Now().UTC(), map[events.Sender][]byte{}
	for hoursAgo := 27 * 24; hoursAgo > 0; hoursAgo-- {
		at := now.Add(-time.Duration(hoursAgo) * time.Hour)
		for _, run := range runs {
			if run.EveryHours == 0 || hoursAgo%run.EveryHours != 0 || at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
				continue
			}
			run.Subject += at.Format("-0102-15")
			message, err := run.encode(run.Events, 0, at, 7*time.Second)
			if err != nil {
				return err
			}
			messages[run.sender()] = append(messages[run.sender()], message...)
		}
	}
	for sender, message := range messages {
		if err := submit(ctx, s, sender, message); err != nil {
			return err
		}
	}
	return nil
}

func (r sampleRun) sender() events.Sender {
	return events.Sender{Name: r.Runtime, Role: events.Runtime}
}

// send submits events that follow sent others, with times that lie a pause apart.
func (r sampleRun) send(ctx context.Context, s *service.Service, list []sampleEvent, sent int, at time.Time, pause time.Duration) error {
	message, err := r.encode(list, sent, at, pause)
	if err != nil {
		return err
	}
	return submit(ctx, s, r.sender(), message)
}

func (r sampleRun) encode(list []sampleEvent, sent int, at time.Time, pause time.Duration) ([]byte, error) {
	var message bytes.Buffer
	for i, event := range list {
		for kind, data := range event {
			seq := sent + i + 1
			if err := json.MarshalWrite(&message, map[string]any{
				"specversion": "1.0", "id": fmt.Sprint(seq), "seq": seq, "source": r.Runtime, "subject": r.Subject,
				"type": "huoban." + kind, "time": at.Add(time.Duration(i) * pause), "data": data,
			}); err != nil {
				return nil, err
			}
		}
	}
	return message.Bytes(), nil
}

func submit(ctx context.Context, s *service.Service, sender events.Sender, message []byte) error {
	receipts, err := s.Submitter.Submit(ctx, sender, message)
	for _, receipt := range receipts {
		if receipt.Status != events.Appended {
			err = errors.Join(err, fmt.Errorf("a sample event is %s: %s", receipt.Status, receipt.Message))
		}
	}
	return err
}

// resume waits for the decision as a runtime would, and then carries on slowly enough to watch, or gives up.
func (r sampleRun) resume(ctx context.Context, s *service.Service) (err error) {
	var decision events.Decision
	for decision.Action == "" && err == nil {
		decision, err = s.Decisions.Await(ctx, r.sender(), r.sender().Run(r.Subject), r.Awaits, 0, time.Hour)
	}
	rest := r.Approved
	if decision.Action != events.Approve {
		rest = []sampleEvent{{"run.finished": map[string]string{"phase": "Aborted"}}}
	}
	for i := 0; i < len(rest) && err == nil; i++ {
		if err = task.Sleep(ctx, 1500*time.Millisecond); err == nil {
			err = r.send(ctx, s, rest[i:i+1], len(r.Events)+i, time.Now(), 0)
		}
	}
	return err
}
