package sdk

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 5 * time.Second
)

// pushBack is the service's request to try again later.
type pushBack struct {
	error
	after time.Duration
}

// A backoff pauses for twice as long each time, with jitter, so that clients do not all return at once.
type backoff struct{ pause time.Duration }

// wait pauses after an attempt that ended with err, until ctx ends or hurry says not to.
func (b *backoff) wait(ctx context.Context, err error, hurry <-chan struct{}) {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	pause := b.pause/2 + rand.N(b.pause/2)
	if asked, ok := errors.AsType[pushBack](err); ok && asked.after > 0 {
		pause, hurry = max(pause, min(asked.after, answerTime)), nil
	}
	select {
	case <-time.After(pause):
	case <-hurry:
	case <-ctx.Done():
	}
}
