package operator

import (
	"context"
	"errors"
	"io"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/events"
)

// AddSender issues a token.
func (o *Operator) AddSender(ctx context.Context, sender events.Sender) (string, error) {
	if err := o.Member.ShareIdentities(ctx); err != nil {
		return "", err
	}
	token, err := o.Identities.Add(sender)
	if err == nil {
		_ = o.Member.ShareIdentities(ctx) // or else a moment later; the token must not be lost over it
	}
	return token, err
}

// Revoke ends a sender's token, on connections that are open too.
func (o *Operator) Revoke(name string) (apiv1.Identity, error) {
	revoked, err := o.Identities.Revoke(name)
	switch {
	case err != nil:
		return apiv1.Identity{}, err
	case o.Member != nil:
		return revoked, o.Member.ShareIdentities(o.Tasks.Context())
	}
	return revoked, o.Broker.Disconnect(revoked.Sender)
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
