package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

func (a *app) serveCommand() *cobra.Command {
	options := service.Options{Serving: true, LapseAfter: 24 * time.Hour}
	var reach network
	cmd := &cobra.Command{
		Use: "serve", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Run the ledger service, with its broker",
		Long: `Runs the ledger service until it is interrupted: the HTTP API, and an embedded NATS server with JetStream.
It creates a ledger in an absent or empty data directory. Other commands on that directory go through it.
It listens on loopback unless it has a certificate or --insecure. With --nats it is a replica on an external cluster.

With -o json it prints its addresses as one line once it is ready, and logs in JSON.`,
		Example: `  hbledger serve
  hbledger serve --http 127.0.0.1:0 --listen 127.0.0.1:0 -o json
  hbledger serve --http :7480 --listen :7422 --tls-cert cert.pem --tls-key key.pem
  hbledger serve --nats tls://a:4222,tls://b:4222,tls://c:4222 --replica first`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.server != "" {
				return errors.New("serve runs on a data directory, and takes no --server")
			}
			dir, err := a.dir()
			if err = errors.Join(err, reach.configure(&options, a.caFile())); err != nil {
				return err
			}
			a.data = string(dir) // HBLEDGER_SERVER is for the commands that call it
			return a.enter(cmd.Context(), creates, func(session) error {
				return fmt.Errorf("a service is running on %s already", dir)
			}, func(dir datadir.Dir, lock *datadir.Lock) error {
				options.Dir, options.Create, options.Logger = dir, !dir.HasLedger(), a.serviceLogger()
				return a.serve(cmd.Context(), lock, options, &reach)
			})
		},
	}
	reach.register(cmd)
	cmd.Flags().Func("lapse-after", "lapse a run that is silent for this `period`, such as 30m or 7d; 0 never does (default 24h)", func(text string) error {
		if d, err := time.ParseDuration(text); err == nil && d >= 0 { // unlike for a retention, 30m is not in doubt
			options.LapseAfter = d
			return nil
		}
		return (*period)(&options.LapseAfter).Set(text)
	})
	cmd.Flags().Func("alert-size", "keep this `size` of alerts, the newest (default 1GiB, or as last set)", func(text string) error {
		size, err := parseSize(text, 1<<20)
		options.Alerts.Bytes = int64(size)
		return err
	})
	operationFlags(cmd, &options)
	witnessFlags(cmd, &options)
	retentionFlags(cmd, &options)
	return cmd
}

func (a *app) serviceLogger() *slog.Logger {
	if a.wantsText() {
		return slog.New(slog.NewTextHandler(a.stderr, nil))
	}
	return slog.New(slog.NewJSONHandler(a.stderr, nil))
}

// serving is what serve prints once it is ready.
type serving struct {
	HTTP string `json:"http"`
	NATS string `json:"nats"`
	// Console is a link that signs in once.
	Console string `json:"console,omitempty"`
}

func (a *app) serve(ctx context.Context, lock *datadir.Lock, options service.Options, reach *network) (err error) {
	budgetMemory(foldGrowth)
	allowForSyncs()
	public, publicURL, err := reach.listenHTTP()
	if err != nil {
		return err
	}
	defer public.Close()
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
	if options.Create {
		a.noteCreated(options.Dir)
	}
	ready := serving{HTTP: publicURL, NATS: s.NATSURL()}
	local := datadir.Service{URL: "http://" + private.Addr().String(), Token: rand.Text()}
	pages, err := reach.urls(ready.HTTP).console(s, ready.HTTP, options.Logger)
	if err != nil {
		return err
	}
	ready.Console = pages.Link(apiv1.Operator, "").URL
	failed := make(chan error, 2)
	defer serveHTTP(public, pages.Handler(), options.Logger, failed)()
	defer serveHTTP(private, api.Handler(s, api.Options{OperatorToken: local.Token, SignInLink: pages.Link, Logger: options.Logger}), options.Logger, failed)()
	if err := errors.Join(lock.Announce(local), a.printServing(options.Dir, ready, s.Identities.List())); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-s.Stopped():
	case err = <-failed:
	}
	return errors.Join(err, lock.Withdraw())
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

func (a *app) printServing(dir datadir.Dir, ready serving, senders []apiv1.Identity) error {
	if !a.wantsText() {
		data, err := report.Marshal(ready)
		if err != nil {
			return err
		}
		return report.JSON(a.stdout, data, false)
	}
	a.out.Heading("Serving the ledger in %s", dir)
	a.out.Line("  HTTP     %s", ready.HTTP)
	a.out.Line("  NATS     %s", ready.NATS)
	if ready.Console != "" {
		a.out.Line("  Console  %s", ready.Console)
	}
	if !slices.ContainsFunc(senders, func(i apiv1.Identity) bool { return i.Role == events.Runtime && i.Revoked.IsZero() }) {
		a.out.Line("A runtime needs a token: hbledger identity add NAME --role runtime")
	}
	return a.out.Flush()
}
