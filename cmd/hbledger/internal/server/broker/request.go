package broker

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// messageGet, with a stream's name, is where to ask for one of its messages.
	messageGet = "$JS.API.STREAM.MSG.GET."
	// answerTimeout is short because every call is tried again.
	answerTimeout = 10 * time.Second
)

type apiAnswer struct {
	Error   *jetstream.APIError `json:"error"`
	Message struct {
		Sequence uint64    `json:"seq"`
		Subject  string    `json:"subject"`
		Header   []byte    `json:"hdrs"`
		Data     []byte    `json:"data"`
		Time     time.Time `json:"time"`
	} `json:"message"`
}

// request asks JetStream's API directly. A refusal is also returned as the error.
func request(ctx context.Context, conn *nats.Conn, msg *nats.Msg) (answer apiAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	reply, err := conn.RequestMsgWithContext(ctx, msg)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	return answer, err
}
