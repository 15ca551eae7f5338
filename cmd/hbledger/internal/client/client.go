// Package client calls the API, over the network or within the process.
package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// Client calls one service as one sender.
type Client struct {
	url, token string
	http       *http.Client
}

// New returns a client of the service at serverURL. transport may be nil.
func New(serverURL, token string, transport http.RoundTripper) *Client {
	return &Client{strings.TrimRight(serverURL, "/"), token, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// As returns a client of the same service with another token.
func (c *Client) As(token string) *Client { return &Client{c.url, token, c.http} }

// Error is the service's refusal.
type Error struct {
	Status  int
	Message string
	// Foreign says that something else than the service has answered, such as a proxy.
	Foreign bool
}

func (e *Error) Error() string { return e.Message }

// Refused reports whether the service refused a call with this HTTP status.
func Refused(err error, status int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == status
}

// Path joins the parts of a route under /v1, each kept as one part whatever it holds, and adds the query.
func Path(query url.Values, parts ...string) string {
	path := "/v1"
	for _, part := range parts {
		path += "/" + url.PathEscape(part)
	}
	for name, values := range query {
		if len(values) == 0 || len(values) == 1 && values[0] == "" {
			delete(query, name)
		}
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return path
}

// Get reads a JSON answer into result.
func (c *Client) Get(ctx context.Context, path string, result any) error {
	return c.Call(ctx, http.MethodGet, path, nil, result)
}

// Call sends a request as [Client.Open] does, and reads its JSON answer into result.
func (c *Client) Call(ctx context.Context, method, path string, request, result any) error {
	body, err := c.Open(ctx, method, path, request)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.UnmarshalRead(body, result); err != nil {
		return fmt.Errorf("reading the service's answer: %w", err)
	}
	return nil
}

// Open sends a request, which is nil, bytes, or a value to encode as JSON, and returns the answer's body.
func (c *Client) Open(ctx context.Context, method, path string, request any) (io.ReadCloser, error) {
	data, isBytes := request.([]byte)
	if request != nil && !isBytes {
		var err error
		if data, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	r, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+c.token)
	if request != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(r) //nolint:bodyclose // the caller closes it
	if failed := new(url.Error); errors.As(err, &failed) {
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			return nil, fmt.Errorf("the service at %s is not trusted: %w; if the certificate is your own authority's, give --ca FILE", r.URL.Host, failed.Err)
		}
		return nil, fmt.Errorf("the service at %s does not answer: %w", r.URL.Host, failed.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return answer{response}, nil
	}
	defer response.Body.Close()
	var refusal apiv1.ErrorBody
	foreign := json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &refusal) != nil || refusal.Error == ""
	if foreign {
		refusal.Error = fmt.Sprintf("%s answered %s; is it an hbledger service, and of this release?", r.URL.Host, response.Status)
	}
	return nil, &Error{Status: response.StatusCode, Message: refusal.Error, Foreign: foreign}
}

// answer is a body that ends in the service's error, if the service broke it off.
type answer struct{ *http.Response }

func (a answer) Read(b []byte) (int, error) {
	n, err := a.Body.Read(b)
	if errors.Is(err, io.EOF) {
		if message, unquoteErr := strconv.Unquote(a.Trailer.Get(apiv1.ErrorTrailer)); unquoteErr == nil {
			err = &Error{Status: http.StatusInternalServerError, Message: message}
		}
	}
	return n, err
}

func (a answer) Close() error { return a.Body.Close() }
