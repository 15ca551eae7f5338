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
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

const bucketName = "HBLEDGER_REPLICAS"

// bucket is the bucket.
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
func update[T any](ctx context.Context, s *bucket, key string, change func(*T) (store bool, err error)) (T, error) {
	for {
		var value T
		data, revision, err := s.get(ctx, key)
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
		if err = s.kv.Put(ctx, key, data, revision); err == nil {
			s.seen.Store(key, data)
			return value, nil
		} else if !errors.Is(err, broker.ErrConcurrentWrite) {
			return value, fmt.Errorf("writing the shared %s: %w", key, err)
		}
	}
}

func (s *bucket) get(ctx context.Context, key string) (data []byte, revision uint64, err error) {
	seen, _ := s.seen.Load(key)
	last, _ := seen.([]byte)
	data, revision, restored, err := s.kv.Get(ctx, key, last)
	if restored {
		s.lost()
	}
	if data != nil {
		s.seen.Store(key, data)
	}
	return data, revision, err
}

// errDiverged says that a replica's history is not the one that heads were handed out for.
var errDiverged = errors.New("this replica has diverged from the shared head")

type sharedHead struct {
	Note    string `json:"note"`
	Replica string `json:"replica"`
	// By Cursor, at the latest, every replica has the head's records.
	Cursor ledger.Cursor `json:"cursor"`
}

const headKey = "head"

// head returns the shared head, or nothing if none was handed out yet.
func (s *bucket) head(ctx context.Context) (string, error) {
	shared, err := update(ctx, s, headKey, func(*sharedHead) (bool, error) { return false, nil })
	return shared.Note, err
}

// checkHead returns nil once a head of l is known to be a prefix of the shared head, or has become that. await must return
// when l has come so far that its argument is true.
func (s *bucket) checkHead(ctx context.Context, replica string, l *ledger.Ledger, signed []byte, await func(reached func() bool) error) error {
	own, err := record.ParseHead(signed)
	if err != nil {
		return err
	}
	_, err = update(ctx, s, headKey, func(shared *sharedHead) (bool, error) {
		if shared.Note != "" {
			theirs, err := record.ParseHead([]byte(shared.Note))
			if err == nil {
				err = compareWithShared(l, theirs, shared, await)
			}
			if err != nil || theirs.Size >= own.Size {
				return false, err
			}
		}
		*shared = sharedHead{string(signed), replica, l.Cursor()}
		return true, nil
	})
	return err
}

func compareWithShared(l *ledger.Ledger, head record.Head, shared *sharedHead, await func(reached func() bool) error) error {
	err := await(func() bool {
		at := l.Cursor()
		return l.Size() >= head.Size || l.Origin() != head.Origin ||
			at.Epoch > shared.Cursor.Epoch || at.Epoch == shared.Cursor.Epoch && at.Stream == shared.Cursor.Stream && at.Sequence >= shared.Cursor.Sequence
	})
	if err != nil {
		return fmt.Errorf("this replica has %d records, and has not caught up with the shared head of %d: %w", l.Size(), head.Size, err)
	}
	if err = l.CheckConsistent(head); err == nil && l.Size() < head.Size {
		err = errors.New("it has made fewer records of the same messages")
	}
	if err != nil {
		return fmt.Errorf("%w of %d records, which the replica %s signed: %w", errDiverged, head.Size, shared.Replica, err)
	}
	return nil
}
