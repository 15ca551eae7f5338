package api_test

import (
	"io"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/console"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// TestATokenThatASenderLeftInReachesOnlyEvidence puts one in every field that holds a sender's text.
func TestATokenThatASenderLeftInReachesOnlyEvidence(t *testing.T) {
	token := "ghp_" + strings.Repeat("aB3dE6gH9j", 3) + "K1mN4p"
	s := servicetest.Start(t, service.Options{})
	var sent []string
	for i, event := range [][2]string{
		{"run.started", `{"declared":[{"type":"readFile","targets":["TOKEN"]}],"workspace":"/TOKEN","actor":"TOKEN","labels":{"repository":"https://x:TOKEN@h/a/b","k":"TOKEN"}}`},
		{"effect.observed", `{"type":"executeCommand","target":"curl -H 'Authorization: Bearer TOKEN' https://example.com","call":"TOKEN","stage":"TOKEN","tool":"TOKEN"}`},
		{"effect.observed", `{"type":"executeCommand","target":"` + strings.Repeat("a", 85) + ` TOKEN"}`},
		{"effect.observed", `{"type":"networkAccess","target":"TOKEN.example.com","risk":["x-TOKEN"],"uses":"TOKEN","origin":{"file":"TOKEN"}}`},
		{"checkpoint.requested", `{"name":"push TOKEN","reason":"TOKEN","sideEffects":[{"type":"publishRemote","targets":["TOKEN"]}]}`},
		{"condition.reported", `{"type":"EvalFailed","message":"TOKEN"}`},
		{"artifact.produced", `{"name":"TOKEN","hash":"sha256:` + strings.Repeat("a", 64) + `","contentRef":{"url":"TOKEN"}}`},
		{"effect.observed", `{"type":"TOKEN"}`},
		{"effect.observed", `{"target":"TOKEN"}`},
	} {
		sent = append(sent, ledgertest.Event("leak", i+1, event[0], strings.ReplaceAll(event[1], "TOKEN", token)))
	}
	_, err := s.Submitter.Submit(t.Context(), ledgertest.Runtime, []byte(strings.Join(sent, "\n")))
	ledgertest.Must(t, err)
	c, stop := client.InProcess(api.Handler(s.Service, api.Options{OperatorToken: "t"}), "t")
	defer stop()
	call := func(method, path, body string) string {
		answer, err := c.Open(t.Context(), method, "/v1/"+strings.ReplaceAll(path, "RUN", "runs/bot%2Fleak"), []byte(body))
		ledgertest.Must(t, err)
		defer answer.Close()
		text, err := io.ReadAll(answer)
		ledgertest.Must(t, err)
		return string(text)
	}
	check := func(what, text string) {
		if strings.Contains(strings.ToLower(text), strings.ToLower(token[:12])) || !strings.Contains(text, "REDACTED") {
			t.Errorf("%s gives %s", what, text)
		}
	}
	for _, path := range []string{"runs", "runs?view=summary", "runs?view=full", "RUN", "RUN/replay", "RUN/flagged", "findings?describe=true", "checkpoints", "alerts"} {
		check(path, call("GET", path, ""))
	}
	check("a what-if", call("POST", "whatif", `{"objects":[{"apiVersion":"huoban.dev/v1alpha1","kind":"Policy","metadata":{"name":"p"},
		"spec":{"rules":[{"effect":"deny","when":{"sideEffects":["executeCommand"]}}]}}]}`))
	var page strings.Builder
	ledgertest.Must(t, console.WriteRun(t.Context(), &page, c, "bot/leak"))
	check("the run's page", page.String())

	// What is shown is enough to act on.
	decided := call("POST", "RUN/decision", `{"name":"push [REDACTED]","action":"approve"}`)
	if check("a decision", decided); !strings.Contains(decided, `"Approved"`) {
		t.Errorf("the decision gives %s", decided)
	}
	var findings apiv1.List[apiv1.Finding]
	ledgertest.Must(t, c.Get(t.Context(), "/v1/findings?type=UndeclaredSideEffectObserved", &findings))
	if acknowledged := call("POST", "findings/"+findings.Items[0].ID+"/acknowledgement", "{}"); !strings.Contains(acknowledged, `"acknowledged"`) {
		t.Errorf("the acknowledgement gives %s", acknowledged)
	}
	raw, err := s.Ledger.At(findings.Items[0].FirstPosition)
	if err != nil || !strings.Contains(string(raw.Body), token) {
		t.Errorf("the record is %s, %v", raw.Body, err)
	}
}
