// Package webhook posts alerts to endpoints, signed as Standard Webhooks specifies. Each endpoint gets its alerts in
// order and at least once, from a cursor of its own, so one that is down holds up no other.
package webhook

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// The ways in which a change is refused.
var (
	errInvalid = apiv1.Invalid("invalid webhook")
	errExists  = apiv1.Conflict("the webhook exists")
	errUnknown = apiv1.NotFound("there is no such webhook")
)

// endpoint is a webhook as it is stored.
type endpoint struct {
	apiv1.WebhookSettings
	Created time.Time `json:"created"`
	Secret  string    `json:"secret"`
	// Revision changes with each act of an admin's, which voids the progress of a delivery under way.
	Revision string `json:"revision"`
	// Stream is the ID of the stream that Cursor points into.
	Stream int64 `json:"stream"`
	// Mark is that of the alert at Cursor. Up to Skip, a stream that was filled anew has nothing new for the endpoint.
	Mark apiv1.AlertMark `json:"mark,omitzero"`
	Skip apiv1.AlertMark `json:"skip,omitzero"`
	apiv1.WebhookProgress
	// SetAside are the alerts before Cursor that the endpoint has refused, the oldest first. Refusal is its last answer to one.
	SetAside []refusedAlert `json:"setAside,omitempty"`
	Refusal  string         `json:"refusal,omitempty"`
}

type refusedAlert struct {
	Cursor uint64          `json:"cursor"`
	Mark   apiv1.AlertMark `json:"mark"`
}

func (e *endpoint) activate() {
	e.State, e.Failures, e.LastError, e.NextAttempt = apiv1.WebhookActive, 0, "", time.Time{}
}

// follow moves the endpoint to the start of a stream that was made anew. It skips what it had, up to what it had refused.
func (e *endpoint) follow(streamID int64) {
	if e.Stream == streamID {
		return
	}
	if e.Stream, e.Cursor = streamID, 0; e.Mark.After(e.Skip) {
		e.Skip = e.Mark
	}
	for _, refused := range e.SetAside {
		if before := (apiv1.AlertMark{Position: refused.Mark.Position}); e.Skip.After(before) {
			e.Skip = before
		}
	}
	e.Mark, e.SetAside = e.Skip, nil
}

// problem says why alerts do not reach the endpoint, if that has lasted too long to be a passing failure.
func (e *endpoint) problem() error {
	switch {
	case e.State == apiv1.WebhookDisabled, e.Failures >= failuresToReport:
		return fmt.Errorf("the webhook %s takes no alerts: %s. None is dropped; see `hbledger webhook list`", e.Name, e.LastError)
	case len(e.SetAside) > 0:
		return e.refusalProblem()
	}
	return nil
}

func (e *endpoint) refusalProblem() error {
	return fmt.Errorf("the webhook %s refuses some alerts: %s. They are set aside and tried again, and the others are delivered; see `hbledger webhook list`", e.Name, e.Refusal)
}

func (e *endpoint) status(end uint64) apiv1.WebhookStatus {
	status := apiv1.WebhookStatus{WebhookSettings: e.WebhookSettings, Created: e.Created, WebhookProgress: e.WebhookProgress, Behind: end - min(e.Cursor, end)}
	for _, refused := range e.SetAside {
		status.SetAside, status.Refusal = append(status.SetAside, strconv.FormatUint(refused.Cursor, 10)), e.Refusal
	}
	if u, err := url.Parse(e.URL); err == nil {
		status.URL = u.Scheme + "://" + u.Host
	}
	return status
}

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`) })

func checkSettings(s *apiv1.WebhookSettings) error {
	const longestURL = 4096
	if s.Format == "" {
		s.Format = apiv1.FormatCloudEvent
	}
	types := []string{apiv1.CloudEventType, apiv1.JSONType}
	if s.Format == apiv1.FormatChat {
		types = []string{apiv1.JSONType}
	}
	s.ContentType = cmp.Or(strings.ToLower(s.ContentType), types[0])
	u, err := url.Parse(s.URL)
	switch {
	case !validName().MatchString(s.Name):
		return fmt.Errorf("%w: a name has 1 to 64 letters, digits, - and _", errInvalid)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || len(s.URL) > longestURL:
		return fmt.Errorf("%w: the address must be a URL of up to %d bytes that starts with https:// or http://", errInvalid, longestURL)
	case s.Format != apiv1.FormatCloudEvent && s.Format != apiv1.FormatChat:
		return fmt.Errorf("%w: the format must be %s or %s", errInvalid, apiv1.FormatCloudEvent, apiv1.FormatChat)
	case !slices.Contains(types, s.ContentType):
		return fmt.Errorf("%w: the content type of the format %s must be %s", errInvalid, s.Format, strings.Join(types, " or "))
	}
	if err := s.Check(); err != nil {
		return fmt.Errorf("%w: %w", errInvalid, err)
	}
	return nil
}

func newSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}
