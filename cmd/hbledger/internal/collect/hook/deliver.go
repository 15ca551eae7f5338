package hook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
)

const (
	// sendBudget is how long a hook may take, from its input on, before it leaves the sending to a process of its own.
	sendBudget = 12 * time.Millisecond
	// That process tries for retryLife, with pauses that grow up to maxRetryPause. Each try may take tryTimeout.
	retryLife     = 24 * time.Hour
	maxRetryPause = 15 * time.Second
	tryTimeout    = 20 * time.Second

	retryLock = "retry-lock"
)

// deliver sees to it that the spool reaches the ledger, without holding the agent up. A data directory's service or its
// next command takes it by itself.
func (h *handler) deliver(ctx context.Context) error {
	switch {
	// A new ledger would lack the operator's rules, and an enforcing hook would then go by none.
	case !h.Remote && h.spooledCalls && !h.state.Enforced:
		return h.Create(ctx)
	case !h.Remote, !h.spooled && !h.watched:
		return nil
	case h.spooled:
		ctx, cancel := context.WithDeadline(ctx, h.now.Add(sendBudget))
		defer cancel()
		var sendErr error
		if err := h.Connect(ctx, func(c *client.Client) error { sendErr = h.drain(ctx, c); return nil }); err != nil || isFinal(sendErr) {
			return fmt.Errorf("the call waits in %s: %w", h.Spool, errors.Join(err, sendErr))
		} else if sendErr == nil && !h.watched {
			return nil
		}
	}
	// A server that is far away answers only the background process, which has nobody to tell.
	if refusal := h.Spool.Refusal(); refusal != nil {
		return errors.Join(fmt.Errorf("the call waits in %s: %w", h.Spool, refusal), h.RetryLater())
	}
	return h.RetryLater()
}

// RetryLater leaves the sending to a process that calls [Ledger.Retry].
func (l Ledger) RetryLater() error {
	lock := l.Spool.Lock(retryLock)
	if free, err := lock.TryLock(); !free {
		return err // a process is at it
	}
	return errors.Join(lock.Unlock(), l.StartRetry())
}

// Send returns once all that the spool holds now is in the ledger, and says whose runs those are.
func (l Ledger) Send(ctx context.Context, c *client.Client) (sender.Sender, error) {
	s, spools, err := l.spools(ctx, c)
	for _, spool := range spools {
		if err == nil && spool.Exists() {
			err = spool.Flush(ctx, s.Ledger(ctx, l.Note))
		}
	}
	return s, err
}

// isFinal reports whether the server refused the request in a way that trying again does not change.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status/100 == 4 && refusal.Status != http.StatusTooManyRequests && refusal.Status != http.StatusRequestTimeout
}

// spools asks whose token the client has, and returns the spools that are that sender's to deliver.
func (l Ledger) spools(ctx context.Context, c *client.Client) (sender.Sender, []hookspool.Spool, error) {
	s, err := sender.New(ctx, c)
	switch {
	case !l.Remote:
		return s, []hookspool.Spool{l.Spool}, err
	case err == nil:
		return s, l.Spool.Accepted(s.Runtime.Name), nil
	case client.Refused(err, http.StatusUnauthorized):
		l.Spool.Refused(err)
	}
	return s, nil, err
}

// drain leaves a spool alone that another process is draining.
func (l Ledger) drain(ctx context.Context, c *client.Client) error {
	s, spools, err := l.spools(ctx, c)
	for _, spool := range spools {
		if err == nil {
			err = spool.Drain(s.Ledger(ctx, l.Note))
		}
	}
	return err
}

// Flush delivers all that waits for this sender, and says how many entries that was. For a server it also takes those that
// were spooled with no token, or with one that was never valid.
func (l Ledger) Flush(ctx context.Context, c *client.Client) (flushed int, err error) {
	s, spools, err := l.spools(ctx, c)
	if err != nil {
		return 0, err
	} else if l.Remote {
		spools = append(l.Spool.Ownerless(), spools...)
	}
	for _, spool := range spools {
		if !spool.Exists() {
			continue
		}
		flushed += spool.Len()
		if err := spool.Flush(ctx, s.Ledger(ctx, l.Note)); err != nil {
			return 0, err
		}
	}
	return flushed, nil
}

// Retry drains the spool to a server until nothing waits there, not even for an outcome. Of the processes that call it
// for one spool, all but one return at once.
func (l Ledger) Retry(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, retryLife)
	defer cancel()
	// Looking again after the unlock finds the entry of a hook that found the lock held.
	for l.Spool.Len()+l.Spool.UnderWay() > 0 {
		lock := l.Spool.Lock(retryLock)
		if locked, err := lock.TryLock(); !locked {
			return err
		}
		if err := errors.Join(l.retryUntilEmpty(ctx), lock.Unlock()); err != nil {
			return err
		}
	}
	return nil
}

func (l Ledger) retryUntilEmpty(ctx context.Context) error {
	const firstPause = 200 * time.Millisecond
	for pause := firstPause; ; pause = min(pause*5/4, maxRetryPause) {
		err := l.Spool.ReleaseAbandoned()
		if l.Spool.Len() > 0 {
			try, cancel := context.WithTimeout(ctx, tryTimeout)
			err = l.Connect(try, func(c *client.Client) error { return l.drain(try, c) })
			cancel()
		}
		if isFinal(err) || l.Spool.Len()+l.Spool.UnderWay() == 0 {
			return err
		} else if err == nil {
			pause = firstPause
		}
		if sleep(ctx, pause); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
