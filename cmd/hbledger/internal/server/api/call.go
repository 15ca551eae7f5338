package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/mask"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

// call is one authorized request.
type call struct {
	service *service.Service
	api     *api
	sender  events.Sender
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	query   url.Values
	// answering is set once the status has gone out.
	answering bool
	// masked says that the answer holds what senders recorded, and so is masked.
	masked bool

	// quota is nil on a route that needs no token. releases give back what the call holds of it.
	quota    *quota.Quota
	releases []func()
	// releaseBody and releaseWorker may be nil.
	releaseBody, releaseWorker func()
}

// encoding keeps one sender's odd bytes from failing another's answer.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func (c *call) fail(status int, err error) {
	if c.answering {
		c.w.Header().Set(http.TrailerPrefix+apiv1.ErrorTrailer, strconv.QuoteToASCII(err.Error()))
		return
	}
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		c.w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusRequestEntityTooLarge {
		// The server would otherwise wait for more of the body before it answers.
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now())
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.MarshalWrite(c.w, apiv1.ErrorBody{Error: err.Error()}, encoding) // there is nobody left to tell
}

// hold keeps a part of the sender's quota until the call ends.
func (c *call) hold(release func(), err error) error {
	if err == nil {
		c.releases = append(c.releases, release)
	}
	return err
}

func (c *call) releaseAll() {
	for _, release := range append(c.releases, c.releaseBody, c.releaseWorker) {
		if release != nil {
			release()
		}
	}
}

// inTurn calls read once the sender's quota has room for another read, since the sender chooses its time and memory.
func (c *call) inTurn(read func() error) (err error) {
	if err := c.hold(c.quota.Read(c.ctx)); err != nil {
		return err
	}
	if c.releaseWorker, err = c.quota.Work(c.ctx); err != nil {
		return err
	}
	return read()
}

// readRecords is [call.inTurn] for a read of whole runs from the ledger, which first takes all that was sent before.
func (c *call) readRecords(read func() error) error {
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	return c.inTurn(read)
}

// Write sends part of the answer, and gives up on a client that stops reading.
func (c *call) Write(b []byte) (int, error) {
	c.answering = true
	const writeTimeout = 10 * time.Minute // a pager may hold a replay
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(writeTimeout))
	// A client that is slow to read must hold nothing that others wait for.
	if c.releaseBody != nil {
		c.releaseBody()
	}
	if c.releaseWorker == nil {
		return c.w.Write(b)
	}
	c.releaseWorker()
	n, err := c.w.Write(b)
	if err == nil {
		c.releaseWorker, err = c.quota.Work(c.ctx)
	}
	return n, err
}

func (c *call) answer(value any) error {
	data, err := json.Marshal(value, encoding)
	if err == nil && c.masked {
		data, err = mask.JSON(data)
	}
	if err != nil {
		return err
	}
	return c.answerBytes("application/json", append(data, '\n'))
}

// reply answers with the result of a call to the service, unless that failed.
func (c *call) reply(value any, err error) error {
	if err != nil {
		return err
	}
	return c.answer(value)
}

func (c *call) answerBytes(contentType string, data []byte) error {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, err := c.Write(data)
	return err
}

// stream sends an answer of any length. An error within its first bytes still gets a status of its own.
func (c *call) stream(contentType string, write func(w io.Writer) error) error {
	c.w.Header().Set("Content-Type", contentType)
	buffered := bufio.NewWriterSize(c, 32<<10)
	var w io.Writer = buffered
	if c.masked {
		w = &mask.Writer{W: buffered, Summaries: c.query.Get("view") == apiv1.ViewSummary}
	}
	if err := write(w); err != nil {
		return err
	}
	return buffered.Flush()
}

// body reads the request's body, once the sender's quota has room for it.
func (c *call) body() ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "a request may have at most %d MiB", events.MaxMessageBytes>>20)
	size, body := c.r.ContentLength, new(bytes.Buffer)
	var err error
	switch {
	case size > events.MaxMessageBytes:
		return nil, tooLarge
	case size < 0: // the length is not known, so it is taken to be the largest unless the body ends soon
		const short = 32 << 10
		if size, err = body.ReadFrom(io.LimitReader(c.r.Body, short)); size == short {
			size = events.MaxMessageBytes
		}
	}
	if err == nil {
		c.releaseBody, err = c.quota.Body(c.ctx, size)
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(readTimeout)) // the wait was not the client's
		if err != nil {
			_, _ = io.Copy(io.Discard, c.r.Body) // most clients read no answer until they have sent all
			return nil, err
		}
		body.Grow(int(max(c.r.ContentLength, 0)) + bytes.MinRead)
		_, err = body.ReadFrom(c.r.Body)
	}
	switch _, overLimit := errors.AsType[*http.MaxBytesError](err); {
	case overLimit:
		return nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "the request came too slowly")
	case err != nil:
		return nil, apiv1.Invalid("reading the request: %w", err)
	}
	return body.Bytes(), nil
}

func (c *call) decode(into any) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into, json.RejectUnknownMembers(true)); err != nil {
		return apiv1.Invalid("the request is not the JSON that this route takes: %w", err)
	}
	return nil
}

// decodeOptional is for a body that may be left out.
func (c *call) decodeOptional(into any) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	return c.decode(into)
}

const plainText = "text/plain; charset=utf-8"
