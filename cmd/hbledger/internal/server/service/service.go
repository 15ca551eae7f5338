// Package service opens the stores and the broker of one data directory, wires the server's parts together, and starts and
// stops them in order. `serve` keeps one service running; every other command starts its own if there is none.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerting"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/decisions"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/erasure"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/hookdrain"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/metrics"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/operator"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/sealer"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/status"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Options configure a service. The caller holds the directory's lock.
type Options struct {
	Dir datadir.Dir
	// PublicURL starts the links to the console in alerts. It has no slash at its end, and is empty if none is served.
	PublicURL string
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
	Cluster *datadir.Cluster
	// MinFree is the free space, in bytes, under which senders are pushed back. With 0 it suits the disk.
	MinFree uint64
	// Rate is how many events a second each sender may send. With 0 there is no limit.
	Rate uint64
	// Retention is how long a run is kept after its last record, and a stray after it came. With 0 nothing is erased.
	Retention time.Duration
	// WitnessInterval is the time between submissions of the head. 0 means the default.
	WitnessInterval time.Duration
	// StreamBytes and AlertBytes are the limits of the two streams. With 0 a stream keeps the one that it has.
	StreamBytes, AlertBytes int64
	// Logger may be nil.
	Logger *slog.Logger
}

// Service is the parts of a running pipeline. None of them holds the Service.
type Service struct {
	Ledger      *ledger.Ledger
	Projections *store.Store
	Identities  *identity.Registry

	Quotas    *quota.Table
	Guard     *ingest.Guard
	Submitter *ingest.Submitter
	Consumer  *ingest.Consumer
	Projector *projector.Projector
	Sealer    *sealer.Sealer
	Alerter   *alerting.Alerter
	Witnesses *witness.Set
	Hooks     *hookdrain.Drainer
	Runs      *query.Runs
	Decisions *decisions.Recorder
	Eraser    *erasure.Eraser
	Acts      *operator.Operator
	Status    *status.Reporter
	// Member is nil unless the broker is external.
	Member *cluster.Member

	options Options
	tasks   *task.Group
	broker  *broker.Embedded // nil on a cluster
}

// Open starts a service.
func Open(ctx context.Context, options Options) (*Service, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.WitnessInterval < 0 {
		return nil, apiv1.Invalid("the interval for witnesses must be above zero")
	}
	if err := prepareReplica(ctx, &options); err != nil {
		return nil, err
	}
	s := &Service{Quotas: quota.NewTable(), options: options, tasks: task.NewGroup(ctx, options.Logger)}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.tasks.Close())
	}
	return s, nil
}

// prepareReplica completes the options of a directory that is a replica's, or is about to be.
func prepareReplica(ctx context.Context, options *Options) error {
	known, err := options.Dir.Cluster()
	switch {
	case err != nil:
		return err
	case options.Cluster == nil:
		options.Cluster = known
	case known != nil:
		options.Cluster.Replica = cmp.Or(options.Cluster.Replica, known.Replica)
	case !options.Dir.Restored():
		// The embedded stream is left behind, so the ledger first takes all that it holds.
		lone, err := Open(ctx, Options{Dir: options.Dir, Create: options.Create, Origin: options.Origin, Key: options.Key, Logger: options.Logger})
		if err != nil {
			return err
		}
		options.Create = false
		return errors.Join(lone.Consumer.WaitCommitted(ctx), lone.Close())
	}
	return nil
}

func (s *Service) start(ctx context.Context) (err error) {
	o := s.options
	s.Alerter = &alerting.Alerter{Tasks: s.tasks, Metrics: metrics.New()}
	s.tasks.Fault, s.Quotas.AlertLag = s.Alerter.Fault, s.Alerter.Lag
	var genesis *record.Genesis
	if o.Create {
		if genesis, err = beginCreate(o); err != nil {
			return err
		}
	}
	if err := s.openStores(); err != nil {
		return err
	}
	link, err := s.connect(ctx)
	if err != nil {
		return err
	}
	s.wire(link)
	if err := s.startPipeline(ctx, link); err != nil {
		return err
	}
	if genesis != nil {
		if _, err := s.Submitter.Act(ctx, apiv1.Operator, record.Act{Genesis: genesis}); err != nil {
			return fmt.Errorf("writing genesis: %w", err)
		}
		if _, err := s.Acts.ApplyRules(ctx, apiv1.Operator, nil); err != nil { // which name the newest logic version
			return fmt.Errorf("writing the first rules: %w", err)
		}
		if err := o.Dir.FinishCreate(); err != nil {
			return err
		}
	}
	return s.startDuties(ctx)
}

func beginCreate(o Options) (*record.Genesis, error) {
	genesis := &record.Genesis{Origin: o.Origin, Format: record.FormatV1, Admission: record.AdmissionV1}
	if genesis.Origin == "" {
		genesis.Origin = "hbledger/" + strings.ToLower(rand.Text()[:12])
	}
	err := record.CheckOrigin(genesis.Origin)
	if err == nil {
		err = o.Dir.BeginCreate()
	}
	if err == nil && o.Key == "" {
		genesis.Key, err = o.Dir.GenerateKey()
	} else if err == nil {
		genesis.Key, err = o.Dir.AddKey(o.Key)
	}
	return genesis, err
}

// LedgerOptions returns the options of the ledger in a data directory.
func LedgerOptions(dir datadir.Dir) (ledger.Options, error) {
	secret, err := dir.Secret()
	return ledger.Options{Dir: dir.Ledger(), Secret: secret, Signer: dir.Signer}, err
}

// startPipeline starts the stages from the stream to the alerts, the last first, so that none misses a record.
func (s *Service) startPipeline(ctx context.Context, link cluster.Link) error {
	if err := s.startAlerts(ctx, link); err != nil {
		return err
	}
	s.Projector.Start()
	listening := s.broker
	if s.options.Listen == "" {
		listening = nil
	}
	if err := s.Submitter.Start(listening); err != nil {
		return err
	}
	return s.Consumer.Start(ctx, s.Projector.Offer)
}

// startDuties starts the work that needs a ledger with its genesis.
func (s *Service) startDuties(ctx context.Context) error {
	o := s.options
	if s.Member != nil {
		if err := s.Member.Start(ctx, o.Serving); err != nil {
			return err
		}
	}
	// Messages over NATS pass no Submitter. A ledger that takes no record now is upgraded before its next.
	if o.Serving && s.Guard.Stalled() == nil {
		if err := s.Acts.UpgradeLogic(ctx); err != nil {
			o.Logger.Warn("the rules stay under an older logic version for now", "error", err)
		}
	}
	if err := s.Acts.EndRevokedTokens(); err != nil {
		o.Logger.Warn("a token that the ledger has revoked may still be valid", "error", err)
	}
	if err := s.Decisions.Start(); err != nil {
		return err
	}
	s.Acts.StartLapsing(o.LapseAfter)
	s.Sealer.Start()
	if o.Serving {
		s.Witnesses.Start(s.tasks, cmp.Or(o.WitnessInterval, witness.DefaultInterval))
		s.watchStages()
		s.Acts.StartSyncingRevocations()
	}
	s.Eraser.Scrubber.Start()
	if err := s.Eraser.StartRecording(ctx); err != nil {
		return err
	}
	s.Eraser.StartRetention(o.Retention)
	s.Status.WatchFiles(s.tasks)
	if !o.Temporary {
		s.Hooks.Start(ctx)
	}
	return nil
}

func (s *Service) watchStages() {
	stages := []status.Stage{{Name: "sealing", Progress: s.Sealer.Progress}}
	if !s.options.Temporary {
		stages = append(stages, status.Stage{Name: "alerting", Progress: s.Alerter.Progress})
	}
	if s.Member != nil {
		stages = append(stages, status.Stage{Name: "replication", Progress: s.Member.Progress})
	}
	s.Status.Watch(s.tasks, s.Member != nil, stages...)
}

// Stopped is closed when the service can no longer run. Close then says why.
func (s *Service) Stopped() <-chan struct{} { return s.tasks.Context().Done() }

// NATSURL is where senders connect to the broker.
func (s *Service) NATSURL() string {
	if s.Member != nil {
		return s.options.Cluster.URL
	}
	return s.broker.URL()
}

// Close stops the service, and returns the error that stopped it earlier, if one did.
func (s *Service) Close() error {
	s.Consumer.Drain()
	s.Sealer.Finish()
	err := s.tasks.Stop()
	if err == nil {
		ctx := context.WithoutCancel(s.tasks.Context())
		if err = s.Consumer.Trim(ctx); s.Member != nil { // where another replica can do it, and this one may be behind
			err = nil
		}
		s.Eraser.Scrubber.Finish(ctx)
	}
	return errors.Join(err, s.tasks.Close())
}
