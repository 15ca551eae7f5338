// Package service is the pipeline: stream, ledger and projections, running together on one data directory. `serve`
// keeps one running; every other command starts its own if there is none.
package service

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Options configure a service. The caller holds the directory's lock.
type Options struct {
	Dir datadir.Dir
	// Create makes a ledger, in a directory that has none.
	Create bool
	// Origin names a new ledger. A random name is made if it is empty.
	Origin string
	// Listen is the broker's address for senders. If it is empty, nothing listens.
	Listen string
	// TLS, if set, is required of them.
	TLS *tls.Config
	// Key refers to a new ledger's signing key. One is generated if it is empty.
	Key string
	// Serving says that the service stays up, and is not one command's. Temporary says that its ledger will be removed.
	Serving, Temporary bool
	// LapseAfter is how long a run may be silent. With 0 no run lapses.
	LapseAfter time.Duration
	// Cluster makes the directory a replica's. Without it the broker is embedded, unless the directory is one already.
	Cluster   *datadir.Cluster
	Limits    Limits
	Alerts    AlertOptions
	Witnesses WitnessOptions
	Retention RetentionOptions
	// StreamBytes is the stream's limit. 0 keeps the one that it has.
	StreamBytes int64
	// Logger may be nil.
	Logger *slog.Logger
}

// Service is a running pipeline.
type Service struct {
	Ledger      *ledger.Ledger
	Projections *store.Store
	Identities  *identity.Registry

	options Options
	log     *slog.Logger
	broker  *broker.Embedded
	conn    *nats.Conn
	stream  *broker.Stream

	ingest     ingest
	projector  projector
	waiters    waiters
	watchers   watchers
	sealer     sealer
	alerting   alerting
	witnessing witnessing
	erasing    erasing
	replica    replica

	// running ends when the service is closed, or with the error that stopped it.
	running context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup
	closers []func() error
}

var errClosed = errors.New("the service is shutting down")

// Open starts a service.
func Open(ctx context.Context, options Options) (*Service, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if err := prepareReplica(ctx, &options); err != nil {
		return nil, err
	}
	s := &Service{options: options, log: options.Logger}
	s.running, s.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

func (s *Service) start(ctx context.Context) error {
	var genesis *record.Genesis
	if s.options.Create {
		var err error
		if genesis, err = s.beginCreate(); err != nil {
			return err
		}
	}
	if err := s.openStores(); err != nil {
		return err
	}
	if err := s.unlockKey(); err != nil {
		return err
	}
	if err := inTurn(ctx, s.openBroker, s.openAlerts); err != nil {
		return err
	}
	s.startProjector()
	if err := inTurn(ctx, s.takeMove, s.startIngest); err != nil {
		return err
	}
	if genesis != nil {
		if _, err := s.Act(ctx, apiv1.Operator, record.Act{Genesis: genesis}); err != nil {
			return fmt.Errorf("writing genesis: %w", err)
		}
		if err := s.options.Dir.FinishCreate(); err != nil {
			return err
		}
	}
	return inTurn(ctx, s.startReplica, s.answerAsks, s.startLapsing, s.startSealer, s.startWitnessing, s.startErasing, s.startHooks)
}

func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) beginCreate() (*record.Genesis, error) {
	genesis := &record.Genesis{Origin: s.options.Origin, Format: record.FormatV1, Admission: record.AdmissionV1}
	if genesis.Origin == "" {
		genesis.Origin = "hbledger/" + strings.ToLower(rand.Text()[:12])
	}
	err := record.CheckOrigin(genesis.Origin)
	if err == nil {
		err = s.options.Dir.BeginCreate()
	}
	if err == nil {
		genesis.Key, err = s.firstKey()
	}
	return genesis, err
}

// LedgerOptions returns the options of the ledger in a data directory.
func LedgerOptions(dir datadir.Dir) (ledger.Options, error) {
	secret, err := dir.Secret()
	return ledger.Options{Dir: dir.Ledger(), Secret: secret, Signer: dir.Signer}, err
}

func (s *Service) openStores() error {
	options, err := LedgerOptions(s.options.Dir)
	if err != nil {
		return err
	}
	if options.Logger = s.log; s.Clustered() {
		options.Vet = s.vetHead
	}
	if err := s.guardLedger(&options); err != nil {
		return err
	}
	open := ledger.Open
	if s.options.Create {
		open = ledger.Create
	}
	if s.Ledger, err = open(options); err != nil {
		return err
	}
	s.closers = append(s.closers, s.Ledger.Close)
	if s.Projections, err = store.Open(s.Ledger, store.Options{Dir: s.options.Dir.Projections(), Disk: options.Disk, Logger: s.log, Observe: s.observe}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.Projections.Close)
	s.Identities, err = identity.Open(s.options.Dir.Identities())
	return err
}

func (s *Service) openBroker(ctx context.Context) (err error) {
	if s.Clustered() {
		return s.openCluster(ctx)
	}
	s.broker, err = broker.StartEmbedded(broker.EmbeddedOptions{
		Dir: s.options.Dir.Stream(), Listen: s.options.Listen, TLS: s.options.TLS, Authenticate: s.Identities.Authenticate, Logger: s.log,
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.broker.Close)
	if s.conn, err = s.broker.Connect(); err != nil {
		return err
	}
	s.closers = append(s.closers, s.closeConn)
	s.stream, err = broker.OpenStream(ctx, s.conn, s.options.StreamBytes, 1)
	return err
}

func (s *Service) closeConn() error {
	defer s.conn.Close()
	_ = s.conn.FlushTimeout(clusterTimeout) // a sender that misses its receipts sends again
	return nil
}

// spawn runs a task until the service stops. If the task fails first, it stops the service.
func (s *Service) spawn(task func(ctx context.Context) error) {
	s.tasks.Go(func() {
		if err := task(s.running); err != nil {
			s.stop(err)
		}
	})
}

// Stopped is closed when the service can no longer run. Close then says why.
func (s *Service) Stopped() <-chan struct{} { return s.running.Done() }

// NATSURL is where senders connect to the broker.
func (s *Service) NATSURL() string {
	if s.Clustered() {
		return s.options.Cluster.URL
	}
	return s.broker.URL()
}

// Close stops the service, and returns the error that stopped it earlier, if one did.
func (s *Service) Close() error {
	s.drain()
	s.finishSealing()
	s.stop(errClosed)
	s.tasks.Wait()
	err := context.Cause(s.running)
	if errors.Is(err, errClosed) {
		ctx := context.WithoutCancel(s.running)
		if err = s.trim(ctx); s.Clustered() { // where another replica can do it, and this one may be behind
			err = nil
		}
		err = errors.Join(err, s.finishErasing(ctx))
	}
	return errors.Join(err, s.release())
}

func (s *Service) release() (err error) {
	s.stop(errClosed)
	s.tasks.Wait()
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.closers = nil
	return err
}
