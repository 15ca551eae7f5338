package api

import (
	"crypto/ed25519"
	"errors"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Key is the ledger's public key.
type Key struct {
	Origin    string `json:"origin"`
	PublicKey string `json:"publicKey"`
	// NoteKey is the same key as transparency-log clients and witnesses take it.
	NoteKey string `json:"noteKey"`
}

// KeyRecord is one of the ledger's keys, with the record that brought it into force.
type KeyRecord struct {
	Key
	ID       string    `json:"id"`
	Position uint64    `json:"position"`
	Since    time.Time `json:"since"`
}

func describeKey(origin string, key record.Key) (Key, error) {
	pem, pemErr := cryptoutils.MarshalPublicKeyToPEM(ed25519.PublicKey(key.Public))
	noteKey, noteErr := key.NoteKey(origin)
	return Key{origin, string(pem), noteKey}, errors.Join(pemErr, noteErr)
}

func (c *call) describeKeyRecord(r service.KeyRecord) (KeyRecord, error) {
	key, err := describeKey(c.service.Ledger.Origin(), r.Key)
	return KeyRecord{key, keys.ID(r.Key), r.Position, r.Received}, err
}

func getKey(c *call) error {
	key, _ := c.service.Ledger.Key()
	return c.reply(describeKey(c.service.Ledger.Origin(), key))
}

func getKeys(c *call) error {
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	all, err := c.service.Keys()
	if err != nil {
		return err
	}
	list := List[KeyRecord]{Items: make([]KeyRecord, len(all))}
	for i, r := range all {
		if list.Items[i], err = c.describeKeyRecord(r); err != nil {
			return err
		}
	}
	return c.answer(list)
}

// RotationRequest names the incoming key, which the service's data directory must know. Without one it makes one.
type RotationRequest struct {
	Key ed25519.PublicKey `json:"key,omitempty"`
}

// Rotated is the answer to a rotation.
type Rotated struct {
	Outgoing KeyRecord `json:"outgoing"`
	Incoming KeyRecord `json:"incoming"`
}

func postRotation(c *call) error {
	var request RotationRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	from, to, err := c.service.RotateKey(c.ctx, c.sender, request.Key)
	if err != nil {
		return err
	}
	outgoing, outgoingErr := c.describeKeyRecord(from)
	incoming, incomingErr := c.describeKeyRecord(to)
	if err := errors.Join(outgoingErr, incomingErr); err != nil {
		return err
	}
	return c.answer(Rotated{outgoing, incoming})
}
