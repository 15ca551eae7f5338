package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Bucket is a key-value bucket that changes by compare-and-swap, and is made anew if the servers lose it.
type Bucket struct {
	js     jetstream.JetStream
	config jetstream.KeyValueConfig
	kv     jetstream.KeyValue
}

// OpenBucket returns a bucket, and creates it if there is none.
func OpenBucket(ctx context.Context, conn *nats.Conn, config jetstream.KeyValueConfig) (_ *Bucket, err error) {
	b := &Bucket{config: config}
	if b.js, err = jetstream.New(conn); err == nil {
		b.kv, err = b.open(ctx)
	}
	return b, err
}

func (b *Bucket) open(ctx context.Context) (jetstream.KeyValue, error) {
	kv, err := b.js.KeyValue(ctx, b.config.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return b.js.CreateKeyValue(ctx, b.config)
	}
	return kv, err
}

// Get returns a key's value and revision, or nil and 0. A key that is missing is first given the value fallback, unless
// that is nil. restored says that this call has done so.
func (b *Bucket) Get(ctx context.Context, key string, fallback []byte) (value []byte, revision uint64, restored bool, err error) {
	for reopened := false; ; {
		// A read of a bucket that is gone may get no answer at all, and must leave time to find that out.
		attempt, cancel := context.WithTimeout(ctx, AttemptTimeout/2)
		entry, err := b.kv.Get(attempt, key)
		cancel()
		switch missing := errors.Is(err, jetstream.ErrKeyNotFound); {
		case err == nil:
			return entry.Value(), entry.Revision(), restored, nil
		case missing && fallback == nil:
			return nil, 0, false, nil
		case missing: // or the server that answered is behind, and the write is then refused
			err = b.Put(ctx, key, fallback, 0)
			if restored = restored || err == nil; errors.Is(err, ErrConcurrentWrite) {
				err = nil
			}
		case !reopened:
			_, err = b.open(ctx) // the handle goes by the name, and stays valid
			reopened = true
		}
		if err != nil {
			return nil, 0, restored, err
		}
	}
}

// Put stores a value if the key is still at this revision, and otherwise fails with [ErrConcurrentWrite].
func (b *Bucket) Put(ctx context.Context, key string, value []byte, revision uint64) (err error) {
	if revision == 0 {
		_, err = b.kv.Create(ctx, key, value)
	} else {
		_, err = b.kv.Update(ctx, key, value, revision)
	}
	const whileAnotherIsUnderWay = 10164 // JetStream's code for a wrong last sequence that is not yet known
	if refusal, ok := errors.AsType[*jetstream.APIError](err); errors.Is(err, jetstream.ErrKeyExists) || ok && refusal.ErrorCode == whileAnotherIsUnderWay {
		return ErrConcurrentWrite
	}
	return err
}
