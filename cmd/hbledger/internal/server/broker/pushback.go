package broker

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/events"
)

const refusedPrefix = "hbledger.refused."

// Gate pushes back on chosen senders of the embedded server. While it is shut for a sender, that sender's account maps
// its subject to one that the stream does not store. While it is open it is not in the way at all.
type Gate struct {
	accounts *accounts

	mu sync.Mutex
	// causes has an entry for each sender that was ever refused, as a message may be on its way when the gate opens.
	causes map[events.Sender]error
	shut   map[events.Sender]bool
}

// Gate returns a gate that is open. Over conn it answers a refused message as JetStream does when a stream is full.
func (e *Embedded) Gate(conn *nats.Conn) (*Gate, error) {
	g := &Gate{accounts: e.accounts, causes: map[events.Sender]error{}, shut: map[events.Sender]bool{}}
	_, err := conn.Subscribe(refusedPrefix+"*.*", func(msg *nats.Msg) {
		g.mu.Lock()
		cause := g.causes[SenderOf(msg.Subject)]
		g.mu.Unlock()
		refusal := &server.ApiError{Code: http.StatusServiceUnavailable, ErrCode: uint16(server.JSStreamStoreFailedF), Description: fmt.Sprint(cause)}
		if answer, err := json.Marshal(map[string]any{"error": refusal}); err == nil {
			_ = msg.Respond(answer) // a sender that asked for no answer gets none
		}
	})
	return g, err
}

// Senders returns those that have logged in since the start. No other needs the gate set.
func (g *Gate) Senders() []events.Sender {
	g.accounts.mu.Lock()
	defer g.accounts.mu.Unlock()
	return slices.Collect(maps.Keys(g.accounts.senders))
}

// OnLogin has set called with each sender that logs in, before it can publish.
func (g *Gate) OnLogin(set func(events.Sender)) { g.accounts.onLogin.Store(&set) }

// Set shuts the gate for a sender, who is told the cause, or opens it if that is nil.
func (g *Gate) Set(sender events.Sender, cause error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, known := g.causes[sender]
	if cause != nil {
		g.causes[sender] = cause
	}
	if g.shut[sender] == (cause != nil) {
		return nil
	}
	g.accounts.mu.Lock()
	defer g.accounts.mu.Unlock()
	account, err := g.accounts.account(sender)
	if err != nil {
		return err
	}
	refused := refusedPrefix + strings.TrimPrefix(sender.InSubject(), inPrefix)
	if !known {
		ledger := g.accounts.ledger
		err = errors.Join(ledger.AddServiceExport(refused, []*server.Account{account}), account.AddServiceImport(ledger, refused, refused))
	}
	if g.shut[sender] = cause != nil; cause == nil {
		account.RemoveMapping(sender.InSubject())
		return err
	}
	return errors.Join(err, account.AddMapping(sender.InSubject(), refused))
}

// Tap calls see with each message that a sender publishes over NATS, however far behind the ledger is.
func Tap(conn *nats.Conn, see func(sender events.Sender, data []byte)) error {
	_, err := conn.Subscribe(inPrefix+"*.*", func(msg *nats.Msg) {
		// The service's own have an inbox. The server replaces the reply subject of all that crosses accounts.
		if !strings.HasPrefix(msg.Reply, nats.InboxPrefix) {
			see(SenderOf(msg.Subject), msg.Data)
		}
	})
	return err
}

// Failure says why the streams take no more writes, or returns nil if they do. After a failed write JetStream
// answers none, even once the disk has room again.
func (e *Embedded) Failure() error {
	if !e.accounts.ledger.JetStreamEnabled() {
		return errors.New("its streams are closed")
	}
	if health := e.server.Healthz(&server.HealthzOptions{Account: ledgerAccount}); strings.Contains(health.Error, "write error") {
		return errors.New(health.Error)
	}
	return nil
}

// Reopen reads the streams from disk again, as a restart would, and leaves senders connected.
func (e *Embedded) Reopen() error {
	if ledger := e.accounts.ledger; ledger.JetStreamEnabled() {
		if err := ledger.DisableJetStream(); err != nil {
			return err
		}
	}
	return e.accounts.ledger.EnableJetStream(nil, nil)
}
