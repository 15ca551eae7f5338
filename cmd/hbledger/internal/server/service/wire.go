package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerting"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/decisions"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/erasure"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/hookdrain"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/operator"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/sealer"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/status"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

func (s *Service) openStores() error {
	o := s.options
	options, err := LedgerOptions(o.Dir)
	if err != nil {
		return err
	}
	if s.Identities, err = identity.Open(o.Dir.Identities()); err != nil {
		return err
	}
	s.keepLastSeen()
	s.Guard = &ingest.Guard{Tasks: s.tasks, Dir: o.Dir, Serving: o.Serving, MinFree: o.MinFree}
	if options.Logger = o.Logger; o.Cluster != nil {
		s.Member = &cluster.Member{Tasks: s.tasks, Dir: o.Dir, Settings: o.Cluster, Guard: s.Guard, Identities: s.Identities}
		options.CheckHead = s.Member.CheckHead
	}
	disk, err := s.Guard.Open(options, o.Create)
	if err != nil {
		return err
	}
	s.Ledger = s.Guard.Ledger
	if s.Projections, err = store.Open(s.Ledger, store.Options{Dir: o.Dir.Projections(), Disk: disk, Logger: o.Logger, Observe: s.observe}); err != nil {
		return err
	}
	s.tasks.Defer(s.Projections.Close)
	s.Witnesses, err = witness.Open(witness.Options{
		Path: o.Dir.Witnesses(), Ledger: s.Ledger,
		Changed: func(w apiv1.WitnessStatus) { witness.Report(s.tasks, w, o.Serving) },
		Size: func(ctx context.Context) (uint64, error) {
			err := s.Consumer.WaitCommitted(ctx)
			return s.Ledger.Size(), err
		},
	})
	if err != nil || !o.Serving {
		return err
	}
	// A service that stays up asks for its key's password, or misses its key, now and not at its first event.
	return s.Guard.CheckKey()
}

// lastSeenInterval is how much of when senders were last seen a crash can lose.
const lastSeenInterval = 10 * time.Second

// keepLastSeen carries over restarts when each sender was last seen. No failure of that stops the service.
func (s *Service) keepLastSeen() {
	const warning = "when senders were last seen is not saved"
	path, log := s.options.Dir.LastSeen(), s.options.Logger
	if err := cmp.Or(s.options.Dir.CheckLastSeen(), s.Identities.LoadLastSeen(path)); err != nil {
		s.tasks.Fault("damagedFile", "when senders were last seen is lost, until each is seen again: "+err.Error())
		s.Identities.MarkLastSeenUnsaved()
	}
	s.tasks.Repeat(lastSeenInterval, warning, func(context.Context) error { return s.Identities.SaveLastSeen(path) })
	s.tasks.Defer(func() error {
		if err := s.Identities.SaveLastSeen(path); err != nil {
			log.Warn(warning, "error", err)
		}
		return nil
	})
}

// observe passes each change in the projections on to the parts that act on it.
func (s *Service) observe(run *projections.Run, r *record.Record, step *projections.Step) {
	s.Decisions.Observe(r, step)
	s.Alerter.Observe(run, r, step)
	s.Sealer.Observe(run, r)
}

// connect joins the cluster or starts the embedded broker, and opens the stream.
func (s *Service) connect(ctx context.Context) (link cluster.Link, err error) {
	o := s.options
	if s.Member != nil {
		return s.Member.Join(ctx, o.StreamBytes)
	}
	s.broker, err = broker.StartEmbedded(broker.EmbeddedOptions{
		Dir: o.Dir.Stream(), Listen: o.Listen, TLS: o.TLS, Quotas: s.Quotas, Logger: o.Logger,
		Authenticate: s.Identities.Authenticate, Revocation: s.Identities.Revocation,
	})
	if err != nil {
		return link, err
	}
	s.tasks.Defer(s.broker.Close)
	if link.Conn, err = s.broker.Connect(); err != nil {
		return link, err
	}
	s.tasks.Defer(func() error { return broker.Disconnect(link.Conn) })
	link.Stream, err = broker.OpenStream(ctx, link.Conn, o.StreamBytes, 1)
	return link, err
}

// wire makes the remaining parts, each from those before it, and starts none.
func (s *Service) wire(link cluster.Link) {
	o, tasks, guard, l, stored := s.options, s.tasks, s.Guard, s.Ledger, s.Projections
	s.Submitter = &ingest.Submitter{Tasks: tasks, Guard: guard, Conn: link.Conn, Stream: link.Stream, Ledger: l, Quotas: s.Quotas, Rate: o.Rate}
	s.Consumer = &ingest.Consumer{
		Tasks: tasks, Dir: o.Dir, Guard: guard, Ledger: l, Submitter: s.Submitter, Stream: link.Stream, Metrics: s.Alerter.Metrics,
		Broker: s.broker, Replicas: s.Member, Quotas: s.Quotas, Seen: s.Identities.Seen, Alerted: s.Alerter.Alerted, Temporary: o.Temporary,
	}
	s.Projector = &projector.Projector{Tasks: tasks, Ledger: l, Projections: stored, Consumer: s.Consumer, Quotas: s.Quotas}
	s.Sealer = &sealer.Sealer{
		Tasks: tasks, Guard: guard, Ledger: l, Submitter: s.Submitter, Projector: s.Projector, Projections: stored,
		Quotas: s.Quotas, Serving: o.Serving, Temporary: o.Temporary,
	}
	s.Hooks = &hookdrain.Drainer{
		Tasks: tasks, Dir: o.Dir, Ledger: l, Projections: stored, Submitter: s.Submitter, Consumer: s.Consumer, Projector: s.Projector, PublicURL: o.PublicURL,
	}
	s.Runs = &query.Runs{Guard: guard, Ledger: l, Projections: stored, Projector: s.Projector, Sealer: s.Sealer, Hooks: s.Hooks, Witnesses: s.Witnesses}
	s.Decisions = &decisions.Recorder{Tasks: tasks, Submitter: s.Submitter, Projector: s.Projector, Runs: s.Runs, Quotas: s.Quotas, Announced: l.Size()}
	s.Eraser = &erasure.Eraser{
		Tasks: tasks, Dir: o.Dir, Guard: guard, Ledger: l, Submitter: s.Submitter, Projector: s.Projector, Projections: stored,
		Runs: s.Runs, Leads: s.Member.Leads,
		Scrubber: &erasure.Scrubber{
			Tasks: tasks, Dir: o.Dir, Ledger: l, Stream: link.Stream, Consumer: s.Consumer, Projector: s.Projector, Projections: stored,
			Alerter: s.Alerter,
		},
	}
	s.Acts = &operator.Operator{
		Tasks: tasks, Dir: o.Dir, Guard: guard, Ledger: l, Submitter: s.Submitter, Consumer: s.Consumer, Projector: s.Projector,
		Projections: stored, Identities: s.Identities, Quotas: s.Quotas, Broker: s.broker, Member: s.Member,
	}
	s.Submitter.UpgradeLogic = s.Acts.UpgradeLogic
	s.Status = &status.Reporter{
		Dir: o.Dir, Guard: guard, Ledger: l, Projections: stored, Stream: link.Stream, Submitter: s.Submitter, Alerter: s.Alerter,
		Witnesses: s.Witnesses, Identities: s.Identities, Metrics: s.Alerter.Metrics,
	}
}

func (s *Service) startAlerts(ctx context.Context, link cluster.Link) (err error) {
	o := s.options
	if o.Temporary {
		return nil
	}
	options := alerting.Options{
		Dir: o.Dir, Projector: s.Projector, Bytes: o.AlertBytes, Broker: s.broker, LedgerConn: link.Conn, Deliver: o.Serving, Leads: s.Member.Leads,
		PublicURL: o.PublicURL,
	}
	if s.Member != nil {
		options.Copies = max(link.Copies, 1)
		options.Conn, err = link.External.ConnectAlerts()
	} else {
		options.Conn, err = s.broker.ConnectAlerts()
	}
	if err != nil {
		return fmt.Errorf("connecting for alerts: %w", err)
	}
	s.tasks.Defer(func() error { options.Conn.Close(); return nil })
	return s.Alerter.Start(ctx, options)
}
