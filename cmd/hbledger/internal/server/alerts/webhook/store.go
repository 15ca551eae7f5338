package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

// Store keeps the endpoints, with their secrets and cursors, as one document.
type Store interface {
	// Load returns no content if nothing has been saved.
	Load(ctx context.Context) (content []byte, version uint64, err error)
	// Save fails with [broker.ErrConcurrentWrite] if another replica has saved since that version.
	Save(ctx context.Context, content []byte, version uint64) error
}

// File is the store of a lone service. It outlasts the loss of the broker's folder, which is itself worth an alert.
type File string

// Load implements [Store].
func (f File) Load(context.Context) ([]byte, uint64, error) {
	content, err := datadir.ReadJSON(string(f))
	return content, 0, err
}

// Save implements [Store].
func (f File) Save(_ context.Context, content []byte, _ uint64) error {
	return datadir.WriteJSON(string(f), content)
}

// Rewind is for a ledger that is restored with so many records. It takes back the endpoints that had come further, since the
// records from there on may be others now, whose alerts they would skip. A damaged file is left for the status to report.
func (f File) Rewind(records uint64) error {
	var stored document
	if err := datadir.LoadJSON(string(f), &stored); errors.Is(err, datadir.ErrDamaged) {
		return nil
	} else if err != nil || len(stored.Endpoints) == 0 {
		return err
	}
	end := apiv1.AlertMark{Position: records}
	for i := range stored.Endpoints {
		for _, mark := range []*apiv1.AlertMark{&stored.Endpoints[i].Mark, &stored.Endpoints[i].Skip} {
			if mark.After(end) {
				*mark = end
			}
		}
	}
	content, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	return datadir.WriteJSON(string(f), content)
}

// Bucket is a store that replicas share. It belongs in the ledger's account, where no sender can read it. Each replica
// keeps a copy in its file, from which the bucket is filled if the servers lose it, or a lone ledger moves there.
type Bucket struct {
	kv   *broker.Bucket
	file File
}

const bucketKey = "endpoints"

// OpenBucket returns the bucket, and creates it if there is none.
func OpenBucket(ctx context.Context, conn *nats.Conn, replicas int, file File) (Bucket, error) {
	kv, err := broker.OpenBucket(ctx, conn, jetstream.KeyValueConfig{Bucket: "HBLEDGER_WEBHOOKS", Replicas: replicas, MaxBytes: 8 << 20})
	return Bucket{kv, file}, err
}

// Load implements [Store].
func (b Bucket) Load(ctx context.Context) ([]byte, uint64, error) {
	copied, _, copyErr := b.file.Load(ctx)
	if copyErr != nil {
		copied = nil
	}
	content, version, _, err := b.kv.Get(ctx, bucketKey, copied)
	if content != nil && !bytes.Equal(content, copied) {
		_ = b.file.Save(ctx, content, 0) // a full disk must not stop delivery, and the next load tries again
	} else if content == nil && err == nil {
		err = copyErr
	}
	return content, version, err
}

// Save implements [Store].
func (b Bucket) Save(ctx context.Context, content []byte, version uint64) error {
	err := b.kv.Put(ctx, bucketKey, content, version)
	if err == nil {
		_ = b.file.Save(ctx, content, 0) // as in Load
	}
	return err
}
