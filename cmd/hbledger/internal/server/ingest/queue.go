package ingest

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

// queue holds the messages that wait for the next commit.
type queue struct {
	messages chan broker.Message
	room     *semaphore.Weighted // in bytes
}

func (q *queue) put(ctx context.Context, m broker.Message) error {
	if err := q.room.Acquire(ctx, int64(len(m.Data))); err != nil {
		return err
	}
	m.Prepare() // while the commit before it waits for the disk
	select {
	case q.messages <- m:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take waits for one message and adds those queued behind it. There is no timer: under load the queue fills by itself.
func (q *queue) take(ctx context.Context) (queued []broker.Message) {
	size := 0
	for len(queued) == 0 || size < commitBytes && len(q.messages) > 0 && len(queued) < queueMessages {
		select {
		case m := <-q.messages:
			queued, size = append(queued, m), size+len(m.Data)
		case <-ctx.Done():
			return nil
		}
	}
	q.room.Release(int64(size))
	return queued
}
