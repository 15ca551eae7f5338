package status_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/projections"
)

func TestStatusAndReadinessFailWhileTheProjectionsHang(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Send(ledgertest.Runtime, ledgertest.Write("r", 1, "a"))
	s.Run("bot/r")
	want := func(code, problems int) {
		t.Helper()
		s.Status.CheckAt(time.Now())
		s.Status.CheckAt(time.Now().Add(time.Minute))
		response, err := http.Get(s.URL + "/readyz")
		ledgertest.Must(t, err)
		defer response.Body.Close()
		if got := s.Status.Status(t.Context()).Problems; response.StatusCode != code || len(got) != problems {
			t.Errorf("/readyz says %s, and the status has the problems %q", response.Status, got)
		}
	}
	_, err := s.Projections.View("bot/r", func(*projections.Run) { // which holds up the fold
		s.Send(ledgertest.Runtime, ledgertest.Write("r", 2, "a"))
		want(http.StatusServiceUnavailable, 1)
	})
	ledgertest.Must(t, errors.Join(err, s.Projector.WaitProjected(t.Context())))
	want(http.StatusOK, 0)
}
