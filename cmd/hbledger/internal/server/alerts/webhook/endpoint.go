// Package webhook posts alerts to endpoints, signed as Standard Webhooks specifies. Each endpoint gets its alerts in
// order and at least once, from a cursor of its own, so one that is down holds up no other.
package webhook

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
)

// The ways in which a change is refused.
var (
	ErrInvalid = errors.New("invalid webhook")
	ErrExists  = errors.New("the webhook exists")
	ErrUnknown = errors.New("there is no such webhook")
)

// Format is the shape of a request's body.
type Format string

// The formats.
const (
	// CloudEvent is the alert as the stream has it.
	CloudEvent Format = "cloudevent"
	// Chat is {"text": "…"}, as the incoming webhooks of chat tools take it.
	Chat Format = "chat"
)

// Settings are what an admin says of an endpoint.
type Settings struct {
	Name string `json:"name"`
	// URL is often a secret itself. No answer or log has more than its scheme and host.
	URL    string `json:"url"`
	Format Format `json:"format,omitempty"`
	alerts.Filter
}

// State says how an endpoint is doing.
type State string

// The states.
const (
	Active   State = "active"
	Retrying State = "retrying"
	// Disabled follows the answer 410 Gone. The cursor is kept.
	Disabled State = "disabled"
)

// Progress is how far an endpoint has come.
type Progress struct {
	State State `json:"state"`
	// Cursor is that of the last alert that was delivered, or that the filter left out.
	Cursor      uint64    `json:"cursor,string"`
	Delivered   uint64    `json:"delivered"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	// Failures counts the failed attempts since then. LastError and NextAttempt are about the latest.
	Failures    int       `json:"failures,omitzero"`
	LastError   string    `json:"lastError,omitempty"`
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
}

func (p *Progress) activate() {
	p.State, p.Failures, p.LastError, p.NextAttempt = Active, 0, "", time.Time{}
}

// Status is an endpoint as an admin sees it.
type Status struct {
	Settings
	Created time.Time `json:"created"`
	Progress
	// Behind counts the alerts after the cursor, whether or not they match the filter.
	Behind uint64 `json:"behind"`
	// Secret is shown once, when the endpoint is added.
	Secret string `json:"secret,omitempty"`
}

// endpoint is what is kept.
type endpoint struct {
	Settings
	Created time.Time `json:"created"`
	Secret  string    `json:"secret"`
	// Revision changes with each act of an admin's, which voids the progress of a delivery under way.
	Revision string `json:"revision"`
	// Stream is when the stream that Cursor points into was created.
	Stream int64 `json:"stream"`
	// Mark is that of the alert at Cursor. Up to Skip, a stream that was filled anew has nothing new for the endpoint.
	Mark alerts.Mark `json:"mark,omitzero"`
	Skip alerts.Mark `json:"skip,omitzero"`
	Progress
}

func (e *endpoint) status(end uint64) Status {
	status := Status{Settings: e.Settings, Created: e.Created, Progress: e.Progress, Behind: end - min(e.Cursor, end)}
	if u, err := url.Parse(e.URL); err == nil {
		status.URL = u.Scheme + "://" + u.Host
	}
	return status
}

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`) })

func (s *Settings) check() error {
	const longestURL = 4096
	if s.Format == "" {
		s.Format = CloudEvent
	}
	u, err := url.Parse(s.URL)
	switch {
	case !validName().MatchString(s.Name):
		return fmt.Errorf("%w: a name has 1 to 64 letters, digits, - and _", ErrInvalid)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || len(s.URL) > longestURL:
		return fmt.Errorf("%w: the address must be a URL of up to %d bytes that starts with https:// or http://", ErrInvalid, longestURL)
	case s.Format != CloudEvent && s.Format != Chat:
		return fmt.Errorf("%w: the format must be %s or %s", ErrInvalid, CloudEvent, Chat)
	}
	if err := s.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

func newSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}
