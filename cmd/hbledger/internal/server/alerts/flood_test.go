package alerts_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

var binary = flag.String("binary", "", "the built hbledger, for TestFlood")

// deployment is the built binary on one data directory.
type deployment struct {
	t    *testing.T
	data string
	// HTTP and NATS are the addresses, which stay the same across restarts.
	HTTP, NATS string
	kill       func()
}

func (d *deployment) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, append(args, "--data", d.data, "-o", "json")...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (d *deployment) run(result any, args ...string) {
	output, err := d.command(args...).Output()
	must(d.t, err)
	must(d.t, json.Unmarshal(output, result))
}

// background starts a command that the end of the test kills, if stop has not.
func (d *deployment) background(args ...string) (stdout io.Reader, stop func()) {
	cmd := d.command(args...)
	stdout, err := cmd.StdoutPipe()
	must(d.t, err)
	must(d.t, cmd.Start())
	stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	d.t.Cleanup(stop)
	return stdout, stop
}

func (d *deployment) serve() {
	stdout, kill := d.background("serve", "--http", strings.TrimPrefix(d.HTTP, "http://"), "--listen", strings.TrimPrefix(d.NATS, "nats://"))
	d.kill = kill
	must(d.t, json.NewDecoder(stdout).Decode(d))
}

func (d *deployment) token(name, role string) string {
	var issued struct{ Token string }
	d.run(&issued, "identity", "add", name, "--role", role)
	return issued.Token
}

// inbox keeps the findings that one reader has been told of.
type inbox struct {
	mu       sync.Mutex
	findings map[string]bool
}

func (i *inbox) take(t *testing.T, data []byte) {
	var alert apiv1.Alert
	if err := json.Unmarshal(data, &alert); err != nil || alert.Data.Finding == nil {
		t.Errorf("got %s: %v", data, err)
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.findings[alert.Data.Finding.ID] = true
}

func (i *inbox) count() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.findings)
}

func (d *deployment) webhook(name string, answer func(*http.Request) int, flags ...string) *inbox {
	got := &inbox{findings: map[string]bool{}}
	var verifier atomic.Pointer[standardwebhooks.Webhook]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		status := answer(r)
		if w.WriteHeader(status); err != nil || status != http.StatusOK {
			return
		}
		if err := verifier.Load().Verify(body, r.Header); err != nil {
			d.t.Error(err)
		}
		got.take(d.t, body)
	}))
	d.t.Cleanup(func() { d.kill(); server.Close() })
	var added struct{ Secret string }
	d.run(&added, append([]string{"webhook", "add", name, server.URL}, flags...)...)
	signed, err := standardwebhooks.NewWebhook(added.Secret)
	must(d.t, err)
	verifier.Store(signed)
	return got
}

// consume reads a durable consumer as a stock client does, through restarts of the server. With acks false it hangs on
// to its first alerts for ever.
func (d *deployment) consume(token, name, subject string, acks bool) *inbox {
	conn, err := nats.Connect(d.NATS, nats.Token(token), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	must(d.t, err)
	d.t.Cleanup(conn.Close)
	consumer, err := jetStream(d.t, conn).CreateConsumer(d.t.Context(), broker.AlertsStream, jetstream.ConsumerConfig{Durable: name, FilterSubject: subject, AckWait: 5 * time.Second})
	must(d.t, err)
	got := &inbox{findings: map[string]bool{}}
	_, err = consumer.Consume(func(msg jetstream.Msg) {
		if got.take(d.t, msg.Data()); acks {
			_ = msg.Ack() // a lost one brings the alert again
		}
	}, jetstream.PullExpiry(2*time.Second))
	must(d.t, err)
	return got
}

// TestFlood sends 100,000 anomalous effects in 10,000 runs, and kills the service twice.
func TestFlood(t *testing.T) {
	if *binary == "" {
		t.Skip("a step of CI: it needs -binary")
	}
	const messages, runsEach, effectsEach = 100, 100, 10
	d := &deployment{t: t, data: t.TempDir(), HTTP: "127.0.0.1:0", NATS: "127.0.0.1:0"}
	d.serve()
	runtime, auditor := client.New(d.HTTP, d.token("bot", "runtime"), nil), d.token("audit", "auditor")
	var up atomic.Bool
	readers := map[string]*inbox{
		"the consumer": d.consume(auditor, "all", "", true),
		"the webhook": d.webhook("flaky", func(*http.Request) int {
			return map[bool]int{true: http.StatusOK, false: http.StatusServiceUnavailable}[up.Load()]
		}),
		"alerts --follow": {findings: map[string]bool{}},
	}
	d.consume(auditor, "stuck", "", false)
	d.webhook("hanging", func(r *http.Request) int { <-r.Context().Done(); return http.StatusGatewayTimeout })
	pagers := []*inbox{
		d.consume(auditor, "pager", "hbledger.alerts.critical.>", true),
		d.webhook("pager", func(*http.Request) int { return http.StatusOK }, "--severity", "critical"),
	}
	followed, _ := d.background("alerts", "--follow")
	go func() {
		for lines := bufio.NewScanner(followed); lines.Scan(); {
			readers["alerts --follow"].take(t, lines.Bytes())
		}
	}()

	send := func(elements ...string) {
		must(t, runtime.Call(t.Context(), http.MethodPost, client.Path(nil, "events"), []byte("["+strings.Join(elements, ",")+"]"), new(events.Receipts)))
	}
	began := time.Now()
	for m := range messages {
		var elements []string
		for i := range runsEach {
			run := fmt.Sprintf("run-%d-%d", m, i)
			elements = append(elements, started(run))
			for e := range effectsEach {
				elements = append(elements, ledgertest.Event(run, e+2, "effect.observed", fmt.Sprintf(`{"type":%q,"target":"f%d"}`, []string{"writeFile", "deleteFile"}[e%2], e)))
			}
		}
		send(elements...)
		switch m {
		case 1:
			eventually(t, "the follower", func() bool { return readers["alerts --follow"].count() > 0 })
		case 30: // A read saves the projections, which are then likely to be ahead of the alerts.
			must(t, runtime.Get(t.Context(), "/v1/findings?limit=1", new(struct{})))
			fallthrough
		case 70:
			d.kill()
			d.serve()
		case 50:
			sent := time.Now()
			send(ledgertest.Event("escape", 1, "run.started", `{"declared":["networkAccess"],"sandbox":{"network":true}}`),
				ledgertest.Event("escape", 2, "effect.observed", `{"type":"networkAccess","target":"example.com"}`))
			eventually(t, "the critical finding", func() bool { return pagers[0].count() == 1 && pagers[1].count() == 1 })
			t.Logf("the critical finding arrived after %v; the consumer had %d findings then, and the webhook %d",
				time.Since(sent), readers["the consumer"].count(), readers["the webhook"].count())
		case 80:
			up.Store(true)
		}
	}
	t.Logf("sent after %v", time.Since(began))

	var findings struct{ Items []struct{ ID string } }
	var told struct{ Items []apiv1.Alert }
	d.run(&findings, "findings")
	d.run(&told, "alerts")
	told.Items = slices.DeleteFunc(told.Items, func(a apiv1.Alert) bool { return a.Type == apiv1.AlertExtended })
	if want := 2*messages*runsEach + 1; len(findings.Items) != want || len(told.Items) != want {
		t.Fatalf("there are %d findings and %d alerts, want %d of each", len(findings.Items), len(told.Items), want)
	}
	for name, got := range readers {
		eventually(t, name, func() bool { return got.count() >= len(findings.Items) })
		got.mu.Lock()
		for _, f := range findings.Items {
			if !got.findings[f.ID] {
				t.Errorf("%s never heard of %s", name, f.ID)
			}
		}
		got.mu.Unlock()
	}
	if pagers[0].count() != 1 || pagers[1].count() != 1 {
		t.Errorf("the readers of critical alerts got %d and %d findings", pagers[0].count(), pagers[1].count())
	}
	t.Logf("all had arrived after %v", time.Since(began))
}
