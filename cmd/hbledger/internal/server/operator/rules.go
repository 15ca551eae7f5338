package operator

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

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

// atLogic2 reports whether the ledger is past the record at which a replica of the first release stops.
func (o *Operator) atLogic2(ctx context.Context) (bool, error) {
	if err := o.UpgradeLogic(ctx); err != nil {
		return false, err
	}
	rules, err := o.Projections.Rules(o.Ledger.Rules())
	return rules != nil && rules.Logic() >= 2, err
}
