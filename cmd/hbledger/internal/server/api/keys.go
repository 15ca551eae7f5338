package api

import (
	"crypto/ed25519"
	"errors"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/operator"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func describeKey(origin string, key record.Key) (apiv1.Key, error) {
	pem, pemErr := cryptoutils.MarshalPublicKeyToPEM(ed25519.PublicKey(key.Public))
	noteKey, noteErr := key.NoteKey(origin)
	return apiv1.Key{Origin: origin, PublicKey: string(pem), NoteKey: noteKey}, errors.Join(pemErr, noteErr)
}

func (c *call) describeKeyRecord(r operator.KeyRecord) (apiv1.KeyRecord, error) {
	key, err := describeKey(c.service.Ledger.Origin(), r.Key)
	return apiv1.KeyRecord{Key: key, ID: keys.ID(r.Key), Position: r.Position, Since: r.Received}, err
}

func getKey(c *call) error {
	key, _ := c.service.Ledger.Key()
	return c.reply(describeKey(c.service.Ledger.Origin(), key))
}

func getKeys(c *call) error {
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	all, err := c.service.Acts.Keys()
	if err != nil {
		return err
	}
	list := apiv1.List[apiv1.KeyRecord]{Items: make([]apiv1.KeyRecord, len(all))}
	for i, r := range all {
		if list.Items[i], err = c.describeKeyRecord(r); err != nil {
			return err
		}
	}
	return c.answer(list)
}

func postRotation(c *call) error {
	var request apiv1.RotationRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	from, to, err := c.service.Acts.RotateKey(c.ctx, c.sender, request.Key)
	if err != nil {
		return err
	}
	outgoing, outgoingErr := c.describeKeyRecord(from)
	incoming, incomingErr := c.describeKeyRecord(to)
	return c.reply(apiv1.Rotated{Outgoing: outgoing, Incoming: incoming}, errors.Join(outgoingErr, incomingErr))
}
