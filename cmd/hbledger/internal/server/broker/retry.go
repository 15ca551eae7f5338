package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

const (
	// ElectionTimeout outlasts a cluster's election of a new leader.
	ElectionTimeout = 30 * time.Second
	// AttemptTimeout ends one attempt. A request that meets an election gets no answer at all.
	AttemptTimeout = 5 * time.Second
)

// Retry calls try until it succeeds or fails with an invalid request, for as long as an election may take.
func Retry(ctx context.Context, try func(context.Context) error) error {
	for end := time.Now().Add(ElectionTimeout); ; time.Sleep(250 * time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, AttemptTimeout)
		err := try(attempt)
		if cancel(); err == nil || errors.Is(err, apiv1.ErrInvalid) || ctx.Err() != nil || time.Now().After(end) {
			return err
		}
	}
}

// Disconnect closes a connection, once what was published on it has gone out.
func Disconnect(conn *nats.Conn) error {
	defer conn.Close()
	_ = conn.FlushTimeout(AttemptTimeout) // a sender that misses its receipts sends again
	return nil
}
