package broker

import (
	"log/slog"
	"testing"

	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestMendedAlertsGoOnWhereTheyStood(t *testing.T) {
	server, err := StartEmbedded(EmbeddedOptions{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	ledgertest.Must(t, err)
	defer server.Close()
	conn, err := server.ConnectAlerts()
	ledgertest.Must(t, err)
	defer conn.Close()
	stream, err := OpenAlerts(t.Context(), conn, AlertsOptions{Broker: server})
	ledgertest.Must(t, err)
	two := []Alert{{Subject: AlertsPrefix + "low.A", Mark: "1.1"}, {Subject: AlertsPrefix + "low.B", Mark: "1.2"}}
	ledgertest.Must(t, stream.Append(t.Context(), 0, two))
	if stream.Append(t.Context(), 0, two) == nil {
		t.Error("alerts were stored after the wrong sequence")
	}

	ledgertest.Must(t, server.accounts.alerts.DisableJetStream())
	ledgertest.Must(t, stream.Reopen())
	ledgertest.Must(t, stream.Append(t.Context(), 2, two))
	if read, err := stream.Read(t.Context(), AlertQuery{From: 1, Limit: 10}); err != nil || len(read) != 4 {
		t.Errorf("read %+v, %v", read, err)
	}
}
