package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// followTimeout is how long the server that feeds a reader may be silent. Starting again costs little.
	followTimeout = 4 * time.Second
	// pullBytes is the most that is asked for and not yet taken. At least half is asked for at a time, and must hold the
	// largest message.
	pullBytes = 2 * (maxPayload + headerAllowance)
	// pullMessages is more than fit into pullBytes, which also counts their subjects.
	pullMessages = pullBytes / 32
	pullExpiry   = 30 * time.Second
)

// errInterrupted ends [Stream.Follow] when the broker has lost its place. The stream may be another by now.
var errInterrupted = errors.New("the broker lost its place in the stream")

// Follow calls take with each message from a sequence on, in order, until ctx ends, take fails, or the broker falls
// silent or loses a message on the way. JetStream skips missing sequences silently; the ledger notices.
//
// It does not use the client's ordered consumer. That replaces a lost consumer unseen, so it would carry on in a stream
// that was rewound or made anew, and it can take minutes to leave a server that has died.
func (s *Stream) Follow(ctx context.Context, from uint64, take func(Message) error) error {
	brief, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	consumer, err := s.stream.CreateConsumer(brief, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return fmt.Errorf("following the stream: %w", err)
	}
	delivered := uint64(0)
	return pull(ctx, s.js.Conn(), consumer.CachedInfo().Name, func(msg *nats.Msg) error {
		metadata, err := msg.Metadata()
		if delivered++; err != nil {
			return err
		} else if metadata.Sequence.Consumer != delivered {
			return errInterrupted
		}
		return take(s.message(msg.Subject, msg.Header, msg.Data, metadata.Sequence.Stream, metadata.Timestamp.UnixNano()))
	})
}

// pull calls take with each message of a consumer. The client's own iterators drop a message that has no data and a header
// named Status, taking it for the server's, and ingest could never pass one. Only the server's have no reply subject.
func pull(ctx context.Context, conn *nats.Conn, consumer string, take func(*nats.Msg) error) error {
	messages := make(chan *nats.Msg, pullMessages)
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), messages)
	if err != nil {
		return fmt.Errorf("following the stream: %w", err)
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	reconnected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(reconnected)
	silence := time.NewTimer(followTimeout)
	defer silence.Stop()
	for pending := 0; ctx.Err() == nil; {
		if pending < pullBytes/2 {
			question := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"idle_heartbeat":%d}`, pullMessages, pullBytes-max(pending, 0), pullExpiry, followTimeout/2)
			if err := conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+streamName+"."+consumer, inbox.Subject, question); err != nil {
				return fmt.Errorf("following the stream: %w", err)
			}
			pending = pullBytes
		}
		silence.Reset(followTimeout)
		select {
		case <-ctx.Done():
		case <-silence.C:
			return fmt.Errorf("%w: it has fallen silent", errInterrupted)
		case <-reconnected: // the server has dropped the requests
			pending = 0
		case msg := <-messages:
			const heartbeat = "100"
			if msg.Reply != "" {
				pending -= msg.Size()
				if err := take(msg); err != nil {
					return err
				}
			} else if unused, err := strconv.Atoi(msg.Header.Get("Nats-Pending-Bytes")); err == nil { // a request has ended
				pending -= unused
			} else if status := msg.Header.Get("Status"); status != heartbeat {
				return fmt.Errorf("%w: it answered %s %s", errInterrupted, status, msg.Header.Get("Description"))
			}
		}
	}
	return context.Cause(ctx)
}
