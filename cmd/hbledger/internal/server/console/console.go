// Package console serves the pages for auditors and approvers.
//
// It is a client of the API, which it calls within the process with the token of whoever is signed in. So roles are
// enforced in one place, and `show -o html` draws the same run page from any service.
package console

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

const (
	root = "/console/"
	// maxFormBytes is far more than a comment or a token takes.
	maxFormBytes = 64 << 10
	pagePolicy   = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Console is the pages of one service, and who is signed in to them.
type Console struct {
	service *service.Service
	public  []*url.URL
	log     *slog.Logger
	// operator calls the API with a token that never leaves the process.
	operator        *client.Client
	links, sessions grants
}

// New returns the console of a service that people reach at the public addresses. Links use the first.
func New(s *service.Service, logger *slog.Logger, public ...*url.URL) *Console {
	token := rand.Text()
	operator, stop := client.InProcess(api.Handler(s, api.Options{OperatorToken: token, Logger: logger}), token)
	go func() {
		<-s.Stopped()
		stop()
	}()
	return &Console{
		service: s, public: public, log: logger, operator: operator,
		links: grants{lifetime: linkLifetime}, sessions: grants{lifetime: sessionLifetime},
	}
}

type access int

const (
	open     access = iota
	signedIn        // an action or a download
	live            // a page that the browser asks for again as the ledger grows
)

type route struct {
	pattern string
	access  access
	handle  func(*visit) error
}

var routes = []route{
	{"GET /{$}", open, getRoot},
	{"GET /console/assets/{file}", open, getAsset},
	{"GET /console/sign-in", open, getSignIn},
	{"POST /console/sign-in", open, postSignIn},
	{"POST /console/sign-out", signedIn, postSignOut},

	{"GET /console/{$}", live, getOverview},
	{"GET /console/runs", live, getRuns},
	{"GET /console/run", live, getRun},
	{"GET /console/replay", signedIn, getReplay},
	{"GET /console/findings", live, getFindings},
	{"GET /console/search", signedIn, getSearch},
	{"GET /console/checkpoints", live, getCheckpoints},
	{"GET /console/acknowledge", signedIn, getAcknowledge},
	{"GET /console/download", signedIn, getDownload},
	{"GET /console/evidence", signedIn, getEvidence},
	{"GET /console/period", signedIn, getPeriodDownload},
	{"GET /console/", signedIn, func(*visit) error { return refuse(http.StatusNotFound, "there is no such page") }},

	{"POST /console/decision", signedIn, postDecision},
	{"POST /console/acknowledgement", signedIn, postAcknowledgement},
}

// Handler returns all that the service's public address serves: the API and the console, behind [api.Guard].
func (c *Console) Handler() http.Handler {
	mux := api.Handler(c.service, api.Options{Logger: c.log, SignInLink: c.Link})
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(route, w, r) })
	}
	return api.Guard(cutKey(mux), c.public...)
}

// visit is one request.
type visit struct {
	*Console
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	// session is nil unless somebody is signed in. api then calls as that sender.
	session *grant
	api     *client.Client
	// lacksKey says that the request has a session's cookie, but not its key.
	lacksKey bool
	// version is set for a live page, and changes whenever the page might.
	version pageVersion
}

func (c *Console) serve(route route, w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", pagePolicy)
	v := &visit{Console: c, w: w, r: r, query: r.URL.Query()}
	v.resumeSession()
	err := v.readForm()
	switch {
	case err != nil:
	case route.access != open && v.session == nil:
		err = v.askToSignIn("")
	case route.access == live && v.unchanged():
		w.WriteHeader(http.StatusNotModified)
	default:
		err = route.handle(v)
	}
	if err != nil {
		v.fail(route, err)
	}
}

func (v *visit) readForm() error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "a form may have at most "+strconv.Itoa(maxFormBytes>>10)+" KiB")
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the form could not be read")
	}
	return nil
}

// Write gives up on a browser that stops reading.
func (v *visit) Write(b []byte) (int, error) {
	const writeTimeout = time.Minute
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has deadlines
	return v.w.Write(b)
}

func (v *visit) get(result any, query url.Values, parts ...string) error {
	return v.api.Get(v.r.Context(), client.Path(query, parts...), result)
}

// redirect takes a plain address, and leads to the session's if there is one.
func (v *visit) redirect(to string) error {
	if v.session != nil {
		to = root + v.session.key + "/" + strings.TrimPrefix(to, root)
	}
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func getRoot(v *visit) error { return v.redirect(root) }

// viewer is who looks at a page, and from where. The zero viewer is the reader of a saved page, who can do nothing.
type viewer struct {
	events.Sender
	// Here is the page's plain address, for forms to come back to.
	Here string
	// Selects says that the page's findings have boxes to tick, for its form "several".
	Selects bool
}

func (v viewer) Online() bool         { return v.Name != "" }
func (v viewer) MayDecide() bool      { return v.Role.MaySend(events.TypeCheckpointDecided) }
func (v viewer) MayAcknowledge() bool { return v.Role.MaySend(events.TypeFindingAcknowledged) }

func (v *visit) viewer() viewer {
	if v.session == nil {
		return viewer{}
	}
	return viewer{Sender: v.session.sender, Here: v.r.URL.RequestURI()}
}
