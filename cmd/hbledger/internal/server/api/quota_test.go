package api_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// freeReads returns how many more reads a sender could begin now.
func freeReads(q *quota.Quota) (free int) {
	ended, cancel := context.WithCancel(context.Background())
	for cancel(); ; free++ {
		release, err := q.Read(ended)
		if err != nil {
			return free
		}
		defer release()
	}
}

// watchedWriter calls onWrite while its request is being answered.
type watchedWriter struct {
	*httptest.ResponseRecorder
	onWrite func()
}

func (w watchedWriter) Write(b []byte) (int, error) {
	w.onWrite()
	return w.ResponseRecorder.Write(b)
}

func TestReadsOfWholeRunsTakeTheQuotaAndAHooksQuestionsDoNot(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	s.Send(ledgertest.Runtime, ledgertest.Write("r", 1, "a"))
	handler, token, q := api.Handler(s.Service, api.Options{}), s.Token(ledgertest.Runtime), s.Quotas.Of(ledgertest.Runtime)
	for _, c := range []struct {
		method, path, body string
		reads              int
	}{
		{"GET", "/v1/runs/bot%2Fr", "", 1},
		{"GET", "/v1/calls?subject=r&source=test", "", 1},
		{"POST", "/v1/calls", `{"subject":"r","source":"test"}`, 1},
		{"POST", "/v1/events/stored", `{"subjects":["r"]}`, 1},
		{"POST", "/v1/calls", `{"subject":"r","source":"test","ids":["e1"]}`, 0},
		{"GET", "/v1/terms?subject=r", "", 0},
	} {
		r := httptest.NewRequest(c.method, c.path, strings.NewReader(c.body))
		r.Header.Set("Authorization", "Bearer "+token)
		before, taken := freeReads(q), -1
		w := watchedWriter{httptest.NewRecorder(), func() { taken = before - freeReads(q) }}
		if handler.ServeHTTP(w, r); w.Code != http.StatusOK || taken != c.reads {
			t.Errorf("%s %s %s: status %d with %d reads, want %d", c.method, c.path, c.body, w.Code, taken, c.reads)
		}
	}
}
