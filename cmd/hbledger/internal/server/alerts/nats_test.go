package alerts_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func jetStream(t *testing.T, conn *nats.Conn) jetstream.JetStream {
	js, err := jetstream.New(conn)
	must(t, err)
	return js
}

func secretRead(run string, seq int) string {
	return ledgertest.Event(run, seq, "effect.observed", `{"type":"accessSecret","target":"key"}`)
}

func TestAStockClientGoesOnWhereItLeftOff(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	token := s.Token(ledgertest.Auditor)
	for _, run := range []string{"a.*.>", "b\r\nNats-Rollup: all"} {
		s.Send(bot, started(run), ledgertest.Write(run, 2, "a.txt"), secretRead(run, 3))
		consumer, err := jetStream(t, s.Connect("audit", token)).CreateOrUpdateConsumer(t.Context(), broker.AlertsStream, jetstream.ConsumerConfig{
			Durable: "pager", FilterSubject: "hbledger.alerts.high.CheckpointBypassed",
		})
		must(t, err)
		msg, err := consumer.Next(jetstream.FetchMaxWait(patience))
		must(t, err)
		must(t, msg.DoubleAck(t.Context()))
		var alert apiv1.Alert
		must(t, json.Unmarshal(msg.Data(), &alert))
		if alert.Data.Run != "bot/"+run || strings.ContainsAny(alert.Subject, "\r\n") || msg.Headers().Get("Nats-Rollup") != "" || alert.SpecVersion != "1.0" {
			t.Errorf("got %s with %v for the run %q", msg.Data(), msg.Headers(), run)
		}
		s = s.Restart()
	}
}

func TestPushAndOrderedConsumersWork(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	conn := s.Connect("audit", s.Token(ledgertest.Auditor))
	legacy, err := conn.JetStream()
	must(t, err)
	pushed, err := legacy.SubscribeSync("hbledger.alerts.medium.>", nats.Durable("push"))
	must(t, err)
	ordered, err := jetStream(t, conn).OrderedConsumer(t.Context(), broker.AlertsStream, jetstream.OrderedConsumerConfig{})
	must(t, err)
	s.Send(bot, started("r"), ledgertest.Write("r", 2, "a.txt"), secretRead("r", 3))

	msg, err := pushed.NextMsg(patience)
	must(t, err)
	must(t, msg.AckSync())
	batch, err := ordered.Fetch(3, jetstream.FetchMaxWait(patience))
	must(t, err)
	count := 0
	for range batch.Messages() {
		count++
	}
	if msg.Subject != "hbledger.alerts.medium.UndeclaredSideEffectObserved" || count != 3 {
		t.Errorf("was pushed %s, and pulled %d alerts", msg.Subject, count)
	}
}

func TestOnlyAuditorsAndAdminsReadAlerts(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	for role, may := range map[events.Role]bool{events.Runtime: false, events.Approver: false, events.Auditor: true, events.Admin: true} {
		conn := s.Connect(string(role), s.Token(events.Sender{Name: string(role), Role: role}))
		overheard, err := conn.SubscribeSync("hbledger.alerts.>")
		must(t, err)
		_, err = jetStream(t, conn).CreateConsumer(t.Context(), broker.AlertsStream, jetstream.ConsumerConfig{Durable: string(role)})
		if (err == nil) != may {
			t.Errorf("creating a consumer as %s: %v", role, err)
		}
		s.Send(bot, ledgertest.Write(string(role), 1, "a.txt"))
		alertsOf(t, s)
		must(t, conn.Flush())
		if pending, _, _ := overheard.Pending(); pending > 0 {
			t.Errorf("%s overheard an alert", role)
		}
	}
}

func TestAnAuditorChangesNoAlert(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	s.Send(bot, started("r"), ledgertest.Write("r", 2, "a.txt"))
	wantCounts(t, s, "new 1")
	conn, size := s.Connect("audit", s.Token(ledgertest.Auditor)), s.Ledger.Size()
	const forged = "hbledger.alerts.critical.PolicyViolated"
	forbidden := []string{
		forged, "$JS.API.STREAM.PURGE.HBLEDGER_ALERTS", "$JS.API.STREAM.DELETE.HBLEDGER_ALERTS", "$JS.API.STREAM.UPDATE.HBLEDGER_ALERTS",
		"$JS.API.STREAM.MSG.DELETE.HBLEDGER_ALERTS", "$JS.API.STREAM.CREATE.OTHER", "$JS.API.STREAM.INFO.HBLEDGER", bot.InSubject(),
	}
	for _, subject := range forbidden {
		if _, err := conn.Request(subject, []byte(`{"seq":1}`), patience); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: %v", subject, err)
		}
	}

	// Nor does it help to have the server send there, as the answer to a request or as a consumer's deliveries.
	js := jetStream(t, conn)
	_, err := js.CreateConsumer(t.Context(), broker.AlertsStream, jetstream.ConsumerConfig{Durable: "pull"})
	must(t, err)
	for i, subject := range forbidden {
		for _, request := range []string{"$JS.API.INFO", "$JS.API.CONSUMER.MSG.NEXT.HBLEDGER_ALERTS.pull"} {
			if !strings.HasPrefix(subject, "$JS.") { // for which the server would close the connection
				must(t, conn.PublishRequest(request, subject, nil))
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, err := js.CreatePushConsumer(ctx, broker.AlertsStream, jetstream.ConsumerConfig{
			Durable: string(rune('a' + i)), DeliverSubject: subject, IdleHeartbeat: 100 * time.Millisecond,
		})
		if cancel(); err == nil && subject != bot.InSubject() { // where nothing listens, in this account
			t.Errorf("a consumer may deliver to %s", subject)
		}
	}
	if wantCounts(t, s, "new 1"); s.Ledger.Size() != size {
		t.Error("the ledger has grown")
	}
}
