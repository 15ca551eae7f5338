package broker

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
)

func TestAStartAfterAKillWarnsOfNothing(t *testing.T) {
	var log strings.Builder
	// publish adds a message, and returns a copy of the broker's files as a kill would leave them.
	publish := func(dir string, want uint64) (killed string) {
		server, err := StartEmbedded(EmbeddedOptions{Dir: dir, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		ledgertest.Must(t, err)
		defer server.Close()
		conn, err := server.Connect()
		ledgertest.Must(t, err)
		defer conn.Close()
		stream, err := OpenStream(t.Context(), conn, 0, 0)
		ledgertest.Must(t, err)
		ledgertest.Must(t, stream.Publish(t.Context(), Message{Message: ledger.Message{Sender: ledgertest.Runtime, Data: []byte("{}")}}))
		if bounds, err := stream.Bounds(t.Context()); err != nil || bounds.Last != want {
			t.Errorf("the stream is %+v, %v; want %d messages", bounds, err, want)
		}
		killed = t.TempDir()
		ledgertest.Must(t, os.CopyFS(killed, os.DirFS(dir)))
		return killed
	}
	dir := t.TempDir()
	publish(dir, 1)
	publish(publish(dir, 2), 3)
	if log.Len() > 0 {
		t.Errorf("the broker logged:\n%s", &log)
	}
}
