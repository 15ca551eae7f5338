package console

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// site is a real service with its console.
type site struct {
	*servicetest.Running
	console *Console
	url     string
	t       testing.TB
}

func startSite(t testing.TB) *site {
	server := httptest.NewUnstartedServer(nil)
	own := &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	s := &site{Running: servicetest.Start(t, service.Options{Temporary: true}), url: own.String(), t: t}
	s.console = New(s.Service, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})), own)
	server.Config.Handler = s.console.Handler()
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// browser keeps cookies, and does not follow redirects. As the script does, it leads from plain addresses to its session's.
type browser struct {
	*http.Client
	site *site
	// home is root, with the key once it has signed in.
	home *string
}

func (s *site) stranger() browser {
	jar, err := cookiejar.New(nil)
	ledgertest.Must(s.t, err)
	return browser{&http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, s, new(root)}
}

// signIn adds a sender, and signs in with its token.
func (s *site) signIn(sender events.Sender) browser { return s.signInWith(s.Token(sender)) }

func (s *site) signInWith(token string) browser {
	s.t.Helper()
	b := s.stranger()
	b.do(http.MethodPost, link("sign-in"), url.Values{"token": {token}}).want(http.StatusSeeOther)
	return b
}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

var keyedPath = regexp.MustCompile(`^/console/\w{26}/`)

// do sends a request. headers are names and values in turn.
func (b browser) do(method, path string, form url.Values, headers ...string) answer {
	t := b.site.t
	t.Helper()
	if path = strings.TrimPrefix(path, b.site.url); !keyedPath.MatchString(path) && !strings.HasPrefix(path, root+"assets/") {
		if page := strings.TrimPrefix(path, root); !strings.HasPrefix(page, "/") {
			path = *b.home + strings.TrimPrefix(page, "./")
		}
	}
	r, err := http.NewRequestWithContext(t.Context(), method, b.site.url+path, strings.NewReader(form.Encode()))
	ledgertest.Must(t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := b.Do(r)
	ledgertest.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	ledgertest.Must(t, err)
	*b.home = cmp.Or(keyedPath.FindString(response.Header.Get("Location")), *b.home)
	return answer{t, response.StatusCode, response.Header, string(body)}
}

func (b browser) get(path string) answer {
	b.site.t.Helper()
	return b.do(http.MethodGet, path, nil)
}

// want checks the status, and that the body has each text.
func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("status %d, want %d:\n%s", a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			a.t.Errorf("the page lacks %q:\n%s", text, a.body)
		}
	}
	return a
}

func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if i := strings.Index(a.body, text); i >= 0 {
			a.t.Errorf("the page has %q: …%s…", text, a.body[max(i-200, 0):min(i+200, len(a.body))])
		}
	}
	return a
}

// sendRun sends a run with one finding and a checkpoint, "push", that waits. It returns the finding's id.
func (s *site) sendRun(runtime events.Sender, subject string) (finding string) {
	s.Send(runtime,
		ledgertest.Event(subject, 1, "run.started", `{"declared":["publishRemote"]}`),
		ledgertest.Write(subject, 2, "stray.txt"),
		ledgertest.Event(subject, 3, "checkpoint.requested", `{"name":"push","reason":"It is ready","sideEffects":[{"type":"publishRemote","targets":["origin/main"]}]}`))
	return s.Run(runtime.Run(subject)).Status.Findings[0].ID
}
