package ingest_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

var unlogged = service.Options{Logger: slog.New(slog.DiscardHandler)}

// sendersRecords lists the sender, kind and bytes of each record that is not the operator's.
func sendersRecords(t *testing.T, s *servicetest.Running) (all []string) {
	ledgertest.Must(t, s.Consumer.WaitCommitted(t.Context()))
	for _, raw := range ledgertest.Records(t, s.Ledger) {
		r, err := record.Decode(raw)
		if ledgertest.Must(t, err); r.Sender.Role != events.Admin {
			all = append(all, fmt.Sprintf("%s %v %d %.300s", r.Sender.Name, r.Kind, len(r.Bytes), r.Bytes))
		}
	}
	return all
}

func TestMessagesBetweenABreakAndItsEpochGiveTheSameRecords(t *testing.T) {
	t.Parallel()
	send := func(s *servicetest.Running) {
		js, _ := streamOf(t, s)
		binary := func(id string) nats.Header {
			return nats.Header{"ce-specversion": {"1.0"}, "ce-id": {id}, "ce-source": {"s"}, "ce-subject": {"b"}, "ce-type": {"huoban.effect.observed"}}
		}
		for _, m := range []nats.Msg{
			{Header: binary("1"), Data: []byte(`{"type":"writeFile"}`)},
			{Header: binary("2"), Data: []byte(ledgertest.Write("whole", 1, "a"))}, // whose headers do not count
			{Header: binary("3"), Data: []byte("no JSON")},
		} {
			m.Subject = bot.InSubject()
			_, err := js.PublishMsg(t.Context(), &m)
			ledgertest.Must(t, err)
		}
		part := func(sender events.Sender) broker.Message {
			return broker.Message{Message: ledger.Message{Sender: sender, Data: []byte(ledgertest.Write("shared", 1, sender.Name))}}
		}
		ledgertest.Must(t, s.Submitter.Stream.Publish(t.Context(), broker.Share([]broker.Message{part(bot), part(other)})))
	}
	unbroken := servicetest.Start(t, unlogged)
	send(unbroken)

	s := servicetest.Start(t, unlogged)
	s.Stop()
	ledgertest.Must(t, errors.Join(os.RemoveAll(s.Options.Dir.Stream()), s.Options.Dir.MarkRestored())) // so that it waits for the epoch
	s = s.Restart()
	send(s)
	_, err := s.Consumer.PublishEpoch(t.Context(), nil)
	ledgertest.Must(t, err)
	if got, want := sendersRecords(t, s), sendersRecords(t, unbroken); len(want) != 5 || !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNoEpochBeginsBehindTheAlerts(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, unlogged)
	var file bytes.Buffer
	ledgertest.Must(t, s.Acts.Backup(t.Context(), &file, true))
	older, err := backup.Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
	ledgertest.Must(t, err)
	s.Send(bot, ledgertest.Write("lost", 1, "a"))
	s.Stop()
	// Of the newer history, nothing is left but its alerts.
	dir := s.Options.Dir
	ledgertest.Must(t, errors.Join(os.RemoveAll(dir.Ledger()), dir.RemoveAnchor(), os.RemoveAll(dir.Stream()+"/jetstream/HBLEDGER")))
	_, err = older.Restore(t.Context(), dir, nil)
	ledgertest.Must(t, err)

	const cause = "the alerts tell of 3 records, and the ledger has only 2"
	s = s.Restart()
	if _, err := s.Consumer.PublishEpoch(t.Context(), nil); !errors.Is(err, apiv1.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("the operator's epoch got %v", err)
	}
	s.Stop()
	ledgertest.Must(t, dir.ClearRestored()) // as if the files had been put back by hand
	if s = s.Restart(); s.Ledger.Cursor().Epoch != 0 || !strings.Contains(fmt.Sprint(s.Guard.Halted()), cause) {
		t.Errorf("by itself the ledger is in epoch %d, and says %v", s.Ledger.Cursor().Epoch, s.Guard.Halted())
	}
}
