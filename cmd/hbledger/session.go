package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tlsconfig"
)

// session is a command's connection to a ledger. The routes are the same wherever the service runs.
type session struct {
	*client.Client
	// service is set if it runs in this process.
	service *service.Service
	// personalToken is the one that the command was given, if any. See [session.personal].
	personalToken string
}

// work is what a command does with a ledger.
type work func(ctx context.Context, s session, args []string) error

// access says whether a command makes a ledger where there is none.
type access bool

const (
	reads   access = false
	creates access = true
)

// connected returns the body of a command that does its work on the ledger that the flags name.
func (a *app) connected(how access, do work) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		token, err := a.token()
		if err != nil {
			return err
		}
		return a.connect(cmd.Context(), how, func(s session) error {
			s.personalToken = token
			defer a.showProjecting(cmd.Context(), s)()
			if how == reads {
				defer a.noteSpool()
			}
			return do(cmd.Context(), s, args)
		})
	}
}

// onRun is like connected, for a command whose first argument names a run. do gets its full name in that place.
func (a *app) onRun(do work) func(*cobra.Command, []string) error {
	return a.connected(reads, func(ctx context.Context, s session, args []string) (err error) {
		if len(args) > 0 {
			if args[0], err = a.resolveOrList(ctx, s, args[0]); err != nil {
				return err
			}
		}
		return do(ctx, s, args)
	})
}

// whileStopped calls locked with the data directory's lock, for a command that no service may be running for.
func (a *app) whileStopped(cmd *cobra.Command, how access, locked func(datadir.Dir, *datadir.Lock) error) error {
	dir, err := a.dir()
	if a.server != "" {
		return fmt.Errorf("%s works on a data directory, and takes no --server", commandName(cmd))
	} else if err != nil {
		return err
	}
	a.data = string(dir) // and not HBLEDGER_SERVER
	return a.enter(cmd.Context(), how, func(session) error { return fmt.Errorf("a service is running on %s already; stop it first", dir) }, locked)
}

func (a *app) connect(ctx context.Context, how access, use func(session) error) error {
	return a.enter(ctx, how, use, func(dir datadir.Dir, _ *datadir.Lock) error {
		options := service.Options{Dir: dir, Create: !dir.HasLedger()}
		return a.inProcess(ctx, options, func(s session) error {
			if options.Create {
				a.noteCreated(dir)
			}
			return use(s)
		})
	})
}

func (a *app) noteCreated(dir datadir.Dir) { a.status.Note("Created a ledger in %s.", dir) }

// enter calls served if a service runs, elsewhere or on the data directory, and otherwise locked with that directory's
// lock.
func (a *app) enter(ctx context.Context, how access, served func(session) error, locked func(datadir.Dir, *datadir.Lock) error) (err error) {
	remote, err := a.remote()
	if err != nil {
		return err
	} else if remote != nil {
		return served(session{Client: remote})
	}
	dir, err := a.dir()
	if err != nil {
		return err
	}
	if how == creates {
		err = dir.Prepare()
	} else if !dir.Begun() {
		err = dir.NoLedger()
	}
	if err != nil {
		return err
	}
	answers := func(s datadir.Service) bool {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_, err := client.New(s.URL, s.Token, nil).WhoAmI(ctx)
		return err == nil
	}
	lock, running, err := dir.Enter(ctx, answers, func() { a.status.Progress("Waiting for another command on %s", dir) })
	if a.status.Done(); err != nil {
		return err
	} else if running != nil {
		return served(session{Client: client.New(running.URL, running.Token, nil)})
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	if how == reads && !dir.HasLedger() {
		return dir.NoLedger()
	}
	return locked(dir, lock)
}

func (a *app) dir() (datadir.Dir, error) {
	if dir := cmp.Or(a.data, os.Getenv("HBLEDGER_DATA")); dir != "" {
		return datadir.Dir(dir), nil
	}
	return datadir.Default()
}

// remote returns the client of a service elsewhere, or nil if the command is for a data directory.
func (a *app) remote() (*client.Client, error) {
	server := a.serverURL()
	if a.data != "" && server != "" {
		return nil, errors.New("give --data or --server, not both")
	} else if server == "" {
		return nil, nil
	}
	if u, err := url.Parse(server); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server must be a URL that starts with http:// or https://, such as http://127.0.0.1:7480")
	}
	token, err := a.token()
	if token == "" {
		return nil, cmp.Or(err, errNoToken)
	}
	config, err := tlsconfig.Client(a.caFile())
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return client.New(server, token, transport), nil
}

// serverURL is empty if the command is for a data directory.
func (a *app) serverURL() string {
	if a.data == "" && a.server == "" {
		return os.Getenv("HBLEDGER_SERVER")
	}
	return a.server
}

func (a *app) caFile() string { return cmp.Or(a.ca, os.Getenv("HBLEDGER_CA")) }

// inProcess runs the pipeline for as long as use takes.
func (a *app) inProcess(ctx context.Context, options service.Options, use func(session) error) error {
	log := &report.Warnings{Status: a.status}
	options.Logger = slog.New(log)
	err := host.Run(ctx, options, func(c *client.Client, s *service.Service) error { return use(session{Client: c, service: s}) })
	if !a.coversFaults {
		log.NoteFaults(err)
	}
	return err
}

// temporary runs the pipeline on a ledger that is removed afterwards, and so seals nothing and raises no alert.
func (a *app) temporary(ctx context.Context, use func(session) error) error {
	return a.inTemporaryDir(ctx, service.Options{Temporary: true}, use)
}

func (a *app) inTemporaryDir(ctx context.Context, options service.Options, use func(session) error) error {
	dir, remove, err := datadir.Temporary()
	if err != nil {
		return fmt.Errorf("making a temporary ledger: %w", err)
	}
	defer func() {
		if err := remove(); err != nil { // the result stands, whatever its exit status
			a.status.Note("Warning: the temporary ledger in %s could not be removed: %v.", dir, err)
		}
	}()
	options.Dir, options.Create = dir, true
	return a.inProcess(ctx, options, use)
}

// personal returns the session of the given token's owner, so that a decision or an acknowledgement made on a data
// directory is not recorded as the operator's.
func (s session) personal() session {
	if s.personalToken != "" {
		s.Client = s.As(s.personalToken)
	}
	return s
}

// resolve returns the full name of the run that a person means.
func (s session) resolve(ctx context.Context, name string) (string, error) {
	var resolved apiv1.Resolved
	err := s.Get(ctx, client.Path(url.Values{"name": {name}}, "resolve"), &resolved)
	if client.Refused(err, http.StatusNotFound) {
		var finding apiv1.Finding
		if _, noFile := os.Stat(name); noFile == nil {
			return "", fmt.Errorf("%s is a file, and no run of the ledger; `hbledger audit` and `hbledger ingest` read transcripts, and `hbledger verify` reads evidence", name)
		} else if name != "" && s.Get(ctx, client.Path(nil, "findings", name), &finding) == nil {
			return "", fmt.Errorf("%s is a finding; its run is %s", name, finding.Run)
		}
	}
	return resolved.Name, err
}

// showProjecting shows, until stop is called, how far the projections have come whenever they are far behind.
func (a *app) showProjecting(ctx context.Context, s session) (stop func()) {
	const farBehind = 50_000 // records: more than ingest ever lets them lag
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	if a.status.Live() {
		watching.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Second / 4):
				}
				var at apiv1.Progress
				if s.Get(ctx, client.Path(nil, "progress"), &at) != nil {
					return
				}
				if at.Records > at.Projected+farBehind {
					a.status.Progress("Projected %s of %s", report.Number(at.Projected), report.Count(at.Records, "record"))
				} else {
					a.status.Done()
				}
			}
		})
	}
	return func() { cancel(); watching.Wait() }
}
