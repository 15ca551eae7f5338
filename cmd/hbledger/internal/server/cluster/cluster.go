// Package cluster is what the replicas of one ledger share, in a JetStream key-value bucket: the newest head that any
// of them has handed out, how far each has read, and a lease. Every change is a compare-and-swap, and no clock of one
// machine is compared with another's.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const bucketName = "HBLEDGER_REPLICAS"

// Shared is the bucket.
type Shared struct{ kv jetstream.KeyValue }

// Open returns the bucket, and creates it on this many servers if there is none.
func Open(ctx context.Context, conn *nats.Conn, servers int) (*Shared, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: servers, MaxBytes: 32 << 20})
	}
	if err != nil {
		return nil, fmt.Errorf("opening what the replicas share: %w", err)
	}
	return &Shared{kv}, nil
}

// Update gives change the value of a key, or the zero value, and stores it if change says so. change is called again
// whenever another replica was quicker. A value that is not stored may have been read from a server that is behind.
func Update[T any](ctx context.Context, s *Shared, key string, change func(*T) (store bool, err error)) (T, error) {
	for {
		var value T
		revision := uint64(0)
		entry, err := s.kv.Get(ctx, key)
		if err == nil {
			revision, err = entry.Revision(), json.Unmarshal(entry.Value(), &value)
		}
		if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
			return value, fmt.Errorf("reading the shared %s: %w", key, err)
		}
		if store, err := change(&value); !store || err != nil {
			return value, err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return value, err
		}
		if revision == 0 {
			_, err = s.kv.Create(ctx, key, data)
		} else {
			_, err = s.kv.Update(ctx, key, data, revision)
		}
		if err == nil {
			return value, nil
		} else if !overtaken(err) {
			return value, fmt.Errorf("writing the shared %s: %w", key, err)
		}
	}
}

func overtaken(err error) bool {
	const whileAnotherIsUnderWay = 10164 // JetStream's code for a wrong last sequence that is not yet known
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrKeyExists) || ok && refusal.ErrorCode == whileAnotherIsUnderWay
}
