package alerts_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// patience is how long a test waits for what must come. It measures nothing.
const patience = 2 * time.Minute

var (
	must = ledgertest.Must
	bot  = ledgertest.Runtime
)

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}

func newStream(t testing.TB, replicas int) *broker.Alerts {
	server, err := broker.StartEmbedded(broker.EmbeddedOptions{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	conn, err := server.ConnectAlerts()
	must(t, err)
	t.Cleanup(conn.Close)
	options := broker.AlertsOptions{Copies: replicas}
	if replicas == 0 {
		options.Broker = server
	}
	stream, err := broker.OpenAlerts(t.Context(), conn, options)
	must(t, err)
	return stream
}

// replica is a ledger and its projections, with a publisher that can be taken away.
type replica struct {
	t         testing.TB
	options   alerts.Options
	publisher *alerts.Publisher
}

func newReplica(t testing.TB, stream *broker.Alerts, queueLimit int) *replica {
	fs := vfs.NewMem()
	r := &replica{t: t, options: alerts.Options{
		Ledger: ledgertest.Create(t, fs, ledgertest.NewStream()), Stream: stream, CursorFile: filepath.Join(t.TempDir(), "cursor"), QueueLimit: queueLimit,
		RaiseFault: func(_, message string) { t.Error(message) },
		Advanced:   func() {}, Stored: func(*apiv1.Alert) {}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
	var err error
	r.options.Projections, err = store.Open(r.options.Ledger, store.Options{Dir: "projections", Disk: pebbledb.On(fs), Observe: func(run *projections.Run, rec *record.Record, step *projections.Step) {
		if r.publisher != nil {
			r.publisher.Observe(run, rec, step)
		}
	}})
	must(t, err)
	t.Cleanup(func() {
		r.kill()
		must(t, r.options.Projections.Close())
		must(t, r.options.Ledger.Close())
	})
	return r
}

func (r *replica) start() {
	if r.publisher == nil {
		r.publisher = alerts.NewPublisher(r.options)
		r.publisher.Start()
	}
}

// kill drops the publisher with all that it has queued.
func (r *replica) kill() {
	if r.publisher != nil {
		r.publisher.Close()
		r.publisher = nil
	}
}

func (r *replica) take(messages ...ledger.Message) {
	_, err := r.options.Ledger.Append(messages)
	must(r.t, err)
	must(r.t, r.options.Projections.CatchUp(r.t.Context()))
}

func (r *replica) settle() {
	r.start()
	r.take()
	eventually(r.t, "the publisher", func() bool {
		r.publisher.Wake()
		return r.publisher.Reached(r.options.Ledger.Size())
	})
}

func readAll(t testing.TB, feed alerts.Feed, filter apiv1.AlertFilter) (all []apiv1.Alert) {
	end, err := feed.End(t.Context())
	must(t, err)
	for alert, err := range feed.Between(t.Context(), 0, end, filter) {
		must(t, err)
		all = append(all, alert)
	}
	return all
}

func encoded(t testing.TB, stream *broker.Alerts) (lines []string) {
	for _, alert := range readAll(t, alerts.Feed{Stream: stream}, apiv1.AlertFilter{}) {
		if alert.Cursor = 0; alert.Type == apiv1.AlertExtended { // how many of them come together goes by the clock
			continue
		}
		data, err := alert.Encode()
		must(t, err)
		lines = append(lines, string(data))
	}
	return lines
}

func randomMessages(random *rand.Rand) []ledger.Message {
	stream, seqs := ledgertest.NewStream(), map[string]int{}
	for range 60 {
		var message []string
		for range 1 + random.IntN(20) {
			run := fmt.Sprint("run", random.IntN(12))
			seqs[run]++
			kind, data := "effect.observed", fmt.Sprintf(`{"type":%q,"target":"t%d","stage":"s%d"}`,
				[]string{"readFile", "writeFile", "accessSecret"}[random.IntN(3)], random.IntN(30), random.IntN(2))
			if seqs[run] == 1 {
				kind, data = "run.started", fmt.Sprintf(`{"declared":["readFile"],"resumable":%t}`, random.IntN(2) == 0)
			} else if random.IntN(30) == 0 {
				kind, data = "run.finished", "{}"
			}
			message = append(message, ledgertest.Event(run, seqs[run], kind, data))
		}
		stream.Send(bot, message...)
	}
	return stream.Messages[1:]
}

// Two replicas race on one stream, each losing its queue, its cursor and its projections at random.
func TestAlertsAreAFunctionOfTheLedger(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			messages := randomMessages(random)
			calm := newReplica(t, newStream(t, 0), 0)
			calm.start()
			calm.take(messages...)
			calm.settle()
			want := encoded(t, calm.options.Stream)

			shared := newStream(t, int(seed%2))
			replicas := []*replica{newReplica(t, shared, 5), newReplica(t, shared, 0)}[:1+seed%2]
			for _, message := range messages {
				for _, r := range replicas {
					switch random.IntN(8) {
					case 0:
						r.kill()
					case 1:
						r.kill()
						must(t, os.RemoveAll(r.options.CursorFile))
					case 2:
						must(t, r.options.Projections.Reset())
						r.start()
					case 3:
						r.settle()
					case 4:
						r.start()
					}
					r.take(message)
				}
			}
			for _, r := range replicas {
				r.settle()
			}
			if got := encoded(t, shared); len(want) < 100 || !slices.Equal(got, want) {
				t.Errorf("got %d alerts, which are not the %d of an undisturbed ledger", len(got), len(want))
			}
		})
	}
}

func TestTheLastAlertsAreFoundFromTheEnd(t *testing.T) {
	r, stream := newReplica(t, newStream(t, 0), 0), ledgertest.NewStream()
	var message []string
	for i := range 800 { // each has StartMissing and NothingDeclared
		message = append(message, ledgertest.Write(fmt.Sprint("run", i), 1, "a.txt"))
	}
	r.take(stream.Send(bot, message...))
	r.settle()
	feed := alerts.Feed{Stream: r.options.Stream}
	for _, c := range []struct {
		last   uint64
		filter apiv1.AlertFilter
		want   uint64
	}{
		{0, apiv1.AlertFilter{}, 1600},
		{3, apiv1.AlertFilter{}, 1597},
		{5000, apiv1.AlertFilter{}, 0},
		{1, apiv1.AlertFilter{Run: "bot/run1"}, 3},
		{700, apiv1.AlertFilter{Types: []projections.FindingType{projections.RecordIncomplete}}, 200},
	} {
		if got, err := feed.BeforeLast(t.Context(), c.last, 1600, c.filter); err != nil || got != c.want {
			t.Errorf("the last %d of %+v come after %d (%v), want %d", c.last, c.filter, got, err, c.want)
		}
	}
}

// BenchmarkAppend shows where a batch gets cheaper than a sync for each alert.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1, 4, 15, 16, 64, broker.MaxAlertBatch} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			stream, last := newStream(b, 0), uint64(0)
			batch := slices.Repeat([]broker.Alert{{Subject: broker.AlertsPrefix + "low.Benchmark", Mark: "1.1", Data: make([]byte, 900)}}, size)
			for b.Loop() {
				must(b, stream.Append(b.Context(), last, batch))
				last += uint64(size)
			}
			b.ReportMetric(float64(last)/b.Elapsed().Seconds(), "alerts/s")
		})
	}
}

func TestWhatIsLostWhileTheServiceRunsIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	server, err := broker.StartEmbedded(broker.EmbeddedOptions{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	conn, err := server.ConnectAlerts()
	must(t, err)
	t.Cleanup(conn.Close)
	stream, err := broker.OpenAlerts(t.Context(), conn, broker.AlertsOptions{Broker: server})
	must(t, err)
	js, err := jetstream.New(conn)
	must(t, err)
	handle, err := js.Stream(t.Context(), broker.AlertsStream)
	must(t, err)
	r, messages := newReplica(t, stream, 0), ledgertest.NewStream()
	var faults atomic.Int32
	r.options.RaiseFault = func(string, string) { faults.Add(1) }
	r.take(messages.Send(bot, ledgertest.Write("a", 1, "a.txt"), ledgertest.Write("b", 1, "b.txt")))
	r.settle()
	feed := alerts.Feed{Stream: stream, CheckGap: r.publisher.CheckGap}
	for n, lose := range []func() error{
		func() error { return handle.DeleteMsg(t.Context(), 2) },
		func() error { return js.DeleteStream(t.Context(), broker.AlertsStream) },
	} {
		must(t, r.publisher.CheckFiles(t.Context(), false))
		must(t, lose())
		for alert, err := range feed.Between(t.Context(), 0, 4, apiv1.AlertFilter{}) {
			if err == nil && alert.Cursor == 3 {
				t.Error("a reader passed over the loss")
			}
		}
		eventually(t, "the fault", func() bool { return faults.Load() == int32(n+1) })
		if r.settle(); len(readAll(t, feed, apiv1.AlertFilter{})) != 4 {
			t.Errorf("the stream holds %q", encoded(t, stream))
		}
	}
}

func TestAFaultThatTheStreamHasNotTakenOutlastsAStop(t *testing.T) {
	r := newReplica(t, newStream(t, 0), 0)
	r.start()
	stopped := r.publisher
	r.kill()
	stopped.Fault(apiv1.AlertFault{Kind: "lowDisk", Message: "little is left"})
	stopped.Close()
	if r.settle(); len(encoded(t, r.options.Stream)) != 1 {
		t.Errorf("the stream holds %q", encoded(t, r.options.Stream))
	}
}

func TestEachNewTargetIsAlertedAndFewAlertsTellOfMany(t *testing.T) {
	r, stream := newReplica(t, newStream(t, 0), 0), ledgertest.NewStream()
	message := []string{ledgertest.Event("r", 1, "run.started", `{"declared":[]}`)}
	for n := range 2000 {
		message = append(message, ledgertest.Write("r", n+2, fmt.Sprint("f", n)))
	}
	for _, part := range [][]string{message[:27], message[27:]} {
		r.take(stream.Send(bot, part...))
		r.settle()
		all, told := readAll(t, alerts.Feed{Stream: r.options.Stream}, apiv1.AlertFilter{}), map[string]bool{}
		for _, alert := range all {
			for _, target := range append(alert.Data.Finding.Targets, alert.Data.Finding.LaterTargets...) {
				told[target] = true
			}
		}
		if want := min(int(r.options.Ledger.Size())-2, 1000); len(told) != want || len(all) > 3+want/10 {
			t.Errorf("%d alerts tell of %d targets, want %d", len(all), len(told), want)
		}
		r.kill()
	}
}

// A new origin may follow another on the same cluster.
func TestEraseLooksPastTheAlertsOfAnotherLedger(t *testing.T) {
	r := newReplica(t, newStream(t, 1), 0)
	foreign := broker.Alert{Subject: broker.AlertsPrefix + "low.Other", Mark: "99.1", Data: []byte(`{"source":"other"}`)}
	must(t, r.options.Stream.Append(t.Context(), 0, slices.Repeat([]broker.Alert{foreign}, 4)))
	r.take(ledgertest.NewStream().Send(bot, ledgertest.Write("r", 1, "a.txt")))
	r.settle()
	before := len(encoded(t, r.options.Stream))
	must(t, r.publisher.Erase(t.Context(), []uint64{1}))
	if left := encoded(t, r.options.Stream); before == 4 || len(left) != 4 {
		t.Errorf("of %d alerts, these are left: %q", before, left)
	}
}
