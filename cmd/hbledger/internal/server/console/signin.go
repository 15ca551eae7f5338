package console

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// Link returns a link that signs in once, as the holder of token. The operator needs none.
func (c *Console) Link(sender events.Sender, token string) apiv1.Link {
	code, added := c.links.add(sender, token)
	return apiv1.Link{URL: c.public[0].String() + root + link("sign-in", "code", code), Sender: sender, ExpiresAt: added.expires.UTC().Truncate(time.Second)}
}

// valid asks on every request, so that revoking a token ends its links and sessions at once.
func (c *Console) valid(g *grant) bool {
	if g == nil || g.sender == apiv1.Operator {
		return g != nil
	}
	_, known := c.service.Identities.Authenticate(g.token)
	return known
}

// cookie is named by the port, which browsers ignore, so that two services on one machine keep their sessions apart.
func (v *visit) cookie(secret string) *http.Cookie {
	return &http.Cookie{
		Name: "hbledger" + (&url.URL{Host: v.r.Host}).Port(), Value: secret, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.public[0].Scheme == "https" && !v.direct(),
	}
}

// direct reports whether the browser has come by one of the service's plain addresses, and not through its TLS proxy.
func (v *visit) direct() bool {
	for _, u := range v.public {
		if u.Scheme == "http" && u.Host == v.r.Host {
			return v.r.Header.Get("X-Forwarded-Proto") != "https"
		}
	}
	return false
}

func (v *visit) sessionSecret() string {
	cookie, err := v.r.Cookie(v.cookie("").Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// A session takes two secrets. Browsers send a host's cookies to all of its ports, so any server that an agent starts on
// this machine may get the cookie. The second secret, the key, is in the path of the session's pages: /console/KEY/run.
// Their links are relative, and no referrer leaves the origin. Only a sign-in tells the key. The script keeps it in the
// origin's storage, to lead from a plain address such as /console/run to the session's.

type keyInContext struct{}

// cutKey moves a session's key from the path of a request to its context.
func cutKey(next http.Handler) http.Handler {
	keyed := regexp.MustCompile(`^` + root + `([A-Z2-7]{26,})/([^/]*)$`) // as rand.Text spells it
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if match := keyed.FindStringSubmatch(r.URL.Path); match != nil {
			r = r.Clone(context.WithValue(r.Context(), keyInContext{}, match[1]))
			r.URL.Path, r.URL.RawPath = root+match[2], ""
		}
		next.ServeHTTP(w, r)
	})
}

func (v *visit) resumeSession() {
	session := v.sessions.find(v.sessionSecret(), false)
	if !v.valid(session) {
		return
	}
	key, _ := v.r.Context().Value(keyInContext{}).(string)
	if v.lacksKey = subtle.ConstantTimeCompare([]byte(key), []byte(session.key)) == 0; v.lacksKey {
		return
	}
	if v.session, v.api = session, v.operator; session.sender != apiv1.Operator {
		v.api = v.operator.As(session.token)
	}
}

func (v *visit) startSession(sender events.Sender, token string) error {
	v.sessions.find(v.sessionSecret(), true)
	secret, session := v.sessions.add(sender, token)
	v.session = session
	http.SetCookie(v.w, v.cookie(secret))
	v.log.Info("signed in to the console", "sender", sender.Name, "role", sender.Role)
	return v.redirect(v.back())
}

// back returns the page that a form wants to return to, if that is one of the console's.
func (v *visit) back() string {
	u, err := url.Parse(v.query.Get("back"))
	if err != nil || path.Dir(u.Path)+"/" != root || strings.Contains(u.Path, "..") {
		return root
	}
	return (&url.URL{Path: u.Path, RawQuery: u.Query().Encode()}).String()
}

type signInPage struct {
	Problem, Back string
	// Resume tells the script to ask for the page again with the key that it has kept.
	Resume bool
}

func (v *visit) askToSignIn(problem string) error {
	page := signInPage{Problem: problem, Back: v.back()}
	if v.r.Method == http.MethodGet && problem == "" {
		page.Back, page.Resume = v.r.URL.RequestURI(), v.lacksKey
		if v.sessionSecret() != "" && !v.lacksKey {
			page.Problem = "Your session has ended: it ran out, the service restarted, or your token was revoked. Sign in to go on where you were."
		}
	} else if v.r.Method == http.MethodPost {
		page.Problem = cmp.Or(problem, "Your session has ended, so nothing was recorded. Sign in and try again.")
	}
	v.w.Header().Set("WWW-Authenticate", "Bearer")
	return v.show(http.StatusUnauthorized, "sign-in", "Sign in", page)
}

func getSignIn(v *visit) error {
	if !v.query.Has("code") || v.r.Method == http.MethodHead { // a link checker must not spend the link
		return v.show(http.StatusOK, "sign-in", "Sign in", signInPage{Back: v.back()})
	}
	link := v.links.find(v.query.Get("code"), true)
	if !v.valid(link) {
		return v.askToSignIn("This link has been used or has expired.")
	}
	return v.startSession(link.sender, link.token)
}

func postSignIn(v *visit) error {
	token := strings.TrimSpace(v.r.PostForm.Get("token"))
	sender, known := v.service.Identities.Authenticate(token)
	if !known {
		if v.service.Identities.Revocation(token) != nil {
			return v.askToSignIn("That token was revoked. Ask the ledger's admin for a new one.")
		}
		return v.askToSignIn("That token is wrong.")
	}
	return v.startSession(sender, token)
}

func postSignOut(v *visit) error {
	v.sessions.find(v.sessionSecret(), true)
	ended := v.cookie("")
	ended.MaxAge = -1
	http.SetCookie(v.w, ended)
	v.session = nil
	return v.redirect(root + link("sign-in"))
}
