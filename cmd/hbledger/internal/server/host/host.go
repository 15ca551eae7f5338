// Package host runs a ledger in this process: for the length of one command, or as a service with its listeners and
// console. It also does the work that needs a data directory and no running pipeline.
package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
)

// Run opens a service, and calls use with it and with a client that is its operator. It listens on no address.
func Run(ctx context.Context, options service.Options, use func(*client.Client, *service.Service) error) (err error) {
	s, err := service.Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(s.Close(), err) }() // what stopped the service also failed use, and is said once
	token := rand.Text()
	c, stop := client.InProcess(api.Handler(s, api.Options{OperatorToken: token}), token)
	defer stop()
	return use(c, s)
}

// Addresses say where a service is reached.
type Addresses struct {
	HTTP string `json:"http"`
	NATS string `json:"nats,omitempty"`
	// Console is a link that signs in once.
	Console string `json:"console,omitempty"`
}

// Serve runs the service of a locked data directory until ctx ends or it fails. It calls ready once it can be reached.
func Serve(ctx context.Context, lock *datadir.Lock, options service.Options, network *Network, ready func(Addresses, *service.Service) error) (err error) {
	BudgetMemory(FoldGrowth)
	allowForSyncs()
	if err := network.Bind(); err != nil {
		return err
	}
	defer network.listener.Close()
	options.PublicURL = network.PublicURL()
	// Commands on the data directory have a listener of their own, so that the operator's token is good nowhere else.
	private, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer private.Close()
	s, err := service.Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	failed := make(chan error, 2)
	pages, at, stop := network.Start(s, options.Logger, failed)
	defer stop()
	local := datadir.Service{URL: "http://" + private.Addr().String(), Token: rand.Text()}
	defer serveHTTP(private, api.Handler(s, api.Options{OperatorToken: local.Token, SignInLink: pages.Link, Logger: options.Logger}), options.Logger, failed)()
	if err := errors.Join(lock.Announce(local), ready(at, s)); err != nil {
		return err
	}
	return errors.Join(Wait(ctx, s, failed), lock.Withdraw())
}

// Wait returns when ctx ends, the service stops, or something fails.
func Wait(ctx context.Context, s *service.Service, failed <-chan error) (err error) {
	select {
	case <-ctx.Done():
	case <-s.Stopped():
	case err = <-failed:
	}
	return err
}

// serveHTTP serves until stop is called, which gives the requests under way a little time to end.
func serveHTTP(listener net.Listener, handler http.Handler, logger *slog.Logger, failed chan<- error) (stop func()) {
	server := api.NewServer(handler, logger)
	go func() { failed <- server.Serve(listener) }()
	return func() {
		grace, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // the listener is closed already, so this cannot fail
		}
	}
}

// BudgetMemory is for commands that pass a whole ledger through memory. It lets the heap grow by percent before a
// collection, and keeps the process under 512 MiB. With cgo, Pebble's caches come on top of this limit.
//
// It is not for a command whose heap grows with its input, as an audit's does: near the limit the collector never rests.
func BudgetMemory(percent int) {
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(300 << 20)
	}
}

// The heap's growth for the fold, which keeps runs, and for verification, which keeps next to nothing.
const (
	FoldGrowth   = 400
	verifyGrowth = 1600
)

// allowForSyncs makes up for the two threads that are mostly in an fsync, the stream's and the ledger's. Go is slow to
// give their share of the cores to others.
func allowForSyncs() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	}
}
