package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/events"
)

// heavyLoad is valid input from one sender that is as costly as we know how to make it.
type heavyLoad struct {
	name, role string
	// clients is how many call step at once, again and again. n differs in each call.
	clients int
	step    func(ctx context.Context, h *heavySender, n int) error
}

type heavySender struct {
	*service
	token string
	conn  *nats.Conn
	once  sync.Once
}

func heavyEvent(b []byte, run string, seq int, kind, data string) []byte {
	return fmt.Appendf(b, `{"specversion":"1.0","id":"%d","source":"s","subject":%q,"seq":%d,"type":"huoban.%s","data":%s}`+"\n", seq, run, seq, kind, data)
}

// largestMessage is a run of this many reads, of just under 8 MiB.
func largestMessage(n, count int) (message []byte) {
	run, read := fmt.Sprint("large-", n), `{"type":"readFile","target":"`+strings.Repeat("x", events.MaxMessageBytes/count-200)+`"}`
	message = heavyEvent(make([]byte, 0, events.MaxMessageBytes), run, 1, "run.started", `{"declared":["readFile"]}`)
	for seq := 2; seq <= count; seq++ {
		message = heavyEvent(message, run, seq, "effect.observed", read)
	}
	return message
}

// flaggedRun starts a run and writes where it may not.
func flaggedRun(b []byte, run string) []byte {
	b = heavyEvent(b, run, 1, "run.started", `{"declared":["readFile"]}`)
	return heavyEvent(b, run, 2, "effect.observed", `{"type":"writeFile","target":"/etc/hosts"}`)
}

var heavyLoads = []heavyLoad{
	{"the largest messages", "runtime", 16, func(ctx context.Context, h *heavySender, n int) error { return h.post(ctx, largestMessage(n, 1000)) }},
	{"the most rejected events", "runtime", 16, func(ctx context.Context, h *heavySender, n int) error {
		message := []byte("[")
		for i := range events.MaxMessageEvents - 1 {
			message = fmt.Appendf(message, "%d,", n*events.MaxMessageEvents+i)
		}
		return h.post(ctx, append(message, "0]"...))
	}},
	{"short runs that each alert", "runtime", 4, func(ctx context.Context, h *heavySender, n int) error {
		var message []byte
		for i := range 2000 {
			run := fmt.Sprint("short-", n, "-", i)
			message = heavyEvent(flaggedRun(message, run), run, 3, "run.finished", "{}")
		}
		return h.post(ctx, message)
	}},
	{"the largest messages over NATS", "runtime", 1, func(_ context.Context, h *heavySender, n int) error { return h.publish(largestMessage(n, 30_000)) }},
	{"single events over NATS", "runtime", 1, func(_ context.Context, h *heavySender, n int) error {
		return h.publish(heavyEvent(nil, "single", n, "note", "{}"))
	}},
	{"replays of a long run", "runtime", 64, func(ctx context.Context, h *heavySender, _ int) (err error) {
		h.once.Do(func() { err = h.post(ctx, largestMessage(0, 30_000)) })
		return cmp.Or(err, h.request(ctx, http.MethodGet, "/v1/runs/heavy%2Flarge-0/replay", nil))
	}},
	{"followers of alerts", "auditor", 500, func(ctx context.Context, h *heavySender, _ int) error {
		return h.request(ctx, http.MethodGet, "/v1/alerts/stream", nil)
	}},
}

func (h *heavySender) post(ctx context.Context, message []byte) error {
	return h.request(ctx, http.MethodPost, "/v1/events", message)
}

// request takes being pushed back for an answer.
func (h *heavySender) request(ctx context.Context, method, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, h.HTTP+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+h.token)
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK && status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// publish asks for no answer, and so waits only for TCP.
func (h *heavySender) publish(message []byte) error {
	return h.conn.Publish("hbledger.in.runtime.heavy", message)
}

// hostile times a light sender alone and then beside each heavy load, and notes the loads that slow it most.
func (b *bench) hostile() error {
	probes := min(200, b.events/1000)
	var worst [3]struct{ alone, beside float64 }
	for _, load := range heavyLoads {
		err := b.freshLedger(func(l *ledger) error {
			h := new(heavySender)
			out, _, err := l.command("identity", "add", "heavy", "--role", load.role, "-o", "json")
			if err = cmp.Or(err, json.Unmarshal(out, &struct{ Token *string }{&h.token})); err != nil {
				return err
			}
			var alone, beside [3]float64
			memory, err := l.serve(func(s *service) (err error) {
				h.service = s
				if alone, err = s.probeLatency(0, probes); err == nil {
					err = h.during(load, func() (err error) { beside, err = s.probeLatency(probes, probes); return err })
				}
				return err
			})
			for i := range worst {
				if worst[i].alone == 0 || beside[i]/alone[i] > worst[i].beside/worst[i].alone {
					worst[i].alone, worst[i].beside = alone[i], beside[i]
				}
			}
			fmt.Fprintf(os.Stderr, "  %-32s receipt, read, alert: %.4f alone, %.4f beside it\n", load.name, alone, beside)
			b.note("hostile memory", memory)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", load.name, err)
		}
	}
	for i, name := range probeNames {
		b.note(name+" alone", worst[i].alone)
		b.note("hostile "+name, worst[i].beside)
	}
	return nil
}

// during keeps up a load while measure runs. The load begins a moment earlier, with nobody to give way to.
func (h *heavySender) during(load heavyLoad, measure func() error) (err error) {
	if h.conn, err = nats.Connect(h.NATS, nats.UserInfo("heavy", h.token), nats.NoReconnect()); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var clients errgroup.Group
	var steps atomic.Int64
	for range load.clients {
		clients.Go(func() error {
			for ctx.Err() == nil {
				if err := load.step(ctx, h, int(steps.Add(1))); err != nil && ctx.Err() == nil {
					return err
				}
			}
			return nil
		})
	}
	time.Sleep(time.Second)
	err = measure()
	stop()
	h.conn.Close()
	return errors.Join(err, clients.Wait())
}

var probeNames = [3]string{"a receipt", "a read", "an alert"}

// probeLatency returns the median times for probeNames. Probes start on a schedule, however slow the earlier ones are.
func (s *service) probeLatency(first, count int) (medians [3]float64, err error) {
	const probeEvery = 50 * time.Millisecond
	alerted, stop, err := s.followProbes(count)
	if err != nil {
		return medians, err
	}
	defer stop()
	var group errgroup.Group
	sent, receipts, reads, alerts := make([]time.Time, count), make(samples, count), make(samples, count), samples{}
	for n, began := 0, time.Now(); n < count; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n) * probeEvery)))
		run := fmt.Sprint("probe-", first+n)
		group.Go(func() error {
			sent[n] = time.Now()
			if err := s.call(http.MethodPost, "/v1/events", s.runtime, flaggedRun(nil, run), io.Discard); err != nil {
				return err
			}
			receipts[n] = time.Since(sent[n]).Seconds()
			time.Sleep(time.Until(sent[n].Add(probeEvery / 2)))
			asked := time.Now()
			err := s.call(http.MethodGet, "/v1/runs/"+runtimeName+"%2F"+run, s.runtime, nil, io.Discard)
			reads[n] = time.Since(asked).Seconds()
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return medians, err
	}
	for range count {
		select {
		case a := <-alerted:
			alerts = append(alerts, a.at.Sub(sent[a.probe-first]).Seconds())
		case <-time.After(time.Minute):
			return medians, fmt.Errorf("only %d of %d probes were alerted", len(alerts), count)
		}
	}
	return [3]float64{receipts.quantile(0.5), reads.quantile(0.5), alerts.quantile(0.5)}, nil
}
