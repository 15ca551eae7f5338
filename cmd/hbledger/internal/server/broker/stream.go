package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/binarymode"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
)

const (
	streamName = "HBLEDGER"
	// idleStream stays empty. A stream with a source may have no deduplication window, and ours must have none: the
	// window is shared by all senders and ignores the body, so a Nats-Msg-Id could suppress another's message.
	idleStream = "HBLEDGER_IDLE"

	inPrefix  = "hbledger.in."
	actPrefix = "hbledger.act." // which no sender's account imports

	// defaultStreamBytes is how far senders may get ahead of the ledger before they are pushed back.
	defaultStreamBytes = 1 << 30
)

// The ways in which the stream fails that its reader can do something about.
var (
	ErrNoStream = jetstream.ErrStreamNotFound
	ErrFull     = errors.New("the stream is full, as senders are ahead of the ledger; send again shortly")
)

// Stream is the stream that orders all that enters the ledger.
type Stream struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// maxBytes is the limit that it is meant to have.
	maxBytes int64
	replicas int
	// created is as [Stream.Bounds] last saw it.
	created atomic.Int64
}

// Message is a message of the stream.
type Message struct {
	ledger.Message
	// Request is the sender's own name for the message, if it gave one.
	Request string
	// PartRequests has the same for each part of a shared message.
	PartRequests []string
}

// OpenStream returns the stream, and creates it if there is none. With maxBytes 0 it keeps its limit. replicas is how
// many servers of a cluster keep a new one.
func OpenStream(ctx context.Context, conn *nats.Conn, maxBytes int64, replicas int) (*Stream, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	s := &Stream{js: js, maxBytes: cmp.Or(maxBytes, defaultStreamBytes), replicas: replicas}
	if s.stream, err = js.Stream(ctx, streamName); errors.Is(err, ErrNoStream) {
		s.stream, err = s.configure(ctx)
	}
	if err == nil {
		info := s.stream.CachedInfo()
		s.maxBytes = cmp.Or(maxBytes, info.Config.MaxBytes)
		err = s.ApplyLimit(ctx, s.boundsOf(info))
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream: %w", err)
	}
	return s, nil
}

// Create makes the stream anew, after it was deleted.
func (s *Stream) Create(ctx context.Context) error {
	_, err := s.configure(ctx)
	return err
}

// ApplyLimit gives the stream the limit that it is meant to have. A lower one has to wait until the stream holds well under
// it, as JetStream would evict the excess.
func (s *Stream) ApplyLimit(ctx context.Context, now Bounds) error {
	if s.maxBytes == now.MaxBytes || s.maxBytes < now.MaxBytes && int64(now.Bytes) > s.maxBytes/2 {
		return nil
	}
	return s.setLimit(ctx, s.maxBytes)
}

// RaiseLimit raises the limit, until the next [Stream.ApplyLimit], so that all that the stream holds fits in once more.
func (s *Stream) RaiseLimit(ctx context.Context, now Bounds) error {
	if needed := 2*int64(now.Bytes) + headerAllowance; needed > now.MaxBytes && now.MaxBytes > 0 {
		return s.setLimit(ctx, needed)
	}
	return nil
}

func (s *Stream) setLimit(ctx context.Context, maxBytes int64) error {
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	config.MaxBytes = maxBytes
	_, err = s.js.UpdateStream(ctx, config)
	return err
}

func (s *Stream) configure(ctx context.Context) (jetstream.Stream, error) {
	if _, err := s.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: idleStream, Subjects: []string{"hbledger.idle"}, MaxBytes: 1024, Replicas: s.replicas}); err != nil {
		return nil, err
	}
	return s.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name:      streamName,
		Subjects:  []string{inPrefix + "*.*", actPrefix + "*.*"},
		Storage:   jetstream.FileStorage,
		Retention: jetstream.LimitsPolicy,
		// A full stream refuses new messages. The default would evict old ones silently.
		Discard:  jetstream.DiscardNew,
		MaxBytes: s.maxBytes,
		Replicas: s.replicas,
		Sources:  []*jetstream.StreamSource{{Name: idleStream}},
	})
}

// Publish stores a message, of which only Sender, Act, Data and Request count.
func (s *Stream) Publish(ctx context.Context, m Message) error {
	msg := &nats.Msg{Subject: m.Sender.InSubject(), Data: m.Data}
	if len(m.Data) <= events.MaxMessageBytes { // or else the data has taken the room for headers
		msg.Header = nats.Header{events.RequestHeader: {m.Request}}
	}
	if m.Act {
		msg.Subject = actPrefix + strings.TrimPrefix(msg.Subject, inPrefix)
	}
	_, err := s.js.PublishMsg(ctx, msg)
	// JetStream has one code for all that its store refuses.
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok && refused.Description == server.ErrMaxBytes.Error() {
		return ErrFull
	}
	return err
}

// Bounds are what the stream holds.
type Bounds struct {
	// Stream is as in [ledger.Message].
	Stream int64
	// First is Last+1, or 0, if the stream is empty.
	First, Last uint64
	Bytes       uint64
	MaxBytes    int64
	// Holes says that messages between First and Last have been deleted.
	Holes bool
}

// Bounds asks the broker what the stream holds now.
func (s *Stream) Bounds(ctx context.Context) (Bounds, error) {
	stream, err := s.js.Stream(ctx, streamName) // a handle of its own, as Info writes to the handle
	if err != nil {
		return Bounds{}, fmt.Errorf("asking for the stream's state: %w", err)
	}
	return s.boundsOf(stream.CachedInfo()), nil
}

func (s *Stream) boundsOf(info *jetstream.StreamInfo) Bounds {
	s.created.Store(info.Created.UnixNano())
	return Bounds{info.Created.UnixNano(), info.State.FirstSeq, info.State.LastSeq, info.State.Bytes, info.Config.MaxBytes, info.State.Msgs > 0 && info.State.Msgs <= info.State.LastSeq-info.State.FirstSeq}
}

// Get returns the message at a sequence, if the stream still holds it.
func (s *Stream) Get(ctx context.Context, sequence uint64) (m Message, found bool, err error) {
	return s.get(ctx, sequence, "")
}

// NextAct returns the first act from a sequence on.
func (s *Stream) NextAct(ctx context.Context, from uint64) (m Message, found bool, err error) {
	return s.get(ctx, max(from, 1), actPrefix+"*.*")
}

// NextEvents returns the first message of events from a sequence on.
func (s *Stream) NextEvents(ctx context.Context, from uint64) (m Message, found bool, err error) {
	return s.get(ctx, max(from, 1), inPrefix+"*.*")
}

// get returns the message at a sequence or, given a subject, the first on that from there on. The client's own GetMsg fails
// on malformed headers, which any sender can publish.
func (s *Stream) get(ctx context.Context, sequence uint64, subject string) (m Message, found bool, err error) {
	question := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, sequence, subject)
	answer, err := request(ctx, s.js.Conn(), &nats.Msg{Subject: messageGet + streamName, Data: question})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{}, false, nil
	} else if err != nil {
		return Message{}, false, err
	}
	stored := answer.Message
	header, _ := nats.DecodeHeadersMsg(stored.Header) // malformed ones count as none, as in Follow
	return s.message(stored.Subject, header, stored.Data, stored.Sequence, stored.Time.UnixNano()), true, nil
}

// Trim removes the messages before a sequence.
func (s *Stream) Trim(ctx context.Context, before uint64) error {
	return s.stream.Purge(ctx, jetstream.WithPurgeSequence(before))
}

func (s *Stream) message(subject string, header nats.Header, data []byte, sequence uint64, received int64) Message {
	const longestRequest = 256
	request := header.Get(events.RequestHeader)
	m := Message{
		Message: ledger.Message{Stream: s.created.Load(), Sequence: sequence, Received: received, Sender: SenderOf(subject), Act: strings.HasPrefix(subject, actPrefix), Data: data},
		Request: request[:min(len(request), longestRequest)],
	}
	if subject == sharedSubject {
		m.Parts, m.PartRequests = readParts(data)
	} else if binarymode.Used(header) {
		m.Structured, _ = binarymode.Structured(header, data) // without it, the data is rejected for what it lacks
	}
	return m
}

// SenderOf returns the sender that one of its subjects, hbledger.<purpose>.<role>.<name>, belongs to.
func SenderOf(subject string) events.Sender {
	_, rest, _ := strings.Cut(strings.TrimPrefix(subject, "hbledger."), ".")
	role, name, _ := strings.Cut(rest, ".")
	return events.Sender{Name: name, Role: events.Role(role)}
}

// BlockBytes is how many bytes of messages may share a file. A trim that ends inside a file leaves it as it is, unless
// the stream is then empty.
const BlockBytes = server.FileStoreMaxBlkSize

// Purging reports whether the embedded server in dir has yet to delete the files of a trim that emptied the stream. It
// does so in the background, and its shutdown does not wait for that.
func Purging(dir string) bool {
	found, _ := fs.Glob(os.DirFS(dir), server.JetStreamStoreDir+"/*/streams/"+streamName+"/__msgs__") // the pattern is valid
	return len(found) > 0
}
