package ingest_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestNoHeaderStopsIngestOrTheNextStart(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, unlogged)
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.NATSURL(), "nats://")) // a stock client would not send them all
	ledgertest.Must(t, err)
	defer conn.Close()
	_, err = bufio.NewReader(conn).ReadString('\n')
	ledgertest.Must(t, err)
	_, err = fmt.Fprintf(conn, "CONNECT {\"headers\":true,\"verbose\":false,\"user\":%q,\"pass\":%q}\r\n", bot.Name, s.Token(bot))
	ledgertest.Must(t, err)
	event := ledgertest.Write("r", 1, "a")
	for _, m := range []struct{ header, data string }{
		// These look like the server's own.
		{"NATS/1.0\r\nStatus: ok", ""},
		{"NATS/1.0 100 Idle Heartbeat", ""},
		{"NATS/1.0 409 Consumer Deleted", ""},
		{"NATS/1.0 503", ""},
		// Each start reads the message at the cursor again.
		{"NATS/1.0\r\nno colon", event},
	} {
		header, before := m.header+"\r\n\r\n", s.Ledger.Cursor().Sequence
		_, err = fmt.Fprintf(conn, "HPUB %s %d %d\r\n%s%s\r\n", bot.InSubject(), len(header), len(header)+len(m.data), header, m.data)
		ledgertest.Must(t, err)
		soon(t, fmt.Sprintf("the message with %q is taken", m.header), func() bool { return s.Ledger.Cursor().Sequence > before })
	}
	if s = s.Restart(); s.Send(bot, event)[0].Status != events.Duplicate {
		t.Error("the event was not kept")
	}
}
