package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// AlertsStream is the name of the stream of alerts.
	AlertsStream = "HBLEDGER_ALERTS"
	// AlertsPrefix starts the subject of each alert. Its severity and its type follow.
	AlertsPrefix = "hbledger.alerts."
	// alertsInbox is the inbox prefix that a connection to the account of the alerts must use: auditors hear the usual one.
	alertsInbox = "_HBLEDGER"
	// MaxAlertBatch is the most that one call of [Alerts.Append] takes, which is JetStream's limit on a batch.
	MaxAlertBatch = 1000

	directGet  = "$JS.API.DIRECT.GET." + AlertsStream
	markHeader = "Hbledger-Mark"
	idMetadata = "hbledger.renewed"

	defaultAlertBytes = 1 << 30
	maxConsumers      = 1024
	// smallestBatch is where an atomic batch, with its one sync and its staging file, gets cheaper than a sync each.
	smallestBatch = 16
)

// ConnectAlerts returns a connection to the account of the alerts. Call it once.
func (e *Embedded) ConnectAlerts() (*nats.Conn, error) {
	if err := errors.Join(removeHalfWritten(e.dir, alertsAccount), e.accounts.alerts.EnableJetStream(nil, nil)); err != nil {
		return nil, err
	}
	return nats.Connect("", nats.InProcessServer(e.server), nats.Token(e.accounts.alertsToken), nats.Name("hbledger alerts"),
		nats.CustomInboxPrefix(alertsInbox), nats.MaxReconnects(-1))
}

// AlertsOptions say where the stream of alerts is kept.
type AlertsOptions struct {
	// Bytes is its limit. With 0 it keeps the one that it has.
	Bytes int64
	// Broker is nil on an external cluster, where Copies of the servers keep it.
	Broker *Embedded
	Copies int
	// After is the last sequence of an earlier stream. One that is made anew goes on from there, so that no cursor skips alerts.
	After uint64
}

// Alerts is the stream of alerts. The service reads it without consumers, which an auditor could delete or drain.
type Alerts struct {
	options AlertsOptions
	conn    *nats.Conn
	js      jetstream.JetStream
	// shared says that other replicas may write too.
	shared    bool
	id, limit atomic.Int64
	// renewing keeps requests out while the stream is closed, when they would take it for lost.
	renewing sync.RWMutex
}

// Alert is a message of the stream of alerts.
type Alert struct {
	// Sequence is given by the stream.
	Sequence uint64
	Subject  string
	// Mark is the publisher's note of how far it has come.
	Mark string
	Data []byte
}

// OpenAlerts returns the stream, and creates it if there is none.
func OpenAlerts(ctx context.Context, conn *nats.Conn, options AlertsOptions) (*Alerts, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	a := &Alerts{options: options, conn: conn, js: js, shared: options.Copies > 0}
	info, err := a.info(ctx)
	if isLost(err) {
		err = a.Renew(ctx, options.After)
	} else if err == nil && options.Bytes != 0 && info.Config.MaxBytes != options.Bytes {
		info.Config.MaxBytes = options.Bytes
		_, err = js.UpdateStream(ctx, info.Config)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream of alerts: %w", err)
	}
	return a, nil
}

// isLost reports whether the stream is gone, or has files that the server cannot make sense of.
func isLost(err error) bool {
	refused, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, ErrNoStream) || ok && refused.ErrorCode == jetstream.ErrorCode(server.JSStreamOfflineReasonErrF)
}

// Renew leaves an empty stream with a new ID, whose sequences lie past after. It is for a stream that is lost, or on the
// embedded server damaged. There its consumers are kept, unless their own files are damaged.
func (a *Alerts) Renew(ctx context.Context, after uint64) (err error) {
	a.renewing.Lock()
	defer a.renewing.Unlock()
	if after > 0 {
		after++ // so that a write that expects the old last sequence is refused
	}
	if embedded := a.options.Broker; embedded != nil && embedded.hasAlertFiles() {
		if err := embedded.emptyAlerts(after); err != nil {
			return err
		}
		info, err := a.info(ctx)
		if err == nil {
			if info.Config.Metadata == nil {
				info.Config.Metadata = map[string]string{}
			}
			info.Config.Metadata[idMetadata] = strconv.FormatInt(time.Now().UnixNano(), 10)
			info.Config.MaxBytes = cmp.Or(a.options.Bytes, info.Config.MaxBytes)
			return a.adopt(a.js.UpdateStream(ctx, info.Config))
		} else if !isLost(err) {
			return err
		} else if err := embedded.removeAlerts(); err != nil {
			return err
		}
	}
	err = a.adopt(a.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:     AlertsStream,
		Subjects: []string{AlertsPrefix + "*.*"},
		Storage:  jetstream.FileStorage,
		Replicas: a.options.Copies,
		FirstSeq: after + min(after, 1),
		// The oldest alerts make room: refusing new ones would hide what is happening now.
		Discard:            jetstream.DiscardOld,
		MaxBytes:           cmp.Or(a.options.Bytes, a.limit.Load(), defaultAlertBytes),
		MaxConsumers:       maxConsumers,
		DenyPurge:          true,
		AllowDirect:        true,
		AllowAtomicPublish: true,
		// The shortest there is. Alerts carry no Nats-Msg-Id, and each start reads all that the window covers.
		Duplicates: 100 * time.Millisecond,
	}))
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another replica came first
		_, err = a.info(ctx)
	}
	return err
}

// Reopen has the embedded server read the stream from disk again if a write has failed, after which it takes no other.
func (a *Alerts) Reopen() error {
	e := a.options.Broker
	if e == nil || e.accounts.alerts.JetStreamEnabled() && !strings.Contains(e.server.Healthz(&server.HealthzOptions{Account: alertsAccount}).Error, "write error") {
		return nil
	}
	a.renewing.Lock()
	defer a.renewing.Unlock()
	return e.whileAlertsClosed(func() error { return nil })
}

// adopt notes which stream the broker has answered about.
func (a *Alerts) adopt(stream jetstream.Stream, err error) error {
	if err == nil {
		a.id.Store(idOf(stream.CachedInfo()))
		a.limit.Store(stream.CachedInfo().Config.MaxBytes)
	}
	return err
}

func idOf(info *jetstream.StreamInfo) int64 {
	renewed, _ := strconv.ParseInt(info.Config.Metadata[idMetadata], 10, 64) // 0 if it never was
	return cmp.Or(renewed, info.Created.UnixNano())
}

func (a *Alerts) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	stream, err := a.js.Stream(ctx, AlertsStream)
	if a.adopt(stream, err) != nil {
		return nil, fmt.Errorf("asking for the state of the alerts: %w", err)
	}
	return stream.CachedInfo(), nil
}

// ID tells the stream from any other of its name, and from itself before [Alerts.Renew]. It is as last seen.
func (a *Alerts) ID() int64 { return a.id.Load() }

// Shared reports whether the stream is on an external cluster.
func (a *Alerts) Shared() bool { return a.options.Broker == nil }

// AlertsState is what the stream holds.
type AlertsState struct {
	ID int64
	// Of the sequences from First to Last, Held are there and the others erased or lost.
	First, Last, Held uint64
	// Full says that the oldest alerts may be going to make room.
	Full bool
}

// State asks the broker what the stream holds. It gives [ErrNoStream] for one that is lost.
func (a *Alerts) State(ctx context.Context) (AlertsState, error) {
	a.renewing.RLock()
	defer a.renewing.RUnlock()
	info, err := a.info(ctx)
	if isLost(err) {
		return AlertsState{}, fmt.Errorf("asking for the state of the alerts: %w", ErrNoStream)
	} else if err != nil {
		return AlertsState{}, err
	}
	const largestAlert = 1 << 20
	s := info.State
	return AlertsState{idOf(info), s.FirstSeq, s.LastSeq, s.Msgs, int64(s.Bytes)+largestAlert > info.Config.MaxBytes}, nil
}

// Newest returns the newest alert, or the zero alert if there is none. Unlike [Alerts.Read], it is never behind.
func (a *Alerts) Newest(ctx context.Context) (Alert, error) {
	answer, err := a.request(ctx, &nats.Msg{Subject: messageGet + AlertsStream, Data: []byte(`{"last_by_subj":"` + AlertsPrefix + `*.*"}`)})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Alert{}, nil
	} else if err != nil {
		return Alert{}, err
	}
	header, err := nats.DecodeHeadersMsg(answer.Message.Header)
	return Alert{answer.Message.Sequence, answer.Message.Subject, header.Get(markHeader), answer.Message.Data}, err
}

// ErrConcurrentWrite says that a stream or a key has changed since it was read.
var ErrConcurrentWrite = errors.New("another replica has written meanwhile")

// Append stores alerts directly after the sequence last, and returns once they are durable. After an error, any
// number of them from the first may be stored.
//
// Only the last one is answered. Each names the sequence that it must follow, so it is stored only if all are. Where
// another writer could slip a message in between, or syncs would add up, they go as an atomic batch.
func (a *Alerts) Append(ctx context.Context, last uint64, alerts []Alert) error {
	batch := ""
	if len(alerts) >= smallestBatch || a.shared && len(alerts) > 1 {
		batch = rand.Text()
	}
	var msg *nats.Msg
	for i, alert := range alerts {
		if msg != nil {
			if err := a.conn.PublishMsg(msg); err != nil {
				return err
			}
		}
		msg = &nats.Msg{Subject: alert.Subject, Data: alert.Data, Header: nats.Header{
			"Content-Type": {"application/cloudevents+json"}, markHeader: {alert.Mark},
		}}
		if batch == "" || i == 0 {
			msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(last+uint64(i), 10))
		}
		if batch != "" {
			msg.Header.Set("Nats-Batch-Id", batch)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
	}
	if batch != "" {
		msg.Header.Set("Nats-Batch-Commit", "1")
	}
	_, err := a.request(ctx, msg)
	return err
}

func (a *Alerts) request(ctx context.Context, msg *nats.Msg) (apiAnswer, error) {
	a.renewing.RLock()
	defer a.renewing.RUnlock()
	answer, err := request(ctx, a.conn, msg)
	const wrongLastSequenceOnACluster = 10164
	if refused := answer.Error; a.shared && refused != nil && (refused.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refused.ErrorCode == wrongLastSequenceOnACluster) {
		return answer, ErrConcurrentWrite
	}
	return answer, err
}

// AlertQuery selects alerts by what the stream knows of them.
type AlertQuery struct {
	// From is the first sequence. Give it or Since.
	From    uint64    `json:"seq,omitzero"`
	Since   time.Time `json:"start_time,omitzero"`
	Subject string    `json:"next_by_subj,omitempty"`
	// Limit is the most alerts to return. Fewer may come though there are more.
	Limit int `json:"batch"`
}

// Read returns alerts in order, and none if there are no more.
func (a *Alerts) Read(ctx context.Context, query AlertQuery) (alerts []Alert, err error) {
	a.renewing.RLock()
	defer a.renewing.RUnlock()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	const readBytes = 1 << 20
	request, err := json.Marshal(struct {
		AlertQuery
		MaxBytes int `json:"max_bytes"`
	}{query, readBytes})
	if err != nil {
		return nil, err
	}
	answers := make(chan *nats.Msg, query.Limit+1)
	inbox, err := a.conn.ChanSubscribe(a.conn.NewInbox(), answers)
	if err != nil {
		return nil, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	if err := a.conn.PublishRequest(directGet, inbox.Subject, request); err != nil {
		return nil, err
	}
	for {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("reading alerts: %w", context.Cause(ctx))
		case msg := <-answers:
			if status := msg.Header.Get("Status"); status == "204" || status == "404" {
				return alerts, nil
			} else if status != "" {
				return nil, fmt.Errorf("reading alerts: the broker answered %s %s", status, msg.Header.Get("Description"))
			}
			sequence, err := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
			if err != nil {
				return nil, fmt.Errorf("reading alerts: %w", err)
			}
			alerts = append(alerts, Alert{sequence, msg.Header.Get(jetstream.SubjectHeader), msg.Header.Get(markHeader), msg.Data})
		}
	}
}

// Delete removes an alert. It is no error if another replica has done so.
//
// An external server overwrites the bytes, for which it writes a whole file of up to 8 MiB again. On the embedded one
// they stay until [Alerts.CheckFiles], which does that for all at once.
func (a *Alerts) Delete(ctx context.Context, sequence uint64) error {
	request := fmt.Appendf(nil, `{"seq":%d,"no_erase":%t}`, sequence, !a.Shared())
	_, err := a.request(ctx, &nats.Msg{Subject: "$JS.API.STREAM.MSG.DELETE." + AlertsStream, Data: request})
	if err != nil {
		request = fmt.Appendf(nil, `{"seq":%d}`, sequence)
		if _, missing := a.request(ctx, &nats.Msg{Subject: messageGet + AlertsStream, Data: request}); errors.Is(missing, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}
