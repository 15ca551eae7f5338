package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

const (
	// clusterTimeout ends one attempt. A request that meets an election gets no answer at all.
	clusterTimeout = 5 * time.Second
	// reportEvery is how often a replica compares heads, reports, renews the lease and shares the identities.
	reportEvery = time.Second
)

// replica is the state of a service on an external cluster.
type replica struct {
	shared      *cluster.Shared
	name, place string
	// moving says that this start takes a lone ledger to the cluster.
	moving bool
	lease  cluster.Lease
	// vetted is the size of a head that is known to be a prefix of the shared one.
	vetted   atomic.Uint64
	diverged condition
}

func originOf(signed string) string {
	head, _ := record.ParseHead([]byte(signed))
	return head.Origin
}

// vetHead withholds a head until it has been held against the shared one.
func (s *Service) vetHead(signed []byte) error {
	head, err := record.ParseHead(signed)
	if diverged := s.replica.diverged.get(); err != nil || diverged != nil || head.Size <= s.replica.vetted.Load() {
		return errors.Join(err, diverged)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.running), 3*clusterTimeout)
	defer cancel()
	err = patiently(ctx, func(ctx context.Context) error {
		err := s.replica.shared.Vet(ctx, s.replica.name, s.Ledger, signed, func(reached func() bool) error {
			if err := s.await(ctx, &s.ingest.committed, func() bool { return reached() || s.stalled() != nil }); err != nil || reached() {
				return err
			}
			return s.stalled()
		})
		if errors.Is(err, cluster.ErrDiverged) {
			s.diverge(err)
		}
		if err != nil && s.stalled() != nil {
			return invalid("%v", err) // which waiting does not mend
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: the head is withheld: %v", ErrUnavailable, err) //nolint:errorlint // it is not the caller's to mend
	}
	s.replica.vetted.Store(head.Size)
	return nil
}

func (s *Service) diverge(cause error) {
	cause = fmt.Errorf("%w. It has stopped, and hands out no head. Keep its directory as evidence, and restore it from a backup of a replica that agrees", cause)
	s.replica.diverged.set(cause)
	s.stall(&s.ingest.halted, "divergedHead", cause)
}

func (s *Service) startReplica(ctx context.Context) error {
	if s.options.Cluster == nil {
		return nil
	}
	if err := patiently(ctx, s.shareIdentities); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clusterTimeout)
		defer cancel()
		_ = s.replica.lease.Resign(ctx, s.replica.shared, s.replica.name) // or else it runs out
		return nil
	})
	if !s.options.Serving {
		return nil
	}
	// Each by itself, so that a replica that is catching up with the shared head still reports.
	for _, duty := range []func(context.Context) error{s.compareHeads, s.renewLease, s.shareIdentities, func(ctx context.Context) error {
		_, err := s.report(ctx)
		return err
	}} {
		var failing condition
		s.spawn(func(ctx context.Context) error {
			return every(ctx, reportEvery, func() error {
				brief, cancel := context.WithTimeout(ctx, clusterTimeout)
				defer cancel()
				if err := duty(brief); err == nil {
					failing.clear()
				} else if failing.set(err) && ctx.Err() == nil && s.stalled() == nil {
					s.log.Warn("the cluster did not answer; trying again", "error", err)
				}
				return nil
			})
		})
	}
	return nil
}

func (s *Service) compareHeads(context.Context) error {
	s.replica.vetted.Store(0) // the shared head may have moved on although this replica has not
	_, err := s.Ledger.Head()
	return err
}

func (s *Service) renewLease(ctx context.Context) error {
	if s.Halted() != nil {
		return s.replica.lease.Resign(ctx, s.replica.shared, s.replica.name)
	}
	return s.replica.lease.Renew(ctx, s.replica.shared, s.replica.name, time.Now())
}

// leads reports whether this service is the one that does the work that must happen once.
func (s *Service) leads() bool { return s.options.Cluster == nil || s.replica.lease.Held(time.Now()) }

func (s *Service) report(ctx context.Context) ([]apiv1.Replica, error) {
	own := cluster.At(s.replica.name, s.replica.place, s.Ledger)
	if own.Seen = time.Now().UTC(); s.Halted() != nil {
		own.Halted = s.Halted().Error()
	}
	return s.replica.shared.Report(ctx, own)
}

// trimmable returns the sequence before which no ledger needs the stream any more.
func (s *Service) trimmable(ctx context.Context) (uint64, error) {
	cursor := s.Ledger.Cursor()
	if s.options.Cluster == nil {
		return cursor.Sequence + 1, nil
	}
	all, err := s.report(ctx)
	return cluster.Needed(all, cursor.Stream), err
}

var errAlone = invalid("this ledger is not a replica on a cluster; see `hbledger cluster --help`")

// Replicas returns the registered replicas.
func (s *Service) Replicas(ctx context.Context) (all []apiv1.Replica, err error) {
	return s.changeReplicas(ctx, s.report)
}

// ExpectReplica keeps the stream from here on, for a replica that will start from a backup that is yet to be taken.
func (s *Service) ExpectReplica(ctx context.Context, name string) ([]apiv1.Replica, error) {
	if !regexp.MustCompile(`^[\w.-]{1,128}$`).MatchString(name) {
		return nil, invalid("a replica's name has 1 to 128 letters, digits, dots, - and _")
	}
	return s.changeReplicas(ctx, func(ctx context.Context) ([]apiv1.Replica, error) {
		return s.replica.shared.Report(ctx, cluster.At(name, "", s.Ledger))
	})
}

// RemoveReplica lets the stream be trimmed past a replica. One that still runs registers again.
func (s *Service) RemoveReplica(ctx context.Context, name string) ([]apiv1.Replica, error) {
	return s.changeReplicas(ctx, func(ctx context.Context) ([]apiv1.Replica, error) { return s.replica.shared.Remove(ctx, name) })
}

func (s *Service) changeReplicas(ctx context.Context, change func(context.Context) ([]apiv1.Replica, error)) (all []apiv1.Replica, err error) {
	if s.options.Cluster == nil {
		return nil, errAlone
	}
	err = patiently(ctx, func(ctx context.Context) error {
		if all, err = change(ctx); errors.Is(err, cluster.ErrTaken) || errors.Is(err, cluster.ErrUnknown) {
			return invalid("%v", err)
		}
		return err
	})
	return all, err
}

// shareIdentities merges this replica's senders with the others', so that a token is good, or revoked, at each.
func (s *Service) shareIdentities(ctx context.Context) error {
	if s.options.Cluster == nil {
		return nil
	}
	_, err := cluster.Update(ctx, s.replica.shared, "identities", s.Identities.Merge)
	return err
}

// Clustered reports whether the broker is external. Its accounts then change only with its configuration.
func (s *Service) Clustered() bool { return s.options.Cluster != nil }

// AddSender issues a token.
func (s *Service) AddSender(ctx context.Context, sender events.Sender) (string, error) {
	if err := patiently(ctx, s.shareIdentities); err != nil {
		return "", err
	}
	token, err := s.Identities.Add(sender)
	if err == nil {
		_ = patiently(ctx, s.shareIdentities) // or else a moment later; the token must not be lost over it
	}
	return token, err
}

// Revoke ends a sender's token, on connections that are open too.
func (s *Service) Revoke(name string) (apiv1.Identity, error) {
	revoked, err := s.Identities.Revoke(name)
	switch {
	case err != nil:
		return apiv1.Identity{}, err
	case s.Clustered():
		return revoked, patiently(s.running, s.shareIdentities)
	}
	return revoked, s.broker.Disconnect(revoked.Sender)
}

// WriteAccounts writes the accounts for an external cluster.
func WriteAccounts(w io.Writer, secret []byte, senders *identity.Registry) error {
	var logins []broker.Login
	senders.EachLogin(func(sender apiv1.Identity, bcrypt string) {
		logins = append(logins, broker.Login{Sender: sender.Sender, Bcrypt: bcrypt})
	})
	return broker.WriteAccounts(w, secret, logins)
}

// WriteAccounts writes the accounts for an external cluster, with the senders that any replica has added.
func (s *Service) WriteAccounts(ctx context.Context, w io.Writer) error {
	secret, err := s.options.Dir.Secret()
	if err = errors.Join(err, patiently(ctx, s.shareIdentities)); err != nil {
		return err
	}
	return WriteAccounts(w, secret, s.Identities)
}
