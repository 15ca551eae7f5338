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
	if revoked.Identity, err = o.endToken(name); err != nil {
		return revoked, err
	}
	if o.Member == nil {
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

// endToken revokes a token in the identities, and closes its connections to the embedded broker.
func (o *Operator) endToken(name string) (apiv1.Identity, error) {
	ended, err := o.Identities.Revoke(name)
	if err == nil && o.Broker != nil {
		err = o.Broker.Disconnect(ended.Sender)
	}
	return ended, err
}

// EndRevokedTokens ends the tokens that the ledger has revoked, in identities that are older than that, as from a backup.
func (o *Operator) EndRevokedTokens() error {
	o.revoking.Lock()
	defer o.revoking.Unlock()
	revocations, err := o.Ledger.Revocations()
	for name, revocation := range revocations {
		if known := o.Identities.Lookup(name); known.Name != "" && known.Revoked.IsZero() && !issuedAfter(known, revocation) {
			_, endErr := o.endToken(name)
			err = errors.Join(err, endErr)
		}
	}
	return err
}

// issuedAfter reports whether a sender's token is newer than the one that a revocation names. Any is newer than none.
func issuedAfter(sender apiv1.Identity, revocation record.Revocation) bool {
	issued, _ := time.Parse(time.RFC3339Nano, revocation.Issued)
	return sender.Created.After(issued)
}

// StartSyncingRevocations keeps the ledger and the identities agreed on who is revoked.
func (o *Operator) StartSyncingRevocations() {
	o.Tasks.Repeat(5*time.Second, "the ledger and the identities differ on a revocation", func(ctx context.Context) error {
		if err := o.EndRevokedTokens(); err != nil || o.Guard.Stalled() != nil {
			return err
		}
		o.revoking.Lock()
		defer o.revoking.Unlock()
		_, err := o.recordRevocations(ctx, apiv1.Operator)
		return err
	})
}

// recordRevocations records the revocations and reinstatements that the ledger lacks, unless it is still under
// logic 1. An act names its token, so a replica with a stale list undoes nothing.
func (o *Operator) recordRevocations(ctx context.Context, by events.Sender) (recorded bool, err error) {
	revocations, err := o.Ledger.Revocations()
	if err != nil {
		return false, err
	}
	var acts []record.Act
	for _, known := range o.Identities.List() {
		inForce, revoked := revocations[known.Name]
		switch {
		case !issuedAfter(known, inForce):
		case !known.Revoked.IsZero():
			acts = append(acts, record.Act{Revocation: &record.Revocation{Sender: known.Name, Issued: known.Created.UTC().Format(time.RFC3339Nano)}})
		case revoked:
			acts = append(acts, record.Act{Reinstatement: &inForce})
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
