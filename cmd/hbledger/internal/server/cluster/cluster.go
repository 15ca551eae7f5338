// Package cluster is what the replicas of one ledger share, in a JetStream key-value bucket: the newest head that any
// of them has handed out, how far each has read, and a lease. Every change is a compare-and-swap, and no clock of one
// machine is compared with another's.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

const bucketName = "HBLEDGER_REPLICAS"

// bucket is the key-value bucket that the replicas share.
type bucket struct {
	kv *broker.Bucket
	// seen has the last value of each key. If the servers lose a key, that is put back, and lost is called.
	seen sync.Map
	lost func()
}

// openBucket returns the bucket, and creates it on this many servers if there is none.
func openBucket(ctx context.Context, conn *nats.Conn, servers int, lost func()) (*bucket, error) {
	kv, err := broker.OpenBucket(ctx, conn, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: servers, MaxBytes: 32 << 20})
	if err != nil {
		return nil, fmt.Errorf("opening what the replicas share: %w", err)
	}
	return &bucket{kv: kv, lost: lost}, nil
}

// update gives change the value of a key, or the zero value, and stores it if change says so. change is called again
// whenever another replica was quicker. A value that is not stored may have been read from a server that is behind.
func update[T any](ctx context.Context, b *bucket, key string, change func(*T) (store bool, err error)) (T, error) {
	for {
		var value T
		data, revision, err := b.get(ctx, key)
		if err == nil && data != nil {
			err = json.Unmarshal(data, &value)
		}
		if err != nil {
			return value, fmt.Errorf("reading the shared %s: %w", key, err)
		}
		if store, err := change(&value); !store || err != nil {
			return value, err
		}
		if data, err = json.Marshal(value); err != nil {
			return value, err
		}
		if err = b.kv.Put(ctx, key, data, revision); err == nil {
			b.seen.Store(key, data)
			return value, nil
		} else if !errors.Is(err, broker.ErrConcurrentWrite) {
			return value, fmt.Errorf("writing the shared %s: %w", key, err)
		}
	}
}

func (b *bucket) get(ctx context.Context, key string) (data []byte, revision uint64, err error) {
	seen, _ := b.seen.Load(key)
	last, _ := seen.([]byte)
	data, revision, restored, err := b.kv.Get(ctx, key, last)
	if restored {
		b.lost()
	}
	if data != nil {
		b.seen.Store(key, data)
	}
	return data, revision, err
}
