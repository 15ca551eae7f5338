package operator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// maxSharedSenders is how many identities fit the one message in which replicas share them.
const maxSharedSenders = 20_000

// AddSender issues a token. For a name that was revoked it also records the reinstatement, as by.
func (o *Operator) AddSender(ctx context.Context, by, sender events.Sender) (string, error) {
	if err := o.Member.ShareIdentities(ctx); err != nil {
		return "", err
	}
	if o.Member != nil && o.Identities.Lookup(sender.Name).Name == "" && len(o.Identities.List()) >= maxSharedSenders {
		return "", apiv1.Invalid("a cluster has at most %d senders, revoked ones included; give a revoked name a new token instead", maxSharedSenders)
	}
	if err := o.Consumer.WaitCommitted(ctx); err != nil {
		return "", err
	}
	o.revoking.Lock()
	defer o.revoking.Unlock()
	revocations, err := o.Ledger.Revocations()
	if err != nil {
		return "", err
	}
	token, err := o.Identities.Add(sender)
	if err != nil {
		return "", err
	}
	if revocation, revoked := revocations[sender.Name]; revoked {
		if _, err := o.Submitter.Act(ctx, by, record.Act{Reinstatement: &revocation}); err != nil {
			_, undoErr := o.Identities.Revoke(sender.Name) // or its events would be rejected
			return "", errors.Join(fmt.Errorf("the name stays revoked, since its new token cannot be recorded: %w", err), undoErr)
		}
	}
	_ = o.Member.ShareIdentities(ctx) // or else a moment later; the token must not be lost over it
	return token, nil
}

// Revoke ends a sender's token, on connections that are open too, and then records that as by. The token ends even while
// the stream takes nothing, and the record then follows later.
func (o *Operator) Revoke(ctx context.Context, by events.Sender, name string) (revoked apiv1.Revoked, err error) {
	o.revoking.Lock()
	defer o.revoking.Unlock()
	if revoked.Identity, err = o.Identities.Revoke(name); err != nil {
		return revoked, err
	}
	if o.Member == nil {
		if err := o.Broker.Disconnect(revoked.Sender); err != nil {
			return revoked, err
		}
		if _, err := o.recordRevocations(ctx, by); err != nil {
			revoked.Notice = "The token has ended. The ledger records that once it takes events again."
		}
		return revoked, nil
	}
	recorded, err := o.recordRevocations(ctx, by)
	if err = errors.Join(err, o.Member.ShareIdentities(ctx)); err != nil {
		return revoked, fmt.Errorf("the token has ended at this replica, but the cluster does not know that yet; revoke it again: %w", err)
	}
	revoked.Notice = "The ledger rejects its events from now on. It can still log in to NATS, and read there, until the servers have reloaded a new `hbledger cluster config`."
	if !recorded {
		revoked.Notice = "This holds for HTTP now. Its events over NATS are taken until the servers have reloaded a new `hbledger cluster config`, or you have upgraded every replica and run `hbledger apply`."
	}
	return revoked, nil
}

// StartRecordingRevocations records those that could not be recorded when they were made.
func (o *Operator) StartRecordingRevocations() {
	o.Tasks.Repeat(5*time.Second, "a revocation is not recorded yet", func(ctx context.Context) (err error) {
		o.revoking.Lock()
		defer o.revoking.Unlock()
		if o.Guard.Stalled() == nil {
			_, err = o.recordRevocations(ctx, apiv1.Operator)
		}
		return err
	})
}

// recordRevocations makes the ledger and the identities agree on who is revoked, unless the ledger is still under
// logic 1. An act names its token, so a replica with a stale list undoes nothing.
func (o *Operator) recordRevocations(ctx context.Context, by events.Sender) (recorded bool, err error) {
	revocations, err := o.Ledger.Revocations()
	if err != nil {
		return false, err
	}
	var acts []record.Act
	for _, known := range o.Identities.List() {
		inForce, revoked := revocations[known.Name]
		issued, _ := time.Parse(time.RFC3339Nano, inForce.Issued)
		switch newer := known.Created.After(issued); {
		case !known.Revoked.IsZero() && newer:
			acts = append(acts, record.Act{Revocation: &record.Revocation{Sender: known.Name, Issued: known.Created.UTC().Format(time.RFC3339Nano)}})
		case known.Revoked.IsZero() && revoked && newer:
			acts = append(acts, record.Act{Reinstatement: &inForce})
		case known.Revoked.IsZero() && known.Created.Equal(issued): // the list is from before the revocation
			if _, err := o.Identities.Revoke(known.Name); err != nil {
				return false, err
			}
		}
	}
	if len(acts) == 0 {
		return true, nil
	}
	if recorded, err = o.atLogic2(ctx); !recorded {
		return false, err
	}
	return true, o.recordAll(ctx, by, acts)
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
func (o *Operator) WriteAccounts(ctx context.Context, w io.Writer) error {
	secret, err := o.Dir.Secret()
	if err = errors.Join(err, o.Member.ShareIdentities(ctx)); err != nil {
		return err
	}
	return WriteAccounts(w, secret, o.Identities)
}
