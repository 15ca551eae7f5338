package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tlsconfig"
)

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
		return errors.Join(lone.Committed(ctx), lone.Close())
	}
	return nil
}

// openCluster connects to the external cluster, and registers there before anything is read from its stream.
func (s *Service) openCluster(ctx context.Context) (err error) {
	options, r := s.options.Cluster, &s.replica
	external := broker.External{URL: options.URL}
	if external.Secret, err = s.options.Dir.Secret(); err != nil {
		return err
	}
	if external.TLS, err = tlsconfig.Client(options.CA); err != nil {
		return err
	}
	if s.conn, err = external.Connect(); err != nil {
		return err
	}
	s.closers = append(s.closers, s.closeConn)
	if !options.Insecure && external.AdmitsAnyone() {
		return fmt.Errorf("the NATS server at %s admits clients with no login, so nothing proves who sent an event. Give it the accounts that `hbledger cluster config` writes, or accept that with --insecure", options.URL)
	}
	servers := options.Servers
	if servers == 0 && s.conn.ConnectedClusterName() != "" {
		servers = 3
	}
	s.options.Alerts.Connect, s.options.Alerts.Replicas = external.ConnectAlerts, servers
	if r.name, r.place, err = s.replicaName(); err != nil {
		return err
	}
	return patiently(ctx, func(ctx context.Context) (err error) {
		if r.shared, err = cluster.Open(ctx, s.conn, servers); err == nil {
			s.stream, err = broker.OpenStream(ctx, s.conn, s.options.StreamBytes, servers)
		}
		if err == nil {
			err = s.join(ctx)
		}
		return err
	})
}

func (s *Service) replicaName() (name, place string, err error) {
	host, hostErr := os.Hostname()
	dir, dirErr := filepath.Abs(string(s.options.Dir))
	sum := sha256.Sum256([]byte(dir))
	return cmp.Or(s.options.Cluster.Replica, fmt.Sprintf("%s-%x", host, sum[:3])), host + ":" + dir, errors.Join(hostErr, dirErr)
}

// join registers the replica. The first one takes the ledger into the cluster's stream, with an epoch.
func (s *Service) join(ctx context.Context) error {
	bounds, err := s.stream.Bounds(ctx)
	if err != nil {
		return err
	}
	shared, err := s.replica.shared.Head(ctx)
	if err != nil {
		return err
	}
	if origin := originOf(shared); origin != "" && origin != s.Ledger.Origin() {
		return invalid("the cluster holds the ledger %q, and this is %q. A further replica starts from a backup of the first; another ledger needs a cluster of its own", origin, s.Ledger.Origin())
	}
	known, err := s.options.Dir.Cluster()
	if err != nil {
		return err
	}
	if _, err := s.report(ctx); errors.Is(err, cluster.ErrTaken) {
		return invalid("%v", err)
	} else if err != nil {
		return err
	}
	// From here on the directory is a replica's, whatever becomes of this start.
	if err := s.options.Dir.SetCluster(s.options.Cluster); err != nil {
		return err
	}
	if s.replica.moving = s.replica.moving || known == nil && !s.options.Dir.Restored(); s.replica.moving && shared == "" && bounds.Last == 0 {
		return s.publishEpoch(ctx, bounds, &brokenStream{cause: "moved"})
	}
	return nil
}

// takeMove takes the epoch that begins the cluster's stream, which is no fault. With other messages before it, it is
// left to [Service.mend].
func (s *Service) takeMove(ctx context.Context) error {
	if s.options.Cluster == nil {
		return nil
	}
	return patiently(ctx, func(ctx context.Context) error {
		bounds, err := s.stream.Bounds(ctx)
		if err != nil || bounds.Stream == s.Ledger.Cursor().Stream {
			return err
		}
		epoch, found, _, err := s.findEpoch(ctx, bounds)
		if found && epoch.Sequence == 1 {
			return s.commit([]broker.Message{epoch})
		}
		return err
	})
}

// patiently tries again for as long as a cluster may take to elect its leaders.
func patiently(ctx context.Context, try func(context.Context) error) error {
	for end := time.Now().Add(receiptTimeout); ; time.Sleep(lookEvery) {
		brief, cancel := context.WithTimeout(ctx, clusterTimeout)
		err := try(brief)
		if cancel(); err == nil || errors.Is(err, ErrInvalid) || ctx.Err() != nil || time.Now().After(end) {
			return err
		}
	}
}
