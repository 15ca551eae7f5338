package sdk

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/events"
)

// A natsLine is one connection, from its start to its loss.
type natsLine struct {
	conn   *nats.Conn
	sender events.Sender
	closed chan struct{}
	prefix []byte // of the names of its messages; all processes of a runtime hear each other's receipts

	mu      sync.Mutex
	sent    uint64
	waiting map[string]*answer // by the message's name
}

// An answer gathers the parts of a message's receipts.
type answer struct {
	receipts []events.Receipt
	whole    chan struct{}
}

func newNATSLine() *natsLine {
	return &natsLine{closed: make(chan struct{}), prefix: []byte(rand.Text()), waiting: map[string]*answer{}}
}

func (l *natsLine) send(ctx context.Context, message []byte) (awaitReceipts, error) {
	a := &answer{whole: make(chan struct{})}
	l.mu.Lock()
	l.sent++
	name := string(l.prefix) + strconv.FormatUint(l.sent, 10)
	l.waiting[name] = a
	l.mu.Unlock()
	keep := context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiting, name)
	})

	var ack struct {
		Error struct {
			Code        int    `json:"code"`
			Description string `json:"description"`
		} `json:"error"`
	}
	msg := &nats.Msg{Subject: l.sender.InSubject(), Header: nats.Header{events.RequestHeader: {name}}, Data: message}
	if err := l.request(ctx, msg, &ack); err != nil {
		return nil, fmt.Errorf("publish: %w", err)
	}
	if ack.Error.Code != 0 {
		return nil, fmt.Errorf("the stream takes nothing now: %q", ack.Error.Description)
	}
	return func() ([]events.Receipt, error) {
		select {
		case <-a.whole:
			keep()
			return a.receipts, nil
		case <-l.closed:
			return nil, fmt.Errorf("wait for receipts: %w", nats.ErrConnectionClosed)
		case <-time.After(answerTime):
			return nil, fmt.Errorf("wait for receipts: %w", errNoAnswer)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, nil
}

// hearReceipts takes each part of an answer once, though every replica of the ledger may send it.
func (l *natsLine) hearReceipts(msg *nats.Msg) {
	if !bytes.Contains(msg.Data, l.prefix) {
		return
	}
	part, err := readReceipts(msg.Data)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.waiting[part.Request]
	if a == nil || part.Offset < 0 || part.Offset > len(a.receipts) || part.Offset+len(part.Receipts) < len(a.receipts) {
		return
	}
	if part.Offset > 0 {
		part.Receipts = append(a.receipts[:part.Offset], part.Receipts...)
	}
	if a.receipts = part.Receipts; len(a.receipts) >= part.Total {
		delete(l.waiting, part.Request)
		close(a.whole)
	}
}
