package erasure

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

// streamScrub follows the removal of all messages up to a sequence from the stream's files.
type streamScrub struct {
	// mark is what it is done for, and 0 if it is not under way.
	mark     uint64
	sequence uint64
	// trimmed is how many bytes of later messages have been trimmed, at the least.
	trimmed uint64
	done    bool
}

// scrubLate removes the messages that came with content that was erased already.
func (s *Scrubber) scrubLate(ctx context.Context) error {
	late := &s.late
	for range 2 { // one that was under way, and then all since
		if late.mark == 0 {
			sequence, err := s.Ledger.Late()
			if sequence == 0 {
				return err
			}
			*late = streamScrub{mark: sequence, sequence: sequence}
		}
		if err := s.scrubStream(ctx, late); err != nil {
			return err
		}
		mark := late.mark
		*late = streamScrub{}
		if err := s.Ledger.LateScrubbed(mark); err != nil {
			return err
		}
	}
	return nil
}

// scrubStream trims the stream, and never deletes a message from its middle: that may hold other runs' events, and a
// replica that is behind needs all of it to reach the same hashes. The bytes are gone once the stream has been empty,
// or, if senders never pause, once a whole file of later messages has gone too.
func (s *Scrubber) scrubStream(ctx context.Context, scrub *streamScrub) error {
	const tries = 8
	for try := 0; try < tries && !scrub.done; try++ {
		before, err := s.Stream.Bounds(ctx)
		if err == nil {
			err = s.Consumer.Trim(ctx)
		}
		if err != nil {
			return err
		}
		after, err := s.Stream.Bounds(ctx)
		if err != nil {
			return err
		}
		if before.First > scrub.sequence && before.Bytes > after.Bytes {
			scrub.trimmed += before.Bytes - after.Bytes
		}
		if scrub.done = after.Bytes == 0 || scrub.trimmed > broker.BlockBytes; !scrub.done && after.First == before.First {
			break
		}
	}
	for pause := time.Millisecond; scrub.done && pause < time.Second; pause *= 2 {
		if !broker.Purging(s.Dir.Stream()) {
			return nil
		}
		time.Sleep(pause)
	}
	return errInStream
}
