// Package servicetest starts real services for tests: JetStream and Pebble in a temporary folder, on loopback.
package servicetest

import (
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/projections"
)

const operatorToken = "the operator's token"

// Running is a service with its API.
type Running struct {
	*service.Service
	Options service.Options
	// URL is the API's, and Operator an admin's client of it.
	URL      string
	Operator *client.Client
	// Stop closes the service. The end of the test does so too.
	Stop func()

	t testing.TB
}

// Start opens a service, in a new folder unless options name one, and creates its ledger if there is none.
func Start(t testing.TB, options service.Options) *Running {
	t.Helper()
	if options.Dir == "" {
		options.Dir = datadir.Dir(t.TempDir())
	}
	if options.Listen == "" && options.Cluster == nil {
		options.Listen = "127.0.0.1:0"
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	options.Create = !options.Dir.HasLedger()
	s, err := service.Open(t.Context(), options)
	ledgertest.Must(t, err)
	server := httptest.NewServer(api.Handler(s, api.Options{OperatorToken: operatorToken, Logger: options.Logger}))
	r := &Running{Service: s, Options: options, URL: server.URL, Operator: client.New(server.URL, operatorToken, nil), t: t}
	r.Stop = sync.OnceFunc(func() {
		server.CloseClientConnections()
		server.Close()
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(r.Stop)
	return r
}

// Restart stops the service, and starts another on its folder.
func (r *Running) Restart() *Running {
	r.Stop()
	return Start(r.t, r.Options)
}

// Token adds a sender.
func (r *Running) Token(sender events.Sender) string {
	r.t.Helper()
	token, err := r.Identities.Add(sender)
	ledgertest.Must(r.t, err)
	return token
}

// Connect returns a stock NATS connection, which the end of the test closes.
func (r *Running) Connect(name, token string, options ...nats.Option) *nats.Conn {
	r.t.Helper()
	conn, err := nats.Connect(r.NATSURL(), append(options, nats.UserInfo(name, token))...)
	ledgertest.Must(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
}

// Send submits one message of these events, and returns its receipts.
func (r *Running) Send(sender events.Sender, elements ...string) []events.Receipt {
	r.t.Helper()
	receipts, err := r.Submitter.Submit(r.t.Context(), sender, []byte("["+strings.Join(elements, ",")+"]"))
	ledgertest.Must(r.t, err)
	return receipts
}

// Apply replaces the rules with those in a YAML text.
func (r *Running) Apply(rules string) {
	r.t.Helper()
	objects, err := projections.ReadRules(strings.NewReader(rules))
	ledgertest.Must(r.t, err)
	_, err = r.Acts.ApplyRules(r.t.Context(), apiv1.Operator, objects)
	ledgertest.Must(r.t, err)
}

// Run returns the run with this full name, with its effects.
func (r *Running) Run(name string) (run projections.Document) {
	r.t.Helper()
	ledgertest.Must(r.t, r.Operator.Get(r.t.Context(), client.Path(nil, "runs", name), &run))
	return run
}

// MustVerify ends the test unless the whole ledger passes, admission included.
func (r *Running) MustVerify() {
	r.t.Helper()
	ledgertest.Must(r.t, r.Consumer.WaitCommitted(r.t.Context()))
	result, err := query.Verify(r.t.Context(), r.Ledger, apiv1.VerifyRequest{Admission: true}, nil)
	if ledgertest.Must(r.t, err); !result.OK {
		r.t.Fatal(result.Fault)
	}
}
