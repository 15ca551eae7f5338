// Package api serves a service over HTTP. Commands use the same routes, also within one process.
package api

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

// Options configure the API.
type Options struct {
	// OperatorToken, if set, is taken as the operator's. It is for the listener that only local commands know of.
	OperatorToken string
	// SignInLink, if set, returns a link that signs in to the console once, as the holder of token.
	SignInLink func(sender events.Sender, token string) apiv1.Link
	// Logger may be nil.
	Logger *slog.Logger
}

type api struct {
	service *service.Service
	routes  []route
	tail    *alerts.Tail
	Options
}

// Handler returns the API's routes.
func Handler(s *service.Service, options Options) *http.ServeMux {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	a, mux := &api{s, routes, alerts.NewTail(), options}, http.NewServeMux()
	for _, route := range a.routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { a.serve(route, w, r) })
	}
	mux.HandleFunc(otherRoutes, func(w http.ResponseWriter, r *http.Request) {
		a.serve(route{otherRoutes, anyone, func(c *call) error { return c.noSuchRoute(mux) }}, w, r)
	})
	return mux
}

const otherRoutes = "/v1/"

// noSuchRoute does what mux would, but in JSON, as for every other failure.
func (c *call) noSuchRoute(mux *http.ServeMux) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: c.r.URL}); pattern != otherRoutes {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return apiv1.NotFound("this release has no such route (/v1/openapi.json lists them); a slash in a run's name is written %%2F")
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(http.StatusMethodNotAllowed, "this route takes only %s", strings.Join(allowed, " and "))
}

// reading hands a route the runs that its sender may see, once they show all that was sent before.
func reading(handle func(*call, query.Reader) error) func(*call) error {
	return func(c *call) error {
		c.quota.Touch()
		reader, err := c.service.Runs.ReadSealed(c.ctx, c.sender, c.r.PathValue("run"))
		if err != nil {
			return err
		}
		return c.inTurn(func() error { return handle(c, reader) })
	}
}

// masked marks a route whose answer shows the content of runs. Those that give evidence, or what a hook judges by, are not.
func masked(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		c.masked = true
		return handle(c)
	}
}

func (a *api) serve(route route, w http.ResponseWriter, r *http.Request) {
	setStrictHeaders(w.Header())
	r.Body = http.MaxBytesReader(w, r.Body, events.MaxMessageBytes)
	c := &call{service: a.service, api: a, w: w, r: r, ctx: r.Context()}
	err := a.authorize(c, route.roles)
	defer c.releaseAll()
	if err == nil && route.roles != nil {
		a.service.Identities.Seen(c.sender.Name, time.Now())
		c.quota = a.service.Quotas.Of(c.sender)
		err = c.hold(c.quota.Request())
	}
	if err == nil {
		err = c.readQuery(route.pattern)
	}
	if err == nil {
		err = route.handle(c)
	}
	if err == nil {
		return
	}
	status := statusOf(err)
	if status == http.StatusInternalServerError && c.ctx.Err() == nil {
		a.Logger.Error("a request failed", "route", route.pattern, "sender", c.sender.Name, "error", err)
	}
	c.fail(status, err)
}

func (a *api) authorize(c *call, roles []events.Role) error {
	if roles == nil {
		return nil
	}
	known := false
	if token := bearerToken(c.r); token != "" {
		if subtle.ConstantTimeCompare([]byte(token), []byte(a.OperatorToken)) == 1 {
			c.sender, known = apiv1.Operator, true
		} else {
			c.sender, known = a.service.Identities.Authenticate(token)
		}
	}
	switch {
	case !known:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		if revocation := a.service.Identities.Revocation(bearerToken(c.r)); revocation != nil {
			return &statusError{http.StatusUnauthorized, revocation}
		}
		return refuse(http.StatusUnauthorized, "the token is missing or wrong; `hbledger identity add` makes one")
	case !slices.Contains(roles, c.sender.Role):
		return refuse(http.StatusForbidden, "%s has the role %s, and this needs one of %v", c.sender.Name, c.sender.Role, roles)
	}
	return nil
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// statusError is an error with its HTTP status.
type statusError struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return &statusError{status, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	switch refused, ok := errors.AsType[*statusError](err); {
	case ok:
		return refused.status
	case errors.Is(err, apiv1.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, apiv1.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, apiv1.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, apiv1.ErrRateLimited):
		return http.StatusTooManyRequests
	case errors.Is(err, apiv1.ErrUnavailable), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
