package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// reportInterval is how often a replica compares heads, reports, renews the lease and shares the identities.
const reportInterval = time.Second

// Member is this service as one of the replicas. For a ledger that is on no cluster it is nil, which Leads,
// ShareIdentities and the methods on replicas accept.
type Member struct {
	Tasks      *task.Group
	Dir        datadir.Dir
	Settings   *datadir.Cluster
	Guard      *ingest.Guard
	Identities *identity.Registry

	shared      *bucket
	name, place string
	// moving says that this start takes a lone ledger to the cluster.
	moving bool
	lease  lease
	// checked is the size of a head that is known to be a prefix of the shared one.
	checked  atomic.Uint64
	diverged task.Condition
	// merges and reports count those duties. lossReported is a Unix time.
	merges, reports atomic.Uint64
	lossReported    atomic.Int64
}

// Start shares the identities and, in a service that stays up, begins the replica's regular duties.
func (m *Member) Start(ctx context.Context, serving bool) error {
	if err := m.ShareIdentities(ctx); err != nil {
		return err
	}
	m.Tasks.Defer(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), broker.AttemptTimeout)
		defer cancel()
		_ = m.lease.resign(ctx, m.shared, m.name) // or else it runs out
		return nil
	})
	if !serving {
		return nil
	}
	report := func(ctx context.Context) error {
		_, err := m.report(ctx)
		if err == nil {
			m.reports.Add(1)
		}
		return err
	}
	// Each by itself, so that a replica that is catching up with the shared head still reports.
	for _, duty := range []func(context.Context) error{m.compareHeads, m.renewLease, m.mergeIdentities, report} {
		m.Tasks.Repeat(reportInterval, "the cluster did not answer; trying again", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, broker.AttemptTimeout)
			defer cancel()
			if err := duty(ctx); m.Guard.Stalled() == nil { // or else its fault says more
				return err
			}
			return nil
		})
	}
	return nil
}

// CheckHead withholds a head until it has been compared with the shared one.
func (m *Member) CheckHead(signed []byte) error {
	head, err := record.ParseHead(signed)
	if diverged := m.diverged.Get(); err != nil || diverged != nil || head.Size <= m.checked.Load() {
		return errors.Join(err, diverged)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.Tasks.Context()), 3*broker.AttemptTimeout)
	defer cancel()
	err = broker.Retry(ctx, func(ctx context.Context) error {
		err := m.shared.checkHead(ctx, m.name, m.Guard.Ledger, signed, func(reached func() bool) error {
			if err := m.Tasks.Await(ctx, &m.Guard.Changed, func() bool { return reached() || m.Guard.Stalled() != nil }); err != nil || reached() {
				return err
			}
			return m.Guard.Stalled()
		})
		if errors.Is(err, errDiverged) {
			m.diverge(err)
		}
		if err != nil && m.Guard.Stalled() != nil {
			return apiv1.Invalid("%v", err) // so that it is not tried again
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: the head is withheld: %v", apiv1.ErrUnavailable, err) //nolint:errorlint // it is not the caller's fault
	}
	m.checked.Store(head.Size)
	return nil
}

func (m *Member) diverge(cause error) {
	cause = fmt.Errorf("%w. It has stopped, and hands out no head. Keep its directory as evidence, and restore it from a backup of a replica that agrees", cause)
	m.diverged.Set(cause)
	m.Guard.Halt("divergedHead", cause)
}

func (m *Member) compareHeads(context.Context) error {
	m.checked.Store(0) // the shared head may have moved on although this replica has not
	_, err := m.Guard.Ledger.Head()
	return err
}

func (m *Member) renewLease(ctx context.Context) error {
	if m.Guard.Halted() != nil {
		return m.lease.resign(ctx, m.shared, m.name)
	}
	return m.lease.renew(ctx, m.shared, m.name, time.Now())
}

// Leads reports whether this service is the one that does the work that must happen once.
func (m *Member) Leads() bool { return m == nil || m.lease.held(time.Now()) }

func (m *Member) report(ctx context.Context) ([]apiv1.Replica, error) {
	own := replicaAt(m.name, m.place, m.Guard.Ledger)
	if own.Seen = time.Now().UTC(); m.Guard.Halted() != nil {
		own.Halted = m.Guard.Halted().Error()
	}
	return m.shared.report(ctx, own)
}

// Trimmable implements [ingest.Replicas].
func (m *Member) Trimmable(ctx context.Context) (uint64, error) {
	all, err := m.report(ctx)
	return firstNeeded(all, m.Guard.Ledger.Cursor().Stream), err
}

var errNoCluster = apiv1.Invalid("this ledger is not a replica on a cluster; see `hbledger cluster --help`")

// Replicas returns the registered replicas.
func (m *Member) Replicas(ctx context.Context) (all []apiv1.Replica, err error) {
	return m.changeReplicas(ctx, m.report)
}

// ExpectReplica keeps the stream from here on, for a replica that will start from a backup that is yet to be taken.
func (m *Member) ExpectReplica(ctx context.Context, name string) ([]apiv1.Replica, error) {
	if !regexp.MustCompile(`^[\w.-]{1,128}$`).MatchString(name) {
		return nil, apiv1.Invalid("a replica's name has 1 to 128 letters, digits, dots, - and _")
	}
	return m.changeReplicas(ctx, func(ctx context.Context) ([]apiv1.Replica, error) {
		return m.shared.report(ctx, replicaAt(name, "", m.Guard.Ledger))
	})
}

// RemoveReplica lets the stream be trimmed past a replica. One that still runs registers again.
func (m *Member) RemoveReplica(ctx context.Context, name string) ([]apiv1.Replica, error) {
	return m.changeReplicas(ctx, func(ctx context.Context) ([]apiv1.Replica, error) { return m.shared.remove(ctx, name) })
}

func (m *Member) changeReplicas(ctx context.Context, change func(context.Context) ([]apiv1.Replica, error)) (all []apiv1.Replica, err error) {
	if m == nil {
		return nil, errNoCluster
	}
	err = broker.Retry(ctx, func(ctx context.Context) error {
		all, err = change(ctx)
		return err
	})
	return all, err
}

// ShareIdentities merges this replica's senders with the others', so that a token is good, or revoked, at each.
func (m *Member) ShareIdentities(ctx context.Context) error {
	if m == nil {
		return nil
	}
	return broker.Retry(ctx, m.mergeIdentities)
}

// mergeIdentities reads and writes the whole list only if the shared digest of it is not this replica's.
func (m *Member) mergeIdentities(ctx context.Context) error {
	_, err := update(ctx, m.shared, "identities-digest", func(digest *record.Hash) (bool, error) {
		// A replica may have been killed between the list and the digest, so the list is also read now and then.
		const fullMergeEvery = 60
		if m.merges.Add(1)%fullMergeEvery != 1 && *digest == m.Identities.Digest() {
			return false, nil
		}
		var merged record.Hash
		_, err := update(ctx, m.shared, "identities", func(shared *identity.Entries) (changed bool, err error) {
			changed, merged, err = m.Identities.Merge(shared)
			return changed, err
		})
		changed := *digest != merged
		*digest = merged
		return changed, err
	})
	return err
}

// CheckNewest implements [ingest.Replicas]. An epoch from a replica that is behind would drop records that have receipts.
func (m *Member) CheckNewest(ctx context.Context) error {
	return broker.Retry(ctx, func(ctx context.Context) error {
		shared, err := update(ctx, m.shared, headKey, func(h *sharedHead) (bool, error) { return h.Note != "", nil }) // a write is never stale
		if err != nil {
			return err
		}
		all, err := m.report(ctx)
		head, _ := record.ParseHead([]byte(shared.Note)) // of no records if there is none
		newest := slices.MaxFunc(append(all, apiv1.Replica{Name: shared.Replica, Records: head.Size}), func(a, b apiv1.Replica) int { return cmp.Compare(a.Records, b.Records) })
		if own := m.Guard.Ledger.Size(); err == nil && newest.Records > own {
			return apiv1.Invalid("this replica has %d records, and the replica %s has %d, so an epoch here would fork the history. Run `hbledger epoch` there, and restore this one from its backup. If that replica is lost for good, see `hbledger restore --help`", own, newest.Name, newest.Records)
		}
		return err
	})
}

func (m *Member) reportLoss() {
	if now := time.Now().Unix(); now-m.lossReported.Swap(now) > 60 { // once for all keys
		m.Tasks.Fault("lostSharedState", "the NATS servers have lost what the replicas share, and this replica has put back what it knew. Find out why")
	}
}

// Progress returns a number that grows while the cluster answers this replica's reports.
func (m *Member) Progress() (reports uint64, pending bool) { return m.reports.Load(), true }
