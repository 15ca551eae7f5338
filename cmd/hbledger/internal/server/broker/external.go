package broker

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/mod/semver"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// oldestServer is the first release in which a sender's reply subject is known to stay within its account.
const oldestServer = "v2.15.3"

// External is a NATS server or cluster that somebody else runs, with the accounts that [WriteAccounts] describes.
type External struct {
	// URL lists the servers, with commas between.
	URL string
	// TLS is nil for the system's authorities.
	TLS *tls.Config
	// Secret is the ledger's. The service's passwords are made from it, so that a replica needs no other.
	Secret []byte
}

// serviceUser returns the login of the service in one of its accounts. No sender's name has a dot.
func serviceUser(secret []byte, account string) (user, password string) {
	key, err := hkdf.Key(sha256.New, secret, nil, "hbledger nats password v1 "+account, 24)
	if err != nil {
		panic(err) // only for a length that it cannot make
	}
	return "service." + strings.ToLower(account), hex.EncodeToString(key)
}

// Connect returns a connection to the ledger's account, of a server that can do what the ledger needs.
func (e External) Connect() (*nats.Conn, error) {
	conn, err := e.connect(nats.UserInfo(serviceUser(e.Secret, ledgerAccount)))
	if err != nil {
		return nil, err
	}
	if version := conn.ConnectedServerVersion(); semver.Compare("v"+version, oldestServer) < 0 {
		err = fmt.Errorf("the NATS server is of the release %s, and the ledger needs %s or later", version, oldestServer)
	} else if conn.MaxPayload() < maxPayload {
		err = fmt.Errorf("the NATS server takes messages of %d bytes, and the ledger needs max_payload: %d, which `hbledger cluster config` sets", conn.MaxPayload(), maxPayload)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// maxPayload counts a message's headers too.
const maxPayload = events.MaxMessageBytes + headerAllowance

// ConnectAlerts returns a connection to the account of the alerts.
func (e External) ConnectAlerts() (*nats.Conn, error) {
	return e.connect(nats.UserInfo(serviceUser(e.Secret, alertsAccount)), nats.CustomInboxPrefix(alertsInbox))
}

// AdmitsAnyone reports whether a client with no login gets in. A subject then does not prove who sent a message.
func (e External) AdmitsAnyone() bool {
	conn, err := e.connect()
	conn.Close()
	return err == nil
}

func (e External) connect(options ...nats.Option) (*nats.Conn, error) {
	options = append(options, nats.Name("hbledger"), nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A server that falls silent is left within a receipt's time.
		nats.PingInterval(3*time.Second), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if e.TLS != nil {
		options = append(options, nats.Secure(e.TLS))
	}
	conn, err := nats.Connect(e.URL, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("the NATS server at %s does not know this ledger: %w. Its configuration must include what `hbledger cluster config` writes, and a further replica starts from a backup of the first", e.URL, err)
	} else if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", e.URL, err)
	}
	return conn, nil
}

const (
	// ElectionTimeout outlasts a cluster's election of a new leader.
	ElectionTimeout = 30 * time.Second
	// AttemptTimeout ends one attempt. A request that meets an election gets no answer at all.
	AttemptTimeout = 5 * time.Second
)

// Retry calls try until it succeeds or fails with an invalid request, for as long as an election may take.
func Retry(ctx context.Context, try func(context.Context) error) error {
	for end := time.Now().Add(ElectionTimeout); ; time.Sleep(250 * time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, AttemptTimeout)
		err := try(attempt)
		if cancel(); err == nil || errors.Is(err, apiv1.ErrInvalid) || ctx.Err() != nil || time.Now().After(end) {
			return err
		}
	}
}

// Disconnect closes a connection, once what was published on it has gone out.
func Disconnect(conn *nats.Conn) error {
	defer conn.Close()
	_ = conn.FlushTimeout(AttemptTimeout) // a sender that misses its receipts sends again
	return nil
}
