package operator

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// KeyRecord is genesis or a rotation.
type KeyRecord struct {
	Key      record.Key
	Hash     record.Hash
	Position uint64
	Received time.Time
}

// Keys returns the ledger's key records, from genesis to that of the key in force.
func (o *Operator) Keys() (all []KeyRecord, err error) {
	for r, err := range o.Ledger.DecodeRun(record.KeysChain()) {
		if err != nil {
			return nil, err
		}
		found := KeyRecord{Hash: r.Hash, Position: r.Position, Received: time.Unix(0, r.Received).UTC()}
		switch {
		case r.Act != nil && r.Act.Genesis != nil:
			found.Key = r.Act.Genesis.Key
		case r.Act != nil && r.Act.Rotation != nil:
			found.Key = r.Act.Rotation.Key
		default:
			return nil, fmt.Errorf("%w: position %d names no key; run `hbledger verify`", ledger.ErrDamaged, r.Position)
		}
		all = append(all, found)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%w: it has no genesis yet", apiv1.ErrUnavailable)
	}
	return all, nil
}

// RotateKey hands the ledger to a key that the data directory knows of, or to a new one if public is empty.
func (o *Operator) RotateKey(ctx context.Context, sender events.Sender, public ed25519.PublicKey) (outgoing, incoming KeyRecord, err error) {
	o.rotating.Lock()
	defer o.rotating.Unlock()
	if err := o.Consumer.WaitCommitted(ctx); err != nil {
		return outgoing, incoming, err
	}
	if err := o.Guard.CheckMaySign(); err != nil {
		return outgoing, incoming, err
	}
	all, err := o.Keys()
	if err != nil {
		return outgoing, incoming, err
	}
	outgoing = all[len(all)-1]

	// 1. Make the new key durable beside the old. A crash leaves a file that nothing names.
	key, err := o.incomingKey(public, all)
	if err != nil {
		return outgoing, incoming, err
	}
	// 2. Sign with both, which also shows that this process can use the new key before any head depends on it.
	rotation, message := &record.Rotation{Key: key}, record.RotationMessage(outgoing.Hash, key)
	if rotation.Outgoing, err = o.signWith(outgoing.Key, message); err != nil {
		return outgoing, incoming, err
	}
	if rotation.Incoming, err = o.signWith(key, message); err != nil {
		return outgoing, incoming, err
	}
	// 3. Append. After a crash the record is in the ledger, or still in the stream, or nowhere; the ledger names the key
	// in force, and both are there. So nothing is removed here, even after an error.
	if _, err := o.Submitter.Act(ctx, sender, record.Act{Rotation: rotation}); err != nil {
		return outgoing, incoming, err
	}
	after, err := o.Keys()
	if err != nil {
		return outgoing, incoming, err
	}
	return outgoing, after[min(len(all), len(after)-1)], nil
}

func (o *Operator) incomingKey(public ed25519.PublicKey, earlier []KeyRecord) (record.Key, error) {
	key := record.NewKey(public)
	switch {
	case len(public) == 0 && o.Member != nil:
		return key, apiv1.Invalid("every replica needs the new key first: run `hbledger key add KEY` on each, then rotate with --key")
	case len(public) == 0:
		return o.Dir.GenerateKey()
	case key.Check() != nil:
		return key, apiv1.Invalid("the new key is not an Ed25519 public key")
	case slices.ContainsFunc(earlier, func(r KeyRecord) bool { return r.Key.Equal(key) }):
		return key, apiv1.Invalid("the ledger has had the key %s already; rotate to a new one", keys.ID(key))
	}
	return key, nil
}

func (o *Operator) signWith(key record.Key, message []byte) (signed []byte, err error) {
	signer, err := o.Dir.Signer(key)
	if err == nil {
		signed, err = signer.SignMessage(bytes.NewReader(message))
	}
	if err != nil {
		return nil, apiv1.Invalid("the key was not rotated, since the service cannot sign: %v", err)
	}
	return signed, nil
}
