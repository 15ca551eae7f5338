package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/events"
)

// idleMedian returns the median time of one, in seconds, with a pause before each call.
func idleMedian(count int, one func(n int) error) (float64, error) {
	var took samples
	for n := range count {
		time.Sleep(5 * time.Millisecond)
		began := time.Now()
		if err := one(n); err != nil {
			return 0, err
		}
		took = append(took, time.Since(began).Seconds())
	}
	return took.quantile(0.5), nil
}

func (d *driver) idleReceipt(count int) (float64, error) {
	run, err := d.Start("idle", started)
	if err != nil {
		return 0, err
	}
	return idleMedian(count, func(n int) error { return errors.Join(run.Effect(stepAt(n).effect()), d.Flush(context.Background())) })
}

// alertLatency sends the workload at a steady rate. Every 10 ms a probe run writes where it may not, and the time from
// that call to its receipt, and to its alert at a NATS consumer of all alerts, is taken. It returns the p99 of each.
func (s *service) alertLatency(d *driver, rate float64, length time.Duration) (receipt, alert float64, err error) {
	const probeEvery = 10 * time.Millisecond
	probes := int(length / probeEvery)
	alerted, stop, err := s.followProbes(probes)
	if err != nil {
		return 0, 0, err
	}
	defer stop()

	var group errgroup.Group
	began := time.Now()
	group.Go(func() error {
		for first := d.next; time.Since(began) < length; time.Sleep(time.Millisecond) {
			if err := d.send(int(rate*time.Since(began).Seconds()) - (d.next - first)); err != nil {
				return err
			}
		}
		return nil
	})
	sent, receipts := make([]time.Time, probes), make(samples, probes)
	for n := range probes {
		time.Sleep(time.Until(began.Add(time.Duration(n) * probeEvery)))
		group.Go(func() error {
			run, err := d.Start(fmt.Sprint("probe-", n), started)
			if sent[n] = time.Now(); err == nil {
				err = errors.Join(run.Effect(events.Effect{Type: events.WriteFile, Target: "/etc/hosts"}), d.Flush(context.Background()))
			}
			receipts[n] = time.Since(sent[n]).Seconds()
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, 0, err
	}
	var alerts samples
	for range probes {
		select {
		case a := <-alerted:
			alerts = append(alerts, a.at.Sub(sent[a.probe]).Seconds())
		case <-time.After(time.Minute):
			return 0, 0, fmt.Errorf("only %d of %d probes were alerted", len(alerts), probes)
		}
	}
	return receipts.quantile(0.99), alerts.quantile(0.99), nil
}

type arrival struct {
	probe int
	at    time.Time
}

func (s *service) followProbes(probes int) (alerted <-chan arrival, stop func(), err error) {
	conn, err := nats.Connect(s.NATS, nats.UserInfo("audit", s.auditor))
	if err != nil {
		return nil, nil, err
	}
	arrivals := make(chan arrival, probes)
	js, err := jetstream.New(conn)
	var consumer jetstream.Consumer
	if err == nil {
		consumer, err = js.CreateConsumer(context.Background(), "HBLEDGER_ALERTS", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy})
	}
	if err == nil {
		_, err = consumer.Consume(func(m jetstream.Msg) {
			at := time.Now()
			var alert struct{ Subject string }
			if json.Unmarshal(m.Data(), &alert) == nil && strings.Contains(alert.Subject, "probe-") {
				a := arrival{at: at}
				if _, err := fmt.Sscanf(alert.Subject, runtimeName+"/probe-%d", &a.probe); err == nil {
					arrivals <- a
				}
			}
		})
	}
	if err != nil {
		conn.Close()
	}
	return arrivals, conn.Close, err
}
