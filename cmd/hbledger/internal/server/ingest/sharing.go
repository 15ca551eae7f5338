package ingest

import (
	"context"
	"sync"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

const (
	// maxPartBytes is the largest message that shares one of the stream's. For a larger one the sync is the lesser cost.
	maxPartBytes = 128 << 10
	// sharedBytes ends a shared message.
	sharedBytes = 512 << 10
)

// sharing lets the small messages that wait together share one message of the stream, and so one sync. One publication
// is under way at a time, and whatever arrives meanwhile goes into the next. There is no timer.
type sharing struct {
	mu      sync.Mutex
	busy    bool
	waiting []sharer
}

type sharer struct {
	broker.Message
	*waiter
}

// publishShared publishes a message at once if none is under way, and otherwise with the next. Its waiter hears the outcome.
func (s *Submitter) publishShared(m broker.Message, w *waiter) {
	s.sharing.mu.Lock()
	defer s.sharing.mu.Unlock()
	if s.sharing.waiting = append(s.sharing.waiting, sharer{m, w}); !s.sharing.busy {
		s.sharing.busy = true
		go s.publishWaiting()
	}
}

func (s *Submitter) publishWaiting() {
	for group := s.sharing.next(); group != nil; group = s.sharing.next() {
		m := group[0].Message
		if len(group) > 1 {
			parts := make([]broker.Message, len(group))
			for i := range group {
				parts[i] = group[i].Message
			}
			m = broker.Share(parts)
		}
		err := s.publish(m)
		for _, member := range group {
			member.published(err)
		}
	}
}

func (s *Submitter) publish(m broker.Message) error {
	ctx, cancel := context.WithTimeoutCause(s.Tasks.Context(), broker.ElectionTimeout, errNoReceipt)
	defer cancel()
	return s.Stream.Publish(ctx, m)
}

// next takes what goes into the next message, or else ends the turn of whoever publishes. It leaves out the messages
// whose callers have been told that they failed.
func (h *sharing) next() (group []sharer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	taken := 0
	for size := 0; taken < len(h.waiting) && size < sharedBytes; taken++ {
		if member := h.waiting[taken]; !member.left.Load() {
			group, size = append(group, member), size+len(member.Data)
		}
	}
	if h.waiting = h.waiting[taken:]; group == nil {
		h.waiting, h.busy = nil, false
	}
	return group
}
