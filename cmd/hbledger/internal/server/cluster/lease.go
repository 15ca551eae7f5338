package cluster

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// leaseDuration is how long a renewal lets its holder lead. leaseTakeover is how long another waits for the next, and is
	// longer, so that two never lead at once.
	leaseDuration = 5 * time.Second
	leaseTakeover = 10 * time.Second
	leaseKey      = "lease"
)

// lease chooses the replica that does the work that must happen once.
type lease struct {
	until atomic.Pointer[time.Time]
	// seen is the latest renewal by another, and since is when it was first seen. Only renew uses them.
	seen  renewal
	since time.Time
}

type renewal struct {
	Holder string `json:"holder"`
	Count  uint64 `json:"count"`
}

// held reports whether this replica leads at the time now.
func (l *lease) held(now time.Time) bool {
	until := l.until.Load()
	return until != nil && now.Before(*until)
}

// renew keeps the lease, or takes it if it is free or its holder has fallen silent. One goroutine calls it, every
// second or so.
func (l *lease) renew(ctx context.Context, b *bucket, replica string, now time.Time) error {
	taken := false
	_, err := update(ctx, b, leaseKey, func(r *renewal) (bool, error) {
		if *r != l.seen {
			l.seen, l.since = *r, now
		}
		if taken = r.Holder == "" || r.Holder == replica || now.Sub(l.since) > leaseTakeover; taken {
			*r = renewal{replica, r.Count + 1}
		}
		return taken, nil
	})
	if taken && err == nil {
		l.until.Store(new(now.Add(leaseDuration)))
	}
	return err
}

// resign lets another replica lead at once.
func (l *lease) resign(ctx context.Context, b *bucket, replica string) error {
	if l.until.Swap(nil) == nil {
		return nil
	}
	_, err := update(ctx, b, leaseKey, func(r *renewal) (bool, error) {
		held := r.Holder == replica
		*r = renewal{Count: r.Count + 1}
		return held, nil
	})
	return err
}
