package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// postTimeout is the least that Standard Webhooks recommends.
const postTimeout = 15 * time.Second

func newClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: maxEndpoints},
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// statusError is an answer other than 2xx. None of the endpoint's own text is kept.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (r *statusError) Error() string {
	text := fmt.Sprintf("the endpoint answered %d %s", r.status, http.StatusText(r.status))
	if r.status/100 == 3 {
		text += ", and redirects are not followed"
	}
	return text
}

func post(ctx context.Context, client *http.Client, to *endpoint, alert apiv1.Alert) error {
	body, err := bodyOf(alert, to.Format)
	if err != nil {
		return err
	}
	signer, err := standardwebhooks.NewWebhook(to.Secret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(alert.ID, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", to.ContentType)
	request.Header.Set("User-Agent", "hbledger")
	request.Header.Set(standardwebhooks.HeaderWebhookID, alert.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection can be used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &statusError{response.StatusCode, retryAfter(response.Header.Get("Retry-After"))}
}

func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}

func bodyOf(alert apiv1.Alert, format apiv1.WebhookFormat) ([]byte, error) {
	if format == apiv1.FormatChat {
		return chatBody(alert)
	}
	return alert.Encode()
}
