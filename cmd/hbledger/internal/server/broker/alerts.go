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

	defaultAlertBytes = 1 << 30
	maxConsumers      = 1024
	// smallestBatch is where an atomic batch, with its one sync and its staging file, gets cheaper than a sync each.
	smallestBatch = 16
	// answerTimeout is short because every call is tried again.
	answerTimeout = 10 * time.Second
)

// ConnectAlerts returns a connection to the account of the alerts. Call it once.
func (e *Embedded) ConnectAlerts() (*nats.Conn, error) {
	if err := e.accounts.alerts.EnableJetStream(nil, nil); err != nil {
		return nil, err
	}
	return nats.Connect("", nats.InProcessServer(e.server), nats.Token(e.accounts.alertsToken), nats.Name("hbledger alerts"),
		nats.CustomInboxPrefix(alertsInbox), nats.MaxReconnects(-1))
}

// ReopenAlerts reads the stream of alerts from disk again if a write has failed, after which JetStream takes no other.
func (e *Embedded) ReopenAlerts() error {
	account := e.accounts.alerts
	if account.JetStreamEnabled() {
		if health := e.server.Healthz(&server.HealthzOptions{Account: alertsAccount}); !strings.Contains(health.Error, "write error") {
			return nil
		}
		if err := account.DisableJetStream(); err != nil {
			return err
		}
	}
	return account.EnableJetStream(nil, nil)
}

// Alerts is the stream of alerts. The service reads it without consumers, which an auditor could delete or drain.
type Alerts struct {
	// Created tells the stream from any other of its name.
	Created int64

	conn   *nats.Conn
	js     jetstream.JetStream
	stream jetstream.Stream
	// shared says that other replicas may write too.
	shared bool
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

// OpenAlerts returns the stream, and creates it if there is none. With maxBytes 0 it keeps its limit. replicas is
// how many external servers keep it, and 0 on the embedded one.
func OpenAlerts(ctx context.Context, conn *nats.Conn, maxBytes int64, replicas int) (*Alerts, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, AlertsStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && maxBytes != 0 && stream.CachedInfo().Config.MaxBytes != maxBytes {
		stream, err = js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name:     AlertsStream,
			Subjects: []string{AlertsPrefix + "*.*"},
			Storage:  jetstream.FileStorage,
			Replicas: replicas,
			// The oldest alerts make room: refusing new ones would hide what is happening now.
			Discard:            jetstream.DiscardOld,
			MaxBytes:           cmp.Or(maxBytes, defaultAlertBytes),
			MaxConsumers:       maxConsumers,
			DenyPurge:          true,
			AllowDirect:        true,
			AllowAtomicPublish: true,
			// The shortest there is. Alerts carry no Nats-Msg-Id, and each start reads all that the window covers.
			Duplicates: 100 * time.Millisecond,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream of alerts: %w", err)
	}
	return &Alerts{stream.CachedInfo().Created.UnixNano(), conn, js, stream, replicas > 0}, nil
}

// Bounds returns the first and the last sequence. The alerts there may have been erased.
func (a *Alerts) Bounds(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	stream, err := a.js.Stream(ctx, AlertsStream) // a handle of its own, as Info writes to the handle
	if err != nil {
		return 0, 0, fmt.Errorf("asking for the state of the alerts: %w", err)
	}
	state := stream.CachedInfo().State
	return state.FirstSeq, state.LastSeq, nil
}

// Newest returns the newest alert, or the zero alert if there is none. Unlike [Alerts.Read], it is never behind.
func (a *Alerts) Newest(ctx context.Context) (Alert, error) {
	answer, err := a.request(ctx, &nats.Msg{Subject: "$JS.API.STREAM.MSG.GET." + AlertsStream, Data: []byte(`{"last_by_subj":"` + AlertsPrefix + `*.*"}`)})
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

type apiAnswer struct {
	Error   *jetstream.APIError `json:"error"`
	Message struct {
		Sequence uint64 `json:"seq"`
		Subject  string `json:"subject"`
		Header   []byte `json:"hdrs"`
		Data     []byte `json:"data"`
	} `json:"message"`
}

func (a *Alerts) request(ctx context.Context, msg *nats.Msg) (answer apiAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	reply, err := a.conn.RequestMsgWithContext(ctx, msg)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	const wrongLastSequenceOnACluster = 10164
	switch {
	case err != nil || answer.Error == nil:
		return answer, err
	case a.shared && (answer.Error.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || answer.Error.ErrorCode == wrongLastSequenceOnACluster):
		return answer, ErrConcurrentWrite
	}
	return answer, answer.Error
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

// Erase removes an alert, and overwrites its bytes. It is no error if another replica has done so.
func (a *Alerts) Erase(ctx context.Context, sequence uint64) error {
	err := a.stream.SecureDeleteMsg(ctx, sequence)
	if err != nil {
		if _, missing := a.stream.GetMsg(ctx, sequence); errors.Is(missing, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}
