package emit

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/events/sdk"
)

const (
	// stallTime is how long a full spool, or the end of the input, waits for a ledger that takes nothing.
	stallTime = 20 * time.Second
	// outageTime stands in its place while attempts fail, so that an outage hardly slows a program down.
	outageTime = 2 * time.Second
)

// delivery follows the SDK's work in the background.
type delivery struct {
	client *sdk.Client
	note   func(format string, args ...any)

	mu sync.Mutex
	// failedAt is when an attempt last failed, and noted is the last error that was printed.
	failedAt time.Time
	noted    string
}

// noteError takes the SDK's errors, and prints each once.
func (d *delivery) noteError(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.failedAt) > time.Minute { // the same error again is another outage
		d.noted = ""
	}
	format := "hbledger: %v"
	if _, rejected := errors.AsType[*sdk.RejectedError](err); !rejected && !errors.Is(err, sdk.ErrSpoolDamaged) && !errors.Is(err, sdk.ErrSpoolStranded) {
		d.failedAt, format = time.Now(), "hbledger: until this is fixed, events wait in the spool: %v"
	}
	if err.Error() != d.noted {
		d.noted = err.Error()
		d.note(format, err)
	}
}

// awaitProgress waits until the ledger has taken some of the spool, and reports whether it has. It counts its patience from began.
func (d *delivery) awaitProgress(ctx context.Context, began time.Time) bool {
	for before := d.client.Pending(); before > 0 && ctx.Err() == nil; {
		time.Sleep(5 * time.Millisecond)
		pending, waited := d.client.Pending(), time.Since(began)
		d.mu.Lock()
		failing := d.failedAt.After(began)
		d.mu.Unlock()
		if pending < before || waited > stallTime || failing && waited > outageTime {
			return pending < before
		}
		before = pending
	}
	return false
}

// close delivers for as long as the ledger takes events, and then closes the SDK.
func (d *delivery) close() error {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	go func(began time.Time) {
		defer giveUp()
		for d.awaitProgress(ctx, began) || d.client.Pending() == 0 && ctx.Err() == nil { // closing may still add the calls that are held
			began = time.Now()
			time.Sleep(time.Millisecond)
		}
	}(time.Now())
	err := d.client.Close(ctx)
	if errors.Is(err, context.Canceled) { // which is giveUp, and no news to the user
		return errors.New(strings.Replace(err.Error(), ": "+context.Canceled.Error(), ", for the next `hbledger emit` to send", 1))
	}
	return err
}
