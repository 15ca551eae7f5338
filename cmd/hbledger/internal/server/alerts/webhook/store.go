package webhook

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
)

// Store keeps the endpoints, with their secrets and cursors, as one document.
type Store interface {
	// Load returns no content if nothing has been saved.
	Load(ctx context.Context) (content []byte, version uint64, err error)
	// Save fails with [jetstream.ErrKeyExists] if another replica has saved since that version.
	Save(ctx context.Context, content []byte, version uint64) error
}

// File is the store of a lone service. It outlasts the loss of the broker's folder, which is itself worth an alert.
type File string

// Load implements [Store].
func (f File) Load(context.Context) ([]byte, uint64, error) {
	content, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return content, 0, err
}

// Save implements [Store].
func (f File) Save(_ context.Context, content []byte, _ uint64) error {
	return datadir.WriteFile(string(f), content)
}

// Bucket is a store that replicas share. It belongs in the ledger's account, where no sender can read it.
type Bucket struct{ kv jetstream.KeyValue }

const bucketKey = "endpoints"

// OpenBucket returns the bucket, and creates it if there is none.
func OpenBucket(ctx context.Context, js jetstream.JetStream, replicas int) (Bucket, error) {
	kv, err := js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "HBLEDGER_WEBHOOKS", Replicas: replicas, MaxBytes: 8 << 20})
	return Bucket{kv}, err
}

// Load implements [Store].
func (b Bucket) Load(ctx context.Context) ([]byte, uint64, error) {
	entry, err := b.kv.Get(ctx, bucketKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	return entry.Value(), entry.Revision(), nil
}

// Save implements [Store].
func (b Bucket) Save(ctx context.Context, content []byte, version uint64) error {
	_, err := b.kv.Update(ctx, bucketKey, content, version)
	return err
}
