package hookdrain

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Terms returns what the next call of the run with this full name is judged by. It does not wait for what the ledger has
// yet to commit, so it answers on a full disk too.
func (d *Drainer) Terms(ctx context.Context, run string) (terms apiv1.Terms, err error) {
	if err := d.Projector.WaitLevel(ctx); err != nil {
		return terms, err
	}
	newest := d.Ledger.Rules()
	if terms.Rules, err = d.rules(newest); err != nil {
		return terms, err
	}
	terms.Run = run
	summary, found, err := d.summary(run)
	if !found || summary.Phase == projections.PhaseErased {
		return terms, err
	}
	terms.Aborted = summary.Phase == projections.PhaseAborted
	if summary.Rules != newest {
		terms.Newer = new(terms.Rules)
		if terms.Rules, err = d.rules(summary.Rules); err != nil {
			return terms, err
		}
	}
	for r, err := range d.Projections.Replay(summary) {
		if err != nil {
			return terms, err
		} else if started, ok := r.Event.Data.(*events.RunStarted); ok {
			terms.Started = started
			break
		}
	}
	return terms, nil
}

// Approval finds a run's latest checkpoint for a digest, as the projections stand.
func (d *Drainer) Approval(run, digest, call string) (approval apiv1.CallApproval, err error) {
	_, err = d.Projections.View(run, func(r *projections.Run) {
		for _, c := range r.Checkpoints() {
			if c.CallDigest == digest {
				approval.Rounds, approval.Checkpoint, approval.HasUse = approval.Rounds+1, &c, r.HasUse(c.Name, call)
			}
		}
	})
	if c := approval.Checkpoint; c != nil {
		if approval.Expired = c.ExpiredAt(time.Now()); d.PublicURL != "" {
			approval.Link = d.PublicURL + apiv1.CheckpointPath(run, c.Name)
		}
	}
	return approval, err
}

func (d *Drainer) summary(run string) (summary projections.Summary, found bool, err error) {
	found, err = d.Projections.View(run, func(run *projections.Run) { summary = run.Summary() })
	return summary, found, err
}

func (d *Drainer) rules(hash record.Hash) (record.Rules, error) {
	rules, err := d.Projections.Rules(hash)
	return record.Rules{Objects: rules.Objects(), Logic: rules.Logic()}, err
}

// followRules keeps the hooks' copy of the rules current.
func (d *Drainer) followRules(ctx context.Context) error {
	size := d.Ledger.Size()
	if size == d.copiedAt || !hookspool.Local(d.Dir).Exists() {
		return nil
	} else if err := d.Projector.WaitLevel(ctx); err != nil {
		return err
	} else if err := d.copyRules(); err != nil {
		return err
	}
	d.copiedAt = size
	return nil
}

// leaveRules runs as the service closes, after which hooks go by the copy.
func (d *Drainer) leaveRules() error {
	spool := hookspool.Local(d.Dir)
	// Without a copy the next hook opens the ledger, and meets any fault itself.
	if spool.Exists() && (d.Projections.Cursor() < d.Ledger.Size() || d.copyRules() != nil) {
		return spool.MarkRulesStale(d.Ledger.Rules())
	}
	return nil
}

func (d *Drainer) copyRules() (err error) {
	spool := hookspool.Local(d.Dir)
	current := hookspool.RulesCopy{Hash: d.Ledger.Rules()}
	if current.Rules, err = d.rules(current.Hash); err != nil {
		return err
	}
	if kept := spool.Rules(); kept != nil && kept.Hash == current.Hash {
		current.Older = kept.Older // no run begins under older rules
	} else if current.Older, err = d.localRuns("", func(s projections.Summary) bool { return s.Rules != current.Hash }); err != nil {
		return err
	}
	if current.Aborted, err = d.localRuns(projections.PhaseAborted, func(projections.Summary) bool { return true }); err != nil {
		return err
	}
	return spool.SaveRules(current)
}

// localRuns returns those of the local runtime's runs in a phase, or in any, that keep accepts.
func (d *Drainer) localRuns(phase string, keep func(projections.Summary) bool) (hookspool.Sessions, error) {
	var subjects []string
	for row, err := range d.Projections.Runs(store.Filter{Runtime: apiv1.Local.Name, Phase: phase}) {
		if err != nil {
			return "", err
		} else if keep(row.Value) {
			subjects = append(subjects, row.Value.Subject)
		}
	}
	return hookspool.NewSessions(subjects), nil
}
