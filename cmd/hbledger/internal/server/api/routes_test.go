package api_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/console"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/projections"
)

// The roles that may use a route. They are stated here a second time on purpose.
const (
	public    = "nobody runtime approver auditor admin"
	everyRole = "runtime approver auditor admin"
	auditing  = "auditor admin"
	adminOnly = "admin"
)

// try is one request, which every role makes in turn.
type try struct {
	// route is as the document has it, and may end in a query. {run}, {id} and words in capitals are filled in.
	route, roles, body string
	// status is what the roles get, if that is not 200. outsider is what a runtime gets that does not own the run, if
	// that is not 404 where the route has {run} or {id}, and status elsewhere.
	status, outsider int
	// adminsOnly says that this use of the route is for no other role.
	adminsOnly bool
}

// tries run in this order, on one service. A route may have several.
var tries = []try{
	{route: "GET /healthz", roles: public},
	{route: "GET /readyz", roles: public},
	{route: "GET /metrics", roles: auditing},
	{route: "GET /v1/openapi.json", roles: everyRole},
	{route: "GET /v1/whoami", roles: everyRole},
	{route: "POST /v1/console/links", roles: everyRole},
	{route: "POST /v1/events", roles: everyRole, body: ledgertest.Write("new", 1, "a")},
	{route: "POST /v1/events?as=local", roles: everyRole, body: "[" + ledgertest.Write("new", 1, "a") + "]", adminsOnly: true},
	{route: "POST /v1/events/stored", roles: "runtime admin", body: `{"subjects":["new"]}`},
	{route: "GET /v1/calls?subject=private&source=test", roles: "runtime admin"},
	{route: "POST /v1/calls", body: `{"subject":"private","source":"test","ids":["1"]}`, roles: "runtime admin"},
	{route: "GET /v1/terms?subject=private", roles: "runtime admin"},

	{route: "GET /v1/runs/{run}/flagged?severity=medium", roles: everyRole},
	{route: "GET /v1/findings?describe=true", roles: everyRole},
	{route: "GET /v1/effects?describe=true&target=*.txt&risk=force", roles: everyRole},
	{route: "GET /v1/effects?firstSeen=true&run=bot/private", roles: everyRole},
	{route: "GET /v1/effects?commit=main", roles: everyRole, status: http.StatusBadRequest},
	{route: "GET /v1/effects?after=AAAA", roles: everyRole, status: http.StatusBadRequest},
	{route: "POST /v1/commits", roles: everyRole, body: `{"commits":[{"commit":"0000000","earlier":["1a2b3c4d"]}]}`},
	{route: "POST /v1/commits", roles: everyRole, body: `{"commits":[{"commit":"1"}]}`, status: http.StatusBadRequest},
	{route: "GET /v1/checkpoints?all=true", roles: everyRole},
	{route: "GET /v1/checkpoints?run=bot/private&runtime=bot", roles: everyRole},
	{route: "GET /v1/runs/{run}/checkpoint?checkpoint=push", roles: everyRole},
	{route: "POST /v1/runs/{run}/decision", roles: "runtime approver admin", body: `{"name":"push","action":"approve","comment":"Fine"}`},
	{route: "GET /v1/runs/{run}/decision?checkpoint=push", roles: everyRole, outsider: http.StatusOK},
	{route: "POST /v1/findings/{id}/acknowledgement", roles: auditing, body: `{"disposition":"expected","note":"Known"}`},
	{route: "POST /v1/acknowledgements", roles: auditing, body: `{"findings":[{"finding":"{id}"}],"disposition":"incident"}`},
	{route: "GET /v1/overview", roles: everyRole},
	{route: "GET /v1/findings?limit=1", roles: everyRole},
	{route: "GET /v1/findings?run=bot/private&severity=low&since=7d", roles: everyRole},
	{route: "GET /v1/findings/{id}", roles: everyRole},
	{route: "GET /v1/runs/{run}/statement", roles: everyRole},
	{route: "GET /v1/runs/{run}/attestation", roles: everyRole},
	{route: "POST /v1/runs/{run}/signatures", roles: everyRole, body: `{"slot":"reviewer","records":1,"bundle":{}}`},
	{route: "POST /v1/runs/{run}/export", roles: everyRole},
	{route: "POST /v1/export?since=7d", roles: auditing},
	{route: "POST /v1/export?since=7d&until=8d", roles: auditing, status: http.StatusBadRequest},
	{route: "GET /v1/runs", roles: everyRole},
	{route: "GET /v1/runs?view=summary&runtime=bot&label=team=docs", roles: everyRole},
	{route: "GET /v1/runs?severity=grave", roles: everyRole, status: http.StatusBadRequest},
	{route: "GET /v1/runs?run=private", roles: everyRole, status: http.StatusBadRequest},
	{route: "GET /v1/alerts?run=private", roles: auditing, status: http.StatusBadRequest},
	{route: "GET /v1/resolve?name=priv", roles: everyRole, outsider: http.StatusNotFound},
	{route: "GET /v1/runs/{run}", roles: everyRole},
	{route: "GET /v1/runs/{run}?view=summary", roles: everyRole},
	{route: "GET /v1/runs/{run}/replay", roles: everyRole},
	{route: "GET /v1/runs/{run}/replay?limit=2", roles: everyRole},

	{route: "GET /v1/alerts", roles: auditing},
	{route: "GET /v1/alerts/stream?last=1", roles: auditing},
	{route: "POST /v1/webhooks", roles: adminOnly, body: `{"name":"peer","url":"PEER","after":"0"}`},
	{route: "POST /v1/webhooks/{name}/test", roles: adminOnly},
	{route: "POST /v1/webhooks/{name}/resume", roles: adminOnly},
	{route: "GET /v1/webhooks", roles: adminOnly},
	{route: "DELETE /v1/webhooks/{name}", roles: adminOnly},

	{route: "PUT /v1/rules", roles: adminOnly, body: denyAll},
	{route: "GET /v1/rules", roles: everyRole},
	{route: "POST /v1/policy/explain", roles: everyRole, body: `{"effects":[{"type":"spendMoney"}],"approver":"ada"}`},
	{route: "POST /v1/policy/explain", roles: everyRole, body: `{"effects":[{"type":"spendMoney"}],"run":"bot/private"}`, outsider: http.StatusNotFound},
	{route: "POST /v1/policy/check", roles: everyRole, body: `{"effect":{"type":"spendMoney"}}`},
	{route: "POST /v1/policy/check", roles: everyRole, body: `{"effect":{"type":"spendMoney"},"run":"bot/private"}`, outsider: http.StatusNotFound},
	{route: "POST /v1/whatif", roles: auditing, body: denyAll},

	{route: "GET /v1/head", roles: everyRole},
	{route: "GET /v1/head/cosigned", roles: everyRole, status: http.StatusNotFound},
	{route: "GET /v1/proofs/inclusion?position=1", roles: auditing},
	{route: "GET /v1/proofs/consistency?from=1", roles: auditing},
	{route: "GET /v1/log/checkpoint", roles: auditing},
	{route: "GET /v1/log/tile/{path}", roles: auditing},
	{route: "POST /v1/keys", roles: adminOnly, body: `{}`},
	{route: "GET /v1/key", roles: everyRole},
	{route: "GET /v1/keys", roles: everyRole},
	{route: "POST /v1/witnesses", roles: adminOnly, body: `{"url":"PEER","key":"WITNESS"}`},
	{route: "POST /v1/witnesses/submit", roles: adminOnly},
	{route: "GET /v1/witnesses", roles: auditing},
	{route: "DELETE /v1/witnesses/{name}", roles: adminOnly},

	{route: "GET /v1/cluster/accounts", roles: adminOnly},
	{route: "GET /v1/cluster/replicas", roles: auditing, status: http.StatusBadRequest},
	{route: "PUT /v1/cluster/replicas/{name}", roles: adminOnly, status: http.StatusBadRequest},
	{route: "DELETE /v1/cluster/replicas/{name}", roles: adminOnly, status: http.StatusBadRequest},

	{route: "POST /v1/identities", roles: adminOnly, body: `{"name":"peer","role":"auditor"}`},
	{route: "DELETE /v1/identities/{name}", roles: adminOnly},
	{route: "GET /v1/identities", roles: adminOnly},
	{route: "GET /v1/status", roles: auditing},
	{route: "GET /v1/progress", roles: auditing},
	{route: "GET /v1/backup", roles: adminOnly},
	{route: "POST /v1/epoch", roles: adminOnly, body: `{}`, status: http.StatusBadRequest},
	{route: "POST /v1/rebuild", roles: adminOnly},
	{route: "POST /v1/verify", roles: auditing, body: `{"admission":true}`},

	{route: "POST /v1/holds", roles: adminOnly, body: `{"run":"bot/private","reason":"matter"}`},
	{route: "GET /v1/holds", roles: auditing},
	{route: "GET /v1/runs/{run}/erasure", roles: adminOnly},
	{route: "POST /v1/holds/release", roles: adminOnly, body: `{"run":"bot/private","reason":"closed"}`},
	{route: "POST /v1/runs/{run}/erasure", roles: adminOnly, body: `{"reason":"asked"}`},
	{route: "GET /v1/strays/erasure", roles: adminOnly},
	{route: "POST /v1/strays/erasure", roles: adminOnly, body: `{"reason":"asked"}`},
}

const denyAll = `{"objects":[{"apiVersion":"huoban.dev/v1alpha1","kind":"Policy","metadata":{"name":"p"},"spec":{"rules":[{"effect":"deny","when":{"sideEffects":["writeFile"]}}]}}]}`

// sendPrivateRun sends a run with a record of each kind, whose content says "confidential".
func sendPrivateRun(s *servicetest.Running) {
	var message []string
	for i, e := range [][2]string{
		{"run.started", `{"declared":["publishRemote",{"type":"readFile","targets":["**"]}],"workspace":"/confidential","labels":{"team":"docs"},"sandbox":{"secrets":true,"network":{"allow":["a"]}},
			"objects":[{"apiVersion":"huoban.dev/v1alpha1","kind":"Skill","metadata":{"name":"s"},"spec":{}}]}`},
		{"effect.observed", `{"type":"writeFile","target":"confidential.txt","stage":"edit","uses":"s","call":"confidential","tool":"confidential","commit":"1a2b3c4","risk":["force"],"origin":{"file":"f","line":1}}`},
		{"effect.observed", `{"type":"spendMoney","outcome":"blocked"}`},
		{"effect.observed", `{}`},
		{"checkpoint.requested", `{"name":"push","reason":"confidential","sideEffects":["publishRemote"],"expiresAt":"2999-01-01T00:00:00Z"}`},
		{"artifact.produced", `{"name":"confidential","hash":"sha256:` + strings.Repeat("0", 64) + `"}`},
	} {
		message = append(message, ledgertest.Event("private", i+1, e[0], e[1]))
	}
	s.Send(ledgertest.Runtime, message...)
}

// witnessKey is the verifier key of a witness named peer.
func witnessKey() string {
	key := append([]byte{4}, ledgertest.Key(1).Public...)
	id := sha256.Sum256(append([]byte("peer\n"), key...))
	return fmt.Sprintf("peer+%x+%s", id[:4], base64.StdEncoding.EncodeToString(key))
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{Logger: slog.New(slog.DiscardHandler)})
	server := httptest.NewServer(console.New(s.Service, s.Options.Logger, &url.URL{Scheme: "http", Host: "localhost"}).Handler())
	defer server.Close()
	peer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer peer.Close()
	sendPrivateRun(s)
	fill := strings.NewReplacer("{run}", "bot%2Fprivate", "{id}", s.Run("bot/private").Status.Findings[0].ID, "{name}", "peer", "{path}", "0/000.p/2",
		"PEER", peer.URL, "WITNESS", witnessKey())
	revoked := s.Token(events.Sender{Name: "gone", Role: events.Admin})
	_, err := s.Acts.Revoke(t.Context(), apiv1.Operator, "gone")
	ledgertest.Must(t, err)
	type caller struct{ name, role, token string }
	callers := []caller{{"no token", "nobody", ""}, {"a revoked token", "nobody", revoked}}
	for _, sender := range []events.Sender{{Name: "bo", Role: events.Runtime}, ledgertest.Runtime, ledgertest.Approver, ledgertest.Auditor, {Name: "root", Role: events.Admin}} {
		callers = append(callers, caller{sender.Name, string(sender.Role), s.Token(sender)})
	}

	document := readOpenAPI(t, s)
	for _, route := range document.routes() {
		if !slices.ContainsFunc(tries, func(try try) bool { return strings.Split(try.route, "?")[0] == route }) {
			t.Errorf("add %s to tries", route)
		}
	}
	for _, try := range tries {
		route, query, _ := strings.Cut(try.route, "?")
		operation := document.operation(t, route)
		operation.checkRequest(t, query, try.body)
		if got := cmp.Or(operation.roles(), public); got != try.roles {
			t.Errorf("%s is documented for %s, want %s", route, got, try.roles)
		}
		for _, c := range callers {
			status, contentType, body := request(t, server.URL, fill.Replace(try.route), c.token, fill.Replace(try.body))
			outsider := c.name == "bo"
			want := cmp.Or(try.status, http.StatusOK)
			switch {
			case try.roles == public:
			case c.role == "nobody":
				want = http.StatusUnauthorized
			case !strings.Contains(try.roles, c.role) || try.adminsOnly && c.role != "admin":
				want = http.StatusForbidden
			case outsider && try.outsider != 0:
				want = try.outsider
			case outsider && (strings.Contains(route, "{run}") || strings.Contains(route, "{id}")):
				want = http.StatusNotFound
			}
			if status != want {
				t.Errorf("%s with %s: status %d, want %d: %.300s", try.route, c.name, status, want, body)
			}
			if (outsider || c.role == "nobody") && (bytes.Contains(body, []byte("confidential")) || bytes.Contains(body, []byte(`"bot/private"`)) || bytes.Contains(body, []byte(`"requested":true`))) {
				t.Errorf("%s with %s shows another's run: %s", try.route, c.name, body)
			}
			operation.checkAnswer(t, status, contentType, body)
		}
	}
}

func TestTheListOfRunsTakesAFullName(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	s.Send(ledgertest.Runtime, ledgertest.Write("a", 1, "x"), ledgertest.Write("ab", 1, "x"), ledgertest.Write("A", 1, "x"))
	for query, want := range map[string]int{"run=bot/a": 1, "run=bot/a&name=a": 1, "run=bot/a&name=ab": 0, "run=bot/a&phase=Failed": 0, "run=bot/b": 0} {
		var list apiv1.CountedList[projections.Summary]
		ledgertest.Must(t, s.Operator.Get(t.Context(), "/v1/runs?view=summary&count=true&"+query, &list))
		if len(list.Items) != want || list.Count.Total != uint64(want) || want == 1 && list.Items[0].Name != "bot/a" {
			t.Errorf("%s: %+v", query, list)
		}
	}
}

func TestAMistakenRequestIsExplained(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{Logger: slog.New(slog.DiscardHandler)})
	server := httptest.NewServer(api.Handler(s.Service, api.Options{OperatorToken: "operator"}))
	defer server.Close()
	for route, want := range map[string]string{
		"GET /v1/alerts?sevrity=high":       `400 {"error":"there is no parameter \"sevrity\"; this route has severity, run,`,
		"GET /v1/whoami?name=x":             `400 {"error":"there is no parameter \"name\"; this route has none"}`,
		"GET /v1/findings?type=a&type=b":    `400 {"error":"type: give this parameter only once"}`,
		"GET /v1/runs?label=a=1&label=a=2":  `400 {"error":"label: no run has two values of \"a\""}`,
		"GET /v1/runs?label=a=1&label=b=2":  "200 ",
		"GET /v1/runs?severity=high;limit=": `400 {"error":"the query: `,
		"GET /v1/runs/bot/private":          `404 {"error":"this release has no such route`,
		"GET /v1/events":                    `405 {"error":"this route takes only POST"}`,
		"DELETE /v1/runs/a%2Fb/decision":    `405 {"error":"this route takes only GET and POST"}`,
		"GET /healthz?probe=1":              "200 ok",
	} {
		status, _, body := request(t, server.URL, route, "operator", "")
		if got := fmt.Sprintf("%d %s", status, body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", route, got, want)
		}
	}
}

func request(t *testing.T, server, route, token, body string) (status int, contentType string, answer []byte) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, server+path, strings.NewReader(body))
	ledgertest.Must(t, err)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(r)
	ledgertest.Must(t, err)
	defer response.Body.Close()
	if policy := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("%s has the policy %q", route, policy)
	}
	if contentType, _, _ = mime.ParseMediaType(response.Header.Get("Content-Type")); contentType != "text/event-stream" {
		answer, err = io.ReadAll(response.Body)
		ledgertest.Must(t, err)
	}
	return response.StatusCode, contentType, answer
}
