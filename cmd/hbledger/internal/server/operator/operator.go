// Package operator makes the operator's acts: applying rules, rotating the key, lapsing runs, and adding and revoking senders.
package operator

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Operator carries out the acts of admins, and those that the service makes in their name.
type Operator struct {
	Tasks       *task.Group
	Dir         datadir.Dir
	Guard       *ingest.Guard
	Ledger      *ledger.Ledger
	Submitter   *ingest.Submitter
	Consumer    *ingest.Consumer
	Projector   *projector.Projector
	Projections *store.Store
	Identities  *identity.Registry
	Quotas      *quota.Table
	// One of Broker and Member is nil.
	Broker *broker.Embedded
	Member *cluster.Member

	// rotating spares the later of two rotations a rejection. The ledger would take only one of them in any case.
	rotating sync.Mutex
	// revoking is held while the ledger's revocations are brought in line with the identities.
	revoking sync.Mutex
	// applying keeps an upgrade from putting the older rules back over new ones. upgraded says that none is needed.
	applying sync.Mutex
	upgraded atomic.Bool
}

// Backup writes a backup that holds all that the stream had taken when it was called.
func (o *Operator) Backup(ctx context.Context, w io.Writer, withKeys bool) error {
	if err := o.Consumer.WaitCommitted(ctx); err != nil {
		return err
	}
	if err := o.Guard.CheckCaughtUp(); err != nil {
		return apiv1.Invalid("%v", err)
	}
	return backup.Write(w, o.Dir, o.Ledger, withKeys)
}

// recordAll records acts that may be overtaken by events, and are then rejected. They share a message where they can.
func (o *Operator) recordAll(ctx context.Context, sender events.Sender, acts []record.Act) error {
	shared, err := o.atLogic2(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32) // messages that share a commit
	perMessage := 1
	if shared {
		perMessage = 1024 // whose names, escaped, stay under the size of a message
	}
	for some := range slices.Chunk(acts, perMessage) {
		group.Go(func() (err error) {
			if shared {
				_, err = o.Submitter.Acts(ctx, sender, some)
			} else if _, err = o.Submitter.Act(ctx, sender, some[0]); errors.Is(err, apiv1.ErrInvalid) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}
