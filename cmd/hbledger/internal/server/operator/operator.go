// Package operator makes the operator's acts: applying rules, rotating the key, lapsing runs, and adding and revoking senders.
package operator

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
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

// Rules returns the rules in force.
func (o *Operator) Rules() (apiv1.RulesInForce, error) {
	hash := o.Ledger.Rules()
	if hash == (record.Hash{}) {
		return apiv1.RulesInForce{Logic: 1}, nil
	}
	raw, err := o.Ledger.RulesRecord(hash)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	return rulesOf(raw)
}

func rulesOf(raw record.Raw) (apiv1.RulesInForce, error) {
	r, err := record.Decode(raw)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	rules, err := projections.CompileRules(r)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	return apiv1.RulesInForce{Hash: r.Hash, Position: r.Position, Objects: rules.Objects(), Logic: rules.Logic()}, nil
}

// ApplyRules replaces the rules for runs that begin from now on, under the newest logic version.
func (o *Operator) ApplyRules(ctx context.Context, sender events.Sender, objects []json.RawMessage) (apiv1.RulesInForce, error) {
	if _, err := query.CompileRules(objects); err != nil {
		return apiv1.RulesInForce{}, err
	}
	o.applying.Lock()
	defer o.applying.Unlock()
	position, err := o.RecordRules(ctx, sender, objects)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	raw, err := o.Ledger.At(position)
	if err != nil {
		return apiv1.RulesInForce{}, err
	}
	return rulesOf(raw)
}

// RecordRules puts rules in force under the newest logic without checking them. Rules that were stored once keep their
// meaning, even if [Operator.ApplyRules] would refuse them today.
func (o *Operator) RecordRules(ctx context.Context, sender events.Sender, objects []json.RawMessage) (uint64, error) {
	return o.Submitter.Act(ctx, sender, record.Act{ID: rand.Text(), Rules: &record.Rules{Objects: objects, Logic: projections.NewestLogic()}})
}

// UpgradeLogic applies the rules again if they name an older logic version than the newest. A cluster waits for the
// operator's apply instead, since a replica that is not upgraded yet would stop at that record.
func (o *Operator) UpgradeLogic(ctx context.Context) error {
	if o.Member != nil || o.upgraded.Load() {
		return nil
	}
	o.applying.Lock()
	defer o.applying.Unlock()
	if err := o.Consumer.WaitCommitted(ctx); err != nil { // the stream may still hold newer rules
		return err
	}
	rules, err := o.Rules()
	if newest := projections.NewestLogic(); err == nil && rules.Logic < newest {
		if _, err = o.RecordRules(ctx, apiv1.Operator, rules.Objects); err == nil {
			o.Tasks.Log.Warn(fmt.Sprintf("the rules were applied again under logic version %d, for runs that begin from now on; "+
				"older runs keep their findings, and an older hbledger can no longer open this ledger", newest))
		}
	}
	o.upgraded.Store(err == nil)
	return err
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

// StartLapsing gives a lapse record to each open run that has been silent for this long, unless that is 0. The first check
// comes only after a while, so that runtimes can first send what they kept while the service was down.
func (o *Operator) StartLapsing(after time.Duration) {
	if after > 0 {
		interval := min(max(after/2, 50*time.Millisecond), time.Minute)
		o.Tasks.Repeat(interval, "silent runs were not lapsed", func(ctx context.Context) error { return o.Lapse(ctx, after, time.Now()) })
	}
}

// Lapse lapses the open runs that have been silent for this long at the time now. The act is the same bytes whoever
// makes it, so replicas that both do so make one record.
func (o *Operator) Lapse(ctx context.Context, after time.Duration, now time.Time) error {
	if err := o.Projector.WaitProjected(ctx); err != nil {
		return err
	}
	for cursor, more := "", true; more && o.Guard.Halted() == nil && o.Member.Leads(); {
		// A page at a time, since an open query would keep erased content on disk.
		const page = 1024
		var acts []record.Act
		began := time.Now()
		more = false
		for row, err := range o.Projections.Runs(store.Filter{Open: true, After: cursor}) {
			if err != nil {
				return err
			}
			if run := row.Value; now.Sub(run.LastReceived) > after {
				acts = append(acts, record.Act{Run: run.Name, Lapse: &record.Lapse{Records: run.Records, After: after.String()}})
			}
			if cursor, more = row.Cursor, len(acts) == page; more {
				break
			}
		}
		if len(acts) == 0 {
			return nil
		}
		if err := o.recordAll(ctx, apiv1.Operator, acts); err != nil {
			return err
		}
		if err := o.Projector.WaitLevel(ctx); err != nil || !more {
			return err
		}
		if err := o.Quotas.Yield(ctx, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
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

// atLogic2 reports whether the ledger is past the record at which a replica of the first release stops.
func (o *Operator) atLogic2(ctx context.Context) (bool, error) {
	if err := o.UpgradeLogic(ctx); err != nil {
		return false, err
	}
	rules, err := o.Projections.Rules(o.Ledger.Rules())
	return rules != nil && rules.Logic() >= 2, err
}
