package ingest_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func soon(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func streamOf(t *testing.T, s *servicetest.Running) (jetstream.JetStream, jetstream.Stream) {
	js, err := jetstream.New(s.Submitter.Conn)
	ledgertest.Must(t, err)
	stream, err := js.Stream(t.Context(), "HBLEDGER")
	ledgertest.Must(t, err)
	return js, stream
}

func padded(run string, seq, size int) string {
	return ledgertest.Event(run, seq, "note", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", size)))
}

func TestAStreamDeletedUnderARunningServiceGivesAnEpoch(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{Logger: slog.New(slog.DiscardHandler)})
	first := s.Send(bot, ledgertest.Write("r", 1, "a"))
	js, stream := streamOf(t, s)
	config := stream.CachedInfo().Config
	for epoch, recreate := range []bool{false, true} {
		ledgertest.Must(t, js.DeleteStream(t.Context(), config.Name))
		if recreate { // by someone else, and past the cursor at once
			_, err := js.CreateOrUpdateStream(t.Context(), config)
			ledgertest.Must(t, err)
			for seq := range 8 {
				_, err := js.Publish(t.Context(), bot.InSubject(), []byte(ledgertest.Write("stranded", seq+1, "a")))
				ledgertest.Must(t, err)
			}
		}
		soon(t, "ingest resumes", func() bool { return s.Ledger.Cursor().Epoch == uint64(epoch+1) && s.Guard.Halted() == nil })
		if again := s.Send(bot, ledgertest.Write("r", 1, "a")); again[0].Status != events.Duplicate || again[0].Position != first[0].Position {
			t.Errorf("sent again, the event got %+v", again)
		}
	}
	if records := s.Run("bot/stranded").Status.Records; records != 8 {
		t.Errorf("%d of the 8 events that came before the epoch were taken", records)
	}
	s.MustVerify()
}

func TestAPurgeOfUnreadMessagesUnderARunningServiceGivesAnEpoch(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{Logger: slog.New(slog.DiscardHandler)})
	js, stream := streamOf(t, s)
	release := s.Submitter.HoldIngest()
	for seq := range 160 { // more than the queue and the consumer hold
		_, err := js.Publish(t.Context(), bot.InSubject(), []byte(padded("r", seq+1, 250<<10)))
		ledgertest.Must(t, err)
	}
	err := stream.Purge(t.Context())
	release()
	ledgertest.Must(t, err)
	soon(t, "ingest resumes", func() bool { return s.Ledger.Cursor().Epoch == 1 && s.Guard.Halted() == nil })
	if receipts := s.Send(bot, padded("r", 160, 250<<10)); receipts[0].Status != events.Appended {
		t.Errorf("sent again, a purged event got %+v", receipts)
	}
	s.MustVerify()
}

func TestAnActOfALaterReleaseHaltsIngestAndNotReads(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{Logger: slog.New(slog.DiscardHandler)})
	s.Send(bot, ledgertest.Write("r", 1, "a"))
	js, stream := streamOf(t, s)
	ack, err := js.Publish(t.Context(), "hbledger.act.admin.operator", []byte(`{"novelty":{}}`))
	ledgertest.Must(t, err)
	soon(t, "ingest halts", func() bool { return errors.Is(s.Guard.Halted(), record.ErrUnknownAct) })
	if _, err := stream.GetMsg(t.Context(), ack.Sequence); err != nil || s.Run("bot/r").Status.Records != 1 || s.Ledger.Cursor().Epoch != 0 {
		t.Errorf("the act was passed over, or reads have stopped (%v)", err)
	}
}

func TestAFullStreamPushesBackAndIsTrimmed(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{StreamBytes: 64 << 10, Logger: slog.New(slog.DiscardHandler)})
	conn := s.Connect(bot.Name, s.Token(bot))
	release, taken := s.Submitter.HoldIngest(), 0
	var err error
	for ; err == nil && taken < 100; taken++ {
		_, err = publish(t, conn, bot.InSubject(), padded("r", taken+1, 8<<10))
	}
	if release(); !strings.Contains(fmt.Sprint(err), "maximum bytes") {
		t.Fatalf("after %d messages: %v", taken, err)
	}
	soon(t, "there is room again", func() bool {
		_, err := s.Submitter.Submit(t.Context(), bot, []byte(padded("r", taken, 8<<10)))
		if err != nil && (!errors.Is(err, apiv1.ErrUnavailable) || !strings.Contains(err.Error(), "stream is full")) {
			t.Fatal(err)
		}
		return err == nil
	})
	if size := s.Ledger.Size(); size != uint64(2+taken) || s.Ledger.Cursor().Epoch != 0 {
		t.Errorf("%d records of %d events", size, taken)
	}
}

func TestALowerStreamLimitEvictsNothing(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	js, stream := streamOf(t, s)
	release := s.Submitter.HoldIngest()
	defer release()
	for seq := range 8 {
		_, err := js.Publish(t.Context(), bot.InSubject(), []byte(padded("r", seq+1, 8<<10)))
		ledgertest.Must(t, err)
	}
	_, err := broker.OpenStream(t.Context(), js.Conn(), 16<<10, 1)
	ledgertest.Must(t, err)
	if info, err := stream.Info(t.Context()); err != nil || info.State.Msgs != 10 {
		t.Errorf("the stream holds %+v (%v)", info.State, err)
	}
}

func TestANoisySenderIsPushedBackAlone(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"HTTP", "NATS"} {
		s := servicetest.Start(t, service.Options{Rate: 100})
		send := map[events.Sender]func(message string) error{}
		for _, sender := range []events.Sender{bot, other} {
			token := s.Token(sender)
			conn := s.Connect(sender.Name, token)
			send[sender] = func(message string) (err error) {
				if way == "NATS" {
					_, err = publish(t, conn, sender.InSubject(), message)
					return err
				}
				return client.New(s.URL, token, nil).Call(t.Context(), http.MethodPost, client.Path(nil, "events"), []byte(message), new(events.Receipts))
			}
		}
		began, sent := time.Now(), 0
		var err error
		soon(t, "the sender is refused over "+way, func() bool {
			if err = send[bot](padded("r", sent+1, 20<<10)); err == nil {
				sent++
			}
			return err != nil
		})
		if refused, ok := errors.AsType[*client.Error](err); !strings.Contains(err.Error(), "rate limit of 100") || ok && refused.Status != http.StatusTooManyRequests {
			t.Errorf("over %s: %#v", way, err)
		}
		ledgertest.Must(t, send[other](ledgertest.Write("r", 1, "a")))
		soon(t, "the sender is let in again", func() bool { return send[bot](padded("r", sent+1, 20<<10)) == nil })
		// A slow machine only raises the bound. Over NATS the gate may shut a message or two late.
		if most := 100*(time.Since(began)+time.Second).Seconds()/20 + 3; float64(sent) > most {
			t.Errorf("%d messages of 20 KiB got through over %s, want at most %.0f", sent, way, most)
		}
		if ledgertest.Must(t, s.Consumer.WaitCommitted(t.Context())); s.Ledger.Size() != uint64(sent+4) {
			t.Errorf("%d records, want %d: a refused message was stored, or a taken one was not", s.Ledger.Size(), sent+4)
		}
	}
}

func TestUnderTheFloorSendersAreRefusedAndTheOperatorIsNot(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{MinFree: 1 << 60, Logger: slog.New(slog.DiscardHandler)})
	conn := s.Connect(bot.Name, s.Token(bot))
	if _, err := s.Submitter.Submit(t.Context(), bot, []byte(ledgertest.Write("r", 1, "a"))); !errors.Is(err, apiv1.ErrUnavailable) || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("over HTTP: %v", err)
	}
	soon(t, "a new sender is refused over NATS", func() bool {
		_, err := publish(t, conn, bot.InSubject(), ledgertest.Write("r", 1, "a"))
		return strings.Contains(fmt.Sprint(err), "disk is full")
	})
	s.Apply("{apiVersion: huoban.dev/v1alpha1, kind: Policy, metadata: {name: p}, spec: {rules: [{effect: deny, when: {sideEffects: [spendMoney]}}]}}")
	if status := s.Status.Status(t.Context()); !strings.Contains(status.Halted, "make room") {
		t.Errorf("the status is %+v", status)
	}
}

func TestAShutdownCommitsWhatTheStreamTook(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	conn, release := s.Connect(bot.Name, s.Token(bot)), s.Submitter.HoldIngest()
	const messages = 20
	for seq := range messages {
		_, err := publish(t, conn, bot.InSubject(), ledgertest.Write("r", seq+1, "a"))
		ledgertest.Must(t, err)
	}
	go func() {
		defer release()
		for {
			if _, err := publish(t, conn, bot.InSubject(), ledgertest.Write("r", 1, "a")); err != nil {
				if !strings.Contains(err.Error(), "shutting down") {
					t.Errorf("during the shutdown: %v", err)
				}
				return
			}
		}
	}()
	if s.Stop(); s.Ledger.Size() != 2+messages {
		t.Errorf("%d records were committed", s.Ledger.Size())
	}
}
