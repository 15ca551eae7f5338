package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tlsconfig"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Link is a replica's connection to its cluster.
type Link struct {
	External broker.External
	Conn     *nats.Conn
	Stream   *broker.Stream
	// Copies is how many servers keep a new stream.
	Copies int
}

// Join connects to the cluster, and registers there before anything is read from its stream, which it opens with this limit.
func (m *Member) Join(ctx context.Context, streamBytes int64) (link Link, err error) {
	link.External.URL, link.Copies = m.Settings.URL, m.Settings.Servers
	if link.External.Secret, err = m.Dir.Secret(); err != nil {
		return link, err
	}
	if link.External.TLS, err = tlsconfig.Client(m.Settings.CA); err != nil {
		return link, err
	}
	if link.Conn, err = link.External.Connect(); err != nil {
		return link, err
	}
	m.Tasks.Defer(func() error { return broker.Disconnect(link.Conn) })
	if !m.Settings.Insecure && link.External.AdmitsAnyone() {
		return link, fmt.Errorf("the NATS server at %s admits clients with no login, so nothing proves who sent an event. Give it the accounts that `hbledger cluster config` writes, or accept that with --insecure", m.Settings.URL)
	}
	if link.Copies == 0 && link.Conn.ConnectedClusterName() != "" {
		link.Copies = 3
	}
	if m.name, m.place, err = m.replicaName(); err != nil {
		return link, err
	}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		if m.shared, err = openBucket(ctx, link.Conn, link.Copies, m.reportLoss); err == nil {
			link.Stream, err = broker.OpenStream(ctx, link.Conn, streamBytes, link.Copies)
		}
		if err == nil {
			err = m.register(ctx, link.Stream)
		}
		return err
	})
	return link, err
}

func (m *Member) replicaName() (name, place string, err error) {
	host, hostErr := os.Hostname()
	dir, dirErr := filepath.Abs(string(m.Dir))
	sum := sha256.Sum256([]byte(dir))
	return cmp.Or(m.Settings.Replica, fmt.Sprintf("%s-%x", host, sum[:3])), host + ":" + dir, errors.Join(hostErr, dirErr)
}

// register adds the replica to the shared list. The first one takes the ledger into the cluster's stream, with an epoch.
func (m *Member) register(ctx context.Context, stream *broker.Stream) error {
	bounds, err := stream.Bounds(ctx)
	if err != nil {
		return err
	}
	shared, err := m.shared.head(ctx)
	if err != nil {
		return err
	}
	if origin := originOf(shared); origin != "" && origin != m.Guard.Ledger.Origin() {
		return apiv1.Invalid("the cluster holds the ledger %q, and this is %q. A further replica starts from a backup of the first; another ledger needs a cluster of its own", origin, m.Guard.Ledger.Origin())
	}
	known, err := m.Dir.Cluster()
	if err != nil {
		return err
	}
	if _, err := m.report(ctx); err != nil {
		return err
	}
	// From here on the directory is a replica's, whatever becomes of this start.
	if err := m.Dir.SetCluster(m.Settings); err != nil {
		return err
	}
	if m.moving = m.moving || known == nil && !m.Dir.Restored(); m.moving && shared == "" && bounds.Last == 0 {
		return ingest.PublishMove(ctx, m.Guard, stream, bounds)
	}
	return nil
}

func originOf(signed string) string {
	head, _ := record.ParseHead([]byte(signed))
	return head.Origin
}
