// Package broker runs NATS JetStream inside the process, and reads and writes the ledger's stream on it.
package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/events"
)

// headerAllowance is added to the payload limit, which counts a message's headers too.
const headerAllowance = 4 << 10

// EmbeddedOptions configure the embedded server.
type EmbeddedOptions struct {
	Dir string
	// Listen is the address for senders. If it is empty, only this process can connect.
	Listen string
	// TLS, if set, is required of senders.
	TLS *tls.Config
	// Authenticate returns the sender that a token belongs to.
	Authenticate func(token string) (events.Sender, bool)
	Logger       *slog.Logger
}

// Embedded is a running NATS server with JetStream on disk.
type Embedded struct {
	server   *server.Server
	accounts *accounts
}

// StartEmbedded starts the server and returns once it takes connections.
func StartEmbedded(options EmbeddedOptions) (*Embedded, error) {
	accounts := newAccounts(options.Authenticate)
	settings := &server.Options{
		ServerName: "hbledger",
		DontListen: options.Listen == "",
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   options.Dir,
		// A PubAck then means that the message is on disk.
		SyncAlways: true,
		// Each stream has a limit of its own. The default here is a share of the free space, and would refuse them on
		// a small disk.
		JetStreamMaxStore:          1 << 50,
		JetStreamMaxMemory:         64 << 20,
		DisableJetStreamBanner:     true,
		MaxPayload:                 maxPayload,
		TLSConfig:                  options.TLS,
		CustomClientAuthentication: accounts,
	}
	if options.Listen != "" {
		var err error
		if settings.Host, settings.Port, err = splitAddress(options.Listen); err != nil {
			return nil, err
		}
	}
	s, err := server.NewServer(settings)
	if err != nil {
		return nil, fmt.Errorf("configuring the broker: %w", err)
	}
	log := &serverLog{Logger: options.Logger, fatal: make(chan error, 1)}
	s.SetLoggerV2(log, false, false, false)
	e := &Embedded{s, accounts}
	if err := e.start(log); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the broker: %w", err), e.Close())
	}
	return e, nil
}

func (e *Embedded) start(log *serverLog) error {
	e.server.Start()
	// Start returns once the server listens, or has logged why it cannot.
	select {
	case err := <-log.fatal:
		return err
	default:
		return e.accounts.open(e.server)
	}
}

func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil {
		return "", 0, fmt.Errorf("%q is not an address such as 127.0.0.1:7422: %w", address, err)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	return host, port, nil
}

// URL is where senders connect.
func (e *Embedded) URL() string { return e.server.ClientURL() }

// Connect returns a connection to the ledger's own account.
func (e *Embedded) Connect() (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(e.server), nats.Token(e.accounts.ownToken), nats.Name("hbledger"), nats.MaxReconnects(-1))
}

// Disconnect closes the connections of a sender whose token has been revoked.
func (e *Embedded) Disconnect(sender events.Sender) error { return e.accounts.disconnect(sender) }

// Close stops the server.
func (e *Embedded) Close() error {
	e.server.Shutdown()
	e.server.WaitForShutdown()
	return nil
}

// serverLog passes on the server's warnings and errors.
type serverLog struct {
	*slog.Logger
	fatal chan error
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	detail := redacted(format, args)
	if !slices.ContainsFunc(harmlessWarnings, func(words string) bool { return strings.Contains(detail, words) }) {
		l.Warn("broker", "detail", detail)
	}
}

// harmlessWarnings are the warnings that need nobody's attention.
var harmlessWarnings = []string{
	"Maximum payloads over", // which ours is, by the allowance for headers
	// After any kill the server reads its messages again in place of an index.
	"Stream state outdated, last block has additional entries",
	"Recovering stream state from index errored: prior state file",
	"Sourcing state is outdated",
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.Error("broker", "detail", redacted(format, args))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

// The server quotes what a client sent when it cannot parse it, and a client may put its token in the wrong field.
var tokenPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`hbl_\w+`) })

func redacted(format string, args []any) string {
	return tokenPattern().ReplaceAllString(fmt.Sprintf(format, args...), "hbl_…")
}
