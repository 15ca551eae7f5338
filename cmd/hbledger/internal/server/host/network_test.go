package host

import (
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// The flags are refused before anything is opened, so no address here is ever used.
func TestBeyondLoopbackTakesTLSOrAFlag(t *testing.T) {
	for _, flags := range []Network{
		{HTTP: ":7480", NATS: "127.0.0.1:7422"},
		{HTTP: "localhost:7480", NATS: "0.0.0.0:7422"},
		{HTTP: "[::1]:7480", Cluster: datadir.Cluster{URL: "nats://127.0.0.1:4222,nats://nats.invalid:4222"}},
	} {
		if err := flags.Configure(new(service.Options), ""); err == nil || !strings.Contains(err.Error(), "--insecure") {
			t.Errorf("%+v: %v", flags, err)
		}
		flags.Insecure = true
		lt.Must(t, flags.Configure(new(service.Options), ""))
	}
}
