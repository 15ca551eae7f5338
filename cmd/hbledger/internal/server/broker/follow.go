package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// followPatience is how long the server that feeds a reader may be silent. Starting again costs little.
const followPatience = 4 * time.Second

// Follow calls take with each message from a sequence on, in order, until ctx ends, take fails, or the broker falls
// silent or loses a message on the way. JetStream skips missing sequences silently; the ledger notices.
//
// It does not use the client's ordered consumer. That replaces a lost consumer unseen, so it would carry on in a stream
// that was rewound or made anew, and it can take minutes to leave a server that has died.
func (s *Stream) Follow(ctx context.Context, from uint64, take func(Message) error) error {
	brief, cancel := context.WithTimeout(ctx, followPatience)
	defer cancel()
	consumer, err := s.stream.CreateConsumer(brief, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return fmt.Errorf("following the stream: %w", err)
	}
	// Half of this is asked for at a time, and must hold the largest message.
	messages, err := consumer.Messages(jetstream.PullMaxBytes(2*(maxPayload+headerAllowance)), jetstream.PullHeartbeat(followPatience/2))
	if err != nil {
		return fmt.Errorf("following the stream: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for delivered := uint64(1); ; delivered++ {
		msg, err := messages.Next()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrInterrupted, err)
		}
		metadata, err := msg.Metadata()
		if err != nil {
			return err
		} else if metadata.Sequence.Consumer != delivered {
			return ErrInterrupted
		}
		if err := take(s.message(msg.Subject(), msg.Headers(), msg.Data(), metadata.Sequence.Stream, metadata.Timestamp.UnixNano())); err != nil {
			return err
		}
	}
}
